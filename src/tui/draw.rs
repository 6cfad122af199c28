//! Painting the screen.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Padding, Paragraph, Scrollbar, ScrollbarState};
use unicode_width::UnicodeWidthStr;

use super::app::{App, Focus};
use super::detail;
use super::theme::{BAD, BOLD, BUSY, DIM, GOOD, NAME, PLAIN, WARN, span, spread};
use crate::view::cells::{clip, wrap};
use crate::view::status::{State, Work};

/// In a narrower terminal the list and the detail take turns.
const SIDE_BY_SIDE: u16 = 90;

pub fn draw(frame: &mut Frame, app: &mut App) {
    let area = frame.area();
    let working = u16::try_from(app.overview.working().count()).unwrap_or(u16::MAX);
    let with_output = u16::try_from(app.output.len()).unwrap_or(u16::MAX);
    let agents = working.saturating_add(with_output.saturating_mul(6)).min(area.height * 2 / 5);
    let footer = footer(app, usize::from(area.width.saturating_sub(2)));
    let heights = [
        Constraint::Length(2),
        Constraint::Fill(1),
        Constraint::Length(agents + u16::from(agents > 0)),
        Constraint::Length(1 + u16::try_from(footer.len()).unwrap_or(1)),
    ];
    let [top, middle, lower, bottom] = Layout::vertical(heights).areas(area);

    let top = ruled(frame, top, Borders::BOTTOM);
    frame.render_widget(header(app, usize::from(top.width)), top);
    body(frame, app, middle);
    let lower = ruled(frame, lower, Borders::TOP);
    work(frame, app, lower);
    let bottom = ruled(frame, bottom, Borders::TOP);
    if let (Focus::Filter | Focus::Answer { .. }, Some(field)) = (&app.focus, footer.first()) {
        frame.set_cursor_position((
            bottom.x.saturating_add(u16::try_from(field.width()).unwrap_or(0)),
            bottom.y,
        ));
    }
    frame.render_widget(Paragraph::new(footer), bottom);
}

/// Draws a rule along one side, and gives what is left inside the margins.
fn ruled(frame: &mut Frame, area: Rect, side: Borders) -> Rect {
    let block = Block::new().borders(side).border_style(DIM).padding(Padding::horizontal(1));
    frame.render_widget(&block, area);
    block.inner(area)
}

/// The three answers: what needs a person, what shipped, and what it cost.
fn header(app: &App, width: usize) -> Line<'static> {
    let overview = &app.overview;
    let (needs, working, shipped) =
        (overview.needs.len(), overview.working().count(), overview.shipped());
    let totals = [
        Some(match needs {
            0 => span(DIM, "nothing needs you"),
            1 => span(WARN.bold(), "1 needs you"),
            _ => span(WARN.bold(), format!("{needs} need you")),
        }),
        (working > 0).then(|| span(BUSY, format!("{working} running"))),
        (shipped > 0).then(|| span(GOOD, format!("{shipped} shipped"))),
        overview.cost().map(|cost| span(PLAIN, cost)),
    ];
    let totals =
        totals.into_iter().flatten().flat_map(|total| [span(DIM, " · "), total]).skip(1).collect();
    let name = app.project.dir.file_name().unwrap_or_default().display();
    spread(vec![span(NAME.bold(), "pmb ")], span(BOLD, name), totals, width)
}

fn body(frame: &mut Frame, app: &mut App, area: Rect) {
    let margin = Margin::new(1, 0);
    if app.entries.is_empty() {
        let why = if let Some(error) = &app.trouble {
            &error.message
        } else if app.filter.is_empty() {
            "No work is open. `pmb brainstorm` proposes some."
        } else {
            "Nothing matches."
        };
        frame.render_widget(span(DIM, why), area.inner(margin));
    } else if area.width >= SIDE_BY_SIDE {
        let [left, right] =
            Layout::horizontal([Constraint::Percentage(50), Constraint::Fill(1)]).areas(area);
        list(frame, app, left.inner(margin));
        let right = ruled(frame, right, Borders::LEFT);
        sheet(frame, app, right);
    } else if matches!(app.focus, Focus::Detail | Focus::Answer { .. }) {
        sheet(frame, app, area.inner(margin));
    } else {
        list(frame, app, area.inner(margin));
    }
}

/// Only the lines in view are made, so the board's size does not matter.
fn list(frame: &mut Frame, app: &mut App, area: Rect) {
    app.height = usize::from(area.height).max(1);
    let context = 2.min((app.height - 1) / 2);
    app.top = app
        .top
        .min(app.cursor.saturating_sub(context))
        .max((app.cursor + context + 1).saturating_sub(app.height));
    app.top = app.top.min(app.entries.len().saturating_sub(app.height));
    let in_view = app.entries.iter().enumerate().skip(app.top).take(app.height);
    let lines = in_view.map(|(at, entry)| {
        let line = entry.line(&app.overview, usize::from(area.width)).unwrap_or_default();
        match app.focus {
            _ if at != app.cursor => line,
            Focus::Detail => span(DIM.reversed(), line).into(),
            _ => span(PLAIN.reversed(), line).into(),
        }
    });
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), area);
    thumb(frame, area, app.top, app.entries.len());
}

fn sheet(frame: &mut Frame, app: &mut App, area: Rect) {
    let lines = detail::lines(app, usize::from(area.width));
    app.height = usize::from(area.height).max(1);
    app.scroll = app.scroll.min(lines.len().saturating_sub(app.height));
    thumb(frame, area, app.scroll, lines.len());
    frame.render_widget(
        Paragraph::new(lines.into_iter().skip(app.scroll).take(app.height).collect::<Vec<_>>()),
        area,
    );
}

/// Shows in the right margin which part of a longer text is in view.
fn thumb(frame: &mut Frame, area: Rect, top: usize, lines: usize) {
    let margin = Rect { x: area.right(), width: 1, ..area }.intersection(frame.area());
    if lines > usize::from(area.height) && !margin.is_empty() {
        let bar = Scrollbar::default()
            .begin_symbol(None)
            .end_symbol(None)
            .track_symbol(None)
            .thumb_symbol("▕");
        let mut state = ScrollbarState::new(lines - usize::from(area.height) + 1).position(top);
        frame.render_stateful_widget(bar.thumb_style(DIM), margin, &mut state);
    }
}

/// Each item that is being worked on, with the end of its agent's output.
fn work(frame: &mut Frame, app: &App, area: Rect) {
    let width = usize::from(area.width);
    let each = usize::from(area.height).saturating_sub(app.overview.working().count())
        / app.output.len().max(1);
    let lines = |work: &Work| {
        let left = vec![span(BUSY, State::Running.mark()), span(NAME, format!(" {} ", work.id))];
        let head = spread(left, span(BOLD, &work.title), vec![span(BUSY, work.summary())], width);
        let output = app.output.get(&work.id).map_or(&[][..], Vec::as_slice);
        let shown = output
            .iter()
            .skip(output.len().saturating_sub(each))
            .map(|line| clip(line, width.saturating_sub(2)));
        let padded = shown
            .chain(std::iter::repeat(String::new()))
            .take(if work.transcript.is_some() { each } else { 0 });
        [head]
            .into_iter()
            .chain(padded.map(|line| Line::from(vec![span(DIM, "│ "), span(PLAIN, line)])))
    };
    frame.render_widget(
        Paragraph::new(app.overview.working().flat_map(lines).collect::<Vec<_>>()),
        area,
    );
}

/// The field that is being typed in, then what went wrong or right, then the keys that work now.
fn footer(app: &App, width: usize) -> Vec<Line<'static>> {
    let answer = app.need().is_some_and(|need| need.kind.takes_answer()).then_some(("a", "answer"));
    let (mut lines, keys): (_, Vec<_>) = match &app.focus {
        Focus::Answer { id, text, .. } => (
            vec![field(&format!("Answer {id}: "), text, width)],
            vec![("enter", "save"), ("esc", "cancel")],
        ),
        Focus::Filter => {
            (vec![field("Filter: ", &app.filter, width)], vec![("enter", "keep"), ("esc", "clear")])
        }
        Focus::Detail => (
            vec![],
            answer
                .into_iter()
                .chain([("↑↓", "scroll"), ("esc", "back"), ("e", "edit"), ("q", "quit")])
                .collect(),
        ),
        Focus::List => {
            let filter =
                if app.filter.is_empty() { ("/", "filter") } else { ("esc", "clear filter") };
            let keys = [
                ("↑↓", "move"),
                ("enter", "read"),
                ("e", "edit"),
                filter,
                ("q", "quit"),
                ("←→", "fold"),
            ];
            (vec![], answer.into_iter().chain(keys).collect())
        }
    };
    let notice = match (&app.notice, &app.trouble) {
        (Some(Ok(said)), _) => Some((GOOD, said.clone())),
        (Some(Err(error)), _) | (_, Some(error)) => Some((
            BAD,
            error.hint.iter().fold(error.message.clone(), |said, hint| format!("{said}; {hint}")),
        )),
        _ => app.overview.warnings.first().map(|warning| (WARN, warning.clone())),
    };
    if let Some((style, said)) = notice {
        lines.extend(wrap(&said, width, 2).into_iter().map(|line| Line::from(span(style, line))));
    }
    let mut used = 0;
    let fitting = keys.into_iter().take_while(|(key, does)| {
        used += key.width() + does.len() + 4;
        used <= width + 3
    });
    lines.push(
        fitting
            .flat_map(|(key, does)| [span(BOLD, key), span(DIM, format!(" {does}   "))])
            .collect(),
    );
    lines
}

/// A text field shows its end, where the cursor is.
fn field(label: &str, text: &str, width: usize) -> Line<'static> {
    let backwards =
        clip(&text.chars().rev().collect::<String>(), width.saturating_sub(label.width() + 1));
    Line::from(vec![
        span(WARN.bold(), label),
        Span::raw(backwards.chars().rev().collect::<String>()),
    ])
}
