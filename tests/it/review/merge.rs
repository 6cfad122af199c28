//! The board merge, case by case.

use pmb::board::{Dependency, Status};
use pmb::config::Numbering;
use pmb::pm;
use pmb::tree::{Counting, Tree};

use super::memory::{Memory, id};

const T1: &str = "w1/m1/t001";

/// The merge both ways round.
fn either_way(base: &Memory, one: &Memory, other: &Memory) -> [Memory; 2] {
    [base.merged(one, other), base.merged(other, one)]
}

#[test]
fn the_local_milestone_is_renumbered_with_its_references() {
    let base = Memory::new();
    let upstream = base.milestone("w1", "Theirs").set("w1/001", "depends_on", "w1/m2");
    let local = base.milestone("w1", "Mine").set(T1, "depends_on", "w1/m2/t002");
    let local = local.write("w2/plan.md", "See [it](../w1/m2/README.md): w1/m2, not w1/m20.\n");
    assert_eq!(base.merge(&upstream, &local).1.renumbered, [(id("w1/m2"), id("w1/m3"))]);
    let merged = base.merged(&upstream, &local);
    assert_eq!([merged.item("w1/m2").title, merged.item("w1/m3").title], ["Theirs", "Mine"]);
    assert_eq!(merged.item(T1).facts.depends_on, [Dependency::Item(id("w1/m3/t002"))]);
    assert_eq!(merged.item("w1/001").facts.depends_on, [Dependency::Item(id("w1/m2"))]);
    assert_eq!(merged.text("w2/plan.md"), "See [it](../w1/m3/README.md): w1/m3, not w1/m20.\n");
}

#[test]
fn tasks_notes_and_workstreams_are_renumbered_too() {
    let base = Memory::new();
    let side = |name: &str| {
        base.task("w1/m1", name)
            .note("w1", name)
            .with(|editor| pm::new_workstream(editor, Some(name)))
            .note("w3", name)
    };
    let merged = base.merged(&side("Theirs"), &side("Mine"));
    for (kept, renumbered) in
        [("w1/m1/t005", "w1/m1/t006"), ("w1/002", "w1/003"), ("w3", "w4"), ("w3/001", "w4/001")]
    {
        assert_eq!([merged.item(kept).title, merged.item(renumbered).title], ["Theirs", "Mine"]);
    }
    assert_eq!(merged.item("w1/m1/t003").facts.depends_on.len(), 4);
}

#[test]
fn numbers_taken_elsewhere_or_across_the_board_are_passed_over() {
    let mut base = Memory::new();
    base.config.numbering = Numbering::Board;
    let (upstream, local) = (base.milestone("w1", "Theirs"), base.milestone("w2", "Mine"));
    let third = upstream.milestone("w1", "Third");
    let merged = pmb::merge::merge(
        &base.files,
        &upstream.files,
        &local.files,
        &base.config,
        &[&third.files],
    )
    .unwrap();
    assert_eq!(merged.renumbered, [(id("w2/m2"), id("w2/m4"))]);
}

#[test]
fn an_item_that_both_added_is_one_item_however_far_it_has_got() {
    let base = Memory::new();
    let planned = base.milestone("w1", "Same").note("w1", "Same");
    let shipped = planned.finish("w1/m2");
    for merged in either_way(&base, &shipped, &planned) {
        assert_eq!(merged.dump(), shipped.dump());
    }
}

#[test]
fn edits_links_and_side_files_follow_a_move() {
    let base = Memory::new().write("w1/m1/log.txt", "one\n");
    let moved = base.with(|editor| pm::move_item(editor, id("w1/m1"), id("w2")));
    let edited = base.done(T1).write("w1/m1/log.txt", "two\n").write("w1/m1/new.txt", "new\n");
    let edited =
        edited.write("GOAL.md", "[first](w1/m1/t002.md)\n").set("w1/001", "depends_on", T1);
    for merged in either_way(&base, &moved, &edited) {
        assert_eq!(merged.item("w2/m1/t001").status, Status::Done);
        assert_eq!(
            [merged.text("w2/m1/log.txt"), merged.text("w2/m1/new.txt")],
            ["two\n", "new\n"]
        );
        assert_eq!(merged.text("GOAL.md"), "[first](w2/m1/t002.md)\n");
        assert_eq!(merged.item("w1/001").facts.depends_on, [Dependency::Item(id("w2/m1/t001"))]);
    }
}

#[test]
fn keys_lists_lines_and_appended_sections_merge() {
    let comment = |board: Memory, said| board.with(|editor| pm::comment(editor, id(T1), said));
    let base = Memory::new().set(T1, "scope", "[a, b]");
    let path = "w1/m1/t001.md";
    let one =
        base.set(T1, "estimate", "2h").set(T1, "scope", "[b, c]").replace(path, "three", "five");
    let other = base
        .set(T1, "title", "Renamed")
        .set(T1, "scope", "[a, b, d]")
        .replace(path, "each", "every");
    for merged in either_way(&base, &comment(one, "first"), &comment(other, "second")) {
        let mut task = merged.item(T1);
        task.facts.scope.sort();
        assert_eq!((task.title.as_str(), task.facts.estimate.as_deref()), ("Renamed", Some("2h")));
        assert_eq!(task.facts.scope, ["b", "c", "d"]);
        assert!(task.text.contains("five times\n- [ ] It logs every"), "{}", task.text);
        assert_eq!(task.section("Comments").unwrap().lines().count(), 2, "{}", task.text);
        let readme = pmb::text::one_line(&merged.text("w1/m1/README.md"));
        assert!(readme.contains("| t001 | Renamed | 2h |"), "{readme}");
    }
}

#[test]
fn line_endings_are_no_difference() {
    let (base, path) = (Memory::new(), "w1/m1/t001.md");
    let upstream = base.write(path, &format!("\u{feff}{}", base.text(path).replace('\n', "\r\n")));
    let local = base.set(T1, "estimate", "2h");
    assert_eq!(base.merged(&upstream, &local).text(path), upstream.text(path).replace("45m", "2h"));
}

#[test]
fn a_task_added_to_an_archived_milestone_reopens_it() {
    let base = Memory::new();
    for merged in either_way(&base, &base.finish("w1/m1"), &base.task("w1/m1", "Late")) {
        assert_eq!(merged.item("w1/m1").path(), "w1/m1/README.md");
        let statuses = [T1, "w1/m1/t004", "w1/m1/t005"].map(|task| merged.item(task).status);
        assert_eq!(statuses, [Status::Done, Status::Todo, Status::Todo]);
    }
}

#[test]
fn done_does_not_survive_a_change_to_what_done_means() {
    let base = Memory::new();
    let criteria = base.replace("w1/m1/t001.md", "each failure", "each failure with its cause");
    for changed in [criteria, base.set(T1, "verify", "make all"), base.set(T1, "scope", "src/**")] {
        for merged in either_way(&base, &base.finish("w1/m1"), &changed) {
            assert_eq!(
                [T1, "w1/m1/t002"].map(|task| merged.item(task).status),
                [Status::Todo, Status::Done]
            );
            assert!(
                merged
                    .item(T1)
                    .section("Reopened")
                    .unwrap()
                    .contains("criteria, verify or scope changed")
            );
            assert!(!merged.item("w1/m1").status.is_closed());
        }
    }
    let harmless =
        base.replace("w1/m1/t001.md", "- [ ] It logs", "- [x] It logs").set(T1, "estimate", "3h");
    assert_eq!(base.merged(&harmless, &base.done(T1)).item(T1).status, Status::Done);
}

#[test]
fn blocked_and_answered_merges_with_done() {
    let base = Memory::new();
    let answered = base
        .with(|editor| pm::ask(editor, id(T1), "Which?"))
        .with(|editor| pm::answer(editor, id(T1), "This"));
    for merged in either_way(&base, &answered, &base.done(T1)) {
        assert!(merged.item(T1).evidence().is_some() && merged.item(T1).text.contains("This"));
    }
}

#[test]
fn true_disagreements_get_conflict_markers() {
    let base = Memory::new();
    let drop = |item| base.with(|editor| pm::drop_item(editor, id(item), "no"));
    let block = |item| base.with(|editor| pm::block(editor, id(item), "wait"));
    let reword = |word| base.replace("w1/m1/t001.md", "three", word);
    for (item, upstream, local, reason) in [
        (T1, base.done(T1), drop(T1), "it is done upstream, but dropped locally"),
        (T1, block(T1), base.done(T1), "it is blocked upstream, but done locally"),
        ("w1/001", base.done("w1/001"), drop("w1/001"), "it is done upstream, but dropped locally"),
        ("w1/m1", block("w1/m1"), base.finish("w1/m1"), "it is blocked upstream, but done locally"),
        (
            "w1/m1",
            base.finish("w1/m1"),
            block("w1/m1").task("w1/m1", "Late"),
            "done upstream, but blocked",
        ),
        ("w1/m1", drop("w1/m1"), base.task("w1/m1", "Late"), "one side dropped it"),
        (T1, base.set(T1, "estimate", "1h"), base.set(T1, "estimate", "2h"), "`estimate`"),
        (T1, base.set(T1, "title", "One"), base.set(T1, "title", "Other"), "`title`"),
        (T1, reword("four"), reword("five"), "the same lines"),
        ("w1/001", base.remove("w1/001.md"), base.set("w1/001", "title", "Kept"), "deleted"),
        (T1, base.set("w1/m1/t002", "depends_on", T1), base.set(T1, "depends_on", "t002"), "cycle"),
    ] {
        let (board, merged) = base.merge(&upstream, &local);
        let [conflict] = merged.conflicts.as_slice() else {
            panic!("{reason}: {:?}", merged.conflicts)
        };
        assert!(conflict.id == Some(id(item)) && conflict.reason.contains(reason), "{conflict:?}");
        assert!(board.text(&conflict.path).contains("<<<<<<< upstream\n"));
        assert_eq!(board.item(item).status, Status::Broken, "{}", board.text(&conflict.path));
    }
}

#[test]
fn two_additions_are_kept_in_prose_but_disputed_in_the_configuration() {
    let side = |line: &str| {
        Memory::new()
            .write("DO_NOT_DO.md", &format!("- no ads\n{line}"))
            .write("config.yaml", &format!("# ours\n{line}"))
    };
    let (board, merged) = side("").merge(&side("- one\n"), &side("- two\n"));
    assert_eq!(board.text("DO_NOT_DO.md"), "- no ads\n- one\n- two\n");
    assert_eq!(
        merged.conflicts.iter().map(|conflict| conflict.path.as_str()).collect::<Vec<_>>(),
        ["config.yaml"]
    );
}

/// A tree with fingerprints, as git has them.
struct Printed<'a>(&'a Memory);

impl Tree for Printed<'_> {
    fn list(&self, folder: &str) -> pmb::error::Result<Vec<pmb::tree::Entry>> {
        self.0.files.list(folder)
    }

    fn read(&self, path: &str) -> pmb::error::Result<Option<Vec<u8>>> {
        self.0.files.read(path)
    }

    fn node(&self, path: &str) -> pmb::error::Result<Option<pmb::tree::Node>> {
        self.0.files.node(path)
    }

    fn fingerprint(&self, path: &str) -> Option<Vec<u8>> {
        let below = self.0.files.files(path).unwrap().into_iter().chain([path.to_owned()]);
        Some(
            format!("{:?}", below.map(|file| (self.read(&file), file)).collect::<Vec<_>>())
                .into_bytes(),
        )
    }
}

#[test]
fn milestones_that_neither_side_changed_are_never_opened() {
    let base = Memory::new().milestone("w1", "Old").finish("w1/m2").milestone("w1", "Idle");
    let boards = [
        base.clone(),
        base.milestone("w1", "Theirs"),
        base.milestone("w1", "Mine").finish("w1/m1"),
    ];
    let printed = boards.each_ref().map(Printed);
    let trees = printed.each_ref().map(|tree| Counting::new(tree));
    assert_eq!(
        pmb::merge::merge(&trees[0], &trees[1], &trees[2], &base.config, &[])
            .unwrap()
            .renumbered
            .len(),
        1
    );
    let visited = trees.iter().flat_map(Counting::visited);
    assert_eq!(
        visited.filter(|path| path.contains("/m2") || path.contains("/m3")).collect::<Vec<_>>(),
        [""; 0]
    );
}

#[test]
fn a_table_that_each_side_padded_to_other_widths_merges_and_is_padded() {
    let base = Memory::new();
    let one = base.set(T1, "title", "A title that widens its column");
    let other = base.set("w1/m1/t002", "title", "Another one, which widens it further still");
    let both = one.set("w1/m1/t002", "title", "Another one, which widens it further still");
    for merged in either_way(&base, &one, &other) {
        assert_eq!(merged.text("w1/m1/README.md"), both.text("w1/m1/README.md"));
    }
}
