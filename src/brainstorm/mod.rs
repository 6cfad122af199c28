//! `pmb brainstorm`: an agent proposes work, and pmb checks and saves the proposal. The board is never written.

mod answer;
mod ask;
mod brief;
mod judge;
mod likeness;
mod scratch;
mod survey;

use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use ask::{Event, Spent};
pub use judge::{Duplicate, Judged, Remark, Standing};

use self::likeness::{Corpus, Words};
use self::survey::Survey;
use crate::board::{self, Id, Kind};
use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::pm::proposal::Proposal;
use crate::project::Project;
use crate::project::proposals::Saved;
use crate::text;

const DEFAULT_COUNT: usize = 5;

/// The longest topic, in bytes.
const MAX_TOPIC: usize = 64 << 10;

/// What the user asks for.
#[derive(Debug, Clone, Default)]
pub struct Wish {
    pub topic: Option<String>,
    pub workstream: Option<Id>,
    pub count: Option<usize>,
    /// The id or file of a proposal to start from.
    pub revise: Option<String>,
    /// Where a copy of the proposal goes.
    pub out: Option<PathBuf>,
}

/// A saved proposal, and what pmb makes of it.
#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    /// What `pm apply` and `--revise` call it.
    pub id: String,
    /// The file to edit.
    pub path: PathBuf,
    pub request: Option<String>,
    pub items: Vec<Judged>,
    /// The command that puts the valid items on the board.
    pub apply: Option<String>,
    #[serde(flatten)]
    pub spent: Option<Spent>,
    /// Set if an item is invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

/// One wish, and the board as it stood when it was made.
pub struct Session<'a> {
    project: &'a Project,
    config: Config,
    wish: Wish,
    survey: Survey,
    /// The words of `survey.work`, in the same order.
    corpus: Corpus,
    /// The items that the topic names.
    named: Vec<Id>,
    revising: Option<Proposal>,
    /// The user's own words, those of a revised proposal included.
    request: Option<String>,
}

impl<'a> Session<'a> {
    /// Refuses all that can be known to be wrong before money is spent.
    pub fn new(project: &'a Project, mut wish: Wish) -> Result<Self> {
        wish.topic =
            wish.topic.map(|topic| topic.trim().to_owned()).filter(|topic| !topic.is_empty());
        let topic = wish.topic.as_deref().unwrap_or_default();
        if topic.len() > MAX_TOPIC {
            return Err(Error::input("too-large", "the topic is longer than the limit of 64 KiB")
                .hint("put the text into a file in the project, and name that file"));
        }
        wish.out.iter().try_for_each(|out| must_be_writable(project, out))?;
        let revising = wish.revise.as_deref().map(|name| project.proposal(name)).transpose()?;
        let only_ids = brief::ids_in(topic).all(|id| id.is_some());
        let (survey, named) = project.read(|board| {
            if let Some(id) = wish.workstream {
                board.item(board::expect_kind(id, &[Kind::Workstream])?)?;
            }
            for id in brief::ids_in(topic).flatten().filter(|_| only_ids) {
                board.item(id)?;
            }
            Ok((Survey::of(board)?, brief::named_in(board, topic)?))
        })?;
        if survey.workstreams.is_empty() {
            return Err(board::not_found(Id::new_workstream(1)));
        }
        let earlier = revising.as_ref().and_then(|proposal| proposal.request.as_deref());
        let words: Vec<&str> =
            earlier.into_iter().chain(wish.topic.as_deref().filter(|_| !only_ids)).collect();
        let request = (!words.is_empty()).then(|| words.join("\n\n"));
        let corpus = Corpus::new(board::filter_map(&survey.work, |work| {
            Ok(Some(Words::new(
                &work.title,
                &work.goal,
                work.tasks.iter().map(|(.., title)| title.as_str()),
            )))
        })?);
        Ok(Self {
            project,
            config: project.config()?,
            wish,
            survey,
            corpus,
            named,
            revising,
            request,
        })
    }

    /// What the agent is sent.
    pub fn brief(&self) -> Result<String> {
        self.project.read(|board| brief::write(self, board))
    }

    /// Checks and saves an answer from elsewhere.
    pub fn take(&self, answer: &str) -> Result<Outcome> {
        let mut proposal = answer::read(answer)?;
        proposal.request = self.request.clone().or(proposal.request);
        let items = self.judge(&mut proposal)?;
        self.save(&self.project.new_proposal()?, &proposal, items)
    }

    fn count(&self) -> usize {
        let revised = self.revising.as_ref().map_or(0, |proposal| proposal.items.len());
        self.wish.count.unwrap_or(DEFAULT_COUNT.max(revised))
    }

    /// The open notes that one wanted milestone takes the place of.
    fn promoted_notes(&self) -> Vec<Id> {
        let notes = self
            .survey
            .work
            .iter()
            .filter(|work| work.id.kind() == Kind::Note && !work.status.is_closed());
        notes
            .map(|note| note.id)
            .filter(|id| self.count() == 1 && self.named.contains(id))
            .collect()
    }

    fn save(&self, saved: &Saved, proposal: &Proposal, items: Vec<Judged>) -> Result<Outcome> {
        let yaml = format!(
            "# Edit this freely. `pmb schema proposal` describes the format.\n{}",
            proposal.to_yaml()?
        );
        fs::write(saved.file(), &yaml).or_cannot("write", saved.file())?;
        if let Some(out) = &self.wish.out {
            let kept = |error: Error| error.hint(format!("the proposal is saved as {}", saved.id));
            fs::write(out, &yaml).or_cannot("write", out).map_err(kept)?;
        }
        let path = self.wish.out.clone().unwrap_or_else(|| saved.file());
        let invalid = positions(&items, Standing::Invalid);
        let error = (!invalid.is_empty()).then(|| {
            let which = if invalid.len() == 1 { "item" } else { "items" };
            Error::refused(
                "bad-answer",
                format!("{which} {} of {} cannot be applied", text::commas(&invalid), saved.id),
            )
            .hint(format!(
                "edit {}, or run `pmb brainstorm --revise {}`",
                path.display(),
                saved.id
            ))
        });
        let apply = self.command(saved, &path, &items);
        Ok(Outcome {
            id: saved.id.clone(),
            path,
            request: proposal.request.clone(),
            items,
            apply,
            spent: None,
            error,
        })
    }

    fn command(&self, saved: &Saved, path: &Path, items: &[Judged]) -> Option<String> {
        let valid = Some(positions(items, Standing::Valid)).filter(|valid| !valid.is_empty())?;
        // `./` keeps a file from being taken for an option or an id.
        let name = path.to_string_lossy();
        let is_mistakable = name.starts_with('-')
            || self.project.saved_proposal(&name).is_ok_and(|id| id.is_some());
        let file = shlex::try_quote(&format!("{}{name}", if is_mistakable { "./" } else { "" }))
            .ok()?
            .into_owned();
        let notes: Vec<String> = self.promoted_notes().iter().map(Id::to_string).collect();
        if matches!(items, [only] if only.item.kind() == Kind::Milestone) && !notes.is_empty() {
            return Some(format!("pmb pm promote {} --from {file}", notes.join(" ")));
        }
        let pick = match valid.len() == items.len() {
            true => String::new(),
            false => format!(" --pick {}", text::commas(valid).replace(' ', "")),
        };
        Some(format!(
            "pmb pm apply {}{pick}",
            if self.wish.out.is_some() { &file } else { &saved.id }
        ))
    }
}

fn positions(items: &[Judged], standing: Standing) -> Vec<usize> {
    items.iter().filter(|item| item.standing == standing).map(|item| item.position).collect()
}

fn must_be_writable(project: &Project, out: &Path) -> Result<()> {
    let folder = Path::new(".").join(out).parent().and_then(|folder| folder.canonicalize().ok());
    let complaint = match folder.filter(|folder| folder.is_dir()) {
        _ if out.is_dir() => "is a folder",
        None => "is in a folder that does not exist",
        Some(folder)
            if out
                .canonicalize()
                .as_ref()
                .unwrap_or(&folder)
                .starts_with(project.store().root()) =>
        {
            "is within the board, which only `pmb pm` writes"
        }
        Some(_) => return Ok(()),
    };
    Err(Error::input("usage", format!("--out {} {complaint}", out.display()))
        .hint("name a file, such as plan.yaml"))
}
