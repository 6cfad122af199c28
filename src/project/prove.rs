//! `pmb prove`: whether the tests of a branch, or of the working tree, need its code.

use std::path::Path;

use serde::Serialize;

use super::{Project, Tool, gates};
use crate::config::Config;
use crate::error::{Error, IoContext, Result};
use crate::git::{self, CommitId, Repo};
use crate::process::Cancel;
use crate::proof::{self, Check, CheckResult, Claim, Finding, Probes, Verdict};
use crate::verify::Listener;
use crate::{markdown, text};

/// What `pmb prove` found.
#[derive(Debug, Serialize)]
pub struct Proved {
    /// Whether the checks pass with the change, and fail without its code.
    pub needed: bool,
    /// Absent if a check fails on the change itself.
    pub finding: Option<Finding>,
    /// Whether nothing is left for a reviewer to confirm either.
    pub verified: bool,
    pub base: String,
    /// Absent for the working tree.
    pub commit: Option<String>,
    pub checks: Vec<String>,
    /// The changed files that hold tests, and those that hold anything else.
    pub tests: Vec<String>,
    pub code: Vec<String>,
    /// What was found, in sentences. The first sums it up.
    pub proof: Vec<String>,
    pub changed_expectations: Vec<String>,
    pub probes: Probes,
    /// What a failing check printed.
    pub output: Option<String>,
}

impl Project {
    /// The project around a folder; without a board, its repository.
    pub fn discover_or_repository(start: &Path) -> Result<Self> {
        let start = start.canonicalize().or_cannot("enter", start)?;
        let top = git::top_of(&start).unwrap_or(&start);
        let with_board = Self::discover(&start).ok().filter(|project| project.dir.starts_with(top));
        Ok(with_board.unwrap_or_else(|| Self::at(top)))
    }

    pub fn has_board(&self) -> bool {
        self.store.root().is_dir()
    }

    /// Proves the change that `range` names with `commands`, or else with the project's tests.
    pub fn prove(
        &self,
        range: Option<&str>,
        commands: &[String],
        listener: Listener,
    ) -> Result<Proved> {
        let config = if self.has_board() { self.config()? } else { Config::load(None)? };
        let (base, named) = self.change_to_prove(range)?;
        let commit = named.map_or_else(|| self.commit_of_working_tree(""), Ok)?;
        let prover = self.prover(Tool::Prove, &config, listener)?;
        if prover.workspaces.source.changed(base, commit)?.is_empty() {
            return Err(Error::input(
                "nothing-to-prove",
                format!("nothing has changed since {}", base.short()),
            )
            .hint(
                "name a branch or a range, as in `pmb prove main..feature` or `pmb prove HEAD~1`",
            ));
        }
        let checks = self.checks_to_prove(commands, &config)?;
        let mut proved = Proved {
            needed: false,
            finding: None,
            verified: false,
            base: base.to_string(),
            commit: named.map(|commit| commit.to_string()),
            checks: checks.iter().map(|check| check.step.run.clone()).collect(),
            tests: Vec::new(),
            code: Vec::new(),
            proof: Vec::new(),
            changed_expectations: Vec::new(),
            probes: Probes::default(),
            output: None,
        };
        match prover.prove(Claim { base, commit, checks: &checks })? {
            Verdict::Failed(failures) => {
                for CheckResult { outcome, .. } in failures {
                    let command = text::one_line(&outcome.command);
                    proved
                        .proof
                        .push(format!("`{command}` fails on the change itself ({}).", outcome.end));
                    proved.output.get_or_insert(outcome.tail);
                }
            }
            Verdict::Passed(proof) => {
                let findings = proof.evidence(None).findings;
                proved.finding = Some(proof.finding());
                proved.needed = proof.finding() == Finding::Needed;
                proved.verified = proof.is_verified();
                proved.tests = proof.tests().to_vec();
                proved.code = proof.code().to_vec();
                proved.proof = findings.proof;
                proved.changed_expectations = findings.changed_expectations;
                proved.output = proof.old_tests_output().map(String::from);
                if proved.needed {
                    proved.probes = prover.probe(&proof, &Cancel::new())?;
                }
            }
        }
        if crate::process::interrupted() { Err(Error::interrupted()) } else { Ok(proved) }
    }

    /// The commit that a change starts from, and its last one; `None` for the working tree.
    /// A change is always what one side has done since it left the other.
    fn change_to_prove(&self, range: Option<&str>) -> Result<(CommitId, Option<CommitId>)> {
        let repo = self.require_repo()?;
        let head = repo.resolve("HEAD")?;
        let (from, to) = match range {
            Some(range) if range.contains("..") => {
                let range = self.range(Some(range))?;
                (range.before.unwrap_or(head), range.after)
            }
            Some(name) => match (repo.resolve(name)?, trunk(repo)?) {
                (named, trunk)
                    if repo.contains(head, named)?
                        && (named != head || name == "HEAD" || trunk.is_none()) =>
                {
                    (named, None)
                }
                (named, Some(trunk)) if repo.contains(trunk, named)? => (named, None),
                (named, Some(trunk)) => (trunk, Some(named)),
                // With no main branch to go by, one that is not simply ahead is the base.
                (named, None) if repo.contains(named, head)? => (head, Some(named)),
                (named, None) => (named, None),
            },
            None => {
                let source = self.source()?;
                let mut is_edited = false;
                for file in
                    repo.uncommitted("")?.iter().filter(|file| !file.is_within(source.board_path()))
                {
                    is_edited |= repo.entry(head, file)?.is_some();
                }
                (trunk(repo)?.filter(|_| !is_edited).unwrap_or(head), None)
            }
        };
        let fork = repo.merge_base(from, to.unwrap_or(head))?.ok_or_else(|| {
            Error::input("bad-revision", "the two sides have no commit in common")
                .hint("a shallow clone may need `git fetch --unshallow`")
        })?;
        Ok((fork, to))
    }

    fn checks_to_prove(&self, commands: &[String], config: &Config) -> Result<Vec<Check>> {
        if !commands.is_empty() {
            return Ok(Check::own(None, commands));
        }
        let mut steps = config.gates.clone();
        if steps.is_empty() {
            steps.extend(gates::suggested(&self.dir).into_iter().map(crate::config::Step::new));
        }
        steps.retain(|step| proof::is_test_gate(&step.run));
        if steps.is_empty() {
            return Err(Error::input("no-check", "no test command was found")
                .hint("give one with --check COMMAND"));
        }
        Ok(steps
            .into_iter()
            .map(|step| Check { item: None, step, role: proof::Role::Own })
            .collect())
    }
}

/// The main branch: the remote's if there is one.
fn trunk(repo: &Repo) -> Result<Option<CommitId>> {
    for name in [
        "remotes/origin/HEAD",
        "remotes/origin/main",
        "remotes/origin/master",
        "heads/main",
        "heads/master",
    ] {
        if let Some(tip) = repo.tip(&format!("refs/{name}"))? {
            return Ok(Some(tip));
        }
    }
    Ok(None)
}

impl Proved {
    /// A few words for a heading.
    pub fn title(&self) -> &'static str {
        match (self.finding, self.verified) {
            (None, _) => "Not proven: the tests fail",
            (Some(Finding::Needed), true) => "Proven: the tests need the change",
            (Some(Finding::Needed), false) => {
                "The tests need the change, and a reviewer should look"
            }
            (Some(Finding::Unclear), _) => "Not proven: the tests may not need the change",
            (Some(_), _) => "Not proven: the tests do not need the change",
        }
    }

    /// What it has to say, as pairs of a label and a sentence.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        const MOST_FILES: usize = 10;
        let short = |commit: &str| commit.chars().take(8).collect::<String>();
        let end = self.commit.as_deref().map_or("the working tree".into(), short);
        let mut lines = vec![("Change", format!("from {} to {end}", short(&self.base)))];
        lines.extend(self.checks.iter().map(|check| ("Check", text::one_line(check))));
        for (label, files) in [("Tests", &self.tests), ("Code", &self.code)]
            .into_iter()
            .filter(|_| self.finding.is_some())
        {
            let listed = match files.len() {
                0 => "none changed".into(),
                1..=MOST_FILES => text::commas(files),
                all => {
                    format!("{} and {} more", text::commas(&files[..MOST_FILES]), all - MOST_FILES)
                }
            };
            lines.push((label, listed));
        }
        let probes = self.probes.findings();
        let sentences = [
            ("Proof", &self.proof),
            ("Changed expectation", &self.changed_expectations),
            ("Probes", &probes.probes),
            ("Unnoticed", &probes.unnoticed),
        ];
        for (label, sentences) in sentences {
            lines.extend(sentences.iter().map(|sentence| (label, sentence.clone())));
        }
        lines
    }

    /// For a pull request. What checks printed is left out, since it may hold anything.
    pub fn markdown(&self) -> String {
        let mut page = format!("### {}\n\n", self.title());
        for (label, sentence) in self.lines() {
            let is_literal = matches!(label, "Check" | "Tests" | "Code" | "Unnoticed");
            let sentence = text::printable(&text::one_line(&sentence));
            let said = if is_literal {
                markdown::code(&sentence)
            } else {
                crate::github::inert_title(&markdown::escape(&sentence))
            };
            page += &format!("- **{label}:** {said}\n");
        }
        page
    }
}
