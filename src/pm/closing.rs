//! The closing tasks that end every milestone, and keeping them behind its work.

use serde_json::json;

use super::Editor;
use crate::board::{
    CLOSEOUT, Dependency, Id, Item, Kind, Milestone, Place, Shelf, Status, heading,
};
use crate::error::{Error, Result};
use crate::markdown::front::{self, Front};
use crate::template;
use crate::template::Template;
use crate::tree::Tree;

const BUILT_IN: [Template; 4] = [
    template!("parity.md"),
    template!("simplify.md"),
    template!("coverage.md"),
    template!("closeout.md"),
];

/// Appends a new milestone's closing tasks, each waiting for the one before, and the first for all the work.
pub(super) fn append(editor: &mut Editor, id: Id, surface: bool) -> Result<()> {
    let milestone = editor.board().milestone_of(id)?;
    let scripted = milestone.tasks.iter().all(|task| task.facts.run.is_some());
    let mut names: Vec<String> =
        editor.config.closing.iter().map(|name| name.trim_end_matches(".md").to_owned()).collect();
    names.retain(|name| name == CLOSEOUT || !(scripted || (name == "parity" && !surface)));
    names.sort_by_key(|name| name == CLOSEOUT);
    let mut awaited = leaves(&milestone);
    for (number, name) in (milestone.tasks.len() as u32 + 1..).zip(names) {
        let place = Place::new(id.child(Kind::Task, number), Shelf::Open);
        let text = render(editor, &name, place.id, &milestone.readme)?;
        let has_title =
            Front::parse(&text).ok().flatten().is_some_and(|front| front.get("title").is_some());
        editor.create_from_template(
            place,
            &text,
            &[("title", name.as_str()), ("closing", name.as_str())][usize::from(has_title)..],
        )?;
        editor.draft.set_list(
            place.id,
            "depends_on",
            &awaited.iter().map(Id::to_string).collect::<Vec<_>>(),
        )?;
        awaited = vec![place.id];
    }
    Ok(())
}

fn render(editor: &Editor, name: &str, id: Id, readme: &Item) -> Result<String> {
    let values = json!({"id": id, "worker": editor.worker(id)?, "milestone": {"id": readme.id, "title": readme.title}});
    template::render(&format!("{name}.md"), &closing_template(editor.draft.tree(), name)?, values)
}

/// The template for a name in the configuration's `closing`: the board's own, or else the built-in one.
pub fn closing_template(board: &dyn Tree, name: &str) -> Result<String> {
    let file = format!("{}.md", name.trim_end_matches(".md"));
    let built_in = BUILT_IN
        .iter()
        .find(|template| template.name == file)
        .map(|template| template.source.to_owned());
    template::own(board, &file)?.or(built_in).ok_or_else(|| {
        Error::input(
            "bad-config",
            format!("`closing` names `{name}`, but there is no .pm/templates/{file}"),
        )
        .hint("write that template, or use parity, simplify, coverage and closeout")
    })
}

/// The work that no other work waits for.
fn leaves(milestone: &Milestone) -> Vec<Id> {
    let work = || milestone.tasks.iter().filter(|task| task.facts.closing.is_none());
    let awaited: std::collections::HashSet<Id> = work().flat_map(Item::awaited).collect();
    work().map(|task| task.id).filter(|id| !awaited.contains(id)).collect()
}

/// Makes a milestone's closing tasks wait for more work. Those already done have not seen it, so they reopen.
pub(super) fn wait_for(editor: &mut Editor, id: Id, work: &[Id]) -> Result<()> {
    let milestone = editor.board().milestone_of(id)?;
    let is_live = |task: &&Item| {
        task.facts.closing.is_some() && task.status != Status::Dropped && !work.contains(&task.id)
    };
    for task in milestone.tasks.iter().filter(is_live) {
        let mut awaited =
            task.facts.depends_on.iter().filter_map(|dependency| milestone.task(dependency.id()?));
        if !awaited.any(|other| is_live(&other)) {
            editor.add_dependencies(task.id, work)?;
        }
    }
    reopen(editor, &milestone, &format!("{} joined the milestone", crate::text::commas(work)))
}

pub(super) fn reopen(editor: &mut Editor, milestone: &Milestone, reason: &str) -> Result<()> {
    for task in milestone
        .tasks
        .iter()
        .filter(|task| task.facts.closing.is_some() && task.status == Status::Done)
    {
        editor.set_status(task.id, Status::Todo)?;
        editor.log(task.id, heading::REOPENED, reason)?;
    }
    Ok(())
}

impl Editor<'_> {
    pub(super) fn add_dependencies(&mut self, id: Id, awaited: &[Id]) -> Result<()> {
        self.draft.edit(id, |item| {
            let mut written = front::list(&item.text, "depends_on")?;
            written.retain(|spelling| !Dependency::parse_all(spelling, id).is_empty());
            written.extend(
                awaited
                    .iter()
                    .filter(|new| !item.facts.depends_on.contains(&Dependency::Item(**new)))
                    .map(Id::to_string),
            );
            front::set_list(&item.text, "depends_on", &written)
        })
    }
}
