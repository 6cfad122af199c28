//! Configuration: `.pm/config.yaml` laid over the user's own `pmb/config.yaml`.

mod agents;
mod confine;
mod names;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use agents::{Access, AgentConfig, Billing, Price};
pub use confine::{Confine, Places};
pub use names::must_be_named;
pub use values::{Allowance, Size, Span, Step, commands, globs, one_or_many};

use crate::error::{Error, Result};
use crate::yaml;

/// The configuration's name within the board.
pub const FILE: &str = "config.yaml";

const GUARDS: yaml::Guards = yaml::Guards {
    commands: &["gates", "setup", "run", "notify"],
    single: &[],
    globs: &["protect", "when", "copy", "test_paths"],
};

/// The configuration of a pmb project.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// claude, codex, gemini, opencode, or a name under `agents`. Default: the first of them on PATH.
    pub agent: Option<String>,
    /// The agent that reviews. Default: the same agent, started afresh.
    pub reviewer: Option<String>,
    /// Agents of your own, and presets with settings.
    pub agents: BTreeMap<String, AgentConfig>,
    /// Who pays when an agent has both a subscription and an API key. Default: the run stops and asks.
    pub billing: Option<Billing>,
    /// The agent that takes a task's last attempt, and takes over at a usage limit.
    pub fallback: Option<String>,
    /// Commands that make a workspace ready. Default: the installs that the manifests call for.
    #[serde(deserialize_with = "one_or_many")]
    pub setup: Vec<Step>,
    /// Ignored files that workspaces need. They are never committed.
    #[serde(deserialize_with = "globs")]
    pub copy: Vec<String>,
    /// Folders beside the repository that the project depends on, such as `../shared`.
    #[serde(deserialize_with = "one_or_many")]
    pub siblings: Vec<String>,
    /// `off`, or what setup, checks, hooks, scripts and agents may touch outside their workspace.
    pub confine: Confine,
    /// Model keys that checks may see, such as OPENAI_API_KEY. Default: only agents get them.
    #[serde(deserialize_with = "one_or_many")]
    pub pass_env: Vec<String>,
    /// The files that are tests. Default: pmb goes by their names.
    #[serde(deserialize_with = "globs")]
    pub test_paths: Vec<String>,
    pub rigor: Rigor,
    /// Commands that must pass for every task and every ship.
    #[serde(deserialize_with = "one_or_many")]
    pub gates: Vec<Step>,
    /// Paths that an agent may change only if the task's scope names them.
    #[serde(deserialize_with = "globs")]
    pub protect: Vec<String>,
    /// The closing tasks of a new milestone, each the name of a template.
    #[serde(deserialize_with = "one_or_many")]
    pub closing: Vec<String>,
    pub review: Review,
    /// How many tasks may run side by side.
    pub jobs: usize,
    /// How many checks may run at once, across all loops of the repository. Default: the number of cores, two at least.
    pub check_jobs: Option<usize>,
    pub ship: ShipMode,
    /// Refuse to run from any other branch.
    pub base: Option<String>,
    /// The subject of a shipped commit. It can use `id`, `type`, `title` and `subject`.
    pub commit_template: String,
    pub numbering: Numbering,
    pub limits: Limits,
    /// A command that gets an event as JSON on stdin when a run ships, blocks or ends.
    pub notify: Option<String>,
    pub github: GitHubConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            agent: None,
            reviewer: None,
            agents: BTreeMap::new(),
            billing: None,
            fallback: None,
            setup: Vec::new(),
            copy: Vec::new(),
            siblings: Vec::new(),
            confine: Confine::default(),
            pass_env: Vec::new(),
            test_paths: Vec::new(),
            rigor: Rigor::Normal,
            gates: Vec::new(),
            protect: Vec::new(),
            closing: ["parity", "simplify", "coverage", "closeout"].map(String::from).into(),
            review: Review::Auto,
            jobs: 3,
            check_jobs: None,
            ship: ShipMode::Push,
            base: None,
            commit_template: "{{ type }}({{ id }}): {{ subject }}".into(),
            numbering: Numbering::Auto,
            limits: Limits::default(),
            notify: None,
            github: GitHubConfig::default(),
        }
    }
}

/// When a reviewer is called.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    /// When a task's own check proves nothing, and at closeout.
    Auto,
    Always,
    Never,
}

/// What becomes of a criterion for which the agent names no test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Rigor {
    /// The milestone's reviewer is told.
    Normal,
    /// The attempt fails.
    Strict,
}

/// Where a finished milestone goes.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum ShipMode {
    /// To the base's upstream; without a remote, the same as local.
    Push,
    /// Into a pull request; the base is never written.
    Pr,
    /// Onto the local base; nothing leaves the machine.
    Local,
    /// Nowhere yet: it is closed out and kept on its branch, until `pmb ship` sends it.
    Hold,
}

/// Where milestone numbers are unique.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Numbering {
    /// As the board's newest milestones are numbered.
    Auto,
    Workstream,
    Board,
}

/// What a run may spend.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// How often a failed task goes back to the agent before it is blocked.
    pub reworks: u32,
    /// The longest that one agent run may take.
    pub task_time: Span,
    /// The longest that an agent may print nothing.
    pub silence: Span,
    /// How long an agent may stay alive after its result.
    pub linger: Span,
    /// The longest that one check may take.
    pub verify_time: Span,
    /// The most that one run may cost, in US dollars. Where an agent reports no cost, it is estimated.
    pub run_cost: f64,
    /// The most agent runs in one run, reviews included.
    pub agent_runs: u32,
    /// How long a silent lease holds before another clone takes it over.
    pub lease: Span,
    /// The most files that one task may change, the board aside.
    pub changed_files: usize,
    /// The largest file that a task may add or change, unless Git LFS stores it.
    pub file_size: Size,
    /// How long pmb looks for lines of a task's change that no test notices.
    pub probe_time: Allowance,
}

impl Default for Limits {
    fn default() -> Self {
        let minutes = |n: u64| Span(Duration::from_secs(n * 60));
        Self {
            reworks: 2,
            task_time: minutes(45),
            silence: minutes(10),
            linger: Span(Duration::from_secs(10)),
            verify_time: minutes(30),
            run_cost: 50.0,
            agent_runs: 100,
            lease: minutes(30),
            changed_files: 100,
            file_size: Size(50_000_000),
            probe_time: Allowance(minutes(2).0),
        }
    }
}

/// The GitHub mirror.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GitHubConfig {
    /// `owner/name`. Setting it turns the mirror on.
    pub repo: Option<String>,
    /// The API's address. Only the user's own configuration may set it.
    pub api_url: Option<String>,
    /// With `ship: pr`, merge the pull request once all its checks are green.
    pub auto_merge: bool,
    /// The hosted checks that must succeed for a commit to be green. Default: any one job of GitHub Actions.
    #[serde(deserialize_with = "one_or_many")]
    pub checks: Vec<String>,
}

impl Config {
    /// Lays the project's configuration, if it has one, over the user's.
    pub fn load(project: Option<&str>) -> Result<Self> {
        let mut merged = Value::Object(Default::default());
        if let Some(folder) = user_folder() {
            must_be_named(&folder.display().to_string(), &names_in(&folder), FILE)?;
            let path = folder.join(FILE);
            match std::fs::read_to_string(&path) {
                Ok(source) => {
                    overlay(&mut merged, layer(&source).map_err(|error| error.at(path.display()))?)
                }
                Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {}
                Err(cause) => return Err(Error::io("read", path.display(), &cause)),
            }
        }
        if let Some(source) = project {
            overlay(
                &mut merged,
                project_layer(source).map_err(|error| error.at(".pm/config.yaml"))?,
            );
        }
        Self::from_layers(merged)
    }

    /// Reads one file by itself.
    pub fn parse(source: &str) -> Result<Self> {
        Self::from_layers(layer(source)?)
    }

    fn from_layers(merged: Value) -> Result<Self> {
        let config: Self = serde_json::from_value(merged)
            .map_err(|cause| yaml::explain(&cause.to_string(), "bad-config"))?;
        config.validate()?;
        Ok(config)
    }

    fn validate(&self) -> Result<()> {
        let bad = |message: &str| {
            Err(Error::input("bad-config", message).hint("correct it in .pm/config.yaml"))
        };
        if self.jobs == 0 || self.check_jobs == Some(0) {
            return bad("`jobs` and `check_jobs` must be 1 or more");
        }
        if self.limits.run_cost.is_nan() || self.limits.run_cost < 0.0 {
            return bad("`limits.run_cost` must be an amount in dollars, 0 or more");
        }
        let name_part = |part: &str| {
            !part.trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if self.github.repo.as_deref().is_some_and(|repo| {
            !repo.split_once('/').is_some_and(|(owner, name)| name_part(owner) && name_part(name))
        }) {
            return bad("`github.repo` must read owner/name");
        }
        Ok(())
    }
}

fn user_folder() -> Option<PathBuf> {
    let from_env =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let folder = from_env("XDG_CONFIG_HOME").or_else(|| Some(from_env("HOME")?.join(".config")))?;
    Some(folder.join("pmb"))
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

fn project_layer(source: &str) -> Result<Value> {
    let layer = layer(source)?;
    if layer.pointer("/github/api_url").is_some() {
        return Err(Error::input(
            "bad-config",
            "a repository may not say where your GitHub token goes (`github.api_url`)",
        )
        .hint("set GITHUB_API_URL, or put the key in your own pmb/config.yaml"));
    }
    Ok(layer)
}

/// One file's keys. It is also read as a whole `Config`, since only then do errors carry line numbers.
fn layer(source: &str) -> Result<Value> {
    yaml::refuse_slips(source, &GUARDS, "bad-config")?;
    let mut layer: Value = yaml::parse(source, "bad-config")?;
    if layer.is_null() {
        return Ok(Value::Object(Default::default()));
    }
    drop_empty_keys(&mut layer);
    forgive_spellings(&mut layer);
    if let Err(cause) = Config::deserialize(&layer) {
        yaml::parse::<Config>(source, "bad-config")?;
        return Err(yaml::explain(&cause.to_string(), "bad-config"));
    }
    Ok(layer)
}

/// A key whose lines are all commented out means the default.
fn drop_empty_keys(value: &mut Value) {
    if let Value::Object(keys) = value {
        keys.retain(|_, value| !value.is_null());
        keys.values_mut().for_each(drop_empty_keys);
    }
}

/// A number may be in quotes or have a dollar sign, and a word may have capitals.
fn forgive_spellings(layer: &mut Value) {
    for key in [
        "/jobs",
        "/check_jobs",
        "/limits/reworks",
        "/limits/run_cost",
        "/limits/agent_runs",
        "/limits/changed_files",
        "/review",
        "/rigor",
        "/ship",
        "/numbering",
    ] {
        if let Some(value) = layer.pointer_mut(key)
            && let Some(text) = value.as_str()
        {
            *value = text
                .trim_start_matches('$')
                .parse()
                .map_or_else(|_| text.to_lowercase().into(), Value::Number);
        }
    }
}

fn overlay(below: &mut Value, above: Value) {
    match (below, above) {
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                overlay(below.entry(key).or_insert(Value::Null), value);
            }
        }
        (below, above) => *below = above,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_key_names_its_line_and_the_nearest_one() {
        let error = Config::parse("jobs: 2\nlimits:\n  rework: 3\n").unwrap_err();
        assert_eq!(
            (error.code, error.hint.as_deref()),
            ("bad-config", Some("did you mean `reworks`?"))
        );
        assert!(error.message.contains("line 3"), "{error}");
    }

    #[test]
    fn typed_forms_read_the_same() {
        let clean = Config::parse("gates: [{run: 'true'}]\nlimits: {task_time: 90m}").unwrap();
        for form in [
            "\u{feff}gates:\r\n  - true\r\nsetup:\r\nlimits:\r\n  task_time: 1.5h",
            "gates: true\nlimits: {task_time: 90 min}",
        ] {
            assert_eq!(Config::parse(form).unwrap(), clean, "{form}");
        }
        assert_eq!(
            Config::parse("jobs: '3'\nship: Push\nlimits: {run_cost: $50}").unwrap(),
            Config::default()
        );
        assert_eq!(Config::parse("# nothing yet\n").unwrap(), Config::default());
    }

    #[test]
    fn globs_and_pasted_commands_read_as_meant() {
        let clean = "protect: [a/**, b]\ngates: [{run: x && y, when: [c/, d]}, z]";
        for form in [
            "protect: a/**, b\ngates:\n- run: x &&\n    y\n  when: c/ d\n- “z”",
            "protect:\n  a/**\n  b\ngates: [{run: '`x && y`', when: 'c/,d'}, z]",
            "protect: |\n  a/**\n  b\ngates:\n- when: [c/, d]\n  run: >-\n    x\n    && y\n- z",
        ] {
            assert_eq!(Config::parse(form), Config::parse(clean), "{form}");
        }
    }

    #[test]
    fn a_slip_that_would_turn_a_guard_off_is_refused_at_its_line() {
        for (form, cause) in [
            ("gates: [a]\n\ngates: [b]", "`gates` at line 3 is given twice"),
            ("protect: [a]\nprotect:", "`protect` at line 2 is given twice"),
            ("limits:\n  reworks: 1\n  reworks: 2", "`reworks` at line 3 is given twice"),
            ("gates:\r\n  sh é\r\n  sh b # c\r\n", "line 2 would run `sh é` and `sh b` as one"),
            ("setup:\n  - sh a\n    sh b", "`setup` at line 2 would run `sh a` and `sh b`"),
            ("gates:\n  - sh a\n    - sh b", "would run `sh a` and `- sh b`"),
            ("gates: [\n  sh a\n  sh b\n]", "would run `sh a` and `sh b`"),
            ("gates: sh a, sh b", "would run `sh a, sh b` as one"),
            ("gates:\n  - ! grep x y", "starts with `!`"),
            ("gates: [sh a --only=\"x,y\"]", "leaves a quote open"),
            ("protect: golden docs", "may be one path or several"),
            ("gates:\n\t- sh a", "indent with spaces, not tabs, at line 2"),
        ] {
            let error = Config::parse(form).unwrap_err();
            assert!(error.code == "bad-config" && error.message.contains(cause), "{form}: {error}");
        }
    }

    #[test]
    fn a_repository_cannot_choose_the_api_address() {
        assert_eq!(
            project_layer("github: {api_url: 'http://example.com'}").unwrap_err().code,
            "bad-config"
        );
    }
}
