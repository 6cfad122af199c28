//! Makes a repository through `git fast-import`, which is quick and leaves it packed, as a clone is.

use std::io::{BufWriter, Write};
use std::process::{Child, ChildStdin, Stdio};

use crate::Result;
use crate::scratch::{Place, succeeded};

/// 2026-01-01. Commits follow ten minutes apart.
pub const EPOCH: usize = 1_767_225_600;

pub struct History<'a> {
    place: &'a Place,
    git: Child,
    stream: BufWriter<ChildStdin>,
    commits: usize,
}

impl<'a> History<'a> {
    pub fn begin(place: &'a Place) -> Result<Self> {
        place.run("git init -q")?;
        let mut git = place
            .command("git -c pack.compression=1 fast-import --quiet")
            .stdin(Stdio::piped())
            .spawn()?;
        let stream = BufWriter::new(git.stdin.take().ok_or("git has no stdin")?);
        Ok(Self { place, git, stream, commits: 0 })
    }

    /// Starts a commit; the changes that follow are its own.
    pub fn commit(&mut self, message: &str) -> Result<()> {
        self.commits += 1;
        let (time, length) = (EPOCH + self.commits * 600, message.len());
        let committer = format!("committer Bench <bench@example.com> {time} +0000");
        Ok(writeln!(self.stream, "commit refs/heads/main\n{committer}\ndata {length}\n{message}")?)
    }

    pub fn write(&mut self, path: &str, text: &str) -> Result<()> {
        Ok(writeln!(self.stream, "M 100644 inline {path}\ndata {}\n{text}", text.len())?)
    }

    pub fn remove(&mut self, path: &str) -> Result<()> {
        Ok(writeln!(self.stream, "D {path}")?)
    }

    pub fn check_out(self) -> Result<()> {
        drop(self.stream.into_inner()?);
        succeeded("git fast-import", self.git.wait_with_output()?)?;
        self.place.run("git -c checkout.workers=0 reset -q --hard")?;
        // Git reads a file again and again while the index is no younger than it.
        std::thread::sleep(std::time::Duration::from_secs(1));
        self.place.run("git update-index -q --refresh --force-write-index")?;
        self.place.settle()
    }
}
