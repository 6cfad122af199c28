//! What pmb writes leaves a board that prettier has formatted as prettier would have it.

use pmb::board::{Evidence, Grade, Passed, heading};
use pmb::markdown;
use pmb::project::{Mode, Project};
use serde_json::json;

use super::{M1, OPERATIONS, Typed, garden, id, with_inputs};
use crate::support::{Ran, Sandbox, milestone};

/// Titles and other values of one line.
const LINES: [&str; 9] = [
    "日本語のタイトル and 한국어, ｆｕｌｌ",
    "Ship 🚀 ✔ ✔\u{fe0f} ☝ 👍🏽 👨\u{200d}👩\u{200d}👧 🇩🇪 1\u{fe0f}\u{20e3} ©",
    "Cafe\u{301} नमस्ते สวัสดี لا → ≤",
    "Say \"hi\": it's a | b, `c | d`",
    "Match *.rs, src/**/*.md and __init__.py",
    "Two  spaces,\ta tab, a \\ and \"quotes\"",
    "1. <b>not</b> [a link](x.md) & ~~not~~ #12 $a$ {{ x }}",
    "snake_case, _lead and ``a`b`` or `c``d`",
    "A title that is long enough to pass the width of a line by itself: eighty columns and more",
];

/// Markdown as people and agents write it.
const BLOCKS: [&str; 9] = [
    "It fails.  See *this* and __that__ \nand src/**/*.rs or *.md\n    # indented",
    "Options:\n* one\n* two\n    + deeper\n\n1) a\n2) b\n\n***\nDone",
    "The check failed:\n\n```text\nerror  at 3  \n\n  ^^^\n```\nafter",
    "Like so:\n```js\nconst  a = {b:1}\n```\n\n~~~yaml\na:   [1,2]\n~~~",
    "|name|n|\n|:-:|--:|\n|日本 `a\\|b`|1|\n|**x**|",
    "> quoted\nlazy\n> * item\n\n### A heading ###\nText  \nbroken\n\n\n\n    indented code",
    "3. third\n7. seventh",
    "- [ ] open\n- [X] ticked\n\n  more\n- last <https://example.com> [a](b.md) ***both***",
    "```\nnever closed",
];

#[track_caller]
fn prettier(sandbox: &Sandbox, flag: &str) -> Ran {
    let script = std::env::var("PRETTIER").unwrap();
    let mut command = sandbox.command(which::which("node").unwrap(), &[&script, flag, ".pm"]);
    command.output().unwrap().into()
}

/// Lets prettier format the board, and shows the first file that it changed.
#[track_caller]
fn assert_formatted(sandbox: &Sandbox) {
    let before = sandbox.files();
    prettier(sandbox, "--write").exits(0);
    for (path, formatted) in sandbox.files() {
        let [ours, theirs] = [&before[&path], &formatted].map(|it| String::from_utf8_lossy(it));
        let diff = similar::TextDiff::from_lines(&ours, &theirs).unified_diff().to_string();
        assert!(diff.is_empty(), "prettier changes {path}:\n{diff}");
    }
}

#[test]
#[ignore = "needs node and prettier; .ci/checks/prettier.sh runs it"]
fn every_operation_leaves_a_formatted_board_formatted() {
    for (preparations, operation) in OPERATIONS {
        let sandbox = with_inputs(garden());
        prettier(&sandbox, "--write").exits(0);
        for line in preparations.iter().chain([operation]) {
            sandbox.run(line);
        }
        assert_formatted(&sandbox);
        sandbox.assert_clean();
    }
}

#[test]
#[ignore = "needs node and prettier; .ci/checks/prettier.sh runs it"]
fn a_new_board_is_formatted_whatever_text_it_is_given() {
    let sandbox = Sandbox::new();
    sandbox.write("package.json", r#"{"scripts": {"lint": "x", "test": "y"}, "dependencies": {}}"#);
    sandbox.ok(&["init"]);
    assert_formatted(&Sandbox::board());
    for (number, (line, block)) in (1..).zip(LINES.iter().zip(BLOCKS)) {
        let task = json!({
            "title": line, "objective": block, "context": block, "steps": [line, block, line],
            "files": [line], "acceptance": [line, block], "verify": [line, line.replace('a', "b")],
            "scope": ["src/**", "*.md"], "run": line,
        });
        let mut tasks = vec![task];
        tasks.extend((0..number).map(|n| json!({"title": format!("Task {n}"), "verify": "true"})));
        let mut item = milestone("w1", line, json!(tasks));
        for key in ["request", "body", "definition_of_done", "why_now"] {
            item[key] = json!(block);
        }
        item["evidence"] = json!([block, line]);
        item["protect"] = json!(["golden/**"]);
        let note = json!({"workstream": "w1", "title": line, "why": block, "body": block});
        sandbox.write("plan.json", json!({"items": [item, note]}).to_string());
        sandbox.run("pm apply plan.json");
        sandbox.ok(&["pm", "new", "workstream", line]);
        assert_formatted(&sandbox);

        let [first, second] = [1, 2].map(|task| format!("w1/m{number}/t00{task}"));
        for said in [block, line] {
            sandbox.ok(&["pm", "comment", &first, "--", said]);
            sandbox.ok(&["pm", "block", &first, &format!("--reason={said}")]);
            sandbox.ok(&["pm", "answer", &first, "--", said]);
            sandbox.ok(&["pm", "block", &format!("w1/m{number}"), &format!("--reason={said}")]);
        }
        sandbox.ok(&["pm", "set", &first, "title", "Short"]);
        sandbox.ok(&["pm", "set", &first, "verify", "true"]);
        sandbox.ok(&["pm", "set", &second, "title", line]);
        sandbox.ok(&["pm", "set", &format!("w1/m{number}"), "protect", ""]);
        sandbox.ok(&["pm", "set", &format!("w1/00{number}"), "title", &format!("{line}  !")]);
        sandbox.ok(&["pm", "move", &format!("w1/00{number}"), "w2"]);
        as_the_loop_does(&sandbox, &first, line, block);
        assert_formatted(&sandbox);
    }
}

#[test]
#[ignore = "needs node and prettier; .ci/checks/prettier.sh runs it"]
fn an_adopted_plan_is_formatted_whatever_text_it_has() {
    let nested = "# Steps\n\n1. One\n   * a\n\n2. Two\n   ```sh\n   ls\n   ```\n   more\n\n3. [ ] wrapped\n   text";
    let mut issues = String::new();
    let blocks = BLOCKS.into_iter().chain([nested, &nested[9..]]);
    for (number, (line, block)) in LINES.iter().cycle().zip(blocks).enumerate() {
        let mut links: Vec<_> = (0..number)
            .map(|earlier| json!({"type": "blocks", "depends_on_id": format!("task-{earlier}")}))
            .collect();
        links.push(json!({"type": "parent-child", "depends_on_id": format!("epic-{number}")}));
        let status = ["open", "closed", "deferred"][number % 3];
        for (kind, links) in [("epic", Vec::new()), ("task", links), ("loose", Vec::new())] {
            let issue = json!({
                "id": format!("{kind}-{number}"), "title": line, "status": status, "description": block,
                "acceptance_criteria": [block, line], "notes": block, "dependencies": links,
            });
            issues += &format!("{issue}\n");
        }
    }
    let sandbox = Sandbox::board();
    sandbox.write("issues.jsonl", issues);
    sandbox.ok(&["adopt", "issues.jsonl"]);
    sandbox.write("tasks.md", crate::adopt::spec_kit::TASKS);
    sandbox.ok(&["adopt", "tasks.md"]);
    assert_formatted(&sandbox);
}

/// A question, a deliverable and evidence.
fn as_the_loop_does(sandbox: &Sandbox, task: &str, line: &str, block: &str) {
    let option =
        json!({"option": line, "need": line, "soundness": "", "mistakes": line, "scope": ""});
    let question = json!({"question": line, "background": block, "options": [option, option], "recommendation": line});
    let evidence = Evidence {
        summary: Some(block.into()),
        checks: vec![Passed { command: line.into(), gate: false, red_before: Some(true) }],
        decisions: vec![line.into()],
        ..Evidence::new(Grade::Attested)
    };
    let done = Project::at(&sandbox.dir).transact("test", Mode::Apply, |editor| {
        let values = json!({"questions": [question, question]});
        let question = pmb::template!("question.md").render(editor.draft.tree(), values)?;
        pmb::pm::ask(editor, id(task), &question)?;
        pmb::pm::ask(editor, id(task), block)?;
        editor.draft.log(id(task), heading::DELIVERABLE, &markdown::contained(block))?;
        pmb::pm::done(editor, id(task), evidence.clone())
    });
    done.unwrap();
}

#[test]
fn a_padded_table_grows_and_shrinks_as_a_whole() {
    let sandbox = Sandbox::board();
    sandbox.milestone("w1", "Shed", json!([{"title": "掘る"}, {"title": "A long, long title"}]));
    sandbox.run("pm done w1/m1/t002 --evidence seen");
    sandbox.has(M1, "| id   | title                         | est | depends_on |\n| ---- | --");
    sandbox.has(M1, "| t001 | 掘る                          | 45m | —          |\n");
    sandbox.run("pm set w1/m1/t002 title Saw");
    sandbox.has(M1, "| t002 | Saw — **DONE** | 45m | —          |\n");
}

#[test]
fn a_table_that_is_not_padded_changes_in_one_row() {
    let sandbox = garden();
    let before = sandbox.read(M1);
    sandbox.run("pm set w1/m1/t001 title 'Lay a far, far wider base'");
    assert_eq!(sandbox.read(M1), before.replace("Lay the base", "Lay a far, far wider base"));
}

#[test]
fn a_list_wraps_at_eighty_columns_and_comes_back() {
    let sandbox = garden();
    let [long, longer] = [76, 77].map(|length| "x".repeat(length));
    for (value, written) in [
        (&long, format!("verify:\n  [{long}]\n")),
        (&longer, format!("verify:\n  [\n    {longer},\n  ]\n")),
        (&"echo \"a\"".to_owned(), "verify: ['echo \"a\"']\n".to_owned()),
    ] {
        sandbox.ok(&["pm", "set", "w1/m1/t001", "verify", value]);
        sandbox.has(super::T1, &written);
    }
}
