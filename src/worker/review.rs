//! A second agent's judgement, where no check can prove the work.

use serde_json::{Value, json};

use super::agents::{Agents, Turn};
use super::brief::Briefs;
use super::budget::Bill;
use super::reporter::Reporter;
use super::tools::Tools;
use crate::agent::{self, Finding, NewTask, Question, Role, Ruling, Verdict};
use crate::board::{Criterion, Item};
use crate::error::{Exit, Result};
use crate::git::{CommitId, TreeId};
use crate::proof::Review;
use crate::runs::{self, Stage};
use crate::ship::Base;
use crate::tree::Folder;
use crate::workspace::{Source, Workspace};
use crate::{markdown, template, text};

/// The most bytes of a diff that go into a brief. The reviewer can read the rest in its workspace.
const LONGEST_DIFF: usize = 120_000;

/// What is put before a reviewer.
pub struct Case<'c> {
    pub task: &'c Item,
    /// The tree whose board the reviewer is told of.
    pub board: TreeId,
    /// It holds `commit`.
    pub workspace: &'c Workspace<'c>,
    pub start: CommitId,
    pub commit: CommitId,
    pub attempt: u32,
    /// Values for the template: `closeout`, `disputes`, `reasons`, `report`.
    pub about: Value,
}

pub enum Judgement {
    Accepted(Acceptance),
    /// What must change, as Markdown.
    Rework(Vec<String>),
    Escalated(Question),
    /// The reviewer failed, or gave no verdict; this says so.
    Withheld(String),
}

impl Judgement {
    fn verdict(&self) -> runs::Verdict {
        match self {
            Self::Accepted(_) => runs::Verdict::Accepted,
            Self::Rework(_) | Self::Withheld(_) => runs::Verdict::Refused,
            Self::Escalated(_) => runs::Verdict::Asked,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Acceptance {
    pub review: Review,
    pub findings: Vec<Finding>,
    pub new_tasks: Vec<NewTask>,
}

pub struct Reviewer<'a> {
    agents: &'a Agents<'a>,
    briefs: &'a Briefs<'a>,
    reporter: &'a Reporter<'a>,
    base: &'a Base<'a>,
    source: &'a Source,
}

impl<'a> Reviewer<'a> {
    pub fn of(tools: Tools<'a>) -> Self {
        let Tools { agents, briefs, reporter, base, lane, .. } = tools;
        Self { agents, briefs, reporter, base, source: &lane.source }
    }

    /// An acceptance must confirm each of `criteria`. A reviewer that gives no such verdict is asked once more.
    pub fn review(
        &self,
        case: &Case,
        criteria: &[Criterion],
        bill: &mut Bill,
    ) -> Result<Judgement> {
        let id = case.task.id;
        self.reporter.stage(id, Stage::Reviewing);
        let mut about = case.about.clone();
        about["diff"] = self.diff(case.start, case.commit)?.into();
        // What a closeout is about lies between its base and its commit, and what a task rests on before its start.
        let start = if case.about["closeout"] == true { case.commit } else { case.start };
        let brief = self.briefs.write(
            id,
            case.board,
            [start, self.base.tip()?],
            |sources, unit, task| sources.render(template!("review.md"), unit, task, about),
        )?;
        let mut flaw = String::new();
        for _ in 0..2 {
            let brief = if flaw.is_empty() {
                brief.clone()
            } else {
                format!("{brief}\nYour last answer could not be used: {flaw}\n")
            };
            let (reviewer, verdict) = self.ask_reviewer(case, &brief, bill)?;
            match verdict.and_then(|verdict| judged(verdict, reviewer, criteria)) {
                Ok(judgement) => {
                    self.reporter.judged(id, Role::Review, judgement.verdict());
                    return Ok(judgement);
                }
                Err(reason) => flaw = reason,
            }
        }
        Ok(Judgement::Withheld(format!(
            "No reviewer confirmed the work: {}",
            markdown::escape(&text::one_line(&flaw))
        )))
    }

    /// A review that sees only the diff. It can stop nothing, so neither can its failure.
    pub fn blind_review(&self, case: &Case, bill: &mut Bill) -> Result<Vec<Finding>> {
        let diff = self.diff(case.start, case.commit)?;
        if diff.is_empty() {
            return Ok(Vec::new());
        }
        let brief = template!("blind-review.md")
            .render(&Folder::new(self.base.project.store().root()), json!({ "diff": diff }))?;
        let verdict = match self.ask_reviewer(case, &brief, bill) {
            Err(error) if error.exit == Exit::Interrupted => return Err(error),
            Err(error) => Err(error.message),
            Ok((_, verdict)) => verdict,
        };
        if verdict.is_ok() {
            self.reporter.judged(case.task.id, Role::Review, runs::Verdict::Accepted);
        }
        Ok(verdict.map(|verdict| verdict.findings).unwrap_or_else(|reason| {
            self.reporter.notice(format!("{} has no blind review: {reason}", case.task.id.unit()));
            Vec::new()
        }))
    }

    fn diff(&self, start: CommitId, commit: CommitId) -> Result<String> {
        self.source.repo.patch(self.source.code(start)?, self.source.code(commit)?, LONGEST_DIFF)
    }

    fn ask_reviewer(
        &self,
        case: &Case,
        brief: &str,
        bill: &mut Bill,
    ) -> Result<(String, Result<Verdict, String>)> {
        let launcher = case.workspace.launcher()?;
        let turn = Turn {
            item: case.task,
            role: Role::Review,
            read_only: true,
            attempt: case.attempt,
            is_last: false,
            brief,
            launcher: &launcher,
            checks: &[],
            resume: None,
        };
        let (reviewer, reply) = self.agents.call(&turn, bill)?;
        Ok((
            reviewer,
            reply
                .failure
                .map_or_else(|| agent::answer(&reply.message), |failure| Err(failure.to_string())),
        ))
    }
}

fn judged(verdict: Verdict, reviewer: String, criteria: &[Criterion]) -> Result<Judgement, String> {
    let unmet = verdict
        .criteria
        .iter()
        .filter(|criterion| !criterion.met)
        .map(|criterion| format!("{} is not met: {}", criterion.id, criterion.evidence));
    let objections: Vec<String> = unmet
        .chain(verdict.findings.iter().map(|finding| format!("{}: {}", finding.title, finding.why)))
        .chain(verdict.new_tasks.iter().map(|task| format!("{}: {}", task.title, task.objective)))
        .map(|line| text::one_line(line.trim_end_matches([':', ' '])))
        .collect();
    match verdict.verdict {
        Ruling::Escalate => {
            let background = Some(objections.join(" ")).filter(|text| !text.is_empty());
            let question = verdict.findings.first().map_or(
                "The reviewer cannot tell whether this is done. How should it go on?".into(),
                |first| format!("The reviewer needs a person: {}", first.title),
            );
            Ok(Judgement::Escalated(Question { question, background, ..Question::default() }))
        }
        Ruling::Accept if verdict.criteria.iter().all(|criterion| criterion.met) => {
            let seen = |wanted: &Criterion| {
                verdict
                    .criteria
                    .iter()
                    .find(|criterion| wanted.is(&criterion.id))
                    .map(|criterion| format!("{} met: {}", wanted.id, criterion.evidence))
            };
            let criteria = criteria
                .iter()
                .map(|wanted| {
                    seen(wanted).ok_or_else(|| format!("it accepted without judging {}", wanted.id))
                })
                .collect::<Result<_, _>>()?;
            Ok(Judgement::Accepted(Acceptance {
                review: Review { reviewer, criteria },
                findings: verdict.findings,
                new_tasks: verdict.new_tasks,
            }))
        }
        _ if objections.is_empty() => {
            Ok(Judgement::Rework(vec!["The reviewer asked for rework, and gave no reason.".into()]))
        }
        _ => Ok(Judgement::Rework(
            objections
                .iter()
                .map(|line| format!("The reviewer: {}", markdown::escape(line)))
                .collect(),
        )),
    }
}
