//! Criteria, under whatever heading or label people put them.

use pmb::board::{Item, Place};

use super::{T1, Typed, garden};

fn task(body: &str) -> Item {
    Item::parse(Place::of("w1/m1/t001.md").unwrap(), format!("---\nstatus: todo\n---\n\n{body}\n"))
}

fn criteria(body: &str) -> Vec<String> {
    task(body).criteria().into_iter().map(|criterion| criterion.text).collect()
}

#[test]
fn criteria_are_read_under_any_such_heading_or_label() {
    let usual = task("## Acceptance criteria\n\n- Deep.\n- Level.");
    for head in [
        "## Success criteria",
        "## ✅ Acceptance criteria",
        "## 5. Acceptance Criteria (v2)",
        "### **Acceptance tests**",
        "## Definition of done",
        "## Done when…",
        "## Goal and acceptance criteria",
        "## Acceptence critera",
        "## DoD",
        "## Part 2: Acceptance criteria",
        "##Acceptance criteria",
        "Exit criteria\n---",
        "**Acceptance criteria:**",
        "**Acceptance criteria**",
        "**Goal:** a bed\n__Done when__:",
        "Acceptance criteria:",
    ] {
        for gap in ["\n", "\n\n"] {
            let body =
                format!("Dig.\n\n{head}{gap}- [ ] Deep.\n- [ ] Level.\n\n## Notes\n\n- Clay.");
            for body in [body.replace('\n', "\r\n"), body] {
                assert_eq!(criteria(&body), ["Deep.", "Level."], "{body}");
                assert_eq!(task(&body).contract(), usual.contract(), "{body}");
            }
        }
    }
    assert_eq!(
        criteria("- **Acceptance:**\n    - Deep.\n    - Level.\n- **Size:** S"),
        ["Deep.", "Level."]
    );
    assert_eq!(criteria("**Done when:** it is\ndeep.\n\nMind the cable."), ["it is deep."]);
    assert_eq!(
        criteria("## Acceptance\n\n-\u{a0}[\u{a0}]\u{a0}Deep.\n- Level."),
        ["Deep.", "Level."]
    );
    assert_eq!(criteria("**Done when:**\n- Deep.\n\n**Steps:**\n- Dig."), ["Deep."]);
}

#[test]
fn a_second_section_and_prose_beside_the_list_count() {
    let body = "## Acceptance criteria\n\nIt drains.\n\nAnd all of:\n\n- Deep.\n\n### Acceptance tests\n\n- Level.\n\n\
                ## Notes\n\nClay.\n\n## Acceptance (added later)\n\n- Square.";
    assert_eq!(criteria(body), ["Deep.", "Level.", "It drains.", "Square."]);
}

#[test]
fn other_headings_and_an_items_history_hold_no_criteria() {
    for body in [
        "## Search criteria\n\n- Deep.",
        "## Acceptance results\n\n- Deep.",
        "```\n**Acceptance criteria:**\n- Deep.\n```",
        "> **Done when:** deep",
        "We talked of\nacceptance: nobody knew.",
        "## Evidence\n\n**Acceptance criteria:** all met\n\n### Acceptance criteria\n\n- Deep.",
    ] {
        assert_eq!(criteria(body), [""; 0], "{body}");
    }
}

#[test]
fn checkboxes_under_an_unknown_heading_get_a_warning() {
    let sandbox = garden();
    sandbox.replace(T1, "Acceptance criteria", "What must hold");
    assert_eq!(sandbox.codes(), ["no-criteria"]);
    sandbox.replace(T1, "What must hold", "Steps");
    assert_eq!(sandbox.codes(), [""; 0]);
}

#[test]
fn evidence_of_the_first_release_is_not_stale() {
    let sandbox = garden();
    let text = "---\nstatus: done\nscope: src/**,docs/**\n---\n\n## Success criteria\n\n- Deep.\n\n\
                ## Evidence\n\n- **Grade:** attested\n- **Contract:** `76ff7bf83f7af7b4`\n";
    sandbox.write(T1, text);
    assert_eq!(sandbox.run("show w1/m1/t001")["stale_evidence"], false);
    sandbox.replace(T1, "docs/**", "**");
    assert_eq!(sandbox.run("show w1/m1/t001")["stale_evidence"], true);
}
