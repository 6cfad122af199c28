//! What an item's text says about when it is done.

use std::collections::HashSet;
use std::ops::Range;

use super::{Item, Kind, heading};
use crate::markdown::{self, Line, Section, front};
use crate::text;

/// Names that mean criteria wherever they stand in a heading.
const PHRASES: [&str; 9] = [
    "acceptance criteri",
    "acceptance test",
    "acceptance check",
    "acceptance scenario",
    "success criteri",
    "completion criteri",
    "exit criteri",
    "done criteri",
    "definition of done",
];

/// Names that mean criteria only by themselves, or with a remark after them.
const NAMES: [&str; 18] = [
    "acceptance",
    "criteria",
    "criteria for success",
    "ac",
    "acs",
    "dod",
    "done when",
    "done if",
    "done means",
    "complete when",
    "what done looks like",
    "akzeptanzkriterien",
    "abnahmekriterien",
    "critères d acceptation",
    "criterios de aceptación",
    "critérios de aceitação",
    "验收标准",
    "受け入れ条件",
];

/// One acceptance criterion.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct Criterion {
    pub id: String,
    pub text: String,
}

impl Criterion {
    /// Whether an agent's spelling of an id, such as `ac-1`, names this one.
    pub fn is(&self, id: &str) -> bool {
        id.replace(['-', ' '], "").eq_ignore_ascii_case(&self.id.replace('-', ""))
    }
}

impl Item {
    /// Where its text says when it is done: below each heading or label that names criteria.
    pub fn criteria_ranges(&self) -> Vec<Range<usize>> {
        if self.id.kind() == Kind::Workstream {
            return Vec::new();
        }
        // The sections in which no label counts: criteria themselves, and the item's history.
        let (mut found, mut closed) = (Vec::new(), Vec::<Range<usize>>::new());
        for (index, section) in self.sections().into_iter().enumerate() {
            let is_title = index == 0 && section.level == 1 && self.id.kind() != Kind::Task;
            if is_title || closed.last().is_some_and(|last| last.contains(&section.start)) {
                continue;
            }
            if is_heading(&section.title) {
                found.push(section.body.clone());
            } else if !is_record(&section) {
                continue;
            }
            closed.push(section.start..section.body.end);
        }
        let mut done = self.body;
        for line in markdown::prose_lines(&self.text, self.body) {
            let around = closed.get(closed.partition_point(|range| range.end <= line.start));
            if line.start >= done
                && around.is_none_or(|range| line.start < range.start)
                && let Some(start) = after_label(line)
            {
                done = end_of_label(&self.text, line, start);
                found.push(start..done);
            }
        }
        found.sort_by_key(|range| range.start);
        found
    }

    fn criteria_texts(&self) -> Vec<String> {
        self.criteria_ranges().into_iter().map(|range| unindented(&self.text[range])).collect()
    }

    /// The Markdown that says when it is done: acceptance criteria, or a milestone's definition of done.
    pub fn done_when(&self) -> Option<String> {
        let texts = self.criteria_texts();
        (!texts.is_empty()).then(|| texts.join("\n\n").trim().to_owned())
    }

    /// AC1, AC2, … by position, unless they carry such ids themselves. Prose comes after the list beside it.
    pub fn criteria(&self) -> Vec<Criterion> {
        let mut items = Vec::new();
        for source in self.criteria_texts() {
            let listed = markdown::list_items(&source);
            // A picture or a lead-in such as "All of these:" asks for nothing.
            let text: Vec<&str> = source.lines().filter(|line| !line.starts_with("![")).collect();
            let mut prose = markdown::prose(&text.join("\n"));
            prose.retain(|said| listed.is_empty() || !said.ends_with(':'));
            items.extend(listed.into_iter().chain(prose));
        }
        let own: Vec<Option<Criterion>> = items.iter().map(|item| own_id(item)).collect();
        let taken: HashSet<String> = own.iter().flatten().map(|it| it.id.clone()).collect();
        let mut spare =
            (items.len() + 1..).map(|n| format!("AC{n}")).filter(|id| !taken.contains(id));
        let mut criteria = Vec::new();
        for (position, (text, own)) in (1..).zip(items.into_iter().zip(own)) {
            criteria.push(own.unwrap_or_else(|| {
                let id = format!("AC{position}");
                let id = if taken.contains(&id) { spare.next().unwrap_or(id) } else { id };
                Criterion { id, text }
            }));
        }
        criteria
    }

    /// A hash of what "done" means for it: criteria, `verify` and scope. Ticked boxes, wrapping and link targets do not count.
    pub fn contract(&self) -> String {
        hash(&self.done_when().unwrap_or_default(), &self.facts.verify, &self.facts.scope)
    }

    /// Whether a hash from its evidence still fits it.
    pub fn has_contract(&self, recorded: &str) -> bool {
        recorded == self.contract() || recorded == self.contract_of_first_release()
    }

    /// Version 0.1.0 knew two headings, and read commands and globs as they were typed.
    fn contract_of_first_release(&self) -> String {
        let section = match self.id.kind() {
            Kind::Milestone => self.section("Definition of done"),
            _ => self.section("Acceptance criteria").or_else(|| self.section("Acceptance")),
        };
        let [verify, values] =
            ["verify", "scope"].map(|key| front::list(&self.text, key).unwrap_or_default());
        let mut scope = Vec::new();
        for value in values {
            if value.contains('{') {
                scope.push(value);
            } else {
                scope.extend(value.split(", ").map(|glob| glob.trim().to_owned()));
            }
        }
        hash(section.unwrap_or_default(), &verify, &scope)
    }
}

fn hash(criteria: &str, verify: &[String], scope: &[String]) -> String {
    let criteria = markdown::paragraphs(criteria).join(" ");
    text::digest(serde_json::json!([criteria, verify, scope]).to_string())
}

/// Whether a section records what was said or done. What an agent writes there must not change the criteria.
fn is_record(section: &Section) -> bool {
    section.level == 2
        && heading::HISTORY.iter().chain(&["Request", "Background"]).any(|name| section.is(name))
}

/// A title's words in lower case, without the number or symbol before them and the remark after them.
fn name_in(title: &str) -> String {
    let title = title.trim_start_matches(|c: char| !c.is_alphabetic());
    let name = title.split(['(', '[', ':', '：', '—', '–', '…']).next().unwrap_or_default();
    let name = name.split(" - ").next().unwrap_or_default();
    text::one_line(&name.to_lowercase().replace(|c: char| !c.is_alphabetic(), " "))
}

fn is_name(name: &str) -> bool {
    let is_phrase = |phrase: &&str| name.strip_prefix(phrase).is_some_and(|rest| rest.len() <= 4);
    NAMES.contains(&name)
        || PHRASES.iter().any(is_phrase)
        || ((17..=21).contains(&name.len())
            && name.starts_with('a')
            && strsim::damerau_levenshtein(name, "acceptance criteria") <= 2)
}

fn is_heading(title: &str) -> bool {
    // As in "Part 2: Acceptance criteria".
    let numbered = title
        .split_once([':', '—'])
        .filter(|(head, _)| head.trim_end().ends_with(char::is_numeric));
    names_criteria(title) || numbered.is_some_and(|(_, rest)| names_criteria(rest))
}

fn names_criteria(title: &str) -> bool {
    let name = name_in(title);
    is_name(&name)
        || PHRASES.iter().any(|phrase| name.contains(phrase))
        || name.starts_with("done when ")
}

/// Where the text after a label starts, if the line has one such as `**Acceptance criteria:**` or `Done when:`.
fn after_label(line: Line) -> Option<usize> {
    const LONGEST: usize = 80;
    let content = line.text.trim();
    let head = line.text.split_inclusive([':', '：']).next()?;
    let word = head.trim_start_matches(|c: char| !c.is_alphabetic());
    let marks = &head[..head.len() - word.len()];
    let is_bold = marks.contains("**") || marks.contains("__");
    let is_marked = is_bold || marks.contains('#');
    let stands_out = is_marked
        || (!word.starts_with(char::is_lowercase)
            && (head.ends_with([':', '：']) || marks.is_empty()));
    let is_other =
        content.starts_with(['>', '|', '`']) || content.trim_start_matches('#').starts_with(' ');
    if head.len() > LONGEST || is_other || !stands_out || !is_name(&name_in(word)) {
        return None;
    }
    let rest = &line.text[head.len()..];
    let rest = if is_bold { rest.trim_start_matches(['*', '_']) } else { rest };
    Some(line.end() - rest.trim_start().len())
}

/// A label holds the rest of its paragraph and the list after it, or else the next paragraph.
fn end_of_label(source: &str, label: Line, start: usize) -> usize {
    let is_bullet = |line: &Line| {
        let marker = line.text.split_whitespace().next().unwrap_or_default();
        matches!(marker, "-" | "*" | "+")
            || marker.strip_suffix(['.', ')']).is_some_and(|number| number.parse::<u32>().is_ok())
    };
    let (mut end, mut after_gap) = (label.end(), false);
    for line in markdown::lines(source, label.next) {
        if line.text.trim().is_empty() {
            after_gap = true;
            continue;
        }
        let is_next_part = line.text.starts_with(['#', '<'])
            || line.text.starts_with("**")
            || line.text.starts_with("---");
        let belongs = line.indent() > label.indent()
            || (!is_bullet(&label)
                && !is_next_part
                && (is_bullet(&line) || !after_gap || end == start));
        if !belongs {
            break;
        }
        (end, after_gap) = (line.end(), false);
    }
    end
}

/// A list below a label may be indented, and would then read as code.
fn unindented(source: &str) -> String {
    // After a no-break space, as in pasted text, a dash starts no list item.
    let source = &source.replace('\u{a0}', " ");
    let first = markdown::lines(source, 0).find(|line| !line.text.trim().is_empty());
    let indent = first.map_or("", |line| &line.text[..line.indent()]);
    let lines = source.lines().map(|line| line.strip_prefix(indent).unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n").trim().to_owned()
}

fn own_id(item: &str) -> Option<Criterion> {
    let rest = item.strip_prefix("AC")?.trim_start_matches('-');
    let text = rest.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = &rest[..rest.len() - text.len()];
    (!number.is_empty()).then(|| Criterion {
        id: format!("AC{number}"),
        text: text.trim_start_matches([':', '.', ')', '—', '-', ' ']).to_owned(),
    })
}
