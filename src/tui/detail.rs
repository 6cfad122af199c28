//! The pane on the right: the selected item or run in full.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::app::App;
use super::outline::Entry;
use super::theme::{self, BAD, BOLD, DIM, NAME, PLAIN, WARN, span};
use crate::text::commas;
use crate::view::Shown;
use crate::view::cells::wrap;
use crate::view::status::{Need, NeedKind, Run, State};

/// Lines that are wrapped as they are added, with a hanging indent.
struct Sheet {
    lines: Vec<Line<'static>>,
    width: usize,
}

pub fn lines(app: &App, width: usize) -> Vec<Line<'static>> {
    let mut sheet = Sheet { lines: Vec::new(), width };
    let run = if let Some(Entry::Run(at)) = app.entry() { app.overview.runs.get(at) } else { None };
    match (run, &app.shown, app.need()) {
        (Some(run), ..) => sheet.run(run),
        (_, Some(Ok(shown)), _) => sheet.item(app, shown),
        (_, _, Some(need)) => {
            sheet.prose(BOLD, &need.title);
            sheet.need(need);
        }
        (_, Some(Err(error)), _) => {
            sheet.prose(BAD, &error.message);
            error.hint.iter().for_each(|hint| sheet.prose(DIM, hint));
        }
        _ => {}
    }
    sheet.lines
}

impl Sheet {
    fn hanging(&mut self, lead: Span<'static>, style: Style, text: &str) {
        let indent = lead.content.width();
        let leads = [lead].into_iter().chain(std::iter::repeat(Span::raw(" ".repeat(indent))));
        let lines = wrap(text, self.width.saturating_sub(indent), usize::MAX);
        self.lines
            .extend(leads.zip(lines).map(|(lead, line)| Line::from(vec![lead, span(style, line)])));
    }

    fn prose(&mut self, style: Style, text: &str) {
        self.hanging(Span::default(), style, text);
    }

    fn fact(&mut self, label: &str, style: Style, value: &str) {
        if !value.is_empty() {
            self.hanging(span(DIM, format!("{label:10}")), style, value);
        }
    }

    fn blank(&mut self) {
        if self.lines.last().is_some_and(|line| line.width() > 0) {
            self.lines.push(Line::default());
        }
    }

    fn run(&mut self, run: &Run) {
        self.prose(BOLD, &format!("The last run on {}", run.workstream));
        self.blank();
        self.fact(
            "state",
            theme::of_outcome(run.outcome),
            &format!("{} {}", run.outcome.word(), run.when()),
        );
        self.fact("reason", BAD, run.reason.as_deref().unwrap_or_default());
        self.fact("spent", PLAIN, &run.spending());
        self.fact("milestone", NAME, &commas(run.milestone));
        for shipped in &run.shipped {
            self.fact(
                "shipped",
                PLAIN,
                &format!("{} {} ({:.8})", shipped.id, shipped.title, shipped.commit),
            );
        }
        self.fact("resume", NAME, &run.resume().unwrap_or_default());
    }

    fn need(&mut self, need: &Need) {
        self.blank();
        let start = self.lines.len();
        self.width = self.width.saturating_sub(2);
        // A task's own instructions follow below.
        let has_own_text = matches!(need.kind, NeedKind::Question | NeedKind::Blocked);
        match need.text.as_ref().filter(|_| has_own_text) {
            Some(text) => self.markdown(text),
            None => self.prose(PLAIN, &need.detail),
        }
        self.blank();
        self.hanging(span(DIM, "$ "), NAME, &need.command);
        self.width += 2;
        self.lines
            .iter_mut()
            .skip(start)
            .for_each(|line| line.spans.insert(0, span(theme::of_need(need.kind), "▎ ")));
    }

    fn item(&mut self, app: &App, shown: &Shown) {
        let (item, overview) = (&shown.summary, &app.overview);
        let state = overview.state_of(item);
        self.hanging(span(NAME, format!("{}  ", item.id)), BOLD, &item.title);
        app.need().into_iter().for_each(|need| self.need(need));
        self.blank();
        let grade = shown
            .evidence
            .as_ref()
            .map(|evidence| format!(", {}", evidence.grade))
            .unwrap_or_default();
        self.fact("state", theme::of_state(state), &format!("{}{grade}", state.word()));
        if shown.stale_evidence {
            self.fact(
                "",
                WARN,
                "its criteria, verify or scope changed after the evidence was recorded",
            );
        }
        overview
            .working()
            .filter(|work| work.id == item.id)
            .for_each(|work| self.fact("now", PLAIN, &work.summary()));
        overview
            .leases
            .iter()
            .filter(|lease| lease.id == item.id)
            .for_each(|lease| self.fact("lease", PLAIN, &lease.summary()));
        shown
            .waits
            .iter()
            .filter(|_| state == State::Todo)
            .for_each(|wait| self.fact("held", PLAIN, wait));
        self.fact("estimate", PLAIN, item.estimate.as_deref().unwrap_or_default());
        self.fact("depends", PLAIN, &commas(&item.depends_on));
        self.fact("scope", PLAIN, &commas(&shown.scope));
        shown.verify.iter().for_each(|command| self.fact("verify", PLAIN, command));
        self.fact("shipped", PLAIN, &format!("{:.8}", shown.commit.as_deref().unwrap_or_default()));
        self.blank();
        if let Some(evidence) = shown.evidence_text() {
            self.markdown(&format!("## Evidence\n{evidence}"));
        }
        self.markdown(&shown.prose());
    }

    /// Headings, lists, tables and code keep their shape; other markup is dropped.
    fn markdown(&mut self, source: &str) {
        let (mut text, mut style, mut lead) = (String::new(), PLAIN, None::<String>);
        let mut lists: Vec<Option<u64>> = Vec::new();
        let mut address = None;
        for event in Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS) {
            let is_boundary = matches!(
                event,
                Event::Start(Tag::List(_) | Tag::CodeBlock(_))
                    | Event::End(
                        TagEnd::Paragraph
                            | TagEnd::Heading(_)
                            | TagEnd::Item
                            | TagEnd::CodeBlock
                            | TagEnd::TableHead
                            | TagEnd::TableRow
                    )
            );
            if is_boundary && !text.trim().is_empty() {
                for line in std::mem::take(&mut text).trim_end().lines() {
                    self.hanging(
                        span(
                            DIM,
                            format!("{:>1$}", lead.take().unwrap_or_default(), lists.len() * 3),
                        ),
                        style,
                        line,
                    );
                }
            }
            match event {
                Event::Text(words) | Event::InlineHtml(words) => text.push_str(&words),
                Event::Code(code) => text.push_str(&format!("`{code}`")),
                Event::Start(Tag::Link { dest_url, .. }) => address = Some(dest_url),
                Event::End(TagEnd::Link) => {
                    let address =
                        address.take().filter(|it| it.contains("://") && !text.ends_with(&**it));
                    text.extend(address.map(|address| format!(" ({address})")));
                }
                Event::SoftBreak | Event::HardBreak => text.push(' '),
                Event::TaskListMarker(ticked) => {
                    lead = Some(if ticked { "✓ " } else { "□ " }.into())
                }
                Event::End(TagEnd::TableCell) => text.push_str("  "),
                Event::Start(Tag::Heading { .. } | Tag::TableHead) => style = BOLD,
                Event::Start(Tag::CodeBlock(_)) => style = DIM,
                Event::End(TagEnd::Heading(_) | TagEnd::TableHead) => style = PLAIN,
                Event::Start(Tag::List(first)) => lists.push(first),
                Event::Start(Tag::Item) => {
                    let number = lists
                        .last_mut()
                        .and_then(Option::as_mut)
                        .map(|next| std::mem::replace(next, *next + 1));
                    lead = Some(number.map_or("• ".into(), |number| format!("{number}. ")));
                }
                Event::End(
                    end @ (TagEnd::List(_) | TagEnd::Paragraph | TagEnd::CodeBlock | TagEnd::Table),
                ) => {
                    lists.truncate(
                        lists.len().saturating_sub(usize::from(matches!(end, TagEnd::List(_)))),
                    );
                    style = PLAIN;
                    if lists.is_empty() {
                        self.blank();
                    }
                }
                _ => {}
            }
        }
    }
}
