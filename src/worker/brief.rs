//! What an agent is told. A brief stands alone.

use std::sync::OnceLock;

use serde_json::{Value, json};

use super::remarks;
use super::unit::Unit;
use crate::board::{
    self, ANTI_GOALS, Board, CONVENTIONS, Dependency, Id, Item, Kind, Status, TaskType, heading,
};
use crate::config::{Config, Rigor};
use crate::error::Result;
use crate::git::{CommitId, Repo, RepoPath, TASK_TRAILER, TreeId};
use crate::project::Project;
use crate::scope::fixed_part;
use crate::tree::{Folder, Tree, path, shown};
use crate::{markdown, template, text};

/// The most characters of one quoted file or deliverable.
const LONGEST_QUOTE: usize = 24_000;

/// Writes the briefs of a run.
pub struct Briefs<'a> {
    project: &'a Project,
    config: &'a Config,
    /// The paths of the repository's conventions files.
    conventions: OnceLock<Vec<RepoPath>>,
}

impl<'a> Briefs<'a> {
    pub fn new(project: &'a Project, config: &'a Config) -> Self {
        Self { project, config, conventions: OnceLock::new() }
    }

    /// Hands `write` what a brief for `id` is made from: the board of `tree`, and the code of `start` on top of `base`.
    pub fn write(
        &self,
        id: Id,
        tree: TreeId,
        [start, base]: [CommitId; 2],
        write: impl FnOnce(&Sources, &Unit, &Item) -> Result<String>,
    ) -> Result<String> {
        let (project, config) = (self.project, self.config);
        let conventions = match self.conventions.get() {
            Some(known) => known,
            None => {
                let found = conventions_in(project.require_repo()?, start)?;
                self.conventions.get_or_init(|| found)
            }
        };
        let tree = project.tree_at(tree)?;
        let board = &project.board(&tree);
        let unit = Unit::read(board, id)?;
        let item = if id == unit.id() { &unit.item } else { unit.task(id)? };
        write(
            &Sources { project, config, board, commits: Some((start, base)), conventions },
            &unit,
            item,
        )
    }
}

/// Where a brief's facts come from.
pub struct Sources<'s> {
    pub project: &'s Project,
    pub config: &'s Config,
    pub board: &'s Board<'s>,
    /// The commit that the work starts from, and the base under it. Without git there is neither.
    pub commits: Option<(CommitId, CommitId)>,
    /// The paths of the repository's conventions files.
    pub conventions: &'s [RepoPath],
}

/// How far a task has come.
#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub attempt: u32,
    pub attempts_left: u32,
    /// Why the last attempt did not count, as Markdown.
    pub feedback: Vec<String>,
    /// What its agent reported.
    pub last_report: Option<String>,
    pub resumed: bool,
    pub writes_tests: bool,
    /// Tests that may not be edited.
    pub frozen: Vec<String>,
}

/// What the agent would be sent for a task or note, as it stands now.
pub fn brief_of(project: &Project, id: Id) -> Result<String> {
    let (config, repo) = (project.config()?, project.repo()?);
    let head = project.head()?;
    let conventions = match repo.zip(head) {
        Some((repo, head)) => conventions_in(repo, head)?,
        None => CONVENTIONS.map(RepoPath::new).into(),
    };
    let last_report = project.runs()?.retries().report(id);
    project.current(|board| {
        let unit = Unit::read(board, board::expect_kind(id, &[Kind::Task, Kind::Note])?)?;
        let task = unit.task(id)?.clone().intact()?;
        let sources = Sources {
            project,
            config: &config,
            board,
            commits: head.zip(head),
            conventions: &conventions,
        };
        sources.brief(
            &unit,
            &task,
            &Progress {
                attempt: 1,
                last_report: last_report.clone(),
                attempts_left: config.limits.reworks,
                writes_tests: task.facts.separate_tests,
                ..Progress::default()
            },
        )
    })
}

/// The conventions files of a commit, the outermost first.
pub fn conventions_in(repo: &Repo, commit: CommitId) -> Result<Vec<RepoPath>> {
    let mut found = repo.files_named(commit, &CONVENTIONS)?;
    found.sort_by_key(|file| file.as_path().components().count());
    Ok(found)
}

impl Sources<'_> {
    pub fn brief(&self, unit: &Unit, task: &Item, progress: &Progress) -> Result<String> {
        let phase = match task.facts.task_type {
            TaskType::Research => "research",
            _ if progress.writes_tests => "tests",
            _ => "change",
        };
        let limits = &self.config.limits;
        let more = json!({
            "phase": phase, "attempt": progress.attempt, "strict": self.config.rigor == Rigor::Strict, "feedback": progress.feedback,
            "last_report": progress.last_report, "resumed": progress.resumed, "frozen": progress.frozen,
            "limits": {"changed_files": limits.changed_files, "task_time": text::duration(limits.task_time.0), "attempts_left": progress.attempts_left},
        });
        self.render(template!("brief.md"), unit, task, more)
    }

    /// Fills in a template with all that is known about a task, and `more`. The part that briefs and reviews share is its `context`.
    pub fn render(
        &self,
        template: crate::template::Template,
        unit: &Unit,
        task: &Item,
        more: Value,
    ) -> Result<String> {
        // The checkout's templates and anti-goals count, so that a change to them needs no commit.
        let own = Folder::new(self.project.store().root());
        let milestone = unit.milestone.as_ref().map(|milestone| &milestone.readme).map(|readme| {
            let remarks = remarks::said_of(readme);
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
            "others": remarks::of_others(unit, task.id),
            "gates": self.config.gates.iter().map(|gate| json!({"run": gate.run, "dir": gate.dir, "when": gate.when})).collect::<Vec<_>>(),
            "protect": self.config.protect.iter().chain(&unit.item.facts.protect).collect::<Vec<_>>(),
            "delivered": self.delivered(unit, task)?,
            "commits": self.recent_commits(&places)?,
            "anti_goals": anti_goals.map(|text| text::shorten(text::without_bom(&text), LONGEST_QUOTE)),
            "conventions": self.conventions(&places)?,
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
    fn delivered(&self, unit: &Unit, task: &Item) -> Result<Vec<Value>> {
        let mut ids: Vec<Id> = task
            .facts
            .depends_on
            .iter()
            .chain(&task.facts.after)
            .filter_map(Dependency::id)
            .collect();
        if task.facts.closing.is_some() || task.id.kind() == Kind::Milestone {
            ids = unit.tasks().iter().map(|task| task.id).collect();
        }
        let repo = self.project.repo()?;
        let commits = repo
            .zip(self.commits)
            .map(|(repo, (start, base))| repo.commits(start, &[base]))
            .transpose()?
            .unwrap_or_default();
        let mut delivered = Vec::new();
        for id in ids.into_iter().take(100) {
            let Some(item) = self.board.file(id)?.filter(|item| item.status == Status::Done) else {
                continue;
            };
            let mut files = Vec::new();
            for commit in commits
                .iter()
                .filter(|commit| commit.trailer(TASK_TRAILER) == Some(&id.to_string()))
            {
                let paths = self.project.require_repo()?.own_paths(commit)?;
                files.extend(
                    paths
                        .iter()
                        .filter(|file| !file.is_within(self.project.board_path()))
                        .map(RepoPath::to_string),
                );
            }
            files.truncate(30);
            let evidence = item
                .evidence()
                .filter(|_| task.facts.closing.is_some() || task.id.kind() == Kind::Milestone);
            let findings = evidence.map(|evidence| evidence.findings).unwrap_or_default();
            let untested = |criterion: &&board::Criterion| {
                findings.untested.iter().any(|line| line.split(' ').next() == Some(&criterion.id))
            };
            // Without their ids, which a reviewer would take for those of the criteria that it is to judge.
            let untested: Vec<String> = item
                .criteria()
                .iter()
                .filter(untested)
                .map(|criterion| criterion.text.clone())
                .collect();
            let deliverable = item
                .latest(heading::DELIVERABLE, &[])
                .map(|body| text::shorten(item.text[body].trim(), LONGEST_QUOTE));
            delivered.push(json!({"id": id, "title": item.title, "summary": item.evidence().and_then(|evidence| evidence.summary), "files": files, "deliverable": deliverable,
                "untested": untested, "unnoticed": findings.unnoticed}));
        }
        Ok(delivered)
    }

    fn recent_commits(&self, places: &[String]) -> Result<Vec<String>> {
        /// A file that is new has no commits, and looking for them must not take the whole history.
        const DEPTH: usize = 200;
        const MOST: usize = 5;
        let Some((repo, (_, base))) = self.project.repo()?.zip(self.commits) else {
            return Ok(Vec::new());
        };
        let entries = |commit: CommitId| {
            places.iter().map(|place| repo.entry(commit, place)).collect::<Result<Vec<_>>>()
        };
        let (mut found, mut after) = (Vec::new(), entries(base)?);
        for commit in repo.first_parents(base).take(DEPTH) {
            if found.len() == MOST || after.iter().all(Option::is_none) {
                break;
            }
            let commit = commit?;
            let before =
                commit.parents.first().map_or(Ok(Vec::new()), |parent| entries(*parent))?;
            if before != after {
                found.push(format!("{} {}", commit.id.short(), commit.subject()));
            }
            after = before;
        }
        Ok(found)
    }

    /// Those above or within the task's places are quoted. If it has no places, the nested ones are named.
    fn conventions(&self, places: &[String]) -> Result<Vec<Value>> {
        let within =
            |inner: &str, outer: &str| outer.is_empty() || path::below(inner, outer).is_some();
        let files: Box<dyn Tree> = match self.project.repo()?.zip(self.commits) {
            Some((repo, (start, _))) => Box::new(repo.tree(start, "")?),
            None => Box::new(Folder::new(&self.project.dir)),
        };
        let (mut quoted, mut found) = (Vec::<String>::new(), Vec::new());
        for file in self.conventions {
            let file = &*file.text();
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
        Ok(found)
    }
}
