//! The board: reading it, each operation on it, `check`, and what holds under races and crashes.

mod check;
mod crashes;
mod criteria;
mod dialect;
mod fuzzed;
mod habits;
mod laws;
mod limits;
mod numbers;
mod operations;
mod prettier;
mod races;
mod reading;
mod refusals;
mod safety;
mod slips;

use pmb::board::{Board, Id};
use pmb::config::Config;
use pmb::error::Result;
use pmb::pm::Editor;
use pmb::store::ChangeSet;
use pmb::tree::{Empty, Overlay, Tree};

use crate::support::Sandbox;

const INDEX: &str = ".pm/w1/README.md";
const M1: &str = ".pm/w1/m1/README.md";
const T1: &str = ".pm/w1/m1/t001.md";
const T2: &str = ".pm/w1/m1/t002.md";

fn id(text: &str) -> Id {
    text.parse().unwrap()
}

/// A command's words, split as a shell would.
fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

fn task(id: &str, title: &str, status: &str, depends_on: &str) -> String {
    format!(
        "---\nid: {id}\ntitle: {title}\nworker: worker1\nstatus: {status} # ours: a comment\nestimate: 45m\n\
         depends_on: [{depends_on}]\nticket: 'ours: 12'\n---\n\n## Objective\n\nours: {title}.  \n\n\
         ## Acceptance criteria\n\n- [ ] It is there.\n"
    )
}

fn readme(name: &str, title: &str, status: &str, rows: &str) -> String {
    format!(
        "# {name} — {title}\n\n**Worker:** worker1 **Goal:** {title}. **Status:** {status} — ours: the prose\n\n\
         ## Tasks (in order)\n\n| id | title | est | depends_on |\n| --- | --- | --- | --- |\n{rows}\n\
         ## Definition of done\n\nours: it stands.\n\n## Source + Goal linkage\n\n- **Source:** a meeting\n\
         - **Goal linkage:** food\n- **Expected outcome:** beans\n- **Why now:** spring\n"
    )
}

/// A board as people keep one, with no problems. Whatever follows `ours:` is text that pmb has no business with.
fn garden_files() -> Vec<(&'static str, String)> {
    let index = "# w1 — Garden (worker1)\n\nours: an introduction\n\n## Milestones\n\n\
                 - [ ] **m1** — [Shed](m1/README.md) (4 tasks) ← ours: a meeting\n\
                 - [ ] **m2** — [Pond](m2/README.md) (2 tasks)\n\n## Inbox\n\n- [ ] [001](001.md) — Buy seeds\n";
    let shed = "| [t001](t001.md) | Lay the base | 45m | — |\n| [t002](t002.md) | Raise the walls | 45m | t001 |\n\
                | [t003](t003.md) | Simplify | 45m | t002 |\n| [t004](t004.md) | Closeout | 45m | t003 |\n";
    let pond = "| t001 | Dig | 45m | w1/m1/t001 |\n| t002 | Fill | 45m | t001, w1/001 |\n";
    vec![
        ("w1/README.md", index.into()),
        (
            "w1/001.md",
            "# Buy seeds\n\nWhy: ours: the beds are bare\n\nSee [the shed](m1/README.md).\n".into(),
        ),
        ("w1/m1/README.md", readme("w1 · m1", "Shed", "todo", shed)),
        (
            "w1/m1/t001.md",
            task("w1/m1/t001", "Lay the base", "todo", "") + "\n![plan](evidence/plan.png)\n",
        ),
        ("w1/m1/t002.md", task("w1/m1/t002", "Raise the walls", "todo", "w1/m1/t001")),
        ("w1/m1/t003.md", task("w1/m1/t003", "Simplify", "todo", "w1/m1/t002")),
        ("w1/m1/t004.md", task("w1/m1/t004", "Closeout", "todo", "w1/m1/t003")),
        ("w1/m1/evidence/plan.png", "\0ours: a picture".into()),
        ("w1/m2/README.md", readme("w1 · m2", "Pond", "todo", pond)),
        ("w1/m2/t001.md", task("w1/m2/t001", "Dig", "todo", "w1/m1/t001")),
        ("w1/m2/t002.md", task("w1/m2/t002", "Fill", "todo", "t001, w1/001")),
        ("w2/README.md", "# w2 — House (worker2)\n\n## Milestones\n".into()),
    ]
}

fn garden() -> Sandbox {
    let sandbox = Sandbox::new();
    garden_files().iter().for_each(|(path, text)| sandbox.write(format!(".pm/{path}"), text));
    sandbox
}

/// Commands as one would type them.
trait Typed {
    fn run(&self, line: &str) -> serde_json::Value;
    fn refuse(&self, line: &str, exit: i32, code: &str) -> serde_json::Value;
    /// The codes that `check` reports, in order.
    fn codes(&self) -> Vec<String>;
    fn has(&self, path: &str, text: &str);
    fn mv(&self, from: &str, to: &str);
}

impl Typed for Sandbox {
    #[track_caller]
    fn run(&self, line: &str) -> serde_json::Value {
        self.json(&words(line).iter().map(String::as_str).collect::<Vec<_>>())
    }

    #[track_caller]
    fn refuse(&self, line: &str, exit: i32, code: &str) -> serde_json::Value {
        self.refuses(&words(line).iter().map(String::as_str).collect::<Vec<_>>(), exit, code)
    }

    #[track_caller]
    fn codes(&self) -> Vec<String> {
        let report = self.pmb(&["check", "--json"]).json();
        report["problems"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["code"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    fn has(&self, path: &str, text: &str) {
        let found = self.read(path);
        assert!(found.contains(text), "no {text:?} in {path}:\n{found}");
    }

    fn mv(&self, from: &str, to: &str) {
        std::fs::create_dir_all(self.dir.join(to).parent().unwrap()).unwrap();
        std::fs::rename(self.dir.join(from), self.dir.join(to)).unwrap();
    }
}

/// A board in memory.
#[derive(Clone)]
struct Memory(Overlay<'static>);

impl Memory {
    fn of(files: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> Self {
        let mut tree = Overlay::new(&Empty);
        files.into_iter().for_each(|(path, text)| tree.write(path.as_ref(), text));
        Self(tree)
    }

    fn board(&self) -> Board<'_> {
        Board::new(&self.0)
    }

    fn text(&self, path: &str) -> String {
        self.0.text(path).unwrap().unwrap_or_else(|| panic!("no {path}"))
    }

    /// Plans an edit, and applies its change set as the journal would.
    fn edit<T>(&mut self, edit: impl FnOnce(&mut Editor) -> Result<T>) -> Result<(T, ChangeSet)> {
        let config = Config::default();
        let mut editor = Editor::new(&self.0, &config, jiff::civil::date(2030, 1, 31));
        let value = edit(&mut editor)?;
        let changes = editor.finish()?;
        for step in &changes.moves {
            assert_eq!(self.0.node(&step.to), Ok(None));
            self.0.rename(&step.from, &step.to);
        }
        for write in &changes.writes {
            assert_eq!(self.0.read(&write.path).unwrap(), write.before);
            match &write.after {
                Some(bytes) => self.0.write(&write.path, bytes.clone()),
                None => self.0.remove(&write.path),
            }
        }
        Ok((value, changes))
    }
}

/// Every operation, each with what must be done to the garden first. `plan.json` and `parts.json` come from [`with_inputs`].
const OPERATIONS: &[(&[&str], &str)] = &[
    (&[], "pm new workstream Orchard"),
    (&[], "pm add w1 'Mend the gate' --why squeaks"),
    (&[], "pm new milestone w2 --from plan.json"),
    (&[], "pm promote w1/001 --from plan.json"),
    (&[], "pm apply plan.json"),
    (&[], "pm add-task w1/m1 Paint"),
    (&[], "pm set w1/m1/t001 title Base"),
    (&[], "pm comment w1/m1/t001 careful"),
    (&[], "pm claim w1/m1/t001"),
    (&["pm claim w1/m1/t001"], "pm unclaim w1/m1/t001"),
    (&[], "pm split w1/m1/t001 --from parts.json"),
    (&[], "pm done w1/m1/t001 --evidence seen"),
    (&["pm done w1/m2/t001 --evidence seen"], "pm done w1/m2/t002 --evidence seen"),
    (&[], "pm block w1/m1 --reason rain"),
    (&["pm block w1/001 --reason rain"], "pm unblock w1/001"),
    (&["pm block w1/m1/t001 --reason rain"], "pm answer w1/m1/t001 dry"),
    (&[], "pm drop w1/m2 --reason frogs"),
    (&["pm drop w1/m2 --reason frogs"], "pm reopen w1/m2 --reason newts"),
    (&[], "pm move w1/m2 w2"),
];

fn with_inputs(sandbox: Sandbox) -> Sandbox {
    let tasks = serde_json::json!([{"title": "Saw"}, {"title": "Nail", "depends_on": [1]}]);
    let milestone = crate::support::milestone("w2", "Fence", tasks);
    sandbox.write("plan.json", serde_json::json!({"items": [milestone]}).to_string());
    sandbox.write("parts.json", r#"[{"title": "Level"}, {"title": "Pour", "depends_on": [1]}]"#);
    sandbox
}
