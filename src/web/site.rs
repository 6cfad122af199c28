//! What all requests share: the project, its latest overview, and the templates.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::routes::Asked;
use super::{html, review};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::template::Template;
use crate::view::stats::{self, Stats};
use crate::view::status::{self, Overview};
use crate::{process, template, text};

const TEMPLATES: [Template; 11] = [
    template!("web/layout.html"),
    template!("web/parts.html"),
    template!("web/board.html"),
    template!("web/inbox.html"),
    template!("web/item.html"),
    template!("web/workstream.html"),
    template!("web/graph.html"),
    template!("web/search.html"),
    template!("web/diff.html"),
    template!("web/stats.html"),
    template!("web/error.html"),
];

/// Leases fall silent and dates come round with no file changing, so an older overview is read again when asked for.
const OLDEST: Duration = Duration::from_secs(60);

pub struct Site {
    pub project: Project,
    pub token: String,
    pub latest: watch::Sender<Arc<Snapshot>>,
    /// Held while the overview is read, so that an older one never replaces a newer.
    refreshing: Mutex<()>,
    templates: Environment<'static>,
}

pub struct Snapshot {
    /// Differs from that of every other snapshot, another server's too.
    pub version: String,
    pub overview: Overview,
    /// Why the overview is the last good one and not the present one.
    pub trouble: Option<Error>,
    taken: Instant,
    stats: OnceLock<Result<Stats>>,
    changes: OnceLock<Result<Page>>,
}

/// A template and its values.
#[derive(Clone)]
pub struct Page {
    pub template: &'static str,
    pub title: String,
    pub values: Value,
    /// Whether it shows clocks or output, which move with no change to the board.
    pub ticks: bool,
    /// The commit whose board it shows, if that is not the checkout's.
    pub revision: Option<String>,
}

impl Page {
    pub fn new(template: &'static str, title: impl ToString, values: Value) -> Self {
        Self { template, title: title.to_string(), values, ticks: false, revision: None }
    }

    pub fn ticking(self) -> Self {
        Self { ticks: true, ..self }
    }
}

impl Snapshot {
    fn new(overview: Overview, trouble: Option<Error>) -> Arc<Self> {
        Arc::new(Self {
            version: process::token(),
            overview,
            trouble,
            taken: Instant::now(),
            stats: OnceLock::new(),
            changes: OnceLock::new(),
        })
    }

    /// A board that is gone has no last good picture, since its files vanish one by one.
    pub fn must_have_board(&self) -> Result<()> {
        self.trouble.clone().filter(is_board_gone).map_or(Ok(()), Err)
    }

    /// Measured at the first request, and kept until something changes.
    pub fn stats(&self, project: &Project) -> Result<&Stats> {
        self.stats.get_or_init(|| stats::stats(project, None)).as_ref().map_err(Error::clone)
    }

    /// The page that Changes opens with looks at every file of the board, so it is kept like the measures.
    pub fn changes(&self, project: &Project, asked: &Asked) -> Result<Page> {
        let build = || review::page(project, asked);
        if asked.from.is_empty() && asked.to.is_empty() {
            return self.changes.get_or_init(build).clone();
        }
        build()
    }
}

impl Site {
    pub fn new(project: Project) -> Result<Self> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        templates.add_filter("in_query", |text: &str| {
            utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
        });
        for Template { name, source } in TEMPLATES {
            templates.add_template(name.trim_start_matches("web/"), source).map_err(bad_page)?;
        }
        let latest = watch::Sender::new(Snapshot::new(status::overview(&project, None)?, None));
        Ok(Self {
            project,
            token: process::token(),
            latest,
            refreshing: Mutex::default(),
            templates,
        })
    }

    /// Reads the overview again, and tells every open page.
    pub fn refresh(&self) {
        let _alone = self.refreshing.lock().unwrap_or_else(PoisonError::into_inner);
        let snapshot = match status::overview(&self.project, None) {
            Ok(overview) => Snapshot::new(overview, None),
            Err(error) if is_board_gone(&error) => Snapshot::new(Overview::default(), Some(error)),
            Err(error) => Snapshot::new(self.latest.borrow().overview.clone(), Some(error)),
        };
        self.latest.send_replace(snapshot);
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        if self.latest.borrow().taken.elapsed() > OLDEST {
            self.refresh();
        }
        Arc::clone(&self.latest.borrow())
    }

    pub fn render(&self, snapshot: &Snapshot, page: Page) -> Result<String> {
        let overview = &snapshot.overview;
        let trouble = snapshot.trouble.iter().filter(|error| !is_board_gone(error));
        let trouble = trouble.map(|error| format!("This may be out of date: {error}"));
        let values = json!({
            "project": self.project.dir.file_name().unwrap_or_default().to_string_lossy(),
            "project_key": text::digest(self.project.dir.as_os_str().as_encoded_bytes()),
            "is_current": snapshot.trouble.is_none(),
            "section": page.template.trim_end_matches(".html"),
            "title": page.title,
            "version": snapshot.version,
            "refresh": overview.shelf_life().filter(|_| page.ticks).map(|life| life.as_secs()),
            "needs": overview.needs.len(),
            "warnings": trouble.chain(overview.warnings.iter().cloned()).collect::<Vec<_>>(),
            "at": html::query_for(page.revision.as_deref()),
            "revision": page.revision,
            "page": page.values,
        });
        self.templates
            .get_template(page.template)
            .and_then(|template| template.render(Serde(values)))
            .map_err(bad_page)
    }
}

fn is_board_gone(error: &Error) -> bool {
    error.code == "no-board"
}

fn bad_page(cause: minijinja::Error) -> Error {
    Error::refused("bad-page", format!("cannot draw the page: {cause}"))
        .hint("this is a fault in pmb; please report it")
}
