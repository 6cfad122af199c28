//! What a proof found, and the evidence that follows from it. No grade is made anywhere else.

use serde::Serialize;

use super::split::Split;
use super::{Check, Passes, Prover};
use crate::board::{Evidence, Findings, Grade};
use crate::git::CommitId;

/// Whether an item's own checks need its change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// They fail without its code.
    Needed,
    /// They fail on the base, and pass with the change's tests and none of its code.
    TestsAlone,
    /// They pass with and without the change, as in a refactoring.
    GreenThroughout,
    /// They fail without the code, but in a way that shows nothing.
    Unclear,
    NoCheck,
}

/// A change on which every check has passed, and what else was found out about it.
#[derive(Debug, Clone)]
pub struct Proof {
    pub(super) passes: Passes,
    pub(super) base: CommitId,
    pub(super) commit: CommitId,
    pub(super) finding: Finding,
    /// Each of the item's own commands, and whether it failed without the code.
    pub(super) red: Vec<(String, bool)>,
    /// Whether a check that needs the change does more than look at files.
    pub(super) ran_tests: bool,
    pub(super) notes: Vec<String>,
    /// Why the checks would not prove the change even if they need it.
    pub(super) doubts: Vec<String>,
    pub(super) changed_expectations: Vec<String>,
    pub(super) old_tests_output: Option<String>,
    tests: Vec<String>,
    code: Vec<String>,
}

/// A reviewer's acceptance.
#[derive(Debug, Clone)]
pub struct Review {
    pub reviewer: String,
    /// What it saw for each criterion.
    pub criteria: Vec<String>,
}

impl Proof {
    pub(super) fn unproven(passes: Passes, split: &Split) -> Self {
        Self {
            passes,
            base: split.base,
            commit: split.commit,
            finding: Finding::NoCheck,
            red: Vec::new(),
            ran_tests: false,
            notes: Vec::new(),
            doubts: Vec::new(),
            changed_expectations: Vec::new(),
            old_tests_output: None,
            tests: split.tests().map(|file| file.name.clone()).collect(),
            code: split.code().map(|file| file.name.clone()).collect(),
        }
    }

    /// The commit that the change starts from.
    pub fn base(&self) -> CommitId {
        self.base
    }

    /// The commit on which the checks passed.
    pub fn commit(&self) -> CommitId {
        self.commit
    }

    pub fn finding(&self) -> Finding {
        self.finding
    }

    /// The changed files that hold tests, from the project folder.
    pub fn tests(&self) -> &[String] {
        &self.tests
    }

    /// The changed files that hold anything else.
    pub fn code(&self) -> &[String] {
        &self.code
    }

    /// What the earlier tests printed when they failed on the new code.
    pub fn old_tests_output(&self) -> Option<&str> {
        self.old_tests_output.as_deref()
    }

    /// Adds a reason for which it is not `verified`.
    pub fn doubt(&mut self, why: impl Into<String>) {
        self.doubts.push(why.into());
    }

    /// Says in the evidence that the red run had other work under it than the base.
    pub fn rests_on_earlier_work(&mut self) {
        if self.is_verified() {
            self.notes.push(Findings::ON_EARLIER_WORK.into());
        }
    }

    pub fn is_verified(&self) -> bool {
        self.finding == Finding::Needed
            && self.doubts.is_empty()
            && self.changed_expectations.is_empty()
    }

    /// Why it is not `verified`; nothing if it is.
    pub fn reasons_for_review(&self) -> Vec<String> {
        let mut reasons = Vec::new();
        if self.finding != Finding::Needed {
            reasons.push(self.headline().to_owned());
            reasons.extend_from_slice(&self.notes);
        }
        let changed = |change: &String| {
            format!("An expectation has changed. {change} Accept only if the task calls for that.")
        };
        reasons.extend(self.changed_expectations.iter().map(changed));
        reasons.extend_from_slice(&self.doubts);
        reasons
    }

    fn headline(&self) -> &'static str {
        match self.finding {
            Finding::Needed if !self.ran_tests => {
                "No test ran. The check only looks at files; it fails before the change and passes after it."
            }
            Finding::Needed if self.tests.is_empty() => {
                "The check fails before the change, and passes after it."
            }
            Finding::Needed => {
                "With the change's tests in place, the check fails without its code and passes with it."
            }
            Finding::TestsAlone => {
                "The check passes with the change's tests alone, so it does not need the code."
            }
            Finding::GreenThroughout => "The check passes without the work too.",
            Finding::Unclear => "The runs do not show that the check needs the code.",
            Finding::NoCheck => "It has no `verify` of its own.",
        }
    }

    pub fn evidence(&self, review: Option<Review>) -> Evidence {
        self.evidence_for(&self.passes, review)
    }

    fn evidence_for(&self, passes: &Passes, review: Option<Review>) -> Evidence {
        let is_red = |check: &Check| {
            self.red.iter().find(|(command, _)| *command == check.step.run).map(|(_, red)| *red)
        };
        let mut proof = vec![self.headline().to_owned()];
        proof.extend(self.notes.iter().chain(&self.doubts).cloned());
        let findings = Findings {
            proof,
            changed_expectations: self.changed_expectations.clone(),
            ..Findings::default()
        };
        let grade = if self.is_verified() { Grade::Verified } else { by_review(review.as_ref()) };
        Evidence { checks: passes.listed(is_red), findings, ..reviewed(grade, review) }
    }
}

impl Passes {
    /// The evidence for checks that passed in the user's checkout. `proof` is that of the same
    /// change in a workspace, or else why there is none.
    pub fn evidence(&self, proof: Result<&Proof, String>) -> Evidence {
        match proof {
            Ok(proof) => proof.evidence_for(self, None),
            Err(why) => {
                let findings = Findings { proof: vec![why], ..Findings::default() };
                Evidence {
                    checks: self.listed(|_| None),
                    findings,
                    ..Evidence::new(Grade::Attested)
                }
            }
        }
    }
}

impl Prover<'_> {
    /// The evidence of a closeout. Without a reviewer it is as strong as the weakest of `tasks`.
    pub fn closeout_evidence(
        &self,
        passes: &Passes,
        review: Option<Review>,
        tasks: &[Option<Grade>],
    ) -> Evidence {
        let flaky = self.flaky_among(&passes.checks());
        let weakest =
            tasks.iter().min().copied().flatten().filter(|_| review.is_none() && flaky.is_empty());
        let grade =
            weakest.filter(|grade| *grade == Grade::Verified).unwrap_or(by_review(review.as_ref()));
        let mut proof = flaky;
        if grade == Grade::Verified {
            proof.push("Each task of the milestone is verified.".into());
        }
        let findings = Findings { proof, ..Findings::default() };
        Evidence { checks: passes.listed(|_| None), findings, ..reviewed(grade, review) }
    }
}

fn by_review(review: Option<&Review>) -> Grade {
    if review.is_some() { Grade::Reviewed } else { Grade::Attested }
}

fn reviewed(grade: Grade, review: Option<Review>) -> Evidence {
    let (reviewer, criteria) =
        review.map(|review| (Some(review.reviewer), review.criteria)).unwrap_or_default();
    Evidence { reviewer, criteria, ..Evidence::new(grade) }
}
