//! What an item's next attempt hears of the last one. It can hold anything, secrets too, so it
//! stays on this machine.
//!
//! ```text
//! failures/w1-m1-t001.md     why it last failed, with what its checks printed
//! reports/w1-m1-t001.md      what its agent last reported
//! takeovers/w1-m1-t001.json  where a person is working on it
//! ```

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::board::Id;
use crate::error::{IoContext, Result};

const FAILURES: &str = "failures";
const REPORTS: &str = "reports";
const TAKEOVERS: &str = "takeovers";

/// A person's work on an item, in a working tree of its own.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Takeover {
    pub folder: PathBuf,
    /// The project folder whose board has the item.
    pub checkout: PathBuf,
    /// The commit that the work started from.
    pub start: String,
}

#[derive(Debug, Clone)]
pub struct Retries {
    pub(super) dir: PathBuf,
}

impl Retries {
    /// As Markdown.
    pub fn failure(&self, id: Id) -> Option<String> {
        fs::read_to_string(self.file(FAILURES, id)).ok()
    }

    /// Returns the file.
    pub fn keep_failure(&self, id: Id, reason: &str) -> Result<PathBuf> {
        self.write(FAILURES, id, reason)
    }

    pub fn report(&self, id: Id) -> Option<String> {
        fs::read_to_string(self.file(REPORTS, id)).ok()
    }

    pub fn keep_report(&self, id: Id, report: &str) -> Result<()> {
        self.write(REPORTS, id, report).map(drop)
    }

    pub fn takeover(&self, id: Id) -> Option<Takeover> {
        serde_json::from_slice(&fs::read(self.file(TAKEOVERS, id)).ok()?).ok()
    }

    pub fn keep_takeover(&self, id: Id, takeover: &Takeover) -> Result<()> {
        let json = serde_json::to_string(takeover).map_err(std::io::Error::from);
        self.write(TAKEOVERS, id, &json.or_cannot("record", &takeover.folder)?).map(drop)
    }

    pub fn forget_takeover(&self, id: Id) -> Result<()> {
        self.remove(TAKEOVERS, id)
    }

    /// For an item that is done.
    pub fn forget(&self, id: Id) -> Result<()> {
        [FAILURES, REPORTS, TAKEOVERS].iter().try_for_each(|folder| self.remove(folder, id))
    }

    fn remove(&self, folder: &str, id: Id) -> Result<()> {
        let file = self.file(folder, id);
        if file.exists() { fs::remove_file(&file).or_cannot("remove", &file) } else { Ok(()) }
    }

    fn write(&self, folder: &str, id: Id, text: &str) -> Result<PathBuf> {
        let file = self.file(folder, id);
        fs::create_dir_all(self.dir.join(folder))
            .and_then(|()| fs::write(&file, text))
            .or_cannot("write", &file)?;
        Ok(file)
    }

    fn file(&self, folder: &str, id: Id) -> PathBuf {
        let extension = if folder == TAKEOVERS { "json" } else { "md" };
        self.dir.join(folder).join(super::file_name(&id.to_string())).with_extension(extension)
    }
}
