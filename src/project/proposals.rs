//! Saved proposals. Each has a folder `proposals/pN` among pmb's local state, with the answers that it came from.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Project;
use crate::error::{Error, IoContext, Result};
use crate::pm::proposal::Proposal;

/// The folder of one proposal.
#[derive(Debug, Clone)]
pub struct Saved {
    /// Such as `p3`.
    pub id: String,
    pub dir: PathBuf,
}

impl Saved {
    fn numbered(folder: &Path, number: u32) -> Self {
        let id = format!("p{number}");
        Self { dir: folder.join(&id), id }
    }

    pub fn file(&self) -> PathBuf {
        self.dir.join("proposal.yaml")
    }
}

impl Project {
    /// The proposal that a person names by its id or its file.
    pub fn proposal(&self, name: &str) -> Result<Proposal> {
        match self.saved_proposal(name)? {
            Some(saved) if saved.file().is_file() || !Path::new(name).exists() => {
                self.load_proposal(&saved)
            }
            _ => read(Path::new(name)),
        }
    }

    pub fn load_proposal(&self, saved: &Saved) -> Result<Proposal> {
        if saved.file().is_file() { read(&saved.file()) } else { Err(self.unsaved(saved)) }
    }

    /// Where the proposal with this id is or would be; `None` if it is no id.
    pub fn saved_proposal(&self, name: &str) -> Result<Option<Saved>> {
        number(name).map(|number| Ok(Saved::numbered(&self.proposals()?, number))).transpose()
    }

    /// Takes the next id. Making its folder decides between runs that want the same one.
    pub fn new_proposal(&self) -> Result<Saved> {
        if self.repo()?.is_none() {
            // The state then lies within the board, and must stay out of a later repository.
            self.store().local_for_writing("proposals")?;
        }
        let folder = self.proposals()?;
        fs::create_dir_all(&folder).or_cannot("create", &folder)?;
        let mut number = numbers(&folder).max().unwrap_or(0);
        loop {
            number += 1;
            let saved = Saved::numbered(&folder, number);
            match fs::create_dir(&saved.dir) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                made => return made.or_cannot("create", &saved.dir).map(|()| saved),
            }
        }
    }

    fn proposals(&self) -> Result<PathBuf> {
        Ok(self.state_dir()?.join("proposals"))
    }

    fn unsaved(&self, missing: &Saved) -> Error {
        let folder = self.proposals().unwrap_or_default();
        let hint = match numbers(&folder)
            .filter(|number| Saved::numbered(&folder, *number).file().is_file())
            .max()
        {
            Some(latest) => format!("the latest in this clone is p{latest}"),
            None => "this clone has none yet; `pmb brainstorm` makes one".into(),
        };
        Error::input("not-found", format!("there is no proposal {}", missing.id)).hint(hint)
    }
}

fn read(file: &Path) -> Result<Proposal> {
    Proposal::parse(&Project::read_input(file)?).map_err(|error| error.at(file.display()))
}

fn number(id: &str) -> Option<u32> {
    id.trim().strip_prefix(['p', 'P']).filter(|digits| digits.len() <= 9)?.parse().ok()
}

fn numbers(folder: &Path) -> impl Iterator<Item = u32> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| number(entry.file_name().to_str()?))
}
