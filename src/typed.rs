//! Commands and globs as people type them, in the configuration, in front matter and in proposals alike.
//!
//! A slip in one of these turns a guard off without a word, so each is read as meant or named.

use crate::text;

/// A value that was written without quotes.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Unquoted<'a> {
    /// As in the file, with its line breaks.
    pub written: &'a str,
    /// Whether it is an item of a list, and not the whole value of its key.
    pub in_list: bool,
}

impl Unquoted<'_> {
    /// A line that is marked as a list item in a way that YAML does not know.
    fn bullet_slip(&self) -> Option<String> {
        let is_marked = |(index, line): &(usize, &str)| {
            let number = line.split_once(". ").map(|(number, _)| number);
            line.starts_with(['•', '–', '—'])
                || line.starts_with("* ")
                || number.is_some_and(|number| number.parse::<u8>().is_ok())
                // Further down, it may be a flag of the command above.
                || (line.starts_with('-') && *index == 0)
        };
        let (_, line) = self.written.lines().map(str::trim).enumerate().find(is_marked)?;
        Some(format!("has {}; a list item starts with `- `", shown(line)))
    }

    /// Why it may not run as its author meant, in words that follow the key's name.
    pub fn command_slip(&self) -> Option<String> {
        let lines: Vec<&str> =
            self.written.lines().map(str::trim).filter(|line| !line.is_empty()).collect();

        if let Some(slip) = self.bullet_slip() {
            return Some(slip);
        }
        let mut quotes = Quotes::default();
        for pair in lines.windows(2) {
            quotes.follow(pair[0]);
            if quotes.open.is_none() && !is_wrap(pair[0], pair[1]) {
                return Some(format!(
                    "would run {} and {} as one command; give each command a dash, or write one command on one line",
                    shown(pair[0]),
                    shown(pair[1])
                ));
            }
        }
        quotes.follow(lines.last()?);
        if let Some(mark) = quotes.typographic.filter(|_| pasted(self.written).is_none()) {
            return Some(format!(
                "has {mark} in {}, which the shell takes for a letter; type the plain one",
                shown(self.written)
            ));
        }
        if quotes.saw_comma && !self.in_list {
            return Some(format!(
                "would run {} as one command; write a list as [a, b], or put one command in quotes",
                shown(self.written)
            ));
        }
        None
    }

    /// As [`Unquoted::command_slip`], for globs. A space may be part of a path, or stand between two.
    pub fn glob_slip(&self) -> Option<String> {
        if let Some(slip) = self.bullet_slip() {
            return Some(slip);
        }
        if self.in_list && !self.written.contains('\n') {
            return None;
        }
        let spaced = |glob: &String| glob.contains(' ') && !glob.contains('{');
        let is_unclear = |glob: &String| spaced(glob) || glob.starts_with('-');
        let unclear = globs(&text::one_line(self.written)).into_iter().find(is_unclear)?;
        Some(format!(
            "has {}, which may be one path or several; write a list as [a, b], or put one path in quotes",
            shown(&unclear)
        ))
    }
}

fn shown(value: &str) -> String {
    format!("`{}`", text::shorten(&text::one_line(value), 60))
}

/// Whether the second line can only be more of the first one's command.
fn is_wrap(above: &str, below: &str) -> bool {
    let word = below.split(' ').next().unwrap_or_default();
    let is_flag = word.starts_with("--") || (word.starts_with('-') && word == below && word != "-");
    !above.ends_with('\\')
        && (above.ends_with("&&")
            || above.ends_with(['|', ';'])
            || below.starts_with("&&")
            || below.starts_with('|')
            || is_flag)
}

/// Follows a shell command's quotes and brackets from line to line.
#[derive(Default)]
struct Quotes {
    open: Option<char>,
    depth: usize,
    /// Whether `, ` stood outside all of them.
    saw_comma: bool,
    /// What a word processor has put in place of a quote, a space or a hyphen outside them.
    typographic: Option<&'static str>,
}

impl Quotes {
    fn follow(&mut self, line: &str) {
        let mut chars = line.chars().peekable();
        while let Some(c) = chars.next() {
            match (self.open, c) {
                (None | Some('"'), '\\') => _ = chars.next(),
                (Some(quote), _) if c == quote => self.open = None,
                (Some(_), _) => {}
                (None, '"' | '\'') => self.open = Some(c),
                (None, '(' | '{' | '[') => self.depth += 1,
                (None, ')' | '}' | ']') => self.depth = self.depth.saturating_sub(1),
                (None, ',') => self.saw_comma |= self.depth == 0 && chars.peek() == Some(&' '),
                (None, '“' | '”' | '‘') => self.typographic = Some("a curly quote"),
                (None, '\u{a0}') => self.typographic = Some("a no-break space"),
                (None, '–' | '—') if chars.peek().is_some_and(char::is_ascii_alphabetic) => {
                    self.typographic = Some("a long dash")
                }
                (None, _) => {}
            }
        }
    }
}

/// Whether a command leaves a quote open, as one does that YAML has cut at a comma or a `#`.
pub(crate) fn has_open_quote(command: &str) -> bool {
    let mut quotes = Quotes::default();
    quotes.follow(command);
    quotes.open.is_some() && !command.contains("$(") && !command.contains("$'")
}

/// What stands within backticks or curly quotes that enclose a whole value, as in text pasted from a document.
pub(crate) fn pasted(value: &str) -> Option<&str> {
    [('`', '`'), ('“', '”'), ('”', '”'), ('„', '“'), ('‘', '’'), ('«', '»')].into_iter().find_map(
        |(open, close)| {
            let inner = value.trim().strip_prefix(open)?.strip_suffix(close)?;
            (!inner.is_empty() && !inner.contains([open, close])).then(|| inner.trim())
        },
    )
}

/// A command without the marks that were pasted around it. In backticks, the shell would run its output.
pub(crate) fn command(value: &str) -> String {
    pasted(value).unwrap_or(value).to_owned()
}

/// The globs in a value: `a/**, b/**`, `a/**;b/**` and `a/** b/**` are two, but `src/{a,b}.rs` and `My Docs/**` are one.
pub(crate) fn globs(value: &str) -> Vec<String> {
    let value = pasted(value).unwrap_or(value);
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0_usize);
    let mut before = ' ';
    for (at, c) in value.char_indices() {
        let separates = match c {
            '{' | '[' => {
                depth += 1;
                false
            }
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                false
            }
            ',' | ';' | '，' | '、' => before != '\\',
            ' ' | '\t' => ends_path(&value[start..at]),
            _ => c == '\n',
        };
        if separates && depth == 0 {
            parts.push(&value[start..at]);
            start = at + c.len_utf8();
        }
        before = c;
    }
    parts.push(&value[start..]);
    parts.retain(|part| !part.trim().is_empty());
    if parts.len() < 2 {
        return vec![with_slashes(parts.first().map_or(value, |part| part.trim()))];
    }
    let bare = |part: &str| {
        let part = part.trim().trim_matches(['"', '\'']);
        with_slashes(pasted(part).unwrap_or(part))
    };
    parts.into_iter().map(bare).collect()
}

/// Whether a space after this text is between two paths: it ends in a wildcard, a slash or an extension.
fn ends_path(text: &str) -> bool {
    let stem = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    text.ends_with(['*', '/', '}', '`']) || (stem.ends_with('.') && stem.len() < text.len())
}

/// `tests\golden\**` is a path from Windows. Beside a slash, or before a bracket, a backslash is an escape.
fn with_slashes(glob: &str) -> String {
    let is_escape = |rest: &str| rest.starts_with(['[', ']', '{', '}', ',', '?', '\\', ' ']);
    if glob.contains('/') || glob.split('\\').skip(1).any(is_escape) {
        return glob.to_owned();
    }
    glob.replace('\\', "/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_are_told_apart_however_they_are_separated() {
        for form in [
            "a/**, b/*.rs",
            "a/**,b/*.rs",
            "a/** b/*.rs",
            "a/**; b/*.rs;",
            "a/**\nb/*.rs\n",
            "`a/**`, `b/*.rs`",
            "“a/**”，“b/*.rs”",
            "'a/**', \"b/*.rs\"",
            r"a\**, b\*.rs",
        ] {
            assert_eq!(globs(form), ["a/**", "b/*.rs"], "{form}");
        }
        assert_eq!(globs("src/{a, b}.rs, Cargo.toml x"), ["src/{a, b}.rs", "Cargo.toml", "x"]);
        for one in ["My Docs/**", "a[,]b.csv", r"app/\[id\]/*", "v1.2 notes", ""] {
            assert_eq!(globs(one), [one]);
        }
    }

    #[test]
    fn lines_are_one_command_only_if_they_can_be_nothing_else() {
        let slip = |written| Unquoted { written, in_list: false }.command_slip();
        for one in ["a &&\n b", "a\n | b", "a\n --all b", "a\n -q", "a 'x,\n y, z'", "a {x, y} b,c"]
        {
            assert_eq!(slip(one), None, "{one}");
        }
        for two in ["a\n b", "a\n - b", "a\n -sh b", "a \\\n --b", "a, b", "-sh a", "* a", "• a"]
        {
            assert!(slip(two).is_some(), "{two}");
        }
    }
}
