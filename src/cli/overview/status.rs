//! The overview as text.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::Page;
use crate::board::{Id, Status};
use crate::cli::ui::{BAD, BOLD, DIM, GOOD, NAME, PLAIN, WARN};
use crate::text::count;
use crate::view::status::{Overview, Progress, Run, State};

const BUSY: Style = AnsiColor::BrightBlue.on_default();

/// Draws the sections that have something to say. Unless `all` is set, long lists are cut.
pub fn draw(page: &mut Page, overview: &Overview, all: bool) {
    let most = |usual: usize| if all { usize::MAX } else { usual };
    needs(page, overview, most(6), most(4));
    runs(page, overview, most(6));
    leases(page, overview, most(8));
    milestones(page, overview, most(12));
    notes(page, overview, most(5));
}

fn style(state: State) -> Style {
    match state {
        State::Done | State::Verified => GOOD,
        State::Running => BUSY,
        State::InProgress => WARN,
        State::Blocked | State::Broken => BAD,
        State::Ready => PLAIN,
        State::Todo | State::Dropped => DIM,
    }
}

fn widest(ids: impl Iterator<Item = Id>) -> usize {
    ids.map(|id| id.to_string().len()).max().unwrap_or(0)
}

fn more(page: &mut Page, column: usize, total: usize, most: usize) {
    if total > most {
        page.at(column).put(DIM, format!("and {} more; --all shows them", total - most)).end();
    }
}

fn needs(page: &mut Page, overview: &Overview, most: usize, lines: usize) {
    if overview.needs.is_empty() {
        return;
    }
    page.heading("Needs you", overview.needs.len());
    let shown = || overview.needs.iter().take(most);
    let id_column = 4 + shown().map(|need| need.kind.word().len()).max().unwrap_or(0);
    let indent = if page.width < 60 { 4 } else { id_column };
    for need in shown() {
        page.at(2)
            .put(if need.kind.is_trouble() { BAD } else { WARN }, need.kind.word())
            .at(id_column);
        if let Some(id) = need.id {
            page.whole(NAME, id).gap(2);
        }
        page.put(BOLD, &need.title).end().wrapped(indent, PLAIN, &need.detail, lines);
        let particulars = need.particulars();
        particulars.iter().take(most).for_each(|line| _ = page.wrapped(indent, DIM, line, lines));
        more(page, indent, particulars.len(), most);
        let output: Vec<&str> = need.output.iter().flat_map(|output| output.lines()).collect();
        for line in &output[output.len().saturating_sub(most)..] {
            page.at(indent).put(DIM, format!("│ {line}").trim_end()).end();
        }
        page.at(indent).put(DIM, "$").gap(1).whole(NAME, &need.command).end();
        if let Some(id) = need.id.filter(|_| !output.is_empty() && need.command.contains("unblock"))
        {
            page.at(indent).put(DIM, "$").gap(1).whole(NAME, format!("pmb takeover {id}")).end();
        }
    }
    more(page, 2, overview.needs.len(), most);
}

fn runs(page: &mut Page, overview: &Overview, most: usize) {
    if overview.runs.is_empty() {
        return;
    }
    let totals: Vec<_> =
        [format!("{} shipped", overview.shipped())].into_iter().chain(overview.cost()).collect();
    page.heading("Runs", totals.join(" · "));
    let column = 4 + widest(overview.runs.iter().map(|run| run.workstream));
    overview.runs.iter().take(most).for_each(|one| run(page, one, column, most));
    more(page, 2, overview.runs.len(), most);
}

fn run(page: &mut Page, run: &Run, column: usize, most: usize) {
    let outcome = style(run.outcome.state());
    page.at(2)
        .whole(NAME, run.workstream)
        .at(column)
        .put(outcome, run.outcome.word())
        .gap(1)
        .put(PLAIN, run.when());
    if page.width < 80 { page.end().at(column) } else { page.gap(2) }
        .put(DIM, run.spending())
        .end();
    if let Some(reason) = &run.reason {
        page.wrapped(column, PLAIN, reason, most);
    }
    for shipped in run.shipped.iter().take(most) {
        let commit = format!("shipped as {:.8}", shipped.commit);
        page.at(column).put(GOOD, State::Done.mark()).gap(1).whole(NAME, shipped.id).gap(2);
        beside(page, &shipped.title, &commit);
    }
    more(page, column, run.shipped.len(), most);
    for work in &run.working {
        page.at(column).put(BUSY, State::Running.mark()).gap(1).whole(NAME, work.id).gap(2);
        page.put(PLAIN, &work.title).end().wrapped(column + 2, DIM, &work.summary(), 2);
    }
    if let Some(command) = run.resume() {
        page.at(column)
            .put(DIM, "$")
            .gap(1)
            .whole(NAME, command)
            .gap(2)
            .put(DIM, "resumes it")
            .end();
    }
}

/// Ends a line with a title and a remark. The title gives way, but keeps a third of the line.
fn beside(page: &mut Page, title: &str, remark: &str) {
    let reserved = if remark.is_empty() {
        0
    } else {
        (remark.width() + 2).min((page.width * 2 / 3).saturating_sub(20))
    };
    page.put_before(PLAIN, title, reserved).gap(2).put(DIM, remark).end();
}

fn leases(page: &mut Page, overview: &Overview, most: usize) {
    let held: Vec<_> = overview.leases.iter().filter(|lease| lease.holder.is_some()).collect();
    if held.is_empty() {
        return;
    }
    page.heading("Leases", "as of the last fetch");
    let column = 4 + widest(held.iter().map(|lease| lease.id));
    for lease in held.iter().take(most) {
        page.at(2).whole(NAME, lease.id).wrapped(
            column,
            if lease.silent { WARN } else { PLAIN },
            &lease.summary(),
            2,
        );
    }
    more(page, 2, held.len(), most);
}

fn milestones(page: &mut Page, overview: &Overview, most: usize) {
    let all = &overview.milestones;
    if all.is_empty() {
        page.paragraph().put(PLAIN, "No milestone is open.").end();
        page.at(2)
            .put(DIM, "$")
            .gap(1)
            .whole(NAME, "pmb brainstorm")
            .gap(2)
            .put(DIM, "proposes work")
            .end();
        return;
    }
    page.heading(
        "Milestones",
        format!("{} open · {} to go", all.len(), count(overview.tasks_to_go(), "task")),
    );

    // The loop takes the lowest number first, so each workstream shows its first few.
    let groups: Vec<_> = all.chunk_by(|a, b| a.id.workstream() == b.id.workstream()).collect();
    let each = if all.len() <= most { most } else { (most / groups.len()).max(1) };
    let shown: Vec<&Progress> =
        groups.iter().flat_map(|group| group.iter().take(each)).take(most).collect();
    let bar_column = 4 + widest(shown.iter().map(|milestone| milestone.id));
    let bar_width = if page.width < 60 { 5 } else { 12 };
    let fraction_width =
        shown.iter().map(|milestone| milestone.fraction().len()).max().unwrap_or(0);
    let title_column = bar_column + bar_width + fraction_width + 3;
    for group in shown.chunk_by(|a, b| a.id.workstream() == b.id.workstream()) {
        let is_own = |id: Id| group.iter().any(|milestone| milestone.id.workstream() == id);
        if let Some(workstream) =
            overview.workstreams.iter().find(|workstream| is_own(workstream.id))
            && groups.len() > 1
        {
            page.at(2).put(DIM, workstream.id).at(bar_column).put(DIM, &workstream.title).end();
        }
        for milestone in group {
            page.at(2).whole(NAME, milestone.id).at(bar_column);
            for (state, cells) in milestone.bar(bar_width) {
                page.put(style(state), state.stroke().repeat(cells));
            }
            page.gap(1)
                .put(PLAIN, format!("{:>fraction_width$}", milestone.fraction()))
                .at(title_column);
            page.put(BOLD, &milestone.title).end();
            outlook(page, milestone, if page.width < 60 { 4 } else { title_column });
        }
    }
    more(page, 2, all.len(), shown.len());
}

/// What is going on in a milestone, and what comes next.
fn outlook(page: &mut Page, milestone: &Progress, column: usize) {
    let tally = |state| (state, milestone.tasks.iter().filter(|task| task.state == state).count());
    let notable =
        [State::Verified, State::Running, State::InProgress, State::Blocked, State::Broken]
            .map(tally);
    if notable.iter().any(|(_, tasks)| *tasks > 0) {
        page.at(column);
        for (state, tasks) in notable.into_iter().filter(|(_, tasks)| *tasks > 0) {
            let before = if state == State::Verified { "verified, " } else { "" };
            page.put(style(state), format!("{} {tasks} {before}{}", state.mark(), state.word()))
                .gap(2);
        }
        page.end();
    }
    if let Some(next) = &milestone.next {
        page.at(column).put(DIM, "next").gap(1).whole(NAME, next.id.name()).gap(1);
        beside(page, &next.title, next.estimate.as_deref().unwrap_or_default());
    } else if milestone.status == Status::Blocked {
        page.at(column).put(BAD, "blocked").end();
    } else if let Some(waiting) =
        milestone.waiting.as_ref().filter(|_| milestone.blocked + milestone.verified == 0)
    {
        page.at(column).put(DIM, format!("{} {}", waiting.id.name(), waiting.why)).end();
    } else if milestone.done == milestone.total {
        page.at(column).put(DIM, "no task is open").end();
    }
}

fn notes(page: &mut Page, overview: &Overview, most: usize) {
    if overview.notes.is_empty() {
        return;
    }
    page.heading("Notes", overview.notes.len());
    let column = 4 + widest(overview.notes.iter().take(most).map(|note| note.id));
    for note in overview.notes.iter().take(most) {
        page.at(2).whole(NAME, note.id).at(column);
        beside(page, &note.title, if note.state == State::Todo { "" } else { note.state.word() });
    }
    more(page, 2, overview.notes.len(), most);
}
