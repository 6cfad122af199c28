//! A scratch project on which the real loop runs, with no agent, key or network.

use std::path::PathBuf;

use serde::Serialize;

use super::{Listener, Options, Report};
use crate::agent::Agent;
use crate::board::{Id, heading};
use crate::config::{self, Config};
use crate::error::{IoContext, Result};
use crate::git::Git;
use crate::pm::{self, proposal::Proposal};
use crate::project::{Installed, Mode, Project};
use crate::workspace::Home;
use crate::{template, yaml};

const FILES: [(&str, &str); 4] = [
    ("tally.sh", template!("demo/tally.sh").source),
    ("commands/lines.sh", "wc -l < \"$1\"\n"),
    ("poem.txt", "the quick brown fox\njumps over the lazy\n\ndog"),
    (
        "README.md",
        "# tally\n\nCounts things in a text file: `sh tally.sh COMMAND FILE`.\n\n- lines\n",
    ),
];

pub struct Demo {
    pub project: Project,
    scratch: PathBuf,
}

/// What the demo leaves to look at.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub event: &'static str,
    pub repository: PathBuf,
    pub remote: PathBuf,
    pub scripted: bool,
    /// The first task that shipped, and its `## Evidence`.
    pub evidence: Option<(Id, String)>,
    #[serde(skip)]
    pub report: Report,
}

impl Demo {
    /// Makes the repository, its bare remote and its board. With an agent, the tasks lose their scripts.
    pub fn make(agent: Option<&str>) -> Result<Self> {
        if let Some(name) = agent {
            Agent::resolve(&Config::load(None)?, Some(name), None)?;
        }
        let temporary = std::env::temp_dir();
        let scratch = tempfile::Builder::new()
            .prefix("pmb-demo-")
            .tempdir()
            .and_then(|made| made.keep().canonicalize())
            .or_cannot("create a folder in", temporary)?;
        let dir = scratch.join("tally");
        FILES.iter().try_for_each(|(path, text)| {
            Installed::default().write_new(&scratch, &format!("tally/{path}"), text)
        })?;
        let git = Git::new(&dir);
        // None of the user's identity, keys or hooks has a part in a throwaway repository.
        for (repository, git_dir, bare) in
            [(".", ".git", "--no-bare"), ("../remote.git", "../remote.git", "--bare")]
        {
            git.run(&[
                "init",
                "--quiet",
                "--initial-branch=main",
                "--template=",
                bare,
                repository,
            ])?;
            for (key, value) in [
                ("user.name", "pmb demo"),
                ("user.email", "demo@example.invalid"),
                ("commit.gpgsign", "false"),
                ("push.gpgsign", "false"),
                ("core.hooksPath", "/dev/null"),
                ("core.autocrlf", "false"),
            ] {
                git.run(&["--git-dir", git_dir, "config", key, value])?;
            }
        }
        git.run(&["remote", "add", "origin", &scratch.join("remote.git").to_string_lossy()])?;

        let agent_keys = agent
            .map(|name| format!("agent: {0}\nreviewer: {0}\n", yaml::scalar(name, false)))
            .unwrap_or_default();
        let settings = format!(
            "{agent_keys}gates: ['sh tally.sh lines poem.txt']\nsetup: []\ncopy: []\nclosing: [closeout]\nship: push\nbase: main\nnotify: 'true'\n"
        );
        Installed::default().write_new(&dir, &format!(".pm/{}", config::FILE), &settings)?;
        let (project, _) = Project::init(&dir)?;
        let mut plan = Proposal::parse(template!("demo/plan.yaml").source)?;
        plan.items
            .iter_mut()
            .flat_map(|item| &mut item.tasks)
            .filter(|_| agent.is_some())
            .for_each(|task| task.run = None);
        project.transact("pmb demo", Mode::Apply, |editor| pm::apply(editor, &plan, &[]))?;
        git.run(&["add", "--all", "--force", "--", ".", ":(exclude).pm/.pmb"])?;
        git.run(&["commit", "--quiet", "--message", "Count lines, and plan the rest"])?;
        git.run(&["push", "--quiet", "--set-upstream", "origin", "main"])?;
        Ok(Self { project, scratch })
    }

    pub fn run(self, listener: Listener) -> Result<Outcome> {
        let options = Options {
            home: Some(Home(self.scratch.join("workspaces"))),
            ..Options::new(Id::new_workstream(1))
        };
        let report = super::run(&self.project, &options, listener)?;
        let first = report.shipped.first().and_then(|shipped| shipped.tasks.first());
        let task = first.map(|task| self.project.read(|board| board.item(task.id))).transpose()?;
        Ok(Outcome {
            event: "demo",
            scripted: report.agent_runs == 0,
            evidence: task
                .and_then(|task| Some((task.id, task.section(heading::EVIDENCE)?.to_owned()))),
            repository: self.project.dir,
            remote: self.scratch.join("remote.git"),
            report,
        })
    }
}
