//! A scratch project in which nothing of the machine can be found: no agent, no token, no git configuration.

#![allow(dead_code, reason = "each group of tests uses its own part")]

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::law::Scratch;

pub const PMB: &str = env!("CARGO_BIN_EXE_pmb");

/// The only programs on a sandbox's PATH.
pub static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tools");
    fs::create_dir_all(&folder).unwrap();
    let tools = "awk basename bash cat chmod cmp cp cut date dirname env false git grep head kill ln ls mkdir mv printf ps readlink rm sed seq setsid sh sleep sort tail tee test touch tr true uname wc yes";
    for tool in tools.split(' ') {
        if let Ok(path) = which::which(tool) {
            let _ = symlink(path, folder.join(tool));
        }
    }
    let _ = symlink(PMB, folder.join("pmb"));
    folder
});

/// A project folder. Clones of it, and `inside`, share one scratch folder and one HOME.
#[derive(Clone)]
pub struct Sandbox {
    scratch: Arc<Scratch>,
    pub dir: PathBuf,
    env: Vec<(String, String)>,
}

pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.stdout.lines().last().unwrap_or_default())
            .unwrap_or_else(|_| panic!("no JSON in:\n{}\n{}", self.stdout, self.stderr))
    }

    /// Every line of stdout, as JSON.
    pub fn events(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Sandbox {
    /// An empty folder.
    pub fn new() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        ["project", "home", "tmp"].iter().for_each(|name| fs::create_dir(root.join(name)).unwrap());
        fs::write(
            root.join("home/.gitconfig"),
            "[user]\nname = Tester\nemail = tester@example.com\n[init]\ndefaultBranch = main\n",
        )
        .unwrap();
        let scratch = Arc::new(Scratch(scratch));
        let sandbox = Self { scratch, dir: root.join("project"), env: Vec::new() };
        sandbox.configure_user("");
        sandbox
    }

    /// Writes the user's own configuration. Checks stay confined, but may leave their traces in the scratch folder.
    pub fn configure_user(&self, settings: &str) {
        self.configure_user_with(&self.outside(""), settings);
    }

    pub fn configure_user_with(&self, writable: &Path, settings: &str) {
        let confine = json!({"write": [writable]});
        let file = self.outside("home/.config/pmb/config.yaml");
        self.write(file, format!("confine: {confine}\n{settings}"));
    }

    /// A board with an empty w1, and no git.
    pub fn board() -> Self {
        let sandbox = Self::new();
        sandbox.ok(&["init"]);
        sandbox
    }

    /// A copy of a folder under `fixtures/`.
    pub fn fixture(name: &str) -> Self {
        let sandbox = Self::new();
        for (path, bytes) in
            files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name))
        {
            sandbox.write(&path, bytes);
        }
        sandbox
    }

    /// A board with an empty w1, committed and pushed to a bare remote.
    pub fn repository() -> Self {
        Self::board().published()
    }

    /// Commits all that is there, and pushes it to a new bare remote named origin.
    pub fn published(self) -> Self {
        self.git(&["init", "-q"]);
        self.git(&["init", "-q", "--bare", self.remote().to_str().unwrap()]);
        self.git(&["remote", "add", "origin", self.remote().to_str().unwrap()]);
        self.commit("Start");
        self.git(&["push", "-qu", "origin", "HEAD"]);
        self
    }

    /// A path beside the project.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.scratch.0.path().canonicalize().unwrap().join(name)
    }

    pub fn remote(&self) -> PathBuf {
        self.outside("remote.git")
    }

    /// The same sandbox, in another folder.
    pub fn inside(&self, dir: impl AsRef<Path>) -> Self {
        Self { dir: self.dir.join(dir), ..self.clone() }
    }

    /// Another clone of the remote.
    pub fn clone_as(&self, name: &str) -> Self {
        self.git(&[
            "clone",
            "-q",
            self.remote().to_str().unwrap(),
            self.outside(name).to_str().unwrap(),
        ]);
        self.inside(self.outside(name))
    }

    pub fn with_env(&self, name: &str, value: impl ToString) -> Self {
        Self {
            env: [self.env.clone(), vec![(name.into(), value.to_string())]].concat(),
            ..self.clone()
        }
    }

    /// The same sandbox with the real runners and package managers that `.ci/checks/runners.sh`
    /// provides, and with what they need to reach their registries.
    pub fn with_real_tools(&self) -> Self {
        let given = |name| std::env::var(name).expect("run this through .ci/checks/runners.sh");
        let mut sandbox =
            self.with_env("PATH", format!("{}:{}", given("PMB_TEST_TOOLS"), TOOLS.display()));
        // They run as confined as a new user's, beside logins that a check cannot read.
        self.configure_user_with(given("PMB_TEST_CACHE").as_ref(), "");
        self.write(self.outside("home/.npmrc"), "//example.invalid/:_authToken=dummy\n");
        self.write(self.outside("home/.netrc"), "machine example.invalid login a password dummy\n");
        self.write(
            self.outside("home/.cargo/credentials.toml"),
            "[registries.a]\ntoken = 'dummy'\n",
        );
        let passed_on = regex::Regex::new(
            r"^(?i:PIP_|UV_|NPM_CONFIG_|SSL_CERT_|https?_proxy$)|_CA_(BUNDLE|CERTS)$",
        )
        .unwrap();
        sandbox.env.extend(std::env::vars().filter(|(name, _)| passed_on.is_match(name)));
        sandbox.with_env("XDG_CACHE_HOME", given("PMB_TEST_CACHE")).with_env("CGO_ENABLED", "0")
    }

    /// The value that a variable was last given here.
    pub fn variable(&self, name: &str) -> &str {
        &self.env.iter().rfind(|(set, _)| set == name).unwrap().1
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.dir).stdin(Stdio::null()).env_clear();
        command
            .env("PATH", &*TOOLS)
            .env("HOME", self.outside("home"))
            .env("TMPDIR", self.outside("tmp"));
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("TZ", "UTC").envs(self.env.clone());
        command
    }

    pub fn pmb(&self, args: &[&str]) -> Ran {
        self.command(PMB, args).output().unwrap().into()
    }

    /// Runs pmb, which must succeed, and gives its stdout.
    #[track_caller]
    pub fn ok(&self, args: &[&str]) -> String {
        self.pmb(args).exits(0).stdout
    }

    /// As `ok`, with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.pmb(&[&["--json"], args].concat()).exits(0).json()
    }

    /// The ids in a command's `items`.
    #[track_caller]
    pub fn ids(&self, args: &[&str]) -> Vec<String> {
        self.json(args)["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["id"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn status_of(&self, id: &str) -> String {
        self.json(&["show", id])["status"].as_str().unwrap().to_owned()
    }

    /// Asserts that a command is refused with this exit code and error code, and changes no file. Gives the error.
    #[track_caller]
    pub fn refuses(&self, args: &[&str], exit: i32, code: &str) -> Value {
        let before = self.files();
        let error = self.pmb(&[&["--json"], args].concat()).exits(exit).json()["error"].clone();
        assert_eq!(error["code"], code, "{error}");
        assert!(before == self.files(), "a refusal changed files");
        error
    }

    /// Asserts that `check` finds no error.
    #[track_caller]
    pub fn assert_clean(&self) {
        self.pmb(&["check"]).exits(0);
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        Ran::from(self.command(TOOLS.join("git"), args).output().unwrap())
            .exits(0)
            .stdout
            .trim_end()
            .to_owned()
    }

    pub fn commit(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
    }

    pub fn commit_and_push(&self, message: &str) {
        self.commit(message);
        self.git(&["push", "-q"]);
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes an executable shell script.
    pub fn script(&self, path: impl AsRef<Path>, body: &str) {
        self.write(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(self.dir.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.dir.join(&path))
            .unwrap_or_else(|cause| panic!("{}: {cause}", path.as_ref().display()))
    }

    /// Replaces text that must be there.
    #[track_caller]
    pub fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "no {old:?} in {path}:\n{text}");
        self.write(path, text.replacen(old, new, 1));
    }

    /// The names of the workspaces that exist.
    pub fn workspaces(&self) -> Vec<String> {
        let homes = self.outside("home/.local/state/pmb/worktrees");
        let entries = walkdir::WalkDir::new(homes)
            .min_depth(2)
            .max_depth(2)
            .sort_by_file_name()
            .into_iter()
            .flatten();
        entries
            .filter(|entry| entry.path().is_dir())
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .collect()
    }

    /// Every file of the project but git's and pmb's own.
    pub fn files(&self) -> BTreeMap<String, Vec<u8>> {
        files(&self.dir)
    }

    /// Adds a milestone, and gives its id. A task is its JSON in the proposal format; the estimate may be left out.
    #[track_caller]
    pub fn milestone(&self, workstream: &str, title: &str, tasks: Value) -> String {
        let file = self.outside("milestone.json");
        fs::write(&file, milestone(workstream, title, tasks).to_string()).unwrap();
        self.json(&["pm", "new", "milestone", workstream, "--from", file.to_str().unwrap()])["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

/// A proposed milestone that keeps the planning rules.
pub fn milestone(workstream: &str, title: &str, mut tasks: Value) -> Value {
    for task in tasks.as_array_mut().unwrap() {
        task.as_object_mut().unwrap().entry("estimate").or_insert(json!("45m"));
    }
    json!({
        "kind": "milestone", "workstream": workstream, "title": title, "goal": format!("{title} works."), "definition_of_done": "Every check passes.",
        "goal_linkage": "the main goal", "expected_outcome": "it works", "why_now": "it is next", "tasks": tasks,
    })
}

fn files(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let walk = walkdir::WalkDir::new(root)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".pmb");
    let plain = walk.flatten().filter(|entry| entry.file_type().is_file());
    plain
        .map(|entry| {
            (
                entry.path().strip_prefix(root).unwrap().to_string_lossy().into_owned(),
                fs::read(entry.path()).unwrap_or_default(),
            )
        })
        .collect()
}

/// Waits for something that another process is about to do. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < Duration::from_secs(60), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
