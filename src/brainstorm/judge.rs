//! pmb's own look at a proposal.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;

use super::likeness::Words;
use super::{Session, answer};
use crate::board::{ANTI_GOALS, Id, Kind, Status};
use crate::error::{Error, Result};
use crate::pm::proposal::{NewTask, Proposal, Proposed, Reference, label};
use crate::scope::Scope;
use crate::tree::{path, shown};
use crate::{markdown, pm, text};

/// The likeness from which on an item is called a likely duplicate.
const ALIKE: f64 = 0.26;

/// The most items in an answer. Each is planned on a draft by itself.
const MOST_ITEMS: usize = 100;

/// An item, and what pmb makes of it.
#[derive(Debug, Clone, Serialize)]
pub struct Judged {
    /// What `--pick` calls it.
    pub position: usize,
    pub standing: Standing,
    #[serde(flatten)]
    pub item: Proposed,
    pub remarks: Vec<Remark>,
    pub duplicates: Vec<Duplicate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// `pm apply` takes it.
    Valid,
    /// It conflicts with an anti-goal or with the request.
    Rejected,
    Invalid,
}

#[derive(Debug, Clone, Serialize)]
pub struct Remark {
    pub code: &'static str,
    pub message: String,
    /// Whether the agent is asked to mend it.
    #[serde(skip)]
    pub goes_back: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Duplicate {
    pub id: Id,
    pub status: Status,
    pub title: String,
    /// From 0 to 1.
    pub likeness: f64,
}

impl Remark {
    fn fault(code: &'static str, message: String) -> Self {
        Self { code, message, goes_back: true }
    }

    fn aside(code: &'static str, message: String) -> Self {
        Self { code, message, goes_back: false }
    }
}

impl Session<'_> {
    /// Settles what pmb decides itself, such as what is too small for a milestone, and judges each item.
    pub(super) fn judge(&self, proposal: &mut Proposal) -> Result<Vec<Judged>> {
        if !(1..=MOST_ITEMS).contains(&proposal.items.len()) {
            let message = format!(
                "`items` must have from 1 to {MOST_ITEMS} entries, and has {}",
                proposal.items.len()
            );
            return Err(Error::input("bad-proposal", message)
                .hint("`pmb schema proposal` describes the format"));
        }
        let only_queue =
            self.survey.workstreams.first().filter(|_| self.survey.workstreams.len() == 1);
        let mut judged = Vec::new();
        for (position, item) in (1..).zip(&mut proposal.items) {
            let wanted = self.wish.workstream.map(|id| id.to_string());
            item.workstream =
                wanted.or(item.workstream.take()).or(only_queue.map(|queue| queue.id.to_string()));
            let duplicates = self.duplicates(item);
            let mut remarks =
                Vec::from_iter(answer::demote(item).map(|why| Remark::aside("undersized", why)));
            remarks.extend(overlaps(&item.tasks));
            remarks.extend(missing_paths(item, &self.project.dir));
            remarks.extend(self.resembled_anti_goal(item));
            judged.push(Judged {
                position,
                standing: Standing::Valid,
                item: item.clone(),
                remarks,
                duplicates,
            });
        }
        for entry in &mut judged {
            if let Some(line) = entry.item.conflict() {
                let conflict =
                    Remark::aside("anti-goal", self.conflict(line, proposal.request.as_deref()));
                (entry.standing, entry.remarks) = (Standing::Rejected, vec![conflict]);
            } else if let Some(error) = self.refusal(proposal, entry)? {
                entry.standing = Standing::Invalid;
                entry.remarks.insert(0, Remark::fault(error.code, error.message));
            }
        }
        Ok(judged)
    }

    /// Why `pm apply` would refuse an item, picked together with all that it depends on.
    fn refusal(&self, proposal: &Proposal, entry: &Judged) -> Result<Option<Error>> {
        let item = |position: usize| proposal.items.get(position.checked_sub(1)?);
        let awaited = reached(entry.position, |position| {
            item(position).into_iter().flat_map(Proposed::awaited_positions)
        });
        let pick: Vec<usize> = awaited.into_iter().filter(|other| item(*other).is_some()).collect();
        let planned = self.project.store().read(|tree| {
            Ok(self
                .project
                .plan(tree, &self.config, |editor| pm::apply(editor, proposal, &pick))
                .err())
        })?;
        Ok(planned.map(|error| {
            let message = match error
                .message
                .strip_prefix(&format!("{}: ", label(entry.position, &entry.item)))
            {
                Some(own) => own.to_owned(),
                None => format!("`depends_on` leads to {}", error.message),
            };
            Error { message, ..error }
        }))
    }

    fn duplicates(&self, item: &Proposed) -> Vec<Duplicate> {
        let words = words_of(item);
        let whole = self.corpus.likeness(&words).zip(&self.survey.work);
        let mut found: Vec<_> =
            whole.map(|(likeness, work)| (likeness, work.id, work.status, &work.title)).collect();
        if item.kind() == Kind::Note {
            // A note is the size of a task. Titles alone are alike more easily, so they must be twice as alike.
            let tasks = self
                .survey
                .work
                .iter()
                .filter(|work| !work.status.is_closed())
                .flat_map(|work| &work.tasks);
            found.extend(tasks.filter_map(|(id, status, title)| {
                let likeness = self.corpus.between(&words, &Words::new(title, "", []));
                (likeness >= 2.0 * ALIKE).then_some((likeness, *id, *status, title))
            }));
        }
        let is_source = |id: Id| id.kind() == Kind::Note && self.named.contains(&id);
        found.retain(|(likeness, id, ..)| *likeness >= ALIKE && !is_source(*id));
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = found.first().map_or(0.0, |(likeness, ..)| *likeness);
        let close = found.into_iter().take(3).filter(|(likeness, ..)| *likeness >= best * 0.75);
        close
            .map(|(likeness, id, status, title)| Duplicate {
                id,
                status,
                title: title.clone(),
                likeness: (likeness * 100.0).round() / 100.0,
            })
            .collect()
    }

    /// The line of DO_NOT_DO.md that is most like these words: its likeness, and the line with its place.
    fn nearest_anti_goal(&self, words: &Words) -> Option<(f64, String)> {
        let lines =
            (1..).zip(self.survey.anti_goals.lines()).filter(|(_, line)| !line.starts_with('#'));
        let scored = lines.map(|(number, line)| {
            let line = markdown::plain(
                line.trim_start_matches(['-', '*', '+', ' ']).replace("**", "").as_str(),
            );
            (
                self.corpus.between(words, &Words::new(&line, "", [])),
                format!("{}:{number}: {line}", shown(ANTI_GOALS)),
            )
        });
        scored.max_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Says where the line that an agent quotes really stands.
    fn conflict(&self, quoted: &str, request: Option<&str>) -> String {
        let folded = |text: &str| {
            text::one_line(&text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "))
        };
        let holds = |text: &str| folded(text).contains(&folded(quoted));
        match self.nearest_anti_goal(&Words::new(quoted, "", [])) {
            _ if request.is_some_and(holds) => format!("conflicts with your request: {quoted}"),
            Some((_, line)) if holds(&line) => format!("conflicts with {line}"),
            Some((likeness, line)) if likeness >= 0.5 => {
                format!("conflicts with: {quoted} ({line})")
            }
            _ => format!(
                "conflicts with: {quoted} (a line that is neither in {} nor in your request)",
                shown(ANTI_GOALS)
            ),
        }
    }

    fn resembled_anti_goal(&self, item: &Proposed) -> Option<Remark> {
        let (_, line) =
            self.nearest_anti_goal(&words_of(item)).filter(|(likeness, _)| *likeness >= 0.35)?;
        Some(Remark::aside("near-anti-goal", format!("may conflict with {line}")))
    }
}

fn words_of(item: &Proposed) -> Words {
    let goal = item.goal.as_ref().or(item.why.as_ref());
    Words::new(
        &item.title,
        goal.map_or("", String::as_str),
        item.tasks.iter().map(|task| task.title.as_str()),
    )
}

/// A position, and all that it leads to.
fn reached<I: Iterator<Item = usize>>(start: usize, next: impl Fn(usize) -> I) -> BTreeSet<usize> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![start]);
    while let Some(position) = pending.pop() {
        if seen.insert(position) {
            pending.extend(next(position));
        }
    }
    seen
}

/// Tasks that nothing orders, and that could change the same path.
fn overlaps(tasks: &[NewTask]) -> Vec<Remark> {
    const MOST: usize = 5;
    let awaited = |position: usize| {
        let task = position.checked_sub(1).and_then(|index| tasks.get(index));
        task.into_iter()
            .flat_map(|task| task.depends_on.iter().chain(&task.after))
            .filter_map(Reference::position)
    };
    let runs_alone = |task: &NewTask| {
        task.task_type.as_deref().is_some_and(|kind| kind.eq_ignore_ascii_case("integration"))
    };
    let scoped: Vec<_> = (1..)
        .zip(tasks)
        .filter(|(_, task)| !runs_alone(task))
        .filter_map(|(position, task)| {
            Some((position, Scope::new(&task.scope).ok()?, reached(position, awaited)))
        })
        .collect();
    let pairs = scoped
        .iter()
        .enumerate()
        .flat_map(|(index, one)| scoped.iter().skip(index + 1).map(move |other| (one, other)));
    let unordered = pairs.filter(|((a, _, before_a), (b, _, before_b))| {
        !before_a.contains(b) && !before_b.contains(a)
    });
    let remarks = unordered.filter_map(|((a, one, _), (b, other, _))| {
        let message = format!(
            "tasks {a} and {b} are independent, but their scopes overlap at `{}`, so they cannot run side by side",
            one.overlap(other)?
        );
        Some(Remark::fault("scope-overlap", message))
    });
    remarks.take(MOST).collect()
}

/// Evidence must rest on files that exist. A task may well make new ones, so those are only pointed out.
fn missing_paths(item: &Proposed, project: &Path) -> Vec<Remark> {
    let is_missing = |file: &&str| !project.join(file).exists();
    let cited: BTreeSet<&str> = item
        .evidence
        .iter()
        .filter_map(|entry| cited_path(entry, project))
        .filter(is_missing)
        .collect();
    let planned = item.tasks.iter().flat_map(|task| task.files.iter().chain(&task.scope));
    let planned: BTreeSet<&str> = planned.map(|glob| fixed_part(glob)).filter(is_missing).collect();
    let mut remarks = Vec::new();
    if !cited.is_empty() {
        remarks.push(Remark::fault(
            "missing-path",
            format!("`evidence` cites what does not exist: {}", text::commas(cited)),
        ));
    }
    if !planned.is_empty() {
        remarks.push(Remark::aside(
            "new-path",
            format!("names paths that do not exist yet: {}", text::commas(planned)),
        ));
    }
    remarks
}

/// The path that an entry such as `src/a.rs:40: gives up` starts with.
fn cited_path<'a>(entry: &'a str, project: &Path) -> Option<&'a str> {
    let head = entry.trim().trim_start_matches('`').split([':', '#', '`']).next()?.trim();
    let word = head.split_whitespace().next()?.trim_end_matches([',', ';', '.']);
    let is_path =
        word.contains('/') || Path::new(word).extension().is_some_and(|end| end.len() > 1);
    // A path may hold spaces, and an id looks like one.
    (is_path && !project.join(head).exists() && Id::parse(word).is_none()).then(|| fixed_part(word))
}

/// The path that a glob names, or the folder that all its matches lie in.
fn fixed_part(glob: &str) -> &str {
    let glob = glob.trim().trim_start_matches('/');
    glob.split_once(['*', '?', '{']).map_or(glob, |(fixed, _)| path::parent(fixed))
}
