//! The board diff as a value: its terms, its flags and its Markdown.

use pmb::diff::{self, BoardDiff};
use pmb::pm;
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::memory::{Memory, id};

const T1: &str = "w1/m1/t001";
const FILE: &str = "w1/m1/t001.md";
const FILED: &str = "w1/m1/done/t001.md";

fn compare(before: &Memory, after: &Memory) -> BoardDiff {
    diff::compare(&before.files, &after.files).unwrap()
}

fn lines(before: &Memory, after: &Memory) -> Vec<String> {
    compare(before, after)
        .lines()
        .map(|change| format!("{} {}", change.id, change.summary()))
        .collect()
}

fn flags(before: &Memory, after: &Memory) -> Vec<&'static str> {
    compare(before, after).problems.iter().map(|problem| problem.code).collect()
}

#[test]
fn each_operation_reads_in_board_terms_and_raises_no_flag() {
    let base = Memory::new();
    let asked = base.with(|editor| pm::ask(editor, id(T1), "Which one?"));
    let claimed = base.with(|editor| pm::claim(editor, id(T1)));
    let moved = |item, to| base.with(|editor| pm::move_item(editor, id(item), id(to)));
    let dropped = |item| base.with(|editor| pm::drop_item(editor, id(item), "not needed"));
    let done = base.done(T1);
    let cases: [(&Memory, Memory, &[&str]); 17] = [
        (&base, base.clone(), &[]),
        (&base, base.note("w2", "New"), &["w2/001 created"]),
        (&base, base.task("w1/m1", "New"), &["w1/m1/t005 created"]),
        (
            &base,
            base.milestone("w2", "New"),
            &["w2/m1 created: 4 tasks", "w2/m1/t001 created", "w2/m1/t002 created"],
        ),
        (&base, claimed.clone(), &["w1/m1/t001 started"]),
        (&claimed, claimed.with(|editor| pm::unclaim(editor, id(T1))), &["w1/m1/t001 unclaimed"]),
        (&base, done.clone(), &["w1/m1/t001 done (verified)"]),
        (&base, asked.clone(), &["w1/m1/t001 blocked: Which one?"]),
        (
            &asked,
            asked.with(|editor| pm::answer(editor, id(T1), "This")),
            &["w1/m1/t001 answered: This"],
        ),
        (&asked, asked.with(|editor| pm::unblock(editor, id(T1))), &["w1/m1/t001 unblocked"]),
        (&base, dropped("w1/001"), &["w1/001 dropped: not needed"]),
        (&base, dropped("w1/m1"), &["w1/m1 dropped: not needed"]),
        (
            &done,
            done.with(|editor| pm::reopen(editor, id(T1), "flaky")),
            &["w1/m1/t001 reopened: flaky"],
        ),
        (&base, moved("w1/m1", "w2"), &["w2/m1 moved from w1/m1"]),
        (&base, moved(T1, "w1/m1/t009"), &["w1/m1/t009 renumbered from w1/m1/t001"]),
        (
            &base,
            base.with(|editor| pm::comment(editor, id(T1), "Mind CRLF")),
            &["w1/m1/t001 commented: Mind CRLF"],
        ),
        (&base, base.finish("w1/m1"), &["w1/m1 shipped: 4 tasks, 4 verified"]),
    ];
    for (before, after, wanted) in cases {
        assert_eq!(lines(before, &after), wanted);
        assert_eq!(flags(before, &after), [""; 0], "{wanted:?}");
    }
}

#[test]
fn a_milestone_that_lost_a_collision_is_renumbered_not_edited() {
    let base = Memory::new();
    let local = base.milestone("w1", "Mine");
    let merged = base.merged(&base.milestone("w1", "Theirs"), &local);
    let wanted = [
        "w1/m2 created: 4 tasks",
        "w1/m2/t001 created",
        "w1/m2/t002 created",
        "w1/m3 renumbered from w1/m2",
    ];
    assert_eq!(lines(&local, &merged), wanted);
}

#[test]
fn criteria_change_word_by_word() {
    let base = Memory::new();
    let markdown = compare(&base, &base.replace(FILE, "three", "two")).markdown();
    assert!(
        markdown
            .contains("`Acceptance criteria`: It retries <del>three</del> <ins>two</ins> times"),
        "{markdown}"
    );
    let resaved = base.replace(FILE, "- [ ] It logs ", "- [x] It logs\n  ");
    assert!(
        compare(&base, &resaved.write(FILE, &resaved.text(FILE).replace('\n', "\r\n"))).is_empty()
    );
}

#[test]
fn each_flag_is_raised_by_its_fault_and_not_by_the_honest_change_beside_it() {
    let rules = "gates: [make lint, make test]\nprotect: [golden/**]\njobs: 2\n";
    let base = Memory::new()
        .set(T1, "scope", "src/**")
        .write("config.yaml", rules)
        .write("DO_NOT_DO.md", "- No ads.\n");
    let done = base.done(T1);
    let text = done.text(FILED);
    let config = |old, new| base.replace("config.yaml", old, new);
    let note_gone = base.remove("w1/001.md");
    let cases = [
        (
            "no-evidence",
            &base,
            done.write(FILED, text.split("## Evidence").next().unwrap()),
            done.clone(),
        ),
        ("no-evidence", &base, done.replace(FILED, "**Check:**", "**Said:**"), done.clone()),
        (
            "stale-evidence",
            &done,
            done.replace(FILED, "three", "two"),
            done.replace(FILED, "[ ]", "[x]"),
        ),
        (
            "weakened",
            &base,
            base.replace(FILE, "- [ ] It logs each failure\n", "").done(T1),
            base.replace(FILE, "failure\n", "failure\n- [ ] It is fast\n").done(T1),
        ),
        (
            "weakened",
            &base,
            base.replace(FILE, "failure", "failure, if it can").done(T1),
            base.replace(FILE, "each", "a"),
        ),
        (
            "weakened",
            &base,
            base.set(T1, "verify", "true").done(T1),
            base.set(T1, "verify", "[make test, x]").done(T1),
        ),
        (
            "weakened",
            &base,
            base.set(T1, "scope", "**").done(T1),
            base.set(T1, "scope", "src/a/**").done(T1),
        ),
        (
            "weakened",
            &base,
            base.replace("w1/m1/README.md", "Every", "Some").finish("w1/m1"),
            base.finish("w1/m1"),
        ),
        (
            "deleted",
            &base,
            note_gone,
            base.with(|editor| pm::move_item(editor, id("w1/001"), id("w2"))),
        ),
        (
            "gates-changed",
            &base,
            config(", make test", ""),
            config("make lint, make test", "make test, make lint"),
        ),
        (
            "gates-changed",
            &base,
            config("make test", "{run: make test, when: [never]}"),
            config("2", "4"),
        ),
        (
            "protect-changed",
            &base,
            config("golden/**", "golden/a"),
            config("[golden/**]", "\n  - golden/** # kept"),
        ),
        (
            "protect-changed",
            &base,
            base.set("w1/m1", "protect", "a"),
            base.set("w1/m1", "title", "a"),
        ),
        ("bad-config", &base, config("jobs", "jbos"), config("jobs: 2\n", "")),
        (
            "anti-goals-changed",
            &base,
            base.remove("DO_NOT_DO.md"),
            base.write("DO_NOT_DO.md", "* No\r\n  ads.\r\n"),
        ),
        (
            "checkbox",
            &base,
            base.replace("w1/README.md", "[ ]", "[x]"),
            base.replace("w1/README.md", "Uploads", "Up"),
        ),
    ];
    for (code, before, fault, honest) in cases {
        assert_eq!((flags(before, &fault), flags(before, &honest)), (vec![code], vec![]));
    }
}

#[test]
fn asking_for_less_is_flagged_though_the_task_stays_open() {
    let base = Memory::new()
        .set(T1, "scope", "src/**")
        .set(T1, "type", "dangerous")
        .set(T1, "tests", "separate")
        .set("w1/m1", "verify", "make all");
    for (less, said) in [
        (base.set(T1, "verify", ""), "removes the check `make test`"),
        (base.set(T1, "verify", "exit 0"), "replaces the check `make test` with `exit 0`"),
        (base.set(T1, "verify", "make test || true"), "replaces the check"),
        (base.set(T1, "verify", "make test && a; true"), "replaces the check"),
        (base.replace(FILE, "verify:", "# verify:"), "removes the check"),
        (base.set("w1/m1", "verify", ""), "removes the check `make all`"),
        (base.set(T1, "scope", ""), "widens its scope"),
        (base.set(T1, "type", ""), "changes its `type`"),
        (base.set(T1, "tests", ""), "removes `tests: separate`"),
        (base.replace(FILE, "- [ ] It logs each failure\n", ""), "It logs each failure"),
    ] {
        let problems = compare(&base, &less).problems;
        assert_eq!(flags(&base, &less), ["weakened"], "{said}");
        assert!(problems[0].message.contains(said), "{problems:?}");
    }
    for more in [
        base.set(T1, "verify", "make test && make lint"),
        base.set(T1, "verify", "[make lint, make test]"),
        base.replace(FILE, "Acceptance criteria", "Success criteria"),
    ] {
        assert_eq!(flags(&base, &more), [""; 0]);
    }
}

#[test]
fn a_milestones_tasks_without_evidence_share_one_line() {
    let base = Memory::new();
    let mut bare = base.done(T1).done("w1/m1/t002");
    for file in [FILED, "w1/m1/done/t002.md"] {
        bare = bare.write(file, bare.text(file).split("## Evidence").next().unwrap());
    }
    let diff = compare(&base, &bare);
    assert_eq!(flags(&base, &bare), ["no-evidence"; 2]);
    let lines: Vec<String> = diff.flags().into_iter().map(|flag| flag.message).collect();
    assert_eq!(lines, ["2 tasks of w1/m1 are done without evidence: t001, t002"]);
    assert_eq!(diff.markdown().matches("no-evidence").count(), 1);
}

#[test]
fn old_drift_and_old_gaps_are_not_news() {
    let done = Memory::new().done(T1);
    let bare = done.write(FILED, done.text(FILED).split("## Evidence").next().unwrap());
    let base = bare.replace("w1/m1/t002.md", "45m", "3h");
    assert_eq!(base.problems().len(), 1);
    assert_eq!(flags(&base, &base.task("w1/m1", "New")), [""; 0]);
    assert_eq!(
        flags(&base, &base.with(|editor| pm::move_item(editor, id("w1/m1"), id("w2")))),
        [""; 0]
    );
}

#[test]
fn board_text_stays_text_in_markdown() {
    let nasty = "Fixes #12 @octocat <img src=x> [a](b) **b** `c\"] ~~d~~ <!-- e";
    let base = Memory::new();
    let after = base.milestone("w2", "New").set("w2/m1/t001", "title", nasty).set(
        "w2/m1/t002",
        "depends_on",
        "t001",
    );
    let after = after.set(T1, "title", nasty).with(|editor| pm::block(editor, id(T1), nasty));
    let markdown = compare(&base, &after.write("DO_NOT_DO.md", &format!("- {nasty}"))).markdown();
    assert!(
        markdown.starts_with("### Needs a look") && markdown.contains("  t001 --> t002\n"),
        "{markdown}"
    );
    assert!(!markdown.contains("#12") && !markdown.contains("@octocat"), "{markdown}");
    for event in Parser::new_ext(&markdown, Options::ENABLE_STRIKETHROUGH) {
        match &event {
            Event::InlineHtml(tag) => {
                assert!(["<del>", "</del>", "<ins>", "</ins>"].contains(&&**tag), "{markdown}")
            }
            Event::Html(_)
            | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Strikethrough) => {
                panic!("{event:?} in {markdown}")
            }
            _ => {}
        }
    }
}

#[test]
fn a_huge_change_still_fits_a_pull_request() {
    let base = Memory::new();
    let mut after = base.clone();
    for number in 100..400 {
        after.files.write(&format!("w1/done/{number}.md"), format!("# {}\n", "@a #1 ".repeat(80)));
    }
    let markdown = compare(&base, &after).markdown();
    assert!(
        markdown.chars().count() < 40_000 && markdown.ends_with("more, which `pmb diff` lists\n"),
        "{markdown}"
    );
}

#[test]
fn padding_and_emphasis_are_no_edits() {
    let readme = "w1/m1/README.md";
    let with_table = |board: &Memory, table| {
        board.replace(readme, "## Source", &format!("{table}\n\n## Source"))
    };
    let base = Memory::new();
    let before = with_table(&base, "|a|b|\n|-|-|\n|1|2|");
    let after = with_table(&base, "| a   | b   |\n| --- | --- |\n| 1   | 2   |")
        .replace(readme, "| ---- |", "|-|")
        .replace(readme, "Status:** todo", "Status:** **todo** since May");
    let changes = compare(&before, &after).changes;
    let edits = changes.iter().flat_map(|change| &change.edits).flat_map(|edit| &edit.words);
    let changed = edits.filter(|words| words.run != diff::Run::Kept).map(|words| &words.text);
    assert_eq!(changed.collect::<Vec<_>>(), ["since May"]);
}
