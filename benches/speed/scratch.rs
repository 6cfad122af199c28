//! A scratch folder in which nothing of the machine can be found: no agent, no token, no git configuration.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;

/// The only programs on the PATH, as far as they are installed.
const TOOLS: &str = "backlog cat git grep mkdir node sed sh sleep strace sync task time";

pub struct Scratch(tempfile::TempDir);

/// A folder in the scratch folder, where commands run.
#[derive(Clone)]
pub struct Place {
    pub dir: PathBuf,
    root: PathBuf,
}

impl Scratch {
    pub fn new(keep: bool) -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("pmb-bench-").disable_cleanup(keep).tempdir()?;
        let root = folder.path();
        ["bin", "home", "tmp"].iter().try_for_each(|name| fs::create_dir(root.join(name)))?;
        for tool in TOOLS.split(' ') {
            if let Ok(path) = which::which(tool) {
                symlink(path, root.join("bin").join(tool))?;
            }
        }
        let pmb = std::env::var_os("PMB_BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_pmb").into());
        symlink(fs::canonicalize(pmb)?, root.join("bin/pmb"))?;
        let settings =
            "[user]\nname = Bench\nemail = bench@example.com\n[init]\ndefaultBranch = main\n";
        fs::write(root.join("home/.gitconfig"), settings)?;
        Ok(Self(folder))
    }

    pub fn place(&self, name: &str) -> Result<Place> {
        let root = self.0.path().canonicalize()?;
        let dir = root.join(name.replace(|c: char| !c.is_alphanumeric(), "-"));
        fs::create_dir_all(&dir)?;
        Ok(Place { dir, root })
    }
}

impl Place {
    pub fn tool(&self, name: &str) -> PathBuf {
        self.root.join("bin").join(name)
    }

    pub fn has(&self, tool: &str) -> bool {
        self.tool(tool).exists()
    }

    /// A path outside every place.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// `line` is a tool and its arguments, quoted as in a shell.
    pub fn command(&self, line: &str) -> Command {
        let mut words = shlex::Shlex::new(line);
        let mut command = Command::new(self.tool(&words.next().unwrap_or_default()));
        command
            .args(words)
            .current_dir(&self.dir)
            .stdin(Stdio::null())
            .env_clear()
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command.envs(
            [("PATH", "bin"), ("HOME", "home"), ("TMPDIR", "tmp")]
                .map(|(key, name)| (key, self.outside(name))),
        );
        command
    }

    /// Runs a command that must succeed, and gives its stdout.
    pub fn run(&self, line: &str) -> Result<Vec<u8>> {
        succeeded(line, self.command(line).output()?)
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.dir.join(path);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(fs::write(path, content)?)
    }

    /// Flushes what was prepared, so that no timed fsync pays for it.
    pub fn settle(&self) -> Result<()> {
        self.run("sync").map(drop)
    }
}

pub fn succeeded(line: &str, output: std::process::Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let said = String::from_utf8_lossy(if output.stderr.is_empty() {
        &output.stdout
    } else {
        &output.stderr
    });
    Err(format!("`{line}` ended with {}: {said:.2000}", output.status).into())
}

pub fn quoted(path: impl AsRef<OsStr>) -> Result<String> {
    Ok(shlex::try_quote(&path.as_ref().to_string_lossy())?.into_owned())
}
