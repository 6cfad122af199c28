//! Proposing work, committing to it, and doing both from inside a coding agent.

mod agent;
mod apply;
mod brief;
mod judging;
mod mcp;
mod real_agents;
mod shipping;
mod skills;

use serde_json::{Value, json};

use crate::support::{Sandbox, milestone};

/// A valid milestone of two tasks, for w1.
fn sound(title: &str) -> Value {
    milestone("w1", title, json!([{"title": "First"}, {"title": "Second", "depends_on": [1]}]))
}

fn note(title: &str) -> Value {
    json!({"kind": "note", "workstream": "w1", "title": title, "why": "it matters"})
}

/// An item with some keys set otherwise.
fn with(mut item: Value, changes: Value) -> Value {
    item.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    item
}

/// An agent's final message.
fn message(items: Value) -> String {
    format!("I read the code.\n\n```json\n{:#}\n```\n", json!({ "items": items }))
}

/// Writes a file beside the project, and gives its path.
fn beside(sandbox: &Sandbox, name: &str, content: impl ToString) -> String {
    sandbox.write(sandbox.outside(name), content.to_string());
    sandbox.outside(name).to_str().unwrap().to_owned()
}

fn proposal_file(sandbox: &Sandbox, items: Value) -> String {
    beside(sandbox, "proposal.json", json!({ "items": items }))
}

/// Sets up an agent that keeps each brief in `brief-N`, runs `first`, and gives the Nth of these answers.
fn answering(sandbox: &Sandbox, first: &str, answers: &[String]) {
    for (attempt, answer) in (1..).zip(answers) {
        beside(sandbox, &format!("answer-{attempt}"), answer);
    }
    let (script, root) = (sandbox.outside("agent.sh"), sandbox.outside(""));
    let body = format!(
        "OUT={root:?}\ncat >$OUT/brief-$PMB_ATTEMPT\n{first}\ncat $OUT/answer-$PMB_ATTEMPT"
    );
    sandbox.script(&script, &body);
    sandbox.write(".pm/config.yaml", format!("agents: {{mine: {{command: [{script:?}]}}}}\n"));
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// An implementer's final message.
fn report() -> String {
    format!("```json\n{}\n```", json!({"outcome": "done", "summary": "Made it.", "evidence": []}))
}

/// A reviewer's final message, which accepts every criterion that these tests have.
fn acceptance() -> String {
    let criteria: Vec<Value> =
        (1..=6).map(|n| json!({"id": format!("AC{n}"), "met": true, "evidence": "seen"})).collect();
    format!("```json\n{}\n```", json!({"verdict": "accept", "criteria": criteria}))
}
