//! Following a project as it changes: its board, the records of its runs, and its refs.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use notify::event::ModifyKind;
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use crate::error::{Error, Result};
use crate::project::Project;
use crate::runs::Runs;
use crate::tree::LOCAL;

/// A burst of events is over once it pauses for this long.
const QUIET: Duration = Duration::from_millis(15);
/// A burst that goes on is reported this often.
const LONGEST_BURST: Duration = Duration::from_millis(100);
/// A run that is killed changes no file, so while one is in flight its lock is probed this often.
const PROBE: Duration = Duration::from_secs(1);

/// What changed since the last look. It only says what to read again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Changes {
    pub board: bool,
    /// A run began, ended, or recorded a step.
    pub runs: bool,
    pub refs: bool,
    /// A transcript grew.
    pub output: bool,
}

impl Changes {
    pub const ALL: Self = Self { board: true, runs: true, refs: true, output: true };

    /// Whether the overview may differ now.
    pub fn outdate_overview(self) -> bool {
        self.board || self.runs || self.refs
    }
}

#[derive(Clone, Copy)]
enum Subject {
    Board,
    Runs,
    Refs,
}

/// A file or a whole folder that is followed. It need not exist yet.
struct Target {
    path: PathBuf,
    subject: Subject,
}

/// Sleeps in the kernel until something changes. Make it before the first look, so that nothing is missed.
pub struct Watcher {
    notify: RecommendedWatcher,
    events: Receiver<notify::Result<Event>>,
    targets: Vec<Target>,
    runs: Runs,
    in_flight: usize,
}

impl Watcher {
    pub fn new(project: &Project) -> Result<Self> {
        let mut targets =
            vec![Target { path: project.store().root().to_owned(), subject: Subject::Board }];
        if let Ok(Some(repo)) = project.repo() {
            let (state, own_dir) = (project.state_dir()?, &repo.git_dir);
            let refs = ["refs", "packed-refs", "reftable"].map(|name| repo.common_dir.join(name));
            targets.extend(
                ["runs", "latest"]
                    .map(|name| Target { path: state.join(name), subject: Subject::Runs }),
            );
            targets.extend(
                refs.into_iter()
                    .chain([own_dir.join("HEAD")])
                    .map(|path| Target { path, subject: Subject::Refs }),
            );
        }
        let (sender, events) = mpsc::channel();
        // By default reads are events too, so each reload would bring on the next.
        let config = notify::Config::default()
            .with_event_kinds(EventKindMask::CORE)
            .with_follow_symlinks(false);
        let mut notify = RecommendedWatcher::new(sender, config).map_err(cannot_watch)?;
        targets.iter().try_for_each(|target| arm(&mut notify, &target.path))?;
        let runs = project.runs().unwrap_or_else(|_| Runs::new(project.store().root().join(LOCAL)));
        Ok(Self { notify, events, targets, in_flight: runs.in_flight().len(), runs })
    }

    /// Waits for the next change. `None` means that `timeout` passed without one.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Option<Changes>> {
        let started = Instant::now();
        loop {
            let left =
                timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(started.elapsed()));
            let first =
                self.events.recv_timeout(if self.in_flight > 0 { left.min(PROBE) } else { left });
            let mut changes = match first {
                Ok(first) => self.burst(first)?,
                Err(mpsc::RecvTimeoutError::Timeout) => Changes::default(),
                Err(stopped) => return Err(cannot_watch(stopped)),
            };
            if changes.runs || (self.in_flight > 0 && !changes.output) {
                let before = std::mem::replace(&mut self.in_flight, self.runs.in_flight().len());
                changes.runs |= before != self.in_flight;
            }
            if changes != Changes::default() {
                return Ok(Some(changes));
            }
            if timeout.is_some_and(|timeout| started.elapsed() >= timeout) {
                return Ok(None);
            }
        }
    }

    /// Calls `on_change` from a thread of its own, until that returns false or watching fails.
    pub fn follow(mut self, mut on_change: impl FnMut(Result<Changes>) -> bool + Send + 'static) {
        std::thread::spawn(move || {
            while let Some(changes) = self.wait(None).transpose() {
                let failed = changes.is_err();
                if !on_change(changes) || failed {
                    break;
                }
            }
        });
    }

    fn burst(&mut self, first: notify::Result<Event>) -> Result<Changes> {
        let (started, mut changes) = (Instant::now(), Changes::default());
        let mut replaced = vec![false; self.targets.len()];
        let more =
            || (started.elapsed() < LONGEST_BURST).then(|| self.events.recv_timeout(QUIET).ok())?;
        for event in [first].into_iter().chain(std::iter::from_fn(more)) {
            let event = match event {
                Ok(event) if !event.need_rescan() => event,
                Err(error) if is_out_of_watches(&error) => return Err(cannot_watch(error)),
                _ => {
                    changes = Changes::ALL;
                    replaced.fill(true);
                    continue;
                }
            };
            let moves = matches!(
                event.kind,
                EventKind::Create(_)
                    | EventKind::Remove(_)
                    | EventKind::Modify(ModifyKind::Name(_))
            );
            for (target, replaced) in self.targets.iter().zip(&mut replaced) {
                for path in &event.paths {
                    let is_replaced = moves && target.path.starts_with(path);
                    *replaced |= is_replaced;
                    if is_replaced || path.starts_with(&target.path) {
                        target.note(path, &mut changes);
                    }
                }
            }
        }
        for (target, _) in self.targets.iter().zip(replaced).filter(|(_, replaced)| *replaced) {
            let _ = self.notify.unwatch(&target.path);
            arm(&mut self.notify, &target.path)?;
        }
        Ok(changes)
    }
}

impl Target {
    fn note(&self, path: &Path, changes: &mut Changes) {
        let has_extension =
            |wanted: &str| path.extension().is_some_and(|extension| extension == wanted);
        match self.subject {
            // The lock and the journal change with every operation, even one that changes nothing.
            Subject::Board => {
                changes.board |=
                    !path.starts_with(self.path.join(LOCAL)) || path.ends_with("closed-issues")
            }
            Subject::Runs if has_extension("log") => changes.output = true,
            Subject::Runs => changes.runs = true,
            Subject::Refs => changes.refs |= !has_extension("lock"),
        }
    }
}

/// Watches a target, and the folder above it: replacing a watched folder, as `git checkout` may, ends its events.
fn arm(notify: &mut RecommendedWatcher, target: &Path) -> Result<()> {
    let above = || target.ancestors().skip(1).find(|folder| folder.is_dir());
    // A folder can appear or vanish while it is being watched, so go on until what is there has held still.
    for _ in 0..20 {
        let found = (above(), target.is_dir());
        let parent = found.0.map(|folder| (folder, RecursiveMode::NonRecursive));
        let mut watches =
            parent.into_iter().chain(found.1.then_some((target, RecursiveMode::Recursive)));
        match watches.try_for_each(|(path, mode)| notify.watch(path, mode)) {
            Err(error) if is_out_of_watches(&error) => return Err(cannot_watch(error)),
            Ok(()) if found == (above(), target.is_dir()) => break,
            _ => {}
        }
    }
    Ok(())
}

fn is_out_of_watches(error: &notify::Error) -> bool {
    matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
}

fn cannot_watch(cause: impl std::fmt::Display) -> Error {
    Error::refused("cannot-watch", format!("cannot follow the board's files: {cause}")).hint(
        "on Linux, raise fs.inotify.max_user_watches and fs.inotify.max_user_instances with sysctl",
    )
}
