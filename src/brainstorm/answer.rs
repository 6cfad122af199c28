//! From what an agent said to the proposal that is saved.

use pulldown_cmark::{Event, Parser, Tag};

use crate::board::Kind;
use crate::error::{Error, Result};
use crate::pm::planning;
use crate::pm::proposal::{Proposal, Proposed};
use crate::{agent, markdown, text, yaml};

/// Reads a proposal in JSON or YAML, bare or in the last fenced block of a message.
pub fn read(message: &str) -> Result<Proposal> {
    let as_yaml = Proposal::parse(message);
    if as_yaml
        .as_ref()
        .is_ok_and(|proposal| proposal.items.iter().all(|item| item.malformed.is_none()))
    {
        return as_yaml;
    }
    let fenced = last_block(text::without_bom(message));
    match (agent::json_in(message, "items"), fenced) {
        (Ok(json), _) => Proposal::parse(&yaml::print(&json)?),
        _ if as_yaml.is_ok() => as_yaml,
        (_, Some(block)) => Proposal::parse(&block),
        (Err(_), None) if message.contains("items") => as_yaml,
        (Err(why), None) => {
            Err(Error::input("bad-proposal", why)
                .hint("`pmb schema proposal` describes the format"))
        }
    }
}

fn last_block(message: &str) -> Option<String> {
    let (mut last, mut inside) = (None, false);
    for event in Parser::new(message) {
        match event {
            Event::Start(Tag::CodeBlock(kind)) if kind.is_fenced() => {
                (last, inside) = (Some(String::new()), true)
            }
            Event::Text(text) if inside => last.get_or_insert_default().push_str(&text),
            _ => inside = false,
        }
    }
    last
}

/// Turns a milestone that is too small into a note with the same content, and says why.
pub fn demote(item: &mut Proposed) -> Option<String> {
    let breach = planning::judge(item).into_iter().find(|breach| breach.undersized)?;
    if item.malformed.is_some() {
        return None;
    }
    let milestone = std::mem::take(item);
    let tasks = || milestone.tasks.iter();
    let section = |heading: &str, entries: Vec<String>| {
        let bullets: Vec<String> = entries.iter().map(|entry| markdown::bullet(entry)).collect();
        (!bullets.is_empty()).then(|| format!("## {heading}\n\n{}", bullets.join("\n")))
    };
    let steps = tasks().map(|task| {
        let said = [Some(&task.title), task.objective.as_ref(), task.context.as_ref()]
            .into_iter()
            .flatten();
        let commands = task.run.iter().map(|command| markdown::code(command));
        said.chain(&task.steps).cloned().chain(commands).collect::<Vec<_>>().join(" — ")
    });
    let files = tasks()
        .flat_map(|task| task.files.iter().chain(&task.scope))
        .map(|file| markdown::code(file));
    let criteria =
        tasks().flat_map(|task| &task.acceptance).chain(&milestone.definition_of_done).cloned();
    let body = [
        milestone.goal.clone(),
        milestone.body.clone(),
        section("Steps", steps.collect()),
        section("Files", files.collect()),
        section("Acceptance criteria", criteria.collect()),
    ];
    let reasons =
        [&milestone.why, &milestone.why_now, &milestone.expected_outcome, &milestone.goal];
    let outside =
        tasks().flat_map(|task| &task.depends_on).filter(|awaited| awaited.position().is_none());
    *item = Proposed {
        kind: Some(Kind::Note),
        why: reasons.into_iter().flatten().find(|why| !why.trim().is_empty()).cloned(),
        body: Some(body.into_iter().flatten().collect::<Vec<_>>().join("\n\n")),
        verify: tasks().flat_map(|task| &task.verify).chain(&milestone.verify).cloned().collect(),
        depends_on: milestone.depends_on.iter().chain(outside).cloned().collect(),
        workstream: milestone.workstream,
        title: milestone.title,
        evidence: milestone.evidence,
        anti_goal: milestone.anti_goal,
        protect: milestone.protect,
        ..Proposed::default()
    };
    Some(format!("too small for a milestone, so it became a note: {}", breach.message))
}
