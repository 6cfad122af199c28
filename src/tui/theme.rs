//! Styles. They use the terminal's own palette, so they suit light and dark alike.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::view::cells::clip;
use crate::view::status::{NeedKind, Outcome, State};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const GOOD: Style = Style::new().green();
pub const WARN: Style = Style::new().yellow();
pub const BAD: Style = Style::new().red();
pub const BUSY: Style = Style::new().light_blue();
pub const NAME: Style = Style::new().cyan();

pub fn of_state(state: State) -> Style {
    match state {
        State::Done | State::Verified => GOOD,
        State::Running => BUSY,
        State::InProgress => WARN,
        State::Blocked | State::Broken => BAD,
        State::Ready => PLAIN,
        State::Todo | State::Dropped => DIM,
    }
}

pub fn of_need(kind: NeedKind) -> Style {
    if kind.is_trouble() { BAD } else { WARN }
}

pub fn of_outcome(outcome: Outcome) -> Style {
    of_state(outcome.state())
}

/// One line of text without its control characters.
pub fn span(style: Style, text: impl ToString) -> Span<'static> {
    Span::styled(clip(&text.to_string(), usize::MAX), style)
}

/// A line exactly `width` wide: `left`, then as much of the title as fits, and `right` at the edge if there is room.
pub fn spread(
    mut left: Vec<Span<'static>>,
    title: Span,
    mut right: Vec<Span<'static>>,
    width: usize,
) -> Line<'static> {
    const LEAST_TITLE: usize = 12;
    let cells = |spans: &[Span]| spans.iter().map(Span::width).sum::<usize>();
    if cells(&left) + title.width().min(LEAST_TITLE) + cells(&right) >= width {
        right.clear();
    }
    let room = width.saturating_sub(cells(&left) + cells(&right));
    let title = Span::styled(
        clip(&title.content, room.saturating_sub(usize::from(!right.is_empty()))),
        title.style,
    );
    let gap = Span::raw(" ".repeat(room.saturating_sub(title.width())));
    left.extend([title, gap].into_iter().chain(right));
    Line::from(left)
}
