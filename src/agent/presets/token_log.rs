//! Following the file in which a CLI counts each model call. Its events give only a sum, at the very end.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::agent::meter::Meter;
use crate::process::Environment;

#[derive(Debug)]
pub(in crate::agent) struct TokenLog {
    /// The key of the event that names the session.
    pub session_key: &'static str,
    pub find: fn(&Environment, session: &str) -> Option<PathBuf>,
    pub read: fn(&mut Meter, &Value),
}

pub(super) struct Follower {
    log: &'static TokenLog,
    session: Option<String>,
    file: Option<BufReader<File>>,
    unfinished_line: Vec<u8>,
}

impl Follower {
    pub fn of(log: &'static TokenLog) -> Self {
        Self { log, session: None, file: None, unfinished_line: Vec::new() }
    }

    /// Looks for the file at each event until it is there.
    pub fn notice(&mut self, event: &Value, environment: &Environment) {
        if self.session.is_none() {
            self.session = event[self.log.session_key].as_str().map(String::from);
        }
        if let (None, Some(session)) = (&self.file, &self.session) {
            let path = (self.log.find)(environment, session);
            self.file = path.and_then(|path| File::open(path).ok()).map(BufReader::new);
        }
    }

    pub fn catch_up(&mut self, meter: &mut Meter) {
        let Some(file) = &mut self.file else { return };
        while file.read_until(b'\n', &mut self.unfinished_line).is_ok()
            && self.unfinished_line.ends_with(b"\n")
        {
            if let Ok(record) = serde_json::from_slice(&self.unfinished_line) {
                (self.log.read)(meter, &record);
            }
            self.unfinished_line.clear();
        }
    }
}

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The log in `folder` whose name ends with `id`.
pub(super) fn named(folder: &Path, id: &str) -> Option<PathBuf> {
    let ending = format!("-{id}.jsonl");
    entries(folder).find(|path| path.to_string_lossy().ends_with(&ending) && path.is_file())
}
