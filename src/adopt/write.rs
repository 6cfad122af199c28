//! Putting a plan into a draft of the board.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;

use super::dependencies::{Numbered, Waits};
use super::layout::{self, Unit};
use super::marks::{self, Earlier, Mark, Marked};
use super::outline::Outline;
use super::plan::{Plan, State};
use super::render::{self, Page};
use crate::board::{Id, Item, Kind, Place, Shelf, Status};
use crate::edit::links;
use crate::error::{Error, Result};
use crate::markdown;
use crate::pm::{self, Editor};
use crate::text;
use crate::tree::path;

/// An entry of the source, and the item that stands for it.
#[derive(Debug, Serialize)]
pub(crate) struct Adoptee {
    pub former_id: String,
    pub id: Id,
    pub kind: Kind,
    /// False if an earlier run added it.
    pub new: bool,
}

struct Writer<'a, 'e> {
    editor: &'a mut Editor<'e>,
    /// The project's folder.
    project: &'a Path,
    outline: &'a Outline<'a>,
    marks: Vec<Mark>,
    ids: Vec<Id>,
    states: Vec<State>,
    waits: Vec<Waits>,
    worker: String,
}

/// Adds the entries that the board does not have yet.
pub(super) fn adopt(
    editor: &mut Editor,
    project: &Path,
    plan: &Plan,
    marked: &Marked,
) -> Result<Vec<Adoptee>> {
    let outline = Outline::of(plan)?;
    let origin = from_board(project, &plan.source)
        .unwrap_or_else(|| plan.source.canonicalize().unwrap_or_default().display().to_string());
    let marks: Vec<Mark> =
        plan.entries.iter().map(|entry| Mark::of_entry(plan, &origin, entry)).collect();
    let earlier = marked.earlier(&marks);
    let is_new: Vec<bool> = earlier.iter().map(Option::is_none).collect();
    let known = earlier.iter().flatten().next().map(|earlier| earlier.id);
    let workstream = match marked.find(plan, &origin, "").or(known) {
        Some(id) => id.workstream(),
        None => new_workstream(editor, plan, &origin)?,
    };

    let mut states = outline.states();
    let units = layout::units(&outline, &states, &is_new, &open_milestones(editor, &earlier)?);
    let mut ids: Vec<Id> = earlier.iter().map(|it| it.map_or(workstream, |it| it.id)).collect();
    number(editor, workstream, &units, &mut ids)?;
    let numbered = Numbered { outline: &outline, states: &states, ids: &ids, is_new: &is_new };
    let waits = numbered.waits(|key| marked.find(plan, &origin, key));

    if is_new.contains(&true) {
        editor.warnings.extend_from_slice(&plan.warnings);
    }
    for position in outline.positions() {
        let (name, id) = (|| outline.name(position), ids[position]);
        if earlier[position].is_some_and(|earlier| earlier.is_stale) {
            let warning = format!("{} has changed in the source; {id} stays as it is", name());
            editor.warnings.push(warning);
        }
        for dependency in &waits[position].left_out {
            editor.warnings.push(format!("{} ({id}): {dependency}; only its text says so", name()));
        }
        if !waits[position].obstacles.is_empty() {
            let mut reasons = waits[position].obstacles.clone();
            if let State::Blocked(reason) = &states[position] {
                reasons.insert(0, reason.clone());
            }
            let reason = reasons.join("; ");
            editor.warnings.push(format!("{} ({id}) is blocked: {reason}", name()));
            states[position] = State::Blocked(reason);
        }
    }
    for &position in outline.repeated.iter().filter(|position| is_new[**position]) {
        let (name, id) = (outline.name(position), ids[position]);
        editor.warnings.push(format!("{name} ({id}) repeats an id; dependencies mean the first"));
    }

    let worker = editor.worker(workstream)?;
    let mut writer =
        Writer { editor, project, outline: &outline, marks, ids, states, waits, worker };
    for unit in &units {
        writer.unit(unit)?;
    }
    writer.refuse_new_cycles(&units)?;
    let adoptee = |position: usize| Adoptee {
        former_id: outline.entry(position).former_id.clone(),
        id: writer.ids[position],
        kind: writer.ids[position].kind(),
        new: is_new[position],
    };
    Ok(outline.positions().map(adoptee).collect())
}

/// The way from the board's folder to a file, if the project holds that.
fn from_board(project: &Path, file: &Path) -> Option<String> {
    Some(format!("../{}", file.canonicalize().ok()?.strip_prefix(project).ok()?.to_str()?))
}

/// The empty workstream that `pmb init` made is used before another is made.
fn new_workstream(editor: &mut Editor, plan: &Plan, origin: &str) -> Result<Id> {
    let board = editor.board();
    let unused = match board.workstreams()?[..] {
        [only] if board.children(only, &Shelf::ALL)?.is_empty() => {
            let readme = board.item(only)?;
            let is_free = markdown::marks(&readme.text, marks::NAME).is_empty();
            (is_free && !readme.text.is_empty()).then_some(only)
        }
        _ => None,
    };
    let title = Some(render::line(&plan.title)).filter(|title| !title.is_empty());
    let id = match unused {
        Some(id) => id,
        None => pm::new_workstream(editor, title.as_deref())?,
    };
    let mut section = format!("## From {}", plan.format);
    for name in title.iter() {
        section += &format!("\n\nThe plan was named {}.", markdown::code(name));
    }
    if !plan.text.is_empty() {
        section += &format!("\n\n{}", markdown::tidy(&markdown::quoted(&plan.text)));
    }
    let mark = Mark::of_plan(plan, origin).to_string();
    editor.draft.edit(id, |readme| {
        let section = with_links_from(&section, origin, &readme.path());
        Ok(markdown::with_mark(&markdown::append_block(&readme.text, &section), marks::NAME, &mark))
    })?;
    Ok(id)
}

/// Text of the file `old` with relative links that lead to the same files from `new`.
fn with_links_from(text: &str, old: &str, new: &str) -> String {
    let retarget =
        |link: &markdown::Link| links::retarget(link, new, &path::resolve(old, &link.path));
    if !old.starts_with("../") {
        return text.to_owned();
    }
    markdown::splice(text, markdown::links(text).iter().map(retarget))
}

/// For each entry of an earlier run, its milestone if that is not closed.
fn open_milestones(editor: &Editor, earlier: &[Option<Earlier>]) -> Result<HashMap<usize, Id>> {
    let (board, mut open) = (editor.board(), HashMap::new());
    for (position, earlier) in earlier.iter().enumerate() {
        if let Some(milestone) = earlier.and_then(|earlier| earlier.id.milestone())
            && matches!(board.status(milestone)?, Some(Status::Todo | Status::Blocked))
        {
            open.insert(position, milestone);
        }
    }
    Ok(open)
}

/// Gives each entry of the units its id.
fn number(editor: &Editor, workstream: Id, units: &[Unit], ids: &mut [Id]) -> Result<()> {
    let mut next_milestone = editor.next_id(Kind::Milestone, workstream)?;
    let mut next_note = editor.next_id(Kind::Note, workstream)?;
    let take = |next: &mut Id| std::mem::replace(next, next.child(next.kind(), next.number() + 1));
    for unit in units {
        let (mut next_task, tasks) = match unit {
            Unit::Note(entry) => {
                ids[*entry] = take(&mut next_note);
                continue;
            }
            Unit::Milestone { head, tasks } => {
                ids[*head] = take(&mut next_milestone);
                (ids[*head].child(Kind::Task, 1), tasks)
            }
            Unit::Addition { milestone, tasks } => (editor.next_id(Kind::Task, *milestone)?, tasks),
        };
        for task in tasks {
            ids[*task] = take(&mut next_task);
        }
    }
    Ok(())
}

fn shelf_for(state: &State) -> Shelf {
    match state {
        State::Todo | State::InProgress => Shelf::Open,
        State::Blocked(_) => Shelf::Blocked,
        State::Done | State::Dropped(_) => Shelf::Done,
    }
}

impl Writer<'_, '_> {
    fn unit(&mut self, unit: &Unit) -> Result<()> {
        match unit {
            Unit::Note(entry) => self.entry(*entry, shelf_for(&self.states[*entry])),
            Unit::Milestone { head, tasks } if self.ids[*head].kind() == Kind::Milestone => {
                let shelf = shelf_for(&self.states[*head]);
                self.entry(*head, shelf)?;
                self.tasks(self.ids[*head], shelf, tasks)
            }
            Unit::Milestone { head, tasks } => {
                let state = Some(&self.states[*head]).filter(|state| !state.is_open());
                let state = state.unwrap_or(&State::Todo);
                let place = Place::new(self.ids[*head].unit(), shelf_for(state));
                let text = Page { state, ..self.page(*head, place) }.bare_readme();
                self.create(*head, place, &text)?;
                self.tasks(place.id, place.shelf, tasks)
            }
            Unit::Addition { milestone, tasks } => {
                let shelf = self.editor.board().item(*milestone)?.place.shelf;
                self.tasks(*milestone, shelf, tasks)
            }
        }
    }

    fn tasks(&mut self, milestone: Id, shelf: Shelf, tasks: &[usize]) -> Result<()> {
        for &task in tasks {
            self.entry(task, shelf)?;
        }
        if shelf == Shelf::Done {
            return Ok(());
        }
        // pmb would take a title such as "Closeout" for a closing task's, and give it to no agent.
        let mut unchanged: HashMap<Id, usize> =
            tasks.iter().map(|it| (self.ids[*it], *it)).collect();
        loop {
            let read = self.editor.board().milestone_of(milestone)?;
            let is_mistaken =
                |task: &&Item| task.facts.closing.is_some() && unchanged.contains_key(&task.id);
            let Some(task) = read.tasks.iter().find(is_mistaken) else { return Ok(()) };
            let Some(position) = unchanged.remove(&task.id) else { return Ok(()) };
            let title = format!("{}: {}", self.outline.entry(position).former_id, task.title);
            self.editor.draft.set_title(task.id, &render::line(&title))?;
        }
    }

    fn page(&self, position: usize, place: Place) -> Page<'_> {
        Page {
            format: self.outline.plan.format,
            entry: self.outline.entry(position),
            place,
            state: &self.states[position],
            waits: &self.waits[position],
            worker: &self.worker,
            today: self.editor.today,
        }
    }

    fn entry(&mut self, position: usize, shelf: Shelf) -> Result<()> {
        let id = self.ids[position];
        let filed = id.kind() == Kind::Task && !self.states[position].is_open();
        let place = Place { id, shelf, filed };
        let page = self.page(position, place);
        let mut text = page.text();
        if let Some(file) = &page.entry.file
            && !markdown::links(&text).is_empty()
            && let Some(file) = from_board(self.project, file)
        {
            text = with_links_from(&text, &file, &place.path());
        }
        let text = markdown::with_mark(&text, marks::NAME, &self.marks[position].to_string());
        let text = page.with_history(text);
        self.create(position, place, &text)
    }

    fn create(&mut self, position: usize, place: Place, text: &str) -> Result<()> {
        let source = &self.outline.entry(position).place;
        if text.len() > text::MAX_FILE_BYTES {
            let message = format!("{source}: this item is larger than the limit of 8 MiB");
            return Err(
                Error::input("too-large", message).hint("move the bulk into a file of its own")
            );
        }
        self.editor.draft.create(place, text).map_err(|error| error.at(source))?;
        self.editor.created.push(place.id);
        Ok(())
    }

    /// A task that joins a milestone can close a cycle through dependencies that only the board has.
    fn refuse_new_cycles(&self, units: &[Unit]) -> Result<()> {
        let mut joined = Vec::new();
        for unit in units {
            if let Unit::Addition { tasks, .. } = unit {
                joined.extend(tasks.iter().map(|task| self.ids[*task]));
            }
        }
        self.editor.must_all_be_acyclic(&joined)
    }
}
