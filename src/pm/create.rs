//! Making workstreams, notes and tasks.

use serde_json::json;

use super::proposal::{NewTask, Reference};
use super::{Editor, closing, fields};
use crate::board::{self, Dependency, Id, Item, Kind, Place, Shelf, readme};
use crate::edit::with_title;
use crate::error::{Error, Result};
use crate::markdown::{self, front};
use crate::{template, text};

const DEFAULT_ESTIMATE: &str = "30m";

pub fn new_workstream(editor: &mut Editor, title: Option<&str>) -> Result<Id> {
    let id = editor.next_id(Kind::Workstream, Id::new_workstream(0))?;
    let title = title.map_or(Ok("Work"), super::title)?;
    let values = json!({"id": id, "title": title, "worker": format!("worker{}", id.number())});
    let text = template!("workstream.md").render_item(editor.draft.tree(), values)?;
    editor.create_titled(id, title, text)
}

/// Adds a note to a workstream's inbox.
pub fn add_note(
    editor: &mut Editor,
    workstream: Id,
    title: &str,
    why: &str,
    body: Option<&str>,
) -> Result<Id> {
    let (title, why) = (super::title(title)?, super::required("reason why", why)?);
    editor.item(board::expect_kind(workstream, &[Kind::Workstream])?)?;
    let id = editor.next_id(Kind::Note, workstream)?;
    let values = json!({"id": id, "title": title, "why": why, "body": body.map(|body| markdown::closed(body.trim())), "date": editor.today});
    let text = template!("note.md").render_item(editor.draft.tree(), values)?;
    editor.create_titled(id, title, text)
}

/// Adds a task before a milestone's closing tasks, which then wait for it.
pub fn add_task(editor: &mut Editor, milestone: Id, task: &NewTask) -> Result<Id> {
    let place = editor.next_task_place(milestone)?;
    editor.create_task(place, task, &|position| {
        Some(milestone.child(Kind::Task, u32::try_from(position).ok()?))
    })?;
    closing::wait_for(editor, milestone, &[place.id])?;
    editor.must_be_reachable(place.id)?;
    Ok(place.id)
}

impl Editor<'_> {
    pub(super) fn create_titled(&mut self, id: Id, title: &str, text: String) -> Result<Id> {
        let item = Item::parse(Place::new(id, Shelf::Open), text);
        self.draft.create(
            item.place,
            &if item.title == title { item.text } else { with_title(&item, title) },
        )?;
        self.created.push(id);
        Ok(id)
    }

    /// Where the next task of a milestone goes. A closed milestone takes none.
    pub(super) fn next_task_place(&self, milestone: Id) -> Result<Place> {
        let readme = self.item(board::expect_kind(milestone, &[Kind::Milestone])?)?;
        if readme.status.is_closed() {
            return Err(Error::refused("closed", format!("{milestone} is {}", readme.status))
                .hint(format!("`pmb pm reopen {milestone} --reason …` opens it again")));
        }
        Ok(Place::new(self.next_id(Kind::Task, milestone)?, readme.place.shelf))
    }

    pub(crate) fn worker(&self, id: Id) -> Result<String> {
        let named = self.board().file(id.workstream())?.and_then(|file| {
            Some(file.text[readme::heading(file.id, &file.text, file.body)?.worker?].to_owned())
        });
        Ok(named.unwrap_or_else(|| format!("worker{}", id.workstream().number())))
    }

    /// Writes a task's file. `at_position` gives the task that a number in `depends_on` stands for.
    pub(super) fn create_task(
        &mut self,
        place: Place,
        task: &NewTask,
        at_position: &dyn Fn(usize) -> Option<Id>,
    ) -> Result<()> {
        let (id, title) = (place.id, super::title(&task.title)?);
        let estimate = task.estimate.as_deref().map_or(Ok(DEFAULT_ESTIMATE), super::estimate)?;
        let values = json!({
            "id": id, "title": title, "worker": self.worker(id)?, "estimate": estimate,
            "objective": task.objective.as_deref().map(|objective| markdown::closed(objective.trim())),
            "context": task.context, "steps": task.steps, "files": task.files, "acceptance": task.acceptance,
        });
        let text = template!("task.md").render_item(self.draft.tree(), values)?;
        self.create_from_template(place, &text, &[("title", title), ("estimate", estimate)])?;
        let spelt = |references| spell(references, id, at_position);
        let lists = [
            ("depends_on", spelt(&task.depends_on)?),
            ("after", spelt(&task.after)?),
            ("verify", task.verify.clone()),
            ("scope", task.scope.clone()),
        ];
        for (key, values) in lists.iter().filter(|(_, values)| !values.is_empty()) {
            fields::set_list(self, id, key, values)?;
        }
        task.task_type.as_deref().map(fields::task_type).transpose()?;
        let options = [
            ("run", &task.run),
            ("type", &task.task_type),
            ("tests", &task.tests),
            ("agent", &task.agent),
            ("model", &task.model),
            ("not_before", &task.not_before),
        ];
        options
            .into_iter()
            .filter_map(|(key, value)| Some((key, value.as_ref()?)))
            .try_for_each(|(key, value)| self.draft.set(id, key, value))
    }

    /// A project's own template may leave keys out, so the ones that pmb relies on are set here.
    pub(super) fn create_from_template(
        &mut self,
        place: Place,
        rendered: &str,
        keys: &[(&str, &str)],
    ) -> Result<()> {
        let id = place.id.to_string();
        let mut keys =
            [("id", id.as_str()), ("status", "todo")].into_iter().chain(keys.iter().copied());
        let text =
            keys.try_fold(rendered.to_owned(), |text, (key, value)| front::set(&text, key, value));
        let text = text.map_err(|flaw| {
            Error::input(
                "bad-template",
                format!("the template for {id} gives a broken file: {}", flaw.message),
            )
            .hint("correct it in .pm/templates")
        })?;
        self.draft.create(place, &text)?;
        self.created.push(place.id);
        Ok(())
    }
}

/// Writes references as full ids.
pub(super) fn spell(
    references: &[Reference],
    from: Id,
    at_position: &dyn Fn(usize) -> Option<Id>,
) -> Result<Vec<String>> {
    let mut spelt = Vec::new();
    for reference in references {
        match reference.position() {
            Some(position) => {
                let nothing = || {
                    Error::refused(
                        "dangling",
                        format!("`depends_on` names position {position}, where there is nothing"),
                    )
                    .hint("positions count from 1")
                };
                spelt.push(at_position(position).ok_or_else(nothing)?.to_string());
            }
            None => spelt.extend(
                Dependency::parse_all(&text::one_line(&reference.to_string()), from)
                    .iter()
                    .map(Dependency::to_string),
            ),
        }
    }
    Ok(spelt)
}
