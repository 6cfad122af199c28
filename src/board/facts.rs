//! What an item's front matter says.

use serde::Serialize;

use super::{Dependency, Id, Kind, NotBefore, Status};
use crate::markdown::front::{Entry, Flaw, Front, folded};
use crate::typed;

/// Every key that pmb reads. Others are left alone.
pub const KEYS: [&str; 17] = [
    "id",
    "title",
    "worker",
    "status",
    "estimate",
    "depends_on",
    "after",
    "verify",
    "scope",
    "protect",
    "run",
    "agent",
    "model",
    "type",
    "tests",
    "not_before",
    "closing",
];

/// What people and other tools call some keys, without separators.
const OTHER_NAMES: [(&str, &str); 6] = [
    (
        "depends_on",
        "depends depend dependson dependsupon dependency dependencies deps blockedby blockedon \
         blockers needs requires prerequisites prereqs waitsfor waitfor waitingon waitingfor",
    ),
    (
        "verify",
        "verification verifications verifies verifycmd verifycommand verifycommands verifywith \
         validate validation check checks gate gates test testcmd testcommand",
    ),
    ("scope", "allowedpaths allowedfiles"),
    ("protect", "protected protectedpaths protectedfiles donottouch forbiddenpaths"),
    (
        "not_before",
        "notuntil waituntil deferuntil deferreduntil blockeduntil holduntil snoozeuntil startafter",
    ),
    ("type", "typ tpye tyep"),
];

/// Words of their own that are one letter from a key.
const NO_SLIPS: [&str; 6] = ["project", "score", "mode", "texts", "cloning", "alter"];

/// The name in `closing:` of the task that ends a milestone.
pub const CLOSEOUT: &str = "closeout";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskType {
    #[default]
    Change,
    /// A read-only run whose deliverable is written into the task.
    Research,
    /// For a person; never dispatched.
    Manual,
    /// Waits for `pm answer` first.
    Dangerous,
    /// Owns shared files; runs alone, after its peers.
    Integration,
}

impl TaskType {
    /// Reads one of pmb's own types, in any letter case.
    pub fn parse(word: &str) -> Option<Self> {
        Some(match word.trim().to_lowercase().as_str() {
            "change" => Self::Change,
            "research" => Self::Research,
            "manual" => Self::Manual,
            "dangerous" => Self::Dangerous,
            "integration" => Self::Integration,
            _ => return None,
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Facts {
    /// What `id:` says. The path decides.
    pub written_id: Option<String>,
    pub title: Option<String>,
    pub status: Option<Status>,
    pub worker: Option<String>,
    pub estimate: Option<String>,
    pub depends_on: Vec<Dependency>,
    pub after: Vec<Dependency>,
    pub verify: Vec<String>,
    pub scope: Vec<String>,
    pub protect: Vec<String>,
    pub run: Option<String>,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub task_type: TaskType,
    pub separate_tests: bool,
    /// `tests: only`: the work is on tests, so its checks may pass with no change to the code.
    pub tests_only: bool,
    pub not_before: Option<NotBefore>,
    /// From the key, or on boards without such keys from the title.
    pub closing: Option<String>,
    /// Whether `closing: no` keeps its title from making it a closing task.
    pub never_closing: bool,
    /// The keys that pmb does not read.
    pub other_keys: Vec<String>,
}

/// The known key that is spelt like this, letter case and separators aside.
pub fn known_key(key: &str) -> Option<&'static str> {
    KEYS.into_iter()
        .find(|known| *known == key)
        .or_else(|| KEYS.into_iter().find(|known| folded(known).eq(folded(key))))
}

/// The known key that an unknown one is probably a slip for.
pub fn misspelt_key(key: &str) -> Option<&'static str> {
    let fold = |key| String::from_utf8_lossy(&folded(key).collect::<Vec<u8>>()).into_owned();
    let word = fold(key);
    if known_key(key).is_some() || NO_SLIPS.contains(&word.as_str()) {
        return None;
    }
    let is_called = |names: &str| names.split(' ').any(|name| name == word);
    if let Some((known, _)) = OTHER_NAMES.iter().find(|(_, names)| is_called(names)) {
        return Some(known);
    }
    KEYS.into_iter().find(|known| {
        let edits = if known.len() > 8 { 2 } else { 1 };
        known.len() > 4 && strsim::damerau_levenshtein(&fold(known), &word) <= edits
    })
}

/// Whether a value is a way to leave its key empty.
pub(super) fn says_nothing(value: &str) -> bool {
    let words = ["", "-", "–", "—", "none", "no", "n/a", "false", "off", "null"];
    words.iter().any(|word| value.trim().eq_ignore_ascii_case(word))
}

impl Facts {
    /// Reads all that it can, so that a broken item still has its title, and gives the first flaw.
    pub(super) fn read(front: &Front, id: Id) -> (Self, Option<Flaw>) {
        let mut facts = Self::default();
        let flaw =
            front.entries.iter().fold(None, |first, entry| first.or(facts.take(entry, id).err()));
        (facts, flaw)
    }

    fn take(&mut self, entry: &Entry, id: Id) -> Result<(), Flaw> {
        let dependencies =
            || Ok(entry.list()?.iter().flat_map(|text| Dependency::parse_all(text, id)).collect());
        let globs = || Ok(entry.list()?.iter().flat_map(|text| typed::globs(text)).collect());
        let word = || entry.list().unwrap_or_default().join(" ").to_lowercase();
        match known_key(entry.key).unwrap_or_default() {
            "id" => self.written_id = entry.text()?,
            "title" => self.title = entry.text()?,
            // Only a task's status is in its front matter.
            "status" if id.kind() != Kind::Task => self.status = Status::parse(&word()),
            "status" => {
                self.status =
                    choice(entry, "todo, in_progress, blocked, done or dropped", Status::parse)?
            }
            "worker" => self.worker = entry.text()?,
            "estimate" => self.estimate = entry.text()?,
            "depends_on" => self.depends_on = dependencies()?,
            "after" => self.after = dependencies()?,
            "verify" => self.verify = entry.list()?.iter().map(|it| typed::command(it)).collect(),
            "scope" => self.scope = globs()?,
            "protect" => self.protect = globs()?,
            "run" => self.run = entry.text()?.as_deref().map(typed::command),
            "agent" => self.agent = entry.text()?,
            "model" => self.model = entry.text()?,
            "type" => self.task_type = TaskType::parse(&word()).unwrap_or_default(),
            "tests" => {
                self.separate_tests = word() == "separate";
                self.tests_only = word() == "only";
            }
            "not_before" if entry.text()?.is_none_or(|text| says_nothing(&text)) => {}
            "not_before" => {
                // A time that cannot be read is a slip, which matters only while the item is open.
                let read = |text: &str| {
                    NotBefore::parse(text).or_else(|| NotBefore::parse(text.get(..10)?))
                };
                self.not_before = choice(entry, "a date such as 2030-01-31", read)?
            }
            "closing" => match entry.text()?.map(|name| name.to_lowercase()) {
                Some(name) if says_nothing(&name) || name == "n" || name == "0" => {
                    self.never_closing = true
                }
                Some(name) if folded(&name).eq(folded(CLOSEOUT)) => {
                    self.closing = Some(CLOSEOUT.into())
                }
                name => self.closing = name,
            },
            _ => self.other_keys.push(entry.key.to_owned()),
        }
        Ok(())
    }
}

fn choice<T>(
    entry: &Entry,
    allowed: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, Flaw> {
    let unknown = |text: &str| {
        entry.flaw(format!(
            "unknown {} `{}`; it must be {allowed}",
            entry.key,
            crate::text::shorten(text, 40)
        ))
    };
    entry.text()?.map(|text| parse(text.trim()).ok_or_else(|| unknown(&text))).transpose()
}
