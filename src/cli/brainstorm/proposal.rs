//! A proposal, for people.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::board::Kind;
use crate::brainstorm::{Judged, Outcome, Standing};
use crate::cli::ui::{BAD, BOLD, DIM, NAME, PLAIN, Text, WARN};
use crate::pm::planning;
use crate::pm::proposal::{NewTask, Proposed};
use crate::text;

const INDENT: &str = "   ";
const LABEL: usize = 9;
const WIDEST: usize = 100;

pub fn draw(out: &mut Text, outcome: &Outcome) {
    outcome.items.iter().for_each(|entry| item(out, entry));
    out.styled(BOLD, "Priority").end();
    for entry in &outcome.items {
        let mark = match (entry.standing, entry.duplicates.first()) {
            (Standing::Rejected, _) => Some((BAD, "rejected".to_owned())),
            (Standing::Invalid, _) => Some((BAD, "invalid".to_owned())),
            (Standing::Valid, duplicate) => {
                duplicate.map(|duplicate| (WARN, format!("may repeat {}", duplicate.id)))
            }
        };
        out.plain(format!("{:>3}. {}", entry.position, text::one_line(&entry.item.title)));
        out.styled(DIM, format!("  {}", size(&entry.item)));
        mark.into_iter()
            .fold(&mut *out, |out, (style, mark)| out.plain("  ").styled(style, mark))
            .end();
    }
    out.end()
        .plain("Saved as ")
        .styled(NAME, &outcome.id)
        .line(format!(" in {}", outcome.path.display()));
    if let Some(spent) = &outcome.spent {
        out.styled(DIM, format!("Agent: {spent}")).end();
    }
    if let Some(command) = &outcome.apply {
        let can_pick = outcome.items.len() > 1 && !command.contains(" --pick ");
        out.line(format!(
            "To put it on the board{}:",
            if can_pick { " (--pick 1,2 takes only those)" } else { "" }
        ));
        out.plain("  ").styled(NAME, command).end();
    }
}

/// Such as `milestone in w1, 3 tasks, 2h15m`.
fn size(item: &Proposed) -> String {
    let place = item
        .workstream
        .as_deref()
        .map(|id| format!(" in {}", text::one_line(id)))
        .unwrap_or_default();
    let time = planning::total(item.tasks.iter().map(|task| task.estimate.as_deref()));
    let work = (!time.is_zero())
        .then(|| format!("{}, {}", text::count(item.tasks.len(), "task"), text::duration(time)));
    text::commas([format!("{}{place}", item.kind())].into_iter().chain(work))
}

fn item(out: &mut Text, entry: &Judged) {
    let item = &entry.item;
    out.styled(BOLD, format!("{}. {}", entry.position, text::one_line(&item.title)));
    out.styled(DIM, format!("  {}", size(item))).end();
    if entry.standing != Standing::Rejected {
        field(out, DIM, "Goal", &item.goal);
        field(out, DIM, "Outcome", &item.expected_outcome);
        field(out, DIM, "Evidence", &item.evidence);
        let awaited = item.depends_on.iter().map(|other| match other.position() {
            Some(position) => format!("item {position}"),
            None => other.to_string(),
        });
        field(out, DIM, "After", Some(text::commas(awaited)));
        table(out, &item.tasks);
        commands(out, item);
        match item.kind() {
            Kind::Milestone => field(out, DIM, "Why now", &item.why_now),
            _ => field(out, DIM, "Why", &item.why),
        }
    }
    for (index, remark) in entry.remarks.iter().enumerate() {
        let (style, label) = match (entry.standing, index) {
            (Standing::Rejected, 0) => (BAD, "Rejected"),
            (Standing::Invalid, 0) => (BAD, "Invalid"),
            _ => (WARN, "Note"),
        };
        field(out, style, label, [&remark.message]);
    }
    for duplicate in &entry.duplicates {
        let said = format!(
            "likely a duplicate of {} ({}): {}",
            duplicate.id, duplicate.status, duplicate.title
        );
        field(out, WARN, "Note", [said]);
    }
    out.end();
}

/// A label, and beside it each value. They are wrapped only for a terminal.
fn field(
    out: &mut Text,
    style: Style,
    mut label: &str,
    values: impl IntoIterator<Item = impl AsRef<str>>,
) {
    let columns = terminal_size::terminal_size_of(std::io::stdout())
        .map(|(width, _)| usize::from(width.0).min(WIDEST));
    let room = columns
        .map_or(usize::MAX, |columns| columns.saturating_sub(INDENT.len() + LABEL + 2).max(20));
    for value in values {
        let mut lines: Vec<String> = Vec::new();
        for word in value.as_ref().split_whitespace() {
            match lines.last_mut().filter(|line| line.width() + word.width() < room) {
                Some(line) => line.extend([" ", word]),
                None => lines.push(word.to_owned()),
            }
        }
        for line in lines {
            out.plain(INDENT).cell(style, std::mem::take(&mut label), LABEL).line(line);
        }
    }
}

fn table(out: &mut Text, tasks: &[NewTask]) {
    if tasks.is_empty() {
        return;
    }
    let or_dash =
        |text: String| if text.is_empty() { "-".to_owned() } else { text::one_line(&text) };
    let rows = (1..).zip(tasks).map(|(number, task): (usize, _)| {
        let (estimate, after) =
            (task.estimate.clone().unwrap_or_default(), text::commas(&task.depends_on));
        [
            number.to_string(),
            text::shorten(&task.title, 60),
            estimate,
            after,
            text::commas(&task.scope),
        ]
        .map(or_dash)
    });
    let rows: Vec<[String; 5]> = [["#", "Task", "Time", "After", "Scope"].map(String::from)]
        .into_iter()
        .chain(rows)
        .collect();
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max().unwrap_or(0)
    };
    let widths = [0, 1, 2, 3].map(width);
    out.end();
    for (index, [cells @ .., scope]) in rows.iter().enumerate() {
        let style = if index == 0 { DIM } else { PLAIN };
        out.plain(INDENT);
        for (cell, width) in cells.iter().zip(widths) {
            out.cell(style, cell, width);
        }
        out.styled(style, scope).end();
    }
    out.end();
}

/// Every command that applying the item would let pmb run, in full and line by line.
fn commands(out: &mut Text, item: &Proposed) {
    let of_tasks = (1..).zip(&item.tasks).flat_map(|(number, task): (usize, _)| {
        task.run.iter().chain(&task.verify).map(move |command| (format!("task {number}"), command))
    });
    let mut label = "Would run";
    for (owner, command) in
        of_tasks.chain(item.verify.iter().map(|command| (item.kind().to_string(), command)))
    {
        for (index, line) in command.lines().enumerate() {
            out.plain(INDENT).cell(DIM, std::mem::take(&mut label), LABEL).styled(NAME, line);
            out.styled(DIM, if index == 0 { format!("  # {owner}") } else { String::new() }).end();
        }
    }
}
