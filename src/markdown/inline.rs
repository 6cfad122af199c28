//! Text within a line: reading it plainly, and writing it so that it stays text.

use pulldown_cmark::{Event, Options, Parser, TagEnd};

use crate::text;

pub(super) const OPTIONS: Options = Options::ENABLE_TASKLISTS.union(Options::ENABLE_STRIKETHROUGH);
const SPECIAL: [char; 10] = ['\\', '*', '_', '[', ']', '<', '&', '~', '`', '#'];

/// What one line says: escapes resolved, emphasis and link targets gone, code spans kept in backticks.
pub fn plain(line: &str) -> String {
    if !line.contains(SPECIAL) {
        return line.trim().to_owned();
    }
    let mut said = String::new();
    Parser::new_ext(&format!("# {line}"), OPTIONS).for_each(|event| push_plain(&mut said, &event));
    said.trim().to_owned()
}

pub(super) fn push_plain(said: &mut String, event: &Event) {
    match event {
        Event::Text(text) | Event::InlineHtml(text) => said.push_str(text),
        Event::Code(text) => said.push_str(&code(text)),
        Event::SoftBreak | Event::HardBreak | Event::Start(pulldown_cmark::Tag::Item) => {
            said.push(' ')
        }
        Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::CodeBlock) => said.push(' '),
        _ => {}
    }
}

/// Writes one line of text so that [`plain`] gives it back and no renderer sees markup in it, code spans aside.
pub fn escape(line: &str) -> String {
    let outside_code = || line.split('`').step_by(2);
    let harmless = !line.contains("**")
        && line.matches('`').count().is_multiple_of(2)
        && !line.ends_with('\\')
        && !outside_code().any(|part| part.contains(['<', '[', ']', '*', '~']))
        && plain(line) == line;
    if harmless {
        return line.to_owned();
    }
    line.chars().flat_map(|c| SPECIAL.contains(&c).then_some('\\').into_iter().chain([c])).collect()
}

/// Writes a title with single spaces, as it is rendered and as a formatter would leave it.
pub fn title(value: &str) -> String {
    escape(&value.split_ascii_whitespace().collect::<Vec<_>>().join(" "))
}

/// Writes text as one cell of a table.
pub fn cell(value: &str) -> String {
    escape(&text::one_line(value)).replace('|', "\\|")
}

/// Writes text as a code span.
pub fn code(value: &str) -> String {
    let ticks = "`".repeat(longest_tick_run(value) + 1);
    let pad = if value.starts_with('`') || value.ends_with('`') { " " } else { "" };
    format!("{ticks}{pad}{}{pad}{ticks}", value.replace(['\r', '\n'], " "))
}

pub(super) fn longest_tick_run(value: &str) -> usize {
    value.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}
