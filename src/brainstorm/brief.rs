//! The prompt. Each part of the board has a budget, so its size does not grow with the board.

use std::time::Duration;

use serde_json::json;

use super::likeness::{Corpus, Words};
use super::survey::{Survey, Work};
use super::{Session, Wish};
use crate::board::{ANTI_GOALS, Board, CONVENTIONS, Id, Kind};
use crate::error::Result;
use crate::tree::{Folder, Node, Tree, shown};
use crate::{markdown, template, text};

// Bytes. With the template they stay within 64 KiB.
const GOALS: usize = 6 << 10;
const RULES: usize = 6 << 10;
const ANTI: usize = 8 << 10;
const NAMED: usize = 10 << 10;
const QUEUES: usize = 5 << 10;
const OPEN: usize = 11 << 10;
const FINISHED: usize = 7 << 10;
const GATES: usize = 1 << 10;

/// The most items whose text a topic brings in.
const MOST_NAMED: usize = 20;

/// The items on the board that a topic names.
pub fn named_in(board: &Board, topic: &str) -> Result<Vec<Id>> {
    let mut named = Vec::new();
    for id in ids_in(topic).flatten().filter(|id| id.kind() != Kind::Workstream) {
        if !named.contains(&id) && named.len() < MOST_NAMED && board.file(id)?.is_some() {
            named.push(id);
        }
    }
    Ok(named)
}

/// For each word of a topic, the id that it is.
pub fn ids_in(topic: &str) -> impl Iterator<Item = Option<Id>> {
    let words = topic
        .split(|c: char| c.is_whitespace() || ",;()`\"'".contains(c))
        .filter(|word| !word.is_empty());
    words.map(|word| word.trim_end_matches(['.', ':', '?', '!']).parse().ok())
}

pub fn write(session: &Session, board: &Board) -> Result<String> {
    let Session { survey, wish, config, named, corpus, .. } = session;
    let items =
        named.iter().filter_map(|id| board.file(*id).transpose()).collect::<Result<Vec<_>>>()?;
    let texts =
        items.iter().map(|item| json!({"id": item.id, "text": excerpt(&item.text, &item.path(), NAMED / items.len())}));
    let subject = items.iter().map(|item| item.title.as_str()).chain(wish.topic.as_deref());
    let ranked = ranked(survey, corpus, wish, &Words::new("", "", subject));
    let (finished, open): (Vec<&Work>, Vec<&Work>) =
        ranked.into_iter().partition(|work| work.status.is_closed());
    let queues = survey.workstreams.iter().map(|workstream| queue(workstream, &open));
    let values = json!({
        "request": session.request,
        "count": session.count(),
        "workstream": wish.workstream,
        "first_workstream": survey.workstreams.first().map(|workstream| workstream.id),
        "named": texts.collect::<Vec<_>>(),
        "promoting": session.promoted_notes(),
        "revising": session.revising.as_ref().map(|proposal| proposal.to_yaml()).transpose()?,
        "goals": goals(board)?,
        "conventions": conventions(session)?,
        "anti_goals": excerpt(&survey.anti_goals, ANTI_GOALS, ANTI),
        "queues": list(queues, QUEUES),
        "open": list(open.iter().map(|work| line(work)), OPEN),
        "finished": list(finished.iter().map(|work| line(work)), FINISHED),
        "setup": config.setup.iter().map(|step| &step.run).collect::<Vec<_>>(),
        "gates": list(config.gates.iter().map(|gate| markdown::code(&text::one_line(&gate.run))), GATES),
        "closing": config.closing,
    });
    template!("brainstorm.md").render(board.tree(), values)
}

/// What is closest to the topic comes first; then the wanted workstream, milestones before notes, and the newest.
fn ranked<'a>(survey: &'a Survey, corpus: &Corpus, wish: &Wish, topic: &Words) -> Vec<&'a Work> {
    let mut scored: Vec<(f64, &Work)> = corpus.relevance(topic).zip(&survey.work).collect();
    let rank = |work: &Work| {
        (
            wish.workstream == Some(work.id.workstream()),
            work.id.kind() == Kind::Milestone,
            work.id.number(),
        )
    };
    scored.sort_by(|(a, one), (b, other)| b.total_cmp(a).then_with(|| rank(other).cmp(&rank(one))));
    scored.into_iter().map(|(_, work)| work).collect()
}

/// What the repository tells every agent. A scope has to leave room for what that demands.
fn conventions(session: &Session) -> Result<String> {
    let project = session.project;
    let top = project.repo()?.map(|repo| &repo.root);
    let mut texts: Vec<String> = Vec::new();
    for folder in [&project.dir].into_iter().chain(top).map(Folder::new) {
        let found = CONVENTIONS.iter().filter_map(|name| folder.text(name).ok().flatten());
        for text in found.map(|text| text::without_bom(&text).trim().to_owned()) {
            if !texts.contains(&text) {
                texts.push(text);
            }
        }
    }
    let all = texts.join("\n\n");
    Ok(all[..all.floor_char_boundary(RULES)].to_owned())
}

/// The Markdown files at the top of the board, such as README.md and GOAL.md.
fn goals(board: &Board) -> Result<String> {
    let files = board.tree().list("")?.into_iter().filter(|entry| entry.node == Node::File);
    let mut names: Vec<String> = files
        .map(|entry| entry.name)
        .filter(|name| name.ends_with(".md") && name != ANTI_GOALS)
        .collect();
    names.sort_by_key(|name| {
        (!name.to_lowercase().contains("goal"), name != "README.md", name.clone())
    });
    names.truncate(3);
    let texts = names.iter().filter_map(|name| {
        let text = board.tree().text(name).ok()??;
        Some(format!("From {}:\n\n{}", shown(name), excerpt(&text, name, GOALS / names.len())))
    });
    Ok(texts.collect::<Vec<_>>().join("\n\n"))
}

fn queue(workstream: &Work, open: &[&Work]) -> String {
    let own = || open.iter().filter(|work| workstream.id.contains(work.id));
    let of_kind = |kind| own().filter(|work| work.id.kind() == kind).count();
    let time = own().map(|work| work.open_time).fold(Duration::ZERO, Duration::saturating_add);
    format!(
        "{} {}: {}, {}{}, {}",
        workstream.id,
        text::shorten(&workstream.title, 100),
        text::count(of_kind(Kind::Milestone), "open milestone"),
        text::count(own().map(|work| work.open_tasks).sum(), "task"),
        if time.is_zero() { String::new() } else { format!(" ({})", text::duration(time)) },
        text::count(of_kind(Kind::Note), "note"),
    )
}

fn line(work: &Work) -> String {
    let mut line = format!("{} ({}) {}", work.id, work.status, text::shorten(&work.title, 140));
    if !work.status.is_closed() && !work.goal.is_empty() {
        line += &format!(": {}", text::shorten(&work.goal, 160));
    }
    if !work.scopes.is_empty() {
        line += &format!(" [changes {}]", text::shorten(&text::commas(&work.scopes), 200));
    }
    line
}

/// As many entries as fit, and how many did not.
fn list(entries: impl ExactSizeIterator<Item = String>, budget: usize) -> String {
    let (mut list, total) = (String::new(), entries.len());
    for (index, entry) in entries.enumerate() {
        if list.len() + entry.len() > budget {
            return format!("{list}- … and {} more in .pm/", total - index);
        }
        list += &format!("- {entry}\n");
    }
    list.trim_end().to_owned()
}

/// The start of a file, and where the rest is.
fn excerpt(text: &str, path: &str, budget: usize) -> String {
    let text = text::without_bom(text).replace("\r\n", "\n");
    let mut excerpt = String::new();
    // The template may put `> ` before each line.
    for (index, line) in text.trim().lines().enumerate() {
        let room = budget.saturating_sub(excerpt.len() + 2 * index);
        excerpt.extend(line.get(..line.floor_char_boundary(room)));
        if line.len() >= room {
            return format!("{excerpt}… (read the rest in {})", shown(path));
        }
        excerpt.push('\n');
    }
    excerpt.trim_end().to_owned()
}
