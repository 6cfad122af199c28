//! An agent's output on disk, and how people read it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use super::presets::{self, PRESETS};
use crate::error::{IoContext, Result};
use crate::text;
use crate::verify::secrets::Redactor;
use crate::verify::{Tail, plain};

pub(super) const MAX_BYTES: usize = 16 << 20;

/// How much of the end is kept of output that passes [`MAX_BYTES`].
const END_BYTES: usize = 64 << 10;

pub(super) struct Transcript {
    file: File,
    written: usize,
    redactor: Redactor,
    overflow: Option<Tail>,
}

impl Transcript {
    pub fn create(path: &Path) -> Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).or_cannot("create", folder)?;
        }
        let file = File::options().append(true).create(true).open(path).or_cannot("write", path)?;
        Ok(Self { file, written: 0, redactor: Redactor::new(), overflow: None })
    }

    pub fn write(&mut self, line: &str) {
        if let Some(overflow) = &mut self.overflow {
            return overflow.push(line);
        }
        let line = self.redactor.line(&plain(line)).into_owned();
        self.append(line);
        if self.written > MAX_BYTES {
            self.append(format!(
                "pmb: the output passed {} MiB; only its end follows",
                MAX_BYTES >> 20
            ));
            self.overflow = Some(Tail::new(END_BYTES));
        }
    }

    pub fn close(mut self) {
        if let Some(overflow) = self.overflow.take() {
            self.append(overflow.text());
        }
    }

    /// One write a line, so that a live view sees it at once. A full disk costs the log and not the work.
    fn append(&mut self, mut line: String) {
        line.push('\n');
        self.written += line.len();
        let _ = self.file.write_all(line.as_bytes());
    }
}

/// A line of any agent's transcript as text for people, which may have several lines. Nothing for bookkeeping.
pub fn readable(line: &str) -> Option<String> {
    let described = match presets::event(line) {
        Some(event) => PRESETS.iter().find_map(|preset| (preset.describe)(&event))?,
        None => plain(line).into_owned(),
    };
    Some(text::printable(described.trim_end())).filter(|text| !text.is_empty())
}

/// `> what the agent does`
pub(super) fn action(what: &str) -> String {
    format!("> {}", text::shorten(&text::one_line(what), 200))
}

/// `! what went wrong`
pub(super) fn mishap(message: &str) -> Option<String> {
    (!message.trim().is_empty())
        .then(|| format!("! {}", text::shorten(&text::one_line(message), 300)))
}
