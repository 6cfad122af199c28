//! The output of a custom command. All of it is the message, and none of it can claim a limit or a login.

use super::driver::Dialect;
use super::progress::Progress;
use super::transcript::Transcript;
use super::{Report, Verdict, answer};
use crate::process::{Flow, MAX_LINE_BYTES};
use crate::text;

/// Watches for the end of a report, after which the command may only linger.
#[derive(Debug, Default)]
pub(super) struct Output {
    /// The text since a report may have begun.
    candidate: Option<String>,
    depth: i64,
    reported: bool,
}

impl Dialect for Output {
    fn read_line(&mut self, line: &str, progress: &mut Progress, log: &mut Transcript) -> Flow {
        log.write(line);
        progress.append(line);
        progress.append("\n");
        let line = text::without_bom(line).trim_end();
        if line.starts_with('{') {
            (self.candidate, self.depth) = (Some(String::new()), 0);
        }
        self.candidate = self
            .candidate
            .take()
            .filter(|text| text.len() < MAX_LINE_BYTES)
            .map(|text| text + line + "\n");
        // A report is parsed when its braces balance, so that a flood of lines is not parsed over and over.
        self.depth += line.matches('{').count() as i64 - line.matches('}').count() as i64;
        if let Some(text) = self.candidate.take_if(|_| self.depth <= 0 || line == "```") {
            let json = text.trim_end().trim_end_matches('`');
            self.reported = answer::<Report>(json).is_ok() || answer::<Verdict>(json).is_ok();
        } else if !matches!(line, "" | "```") {
            self.reported = false;
        }
        if self.reported { Flow::ResultIn } else { Flow::Resumed }
    }
}
