//! The commands within a line of shell. The CLIs judge each one by itself, so each needs a rule.

/// A command that is being read.
#[derive(Default)]
struct Command {
    text: String,
    quote: Option<char>,
    /// Where its last word starts.
    word: usize,
    /// What follows a redirection or a substitution is left to "any further arguments".
    complete: bool,
}

impl Command {
    /// Keeps the words before the one that is being read.
    fn cut(&mut self) {
        if !self.complete {
            self.text.truncate(self.word);
        }
        self.complete = true;
    }
}

/// `a x` and `b` for `! a x 2>&1 | (b)`. It need not be a full parser: a rule too few costs the agent one command.
pub(super) fn within(line: &str) -> Vec<String> {
    let (mut found, mut outer, mut now) = (Vec::new(), Vec::new(), Command::default());
    let mut previous = ' ';
    let mut letters = line.chars().peekable();
    while let Some(c) = letters.next() {
        match (c, now.quote) {
            ('\\', None | Some('"')) => {
                let escaped = letters.next();
                now.text.extend([c].into_iter().chain(escaped).filter(|_| !now.complete));
            }
            ('(', quote) if quote.is_none() || (quote == Some('"') && previous == '$') => {
                now.cut();
                outer.push(std::mem::take(&mut now));
            }
            (')', None) => {
                found.push(std::mem::replace(&mut now, outer.pop().unwrap_or_default()).text)
            }
            ('<' | '>', None) => {
                // The 2 of `2>` is no argument, but the `a` of `a>b` is.
                now.word = if previous.is_ascii_digit() { now.word } else { now.text.len() };
                now.cut();
            }
            ('&', None) if matches!(previous, '<' | '>') || letters.peek() == Some(&'>') => {}
            ('&' | '|' | ';' | '\n', None) => found.push(std::mem::take(&mut now).text),
            _ => {
                now.text.extend((!now.complete).then_some(c));
                match (c, now.quote) {
                    ('"' | '\'', None) => now.quote = Some(c),
                    (' ' | '\t', None) => now.word = now.text.len(),
                    _ => now.quote = now.quote.filter(|quote| *quote != c),
                }
            }
        }
        previous = c;
    }
    found.push(now.text);
    // People write `cargo *` under `allow`, and further arguments are allowed anyway.
    let bare = found
        .iter()
        .map(|text| text.trim_start().trim_start_matches("! ").trim().trim_end_matches(" *"));
    bare.filter(|text| !text.is_empty()).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_split_where_the_shell_would() {
        for (line, commands) in [
            ("cd a && make 2>&1 | grep 'a|(b;c'", &["cd a", "make", "grep 'a|(b;c'"][..]),
            ("echo \"x\\\"&\" \\; é>out\ncargo *", &["echo \"x\\\"&\" \\; é", "cargo"]),
            ("! a x; (cd b && c) &> log", &["a x", "cd b", "c"]),
            ("test \"$(a 'b')\" = ok", &["a 'b'", "test"]),
        ] {
            assert_eq!(within(line), commands, "{line}");
        }
    }
}
