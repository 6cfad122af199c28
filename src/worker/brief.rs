//! What an agent is told. A brief stands alone.

use serde_json::{Value, json};

use super::jobs::Parcel;
use crate::board::{
    self, ANTI_GOALS, Board, Dependency, Id, Item, Kind, Status, TaskType, heading,
};
use crate::config::Config;
use crate::error::Result;
use crate::git::{self, Oid, Repo};
use crate::project::Project;
use crate::tree::{Folder, Tree, path, shown};
use crate::{markdown, template, text};

/// The trailer by which a commit on a milestone's branch names the task that it does.
pub const TASK_TRAILER: &str = "Pmb-Task";

const CONVENTIONS: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// The most characters of one quoted file or deliverable.
const LONGEST_QUOTE: usize = 24_000;

/// Where a brief's facts come from.
pub struct Sources<'s> {
    pub project: &'s Project,
    pub config: &'s Config,
    pub board: &'s Board<'s>,
    /// The commit that the work starts from, and the base under it. Without git there is neither.
    pub commits: Option<(Oid, Oid)>,
    /// The paths of the repository's conventions files.
    pub conventions: &'s [String],
}

/// How far a task has come.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub attempt: u32,
    pub attempts_left: u32,
    /// Why the last attempt did not count, as Markdown.
    pub feedback: Vec<String>,
    pub resumed: bool,
    pub writes_tests: bool,
    /// Tests that may not be edited.
    pub frozen: Vec<String>,
}

/// What the agent would be sent for a task or note, as the checkout has it.
pub fn brief_of(project: &Project, id: Id) -> Result<String> {
    let (config, repo) = (project.config()?, project.repo()?);
    let head = repo.and_then(|repo| repo.tip("HEAD"));
    let conventions = match repo.zip(head) {
        Some((repo, head)) => conventions_in(repo, head),
        None => CONVENTIONS.map(String::from).into(),
    };
    project.read(|board| {
        let parcel = Parcel::read(board, board::expect_kind(id, &[Kind::Task, Kind::Note])?)?;
        let task = parcel.task(id)?.clone().intact()?;
        let sources = Sources {
            project,
            config: &config,
            board,
            commits: head.zip(head),
            conventions: &conventions,
        };
        sources.brief(
            &parcel,
            &task,
            &Progress {
                attempt: 1,
                attempts_left: config.limits.reworks,
                writes_tests: task.facts.separate_tests,
                ..Progress::default()
            },
        )
    })
}

pub fn conventions_in(repo: &Repo, commit: Oid) -> Vec<String> {
    let mut found = Vec::new();
    let repository = repo.raw();
    let _ = repository.find_commit(commit).and_then(|commit| commit.tree()).and_then(|tree| {
        tree.walk(git2::TreeWalkMode::PreOrder, |folder, entry| {
            found.extend(
                CONVENTIONS
                    .iter()
                    .filter(|name| name.as_bytes() == entry.name_bytes())
                    .map(|name| format!("{folder}{name}")),
            );
            if entry.name_bytes() == crate::tree::BOARD.as_bytes() {
                git2::TreeWalkResult::Skip
            } else {
                git2::TreeWalkResult::Ok
            }
        })
    });
    found.sort_by_key(|file| file.matches('/').count());
    found
}

/// The folders at the start of a glob that hold no wildcard; all of a plain path.
pub fn fixed_part(glob: &str) -> &str {
    glob.find(['*', '?', '[', '{'])
        .map_or(glob, |wildcard| path::parent(&glob[..wildcard]))
        .trim_end_matches('/')
}

impl Sources<'_> {
    pub fn brief(&self, parcel: &Parcel, task: &Item, progress: &Progress) -> Result<String> {
        let phase = match task.facts.task_type {
            TaskType::Research => "research",
            _ if progress.writes_tests => "tests",
            _ => "change",
        };
        let limits = &self.config.limits;
        let more = json!({
            "phase": phase, "attempt": progress.attempt, "feedback": progress.feedback, "resumed": progress.resumed, "frozen": progress.frozen,
            "limits": {"changed_files": limits.changed_files, "task_time": text::duration(limits.task_time.0), "attempts_left": progress.attempts_left},
        });
        self.render(template!("brief.md"), parcel, task, more)
    }

    /// Fills in a template with all that is known about a task, and `more`. The part that briefs and reviews share is its `context`.
    pub fn render(
        &self,
        template: crate::template::Template,
        parcel: &Parcel,
        task: &Item,
        more: Value,
    ) -> Result<String> {
        // The checkout's templates and anti-goals count, so that a change to them needs no commit.
        let own = Folder::new(self.project.store().root());
        let milestone = parcel.milestone.as_ref().map(|milestone| &milestone.readme).map(|readme| {
            let remarks: Vec<&str> = readme.sections().iter().filter(|section| section.is(heading::COMMENTS) || section.is(heading::ANSWER)).map(|section| &readme.text[section.body.clone()]).collect();
            json!({"id": readme.id, "title": readme.title, "goal": readme.labelled("Goal"), "request": readme.section("Request"), "done_when": readme.done_when(), "remarks": remarks})
        });
        let places = self.places(task);
        let anti_goals = own
            .text(ANTI_GOALS)?
            .filter(|text| text.replace("\r\n", "\n") != template!("DO_NOT_DO.md").source);
        let mut values = json!({
            "task": {
                "id": task.id, "title": task.title, "path": shown(&task.path()), "text": text::without_bom(&task.text).replace("\r\n", "\n"),
                "criteria": task.criteria(), "verify": task.facts.verify, "scope": task.facts.scope,
            },
            "milestone": milestone,
            "gates": self.config.gates.iter().map(|gate| json!({"run": gate.run, "dir": gate.dir, "when": gate.when})).collect::<Vec<_>>(),
            "protect": self.config.protect.iter().chain(&parcel.item.facts.protect).collect::<Vec<_>>(),
            "delivered": self.delivered(parcel, task)?,
            "commits": self.recent_commits(&places),
            "anti_goals": anti_goals.map(|text| text::shorten(text::without_bom(&text), LONGEST_QUOTE)),
            "conventions": self.conventions(&places),
        });
        values["context"] = template!("context.md").render(&own, &values)?.trim_end().into();
        for (key, value) in more.as_object().into_iter().flatten() {
            values[key] = value.clone();
        }
        template.render(&own, values)
    }

    /// Where in the repository a task works, by its scope and its `## Files`.
    fn places(&self, task: &Item) -> Vec<String> {
        let hinted = markdown::list_items(task.section("Files").unwrap_or_default());
        let hinted =
            hinted.iter().filter_map(|item| item.split('`').nth(1).or(item.split(' ').next()));
        let named = task
            .facts
            .scope
            .iter()
            .map(String::as_str)
            .chain(hinted)
            .map(|glob| path::resolve(&self.project.board_path(), fixed_part(glob)));
        named.filter(|place| place.is_empty() || path::is_inside(place)).take(50).collect()
    }

    /// What its dependencies delivered. A closing task is about the whole milestone, so it hears of all its work.
    fn delivered(&self, parcel: &Parcel, task: &Item) -> Result<Vec<Value>> {
        let mut ids: Vec<Id> = task
            .facts
            .depends_on
            .iter()
            .chain(&task.facts.after)
            .filter_map(Dependency::id)
            .collect();
        if task.facts.closing.is_some() || task.id.kind() == Kind::Milestone {
            ids = parcel.tasks().iter().map(|task| task.id).collect();
        }
        let repo = self.project.repo()?;
        let commits = repo
            .zip(self.commits)
            .map(|(repo, (start, base))| repo.commits(start, &[base]))
            .transpose()?
            .unwrap_or_default();
        let by_task: Vec<(Oid, String)> = commits
            .into_iter()
            .filter_map(|commit| {
                Some((commit, git::trailer(&repo?.message(commit), TASK_TRAILER)?.to_owned()))
            })
            .collect();
        let mut delivered = Vec::new();
        for id in ids.into_iter().take(100) {
            let Some(item) = self.board.file(id)?.filter(|item| item.status == Status::Done) else {
                continue;
            };
            let changed = by_task
                .iter()
                .filter(|(_, name)| *name == id.to_string())
                .filter_map(|(commit, _)| repo?.own_paths(*commit).ok())
                .flatten();
            let files: Vec<String> = changed
                .filter(|file| path::below(file, &self.project.board_path()).is_none())
                .take(30)
                .collect();
            let deliverable = item
                .latest(heading::DELIVERABLE, &[])
                .map(|body| text::shorten(item.text[body].trim(), LONGEST_QUOTE));
            delivered.push(json!({"id": id, "title": item.title, "summary": item.evidence().and_then(|evidence| evidence.summary), "files": files, "deliverable": deliverable}));
        }
        Ok(delivered)
    }

    fn recent_commits(&self, places: &[String]) -> Vec<String> {
        /// A file that is new has no commits, and looking for them must not take the whole history.
        const DEPTH: usize = 200;
        let Some((repo, (_, base))) = self.project.repo().ok().flatten().zip(self.commits) else {
            return Vec::new();
        };
        let places: Vec<&String> =
            places.iter().filter(|place| repo.entry(base, place).is_some()).collect();
        let line =
            std::iter::successors(Some(base), |commit| repo.parents(*commit).first().copied())
                .take(if places.is_empty() { 0 } else { DEPTH });
        let touches = |commit: &Oid| {
            places.iter().any(|place| {
                repo.entry(*commit, place)
                    != repo.parents(*commit).first().and_then(|parent| repo.entry(*parent, place))
            })
        };
        line.filter(touches)
            .take(5)
            .map(|commit| {
                format!(
                    "{} {}",
                    git::short(commit),
                    repo.message(commit).lines().next().unwrap_or_default()
                )
            })
            .collect()
    }

    /// Those above or within the task's places are quoted. If it has no places, the nested ones are named.
    fn conventions(&self, places: &[String]) -> Vec<Value> {
        let within =
            |inner: &str, outer: &str| outer.is_empty() || path::below(inner, outer).is_some();
        let files: Box<dyn Tree> = match self.project.repo().ok().flatten().zip(self.commits) {
            Some((repo, (start, _))) => Box::new(repo.tree(start, "")),
            None => Box::new(Folder::new(&self.project.dir)),
        };
        let (mut quoted, mut found) = (Vec::<String>::new(), Vec::new());
        for file in self.conventions {
            let folder = path::parent(file);
            let applies = within(&self.project.prefix(), folder)
                || places.iter().any(|place| within(place, folder) || within(folder, place));
            let Some(text) = files
                .text(file)
                .ok()
                .flatten()
                .filter(|text| !text.trim().is_empty() && !quoted.contains(text))
            else {
                continue;
            };
            if applies && quoted.len() < 8 {
                found.push(json!({"path": file, "text": text::shorten(text::without_bom(&text), LONGEST_QUOTE)}));
                quoted.push(text);
            } else if (applies || places.is_empty()) && found.len() < 30 {
                found.push(json!({"path": file, "text": null}));
            }
        }
        found
    }
}
