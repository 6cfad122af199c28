//! The commands that are timed, and how a board is put back after those that write.

use std::fs::{self, File};
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::scratch::Place;
use crate::timing::{self, Measured};
use crate::{Result, boards};

pub struct Job {
    pub name: &'static str,
    /// pmb's arguments.
    pub line: &'static str,
    /// Operations that come first, untimed.
    before: &'static [&'static str],
}

const fn job(name: &'static str, line: &'static str) -> Job {
    Job { name, line, before: &[] }
}

const fn plain(line: &'static str) -> Job {
    job(line, line)
}

impl Job {
    const fn after(self, before: &'static [&'static str]) -> Self {
        Self { before, ..self }
    }
}

pub const NEXT: Job = plain("next");
pub const STATUS: Job = plain("status");
pub const LIST: Job = plain("list");
pub const SHOW: Job = job("show", "show w1/m20/t004");
pub const SEARCH: Job = job("search", "search zebrafish");
pub const CHECK: Job = plain("check");
pub const DIFF: Job = job("diff A..B", "diff HEAD~1..HEAD");
pub const ADD: Job = job("pm add", "pm add w1 'Retry failed uploads' --why 'it is measured'");
pub const DONE: Job = job("pm done", "pm done w1/m20/t004 --evidence 'seen to work'");
pub const BRAINSTORM: Job = plain("brainstorm --brief");
pub const APPLY: Job = job("pm apply", "pm apply ../proposal.json");
pub const ADD_TASK: Job =
    job("pm add-task", "pm add-task w1/m20 'Back off between retries' --estimate 45m");
pub const CLAIM: Job = job("pm claim", "pm claim w1/m20/t004");
const BLOCK: &str = "pm block w1/m20/t004 --reason 'Which one?'";
const NEW_WORKSTREAM: &str = "pm new workstream Billing";

pub const ALL: &[Job] = &[
    STATUS,
    NEXT,
    LIST,
    plain("list --all"),
    SHOW,
    job("show, archived", "show w1/m1"),
    SEARCH,
    CHECK,
    job("check --since", "check --since HEAD~1"),
    plain("diff"),
    DIFF,
    plain("graph"),
    plain("stats"),
    job("brief", "brief w1/m20/t004"),
    job("verify", "verify w1/m20/t004").after(&["pm set w1/m20/t004 verify 'test -d .pm'"]),
    BRAINSTORM,
    job("brainstorm --from", "brainstorm --from ../proposal.json"),
    job("loop-worker --dry-run", "loop-worker w1 --dry-run"),
    plain("doctor"),
    plain("resolve"),
    plain("clean"),
    plain("init"),
    job("schema", "schema config"),
    ADD,
    DONE,
    job("pm done, last task", "pm done w1/m21/t008 --evidence 'seen to work'").after(&[
        "pm done w1/m21/t001 --evidence seen",
        "pm done w1/m21/t002 --evidence seen",
        "pm done w1/m21/t003 --evidence seen",
        "pm done w1/m21/t004 --evidence seen",
        "pm done w1/m21/t005 --evidence seen",
        "pm done w1/m21/t006 --evidence seen",
        "pm done w1/m21/t007 --evidence seen",
    ]),
    job("pm new workstream", NEW_WORKSTREAM),
    job("pm new milestone", "pm new milestone w1 --from ../milestone.json"),
    APPLY,
    job("pm promote", "pm promote w1/001 --from ../milestone.json").after(&[ADD.line]),
    ADD_TASK,
    job("pm split", "pm split w1/m20/t005 --from ../parts.json"),
    job("pm set", "pm set w1/m20/t004 estimate 1h"),
    job("pm comment", "pm comment w1/m20/t004 'keep the old flag'"),
    CLAIM,
    job("pm unclaim", "pm unclaim w1/m20/t004").after(&[CLAIM.line]),
    job("pm block", BLOCK),
    job("pm unblock", "pm unblock w1/m20/t004").after(&[BLOCK]),
    job("pm answer", "pm answer w1/m20/t004 'The first.'").after(&[BLOCK]),
    job("pm drop", "pm drop w1/m20/t008 --reason 'not needed'"),
    job("pm reopen", "pm reopen w1/m20/t004 --reason 'it fails'").after(&[DONE.line]),
    job("pm move", "pm move w1/m20 w2").after(&[NEW_WORKSTREAM]),
];

impl Job {
    pub fn writes(&self) -> bool {
        self.line.starts_with("pm ")
    }

    /// Calls `work` with the command line, and with what undoes a run of it. The board ends as it began.
    pub fn with<T>(
        &self,
        place: &Place,
        work: impl FnOnce(&str, &dyn Fn() -> Result<()>) -> Result<T>,
    ) -> Result<T> {
        write_inputs(place)?;
        let mut prepared = Vec::new();
        for line in self.before {
            prepared.push(Saved::before(place, line)?);
            place.run(&format!("pmb {line}"))?;
        }
        let saved = if self.writes() { Saved::before(place, self.line)? } else { Saved::default() };
        let result = work(&format!("pmb {}", self.line), &|| saved.restore())?;
        prepared.iter().rev().try_for_each(Saved::restore)?;
        Ok(result)
    }

    pub fn measure(&self, place: &Place, budget: f64) -> Result<Option<Measured>> {
        self.with(place, |line, undo| timing::measure(place, line, budget, undo))
    }
}

pub fn proposal() -> Value {
    let task = |title| json!({"title": title, "estimate": "45m", "acceptance": ["It works."], "verify": ["test -d out"]});
    json!({"items": [boards::proposed("w1", "Send parcels", ["Weigh the parcels", "Print the labels", "Book the courier"].map(task).to_vec())]})
}

fn write_inputs(place: &Place) -> Result<()> {
    let proposal = proposal();
    let inputs = [
        ("proposal.json", &proposal),
        ("milestone.json", &proposal["items"][0]),
        ("parts.json", &proposal["items"][0]["tasks"]),
    ];
    let mut missing = inputs.iter().filter(|(name, _)| !place.outside(name).exists());
    missing.try_for_each(|(name, value)| place.write(place.outside(name), value.to_string()))
}

/// Files as they were; `None` for one that was not there.
#[derive(Default)]
pub struct Saved(Vec<(PathBuf, Option<Vec<u8>>)>);

impl Saved {
    pub fn files(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self(paths.into_iter().map(|path| (path.clone(), fs::read(path).ok())).collect())
    }

    /// The files that an operation will change.
    fn before(place: &Place, line: &str) -> Result<Self> {
        let plan: Value =
            serde_json::from_slice(&place.run(&format!("pmb {line} --dry-run --json"))?)?;
        let paths = plan["changed"].as_array().ok_or("a dry run lists no changes")?;
        Ok(Self::files(paths.iter().filter_map(Value::as_str).map(|path| place.dir.join(path))))
    }

    /// All is flushed, so that the next run's fsync does not pay for it.
    pub fn restore(&self) -> Result<()> {
        for (path, content) in &self.0 {
            if let Some(content) = content {
                path.parent().map_or(Ok(()), fs::create_dir_all)?;
                fs::write(path, content)?;
            } else {
                fs::remove_file(path)?;
                let _ = path.ancestors().skip(1).try_for_each(fs::remove_dir);
            }
        }
        let mut nearest = self
            .0
            .iter()
            .filter_map(|(path, _)| path.ancestors().find_map(|path| File::open(path).ok()));
        Ok(nearest.try_for_each(|file| file.sync_all())?)
    }
}
