//! The end of a child's output, fit to show and to keep.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::secrets::Redactor;
use crate::text;

const MAX_LINE_CHARS: usize = 1000;

/// The last lines of some output, without terminal escapes or secrets.
#[derive(Debug)]
pub struct Tail {
    limit: usize,
    lines: VecDeque<String>,
    bytes: usize,
    cut: bool,
    redactor: Redactor,
}

impl Tail {
    /// Keeps about `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { limit, lines: VecDeque::new(), bytes: 0, cut: false, redactor: Redactor::new() }
    }

    pub fn push(&mut self, line: &str) {
        // Secrets go first, since half of one is no longer recognised.
        let line = text::shorten(&self.redactor.line(&plain(line)), MAX_LINE_CHARS);
        self.bytes += line.len() + 1;
        self.lines.push_back(line);
        while self.bytes > self.limit && self.lines.len() > 1 {
            self.bytes -= self.lines.pop_front().map_or(0, |line| line.len() + 1);
            self.cut = true;
        }
    }

    pub fn text(self) -> String {
        let text = Vec::from(self.lines).join("\n");
        format!("{}{}", if self.cut { "…\n" } else { "" }, text.trim_end())
    }
}

/// A line as a terminal would leave it: no colours, and only the last state of a progress bar.
pub fn plain(line: &str) -> Cow<'_, str> {
    if !line.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t') {
        return line.into();
    }
    let stripped = anstream::adapter::strip_str(line).to_string();
    text::printable(
        stripped.rsplit('\r').find(|state| !state.trim().is_empty()).unwrap_or_default(),
    )
    .into()
}
