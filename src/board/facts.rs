//! What an item's front matter says.

use jiff::civil::Date;
use serde::Serialize;

use super::{Dependency, Id, Status};
use crate::markdown::front::{Entry, Flaw, Front, folded};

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
    pub not_before: Option<Date>,
    /// From the key, or on boards without such keys from the title.
    pub closing: Option<String>,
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
    let key = key.to_lowercase();
    if matches!(key.as_str(), "depends" | "deps" | "dependencies" | "depends_upon") {
        return Some("depends_on");
    }
    KEYS.into_iter()
        .filter(|_| known_key(&key).is_none())
        .find(|known| known.len() > 4 && strsim::damerau_levenshtein(known, &key) == 1)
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
        let globs = || Ok(entry.list()?.iter().flat_map(|text| split_globs(text)).collect());
        match known_key(entry.key).unwrap_or_default() {
            "id" => self.written_id = entry.text()?,
            "title" => self.title = entry.text()?,
            "status" => {
                self.status =
                    choice(entry, "todo, in_progress, blocked, done or dropped", Status::parse)?
            }
            "worker" => self.worker = entry.text()?,
            "estimate" => self.estimate = entry.text()?,
            "depends_on" => self.depends_on = dependencies()?,
            "after" => self.after = dependencies()?,
            "verify" => self.verify = entry.list()?,
            "scope" => self.scope = globs()?,
            "protect" => self.protect = globs()?,
            "run" => self.run = entry.text()?,
            "agent" => self.agent = entry.text()?,
            "model" => self.model = entry.text()?,
            "type" => {
                self.task_type =
                    choice(entry, "change, research, manual, dangerous or integration", task_type)?
                        .unwrap_or_default()
            }
            "tests" => {
                self.separate_tests =
                    entry.text()?.is_some_and(|word| word.eq_ignore_ascii_case("separate"))
            }
            "not_before" => {
                self.not_before =
                    choice(entry, "a date such as 2030-01-31", |text| text.get(..10)?.parse().ok())?
            }
            "closing" => {
                self.closing =
                    entry.text()?.map(|name| name.to_lowercase()).filter(|name| name != "false")
            }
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

fn task_type(word: &str) -> Option<TaskType> {
    Some(match word.to_lowercase().as_str() {
        "change" => TaskType::Change,
        "research" => TaskType::Research,
        "manual" => TaskType::Manual,
        "dangerous" => TaskType::Dangerous,
        "integration" => TaskType::Integration,
        _ => return None,
    })
}

/// `src/**, docs/**` is two globs, but `src/{a, b}.rs` is one.
fn split_globs(text: &str) -> Vec<String> {
    if text.contains('{') {
        vec![text.to_owned()]
    } else {
        text.split(", ").map(|glob| glob.trim().to_owned()).collect()
    }
}
