//! What failing commands printed. It can hold anything, secrets too, so it stays on this machine and only reaches the next brief.

use std::fs;
use std::path::PathBuf;

use super::session::Session;
use crate::board::Id;
use crate::error::{IoContext, Result};
use crate::{markdown, text};

/// A reason as the board may have it: without its fenced blocks, which are where output is.
pub fn without_output(reason: &str) -> String {
    let lines = markdown::prose_lines(reason, 0)
        .map(|line| line.text)
        .filter(|line| !line.trim().is_empty());
    text::printable(&lines.collect::<Vec<_>>().join("\n\n"))
}

impl Session<'_> {
    fn failure_file(&self, id: Id) -> Result<PathBuf> {
        Ok(self
            .project
            .state_dir()?
            .join("failures")
            .join(format!("{}.md", id.to_string().replace('/', "-"))))
    }

    /// Saves a reason that has output in it, and gives it [`without_output`].
    pub fn keep_output_local(&self, id: Id, reason: &str) -> Result<String> {
        if reason.contains("```") {
            let file = self.failure_file(id)?;
            file.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&file, reason))
                .or_cannot("write", &file)?;
            self.notice(format!("the output for {id} is in {}", file.display()));
        }
        Ok(without_output(reason))
    }

    /// As feedback for a first attempt.
    pub fn earlier_failure(&self, id: Id) -> Option<String> {
        let reason = fs::read_to_string(self.failure_file(id).ok()?).ok()?;
        Some(format!("From before; look at `git status` for what is left of that work: {reason}"))
    }

    pub fn forget_failure(&self, id: Id) -> Result<()> {
        let file = self.failure_file(id)?;
        if file.exists() { fs::remove_file(&file).or_cannot("remove", &file) } else { Ok(()) }
    }
}
