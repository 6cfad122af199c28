//! Boards in memory, changed by the real operations.

use pmb::board::{Board, Evidence, Grade, Id, Item, Passed};
use pmb::check::{self, Problem};
use pmb::config::Config;
use pmb::error::Result;
use pmb::merge::{self, Merged};
use pmb::pm::{self, Editor};
use pmb::store::ChangeSet;
use pmb::tree::{Empty, Overlay, Tree};
use serde_json::{Value, json};

use crate::support;

#[derive(Clone)]
pub struct Memory {
    pub files: Overlay<'static>,
    pub config: Config,
}

pub fn id(text: &str) -> Id {
    text.parse().unwrap()
}

impl Memory {
    /// Two workstreams. w1/m1 has the tasks t001 and t002, then t003 and t004 to close it; w1/001 is a note.
    pub fn new() -> Self {
        let config =
            Config { closing: vec!["simplify".into(), "closeout".into()], ..Config::default() };
        Self { files: Overlay::new(&Empty), config }
            .with(|editor| pm::new_workstream(editor, Some("uid-one")))
            .with(|editor| pm::new_workstream(editor, Some("uid-two")))
            .milestone("w1", "Uploads")
            .note("w1", "Idea")
    }

    pub fn attempt<T>(&self, edit: impl FnOnce(&mut Editor) -> Result<T>) -> Result<Self> {
        let mut editor = Editor::new(&self.files, &self.config, jiff::civil::date(2030, 1, 2));
        edit(&mut editor)?;
        Ok(self.changed(&editor.finish()?))
    }

    #[track_caller]
    pub fn with<T>(&self, edit: impl FnOnce(&mut Editor) -> Result<T>) -> Self {
        self.attempt(edit).unwrap()
    }

    fn changed(&self, changes: &ChangeSet) -> Self {
        let mut files = self.files.clone();
        for step in &changes.moves {
            assert_eq!(self.files.node(&step.to).unwrap(), None);
            files.write(&step.to, self.files.read(&step.from).unwrap().unwrap());
            files.remove(&step.from);
        }
        for write in &changes.writes {
            assert_eq!(files.read(&write.path).unwrap(), write.before);
            match &write.after {
                Some(bytes) => files.write(&write.path, bytes.clone()),
                None => files.remove(&write.path),
            }
        }
        Self { files, ..self.clone() }
    }

    pub fn milestone(&self, workstream: &str, title: &str) -> Self {
        let tasks = json!([task(&format!("{title}-a")), task(&format!("{title}-b"))]);
        let mut proposed = support::milestone(workstream, title, tasks);
        proposed["goal"] = json!(format!("uid-{title}"));
        self.with(|editor| {
            pm::new_milestone(editor, id(workstream), &serde_json::from_value(proposed).unwrap())
        })
    }

    pub fn note(&self, workstream: &str, title: &str) -> Self {
        self.with(|editor| {
            pm::add_note(editor, id(workstream), title, &format!("uid-{title}"), None)
        })
    }

    pub fn task(&self, milestone: &str, title: &str) -> Self {
        self.with(|editor| {
            pm::add_task(editor, id(milestone), &serde_json::from_value(task(title)).unwrap())
        })
    }

    pub fn done(&self, item: &str) -> Self {
        let check = Passed { command: "make test".into(), gate: false, red_before: None };
        self.with(|editor| {
            pm::done(
                editor,
                id(item),
                Evidence { checks: vec![check], ..Evidence::new(Grade::Verified) },
            )
        })
    }

    /// Does every open task of a milestone, which archives it.
    pub fn finish(&self, milestone: &str) -> Self {
        let milestone = self.board().milestone_of(id(milestone)).unwrap();
        milestone.open_tasks().fold(self.clone(), |board, task| board.done(&task.id.to_string()))
    }

    pub fn set(&self, item: &str, key: &str, value: &str) -> Self {
        self.with(|editor| pm::set(editor, id(item), key, value))
    }

    pub fn write(&self, path: &str, text: &str) -> Self {
        let mut copy = self.clone();
        copy.files.write(path, text);
        copy
    }

    pub fn remove(&self, path: &str) -> Self {
        let mut copy = self.clone();
        copy.files.remove(path);
        copy
    }

    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) -> Self {
        assert!(self.text(path).contains(old), "no {old:?} in:\n{}", self.text(path));
        self.write(path, &self.text(path).replacen(old, new, 1))
    }

    #[track_caller]
    pub fn text(&self, path: &str) -> String {
        self.files
            .text(path)
            .unwrap()
            .unwrap_or_else(|| panic!("no {path} in {:?}", self.files.files("")))
    }

    pub fn board(&self) -> Board<'_> {
        Board::new(&self.files)
    }

    #[track_caller]
    pub fn item(&self, item: &str) -> Item {
        self.board().item(id(item)).unwrap()
    }

    pub fn problems(&self) -> Vec<Problem> {
        check::check(&self.board()).unwrap()
    }

    /// Every file, each after its path.
    pub fn dump(&self) -> String {
        self.files
            .files("")
            .unwrap()
            .iter()
            .map(|path| format!("==> {path}\n{}", self.text(path)))
            .collect()
    }

    /// Merges two descendants of this board.
    pub fn merge(&self, upstream: &Self, local: &Self) -> (Self, Merged) {
        let merged =
            merge::merge(&self.files, &upstream.files, &local.files, &self.config, &[]).unwrap();
        (upstream.changed(&merged.changes), merged)
    }

    /// As `merge`, which must leave no conflict and no problem.
    #[track_caller]
    pub fn merged(&self, upstream: &Self, local: &Self) -> Self {
        let (board, merged) = self.merge(upstream, local);
        assert_eq!((merged.conflicts, board.problems()), (vec![], vec![]), "{}", board.dump());
        board
    }
}

pub fn task(title: &str) -> Value {
    let acceptance = ["It retries three times", "It logs each failure"];
    json!({"title": title, "objective": format!("uid-{title}"), "acceptance": acceptance, "verify": ["make test"]})
}
