//! Text that GitHub shows and does not act on: it mentions nobody, refers to no issue and closes none.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use crate::{markdown, text};

/// Invisible, and it ends whatever GitHub was about to recognise.
const BREAK: char = '\u{200b}';
/// With every break that can be added, this stays below GitHub's 65,536 characters.
const MAX_BODY: usize = 40_000;
const MAX_TITLE: usize = 256;

/// A break goes where a group ends. Code is spared all but the first two, closing words and markers:
/// a pull request's text may become a commit message, in which backticks mean nothing.
static ACTIVE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let closing = r"(?:\b|_)((?:clos(?:e[sd]?|ing)|fix(?:e[sd])?|resolve[sd]?)(?:[\s:*_<]+|\b))(?:[\w./-]*#\d|gh-\d|https?://\S+/(?:issues|pull)/\d)";
    let prose = r"((?-u:\B)@|_@)[\w&\\]|(#|(?:\b|_)gh-)\d|(&)(?:#|commat;|num;)";
    Regex::new(&format!(r"(?i){closing}|(<!--\s*pmb):|{prose}")).ok()
});

/// Markdown for a body or a comment, cut to fit.
pub fn inert(source: &str) -> String {
    let source = markdown::closed(&text::shorten(text::printable(source).trim(), MAX_BODY));
    let events = Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter();
    let is_code = |event: &Event| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let code: Vec<_> = events.filter(|(event, _)| is_code(event)).map(|(_, range)| range).collect();
    defuse(&source, |at| {
        code.get(code.partition_point(|range| range.end <= at))
            .is_some_and(|range| range.contains(&at))
    })
}

/// One line for a title, cut to fit.
pub fn inert_title(title: &str) -> String {
    text::shorten(&defuse(&text::one_line(&text::printable(title)), |_| false), MAX_TITLE)
}

fn defuse(source: &str, is_code: impl Fn(usize) -> bool) -> String {
    let (mut defused, mut done) = (String::with_capacity(source.len()), 0);
    while let Some(found) = ACTIVE.as_ref().and_then(|active| active.captures_at(source, done)) {
        let Some((group, lead)) =
            found.iter().enumerate().skip(1).find_map(|(n, lead)| Some((n, lead?)))
        else {
            break;
        };
        defused.push_str(&source[done..lead.end()]);
        done = lead.end();
        if group <= 2 || !is_code(lead.start()) {
            defused.push(BREAK);
        }
    }
    defused + &source[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_references_and_markers_are_broken() {
        for (given, wanted) in [
            ("ask @octo/team or _@me_", "ask @|octo/team or _@|me_"),
            ("é@me &#64;me &commat;me", "é@|me &|#|64;me &|commat;me"),
            ("Fixes #12, see o/r#3 and GH-4", "Fixes |#|12, see o/r#|3 and GH-|4"),
            ("closes: https://github.com/o/r/issues/1", "closes: |https://github.com/o/r/issues/1"),
            ("`fixes #1`", "`fixes |#1`"),
            ("<!-- pmb:w1/001 -->", "<!-- pmb|:w1/001 -->"),
        ] {
            assert_eq!(inert(given).replace(BREAK, "|"), wanted);
        }
    }

    #[test]
    fn code_and_addresses_can_still_be_copied() {
        let source = "# Title\n\n`npm i @types/node` me@example.com\n\n```\n@test #1\n```";
        assert_eq!(inert(source), source);
    }

    #[test]
    fn nothing_active_is_left_and_only_breaks_are_added() {
        let pieces =
            ["@", "#", "1", "a", "fixes", " ", "&", ";", "GH-", "_", "é", "(", "<!-- pmb:", "/"];
        let active = Regex::new(r"(?i)(^|[^a-z0-9])@[a-z0-9]|#\d|\bgh-\d|<!-- pmb:").unwrap();
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let given: String = (0..10).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let defused = defuse(&given, |_| false);
            assert!(!active.is_match(&defused), "{given:?} gave {defused:?}");
            assert_eq!(defused.replace(BREAK, ""), given);
        }
    }

    #[test]
    fn the_worst_text_fits() {
        assert!(inert(&"#1".repeat(50_000)).chars().count() < 61_000);
        assert_eq!(inert_title(&"@a ".repeat(500)).chars().count(), MAX_TITLE);
    }
}
