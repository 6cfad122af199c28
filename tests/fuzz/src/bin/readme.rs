//! READMEs: no text makes `check`, `--fix` or an operation panic, and a second `--fix` changes nothing.
//!
//! The input is a milestone's README, a NUL, and its workstream's README.

#![no_main]

use pmb::board::{Board, Evidence, Id};
use pmb::check;
use pmb::config::Config;
use pmb::pm::{Editor, Operation};
use pmb::store::ChangeSet;
use pmb::tree::{Empty, Overlay, Tree};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (milestone, workstream) = input.split_once('\0').unwrap_or((input, "# w1\n"));
    let mut board = Overlay::new(&Empty);
    board.write("w1/README.md", workstream);
    board.write("w1/m1/README.md", milestone);
    board.write("w1/m1/done/t001.md", task(1, "done"));
    board.write("w1/m1/t002.md", task(2, "todo"));
    board.write("w1/001.md", "# A note\n\nWhy: it leaks.\n");
    board.write("w2/README.md", "# w2\n");

    check::check(&Board::new(&board)).unwrap();
    let fix = |editor: &mut Editor| check::fix(editor).map(drop);
    if let Some(changes) = planned(&board, fix) {
        let again = planned(&applied(&board, &changes), fix).expect("a second fix was refused");
        assert!(
            again.is_empty(),
            "a second fix changed more:\n{}\nafter:\n{}",
            again.diff(),
            changes.diff()
        );
    }

    let operations = operations();
    let operation = &operations[input.len() % operations.len()];
    if let Some(changes) = planned(&board, |editor| operation.plan(editor).map(drop)) {
        check::check(&Board::new(&applied(&board, &changes))).unwrap();
    }
});

fn task(number: u32, status: &str) -> String {
    format!(
        "---\nid: w1/m1/t00{number}\ntitle: Task {number}\nstatus: {status}\nestimate: 1h\n---\n"
    )
}

fn operations() -> Vec<Operation> {
    let [workstream, milestone, done, open, note, other] =
        ["w1", "w1/m1", "w1/m1/t001", "w1/m1/t002", "w1/001", "w2"]
            .map(|id| Id::parse(id).unwrap());
    let text = || "A | b".to_owned();
    let task = serde_json::from_value(serde_json::json!({"title": text()})).unwrap();
    let mut operations = vec![
        Operation::Add { workstream, title: text(), why: text(), body: None },
        Operation::AddTask { milestone, task },
        Operation::Done { id: open, evidence: Evidence::attested(text()), contract: None },
        Operation::Reopen { id: done, reason: text() },
        Operation::Move { id: milestone, to: other },
        Operation::Move { id: note, to: other },
    ];
    for id in [milestone, open, note] {
        operations.extend([
            Operation::Set { id, key: "title".into(), value: text() },
            Operation::Block { id, reason: text() },
            Operation::Drop { id, reason: text() },
        ]);
    }
    operations
}

/// What an edit would change, unless it is refused.
fn planned(
    tree: &dyn Tree,
    edit: impl Fn(&mut Editor) -> pmb::error::Result<()>,
) -> Option<ChangeSet> {
    let config = Config::default();
    let mut editor = Editor::new(tree, &config, "2026-01-01".parse().unwrap());
    edit(&mut editor).and_then(|()| editor.finish()).ok()
}

fn applied<'a>(tree: &'a dyn Tree, changes: &ChangeSet) -> Overlay<'a> {
    let mut after = Overlay::new(tree);
    changes.moves.iter().for_each(|step| after.rename(&step.from, &step.to));
    for write in &changes.writes {
        match &write.after {
            Some(bytes) => after.write(&write.path, bytes.clone()),
            None => after.remove(&write.path),
        }
    }
    after
}
