//! The record of why an item counts as done, and its form in the item's `## Evidence` section.

use std::fmt;

use serde::Serialize;

use crate::markdown;
use crate::text;

/// How strong the proof is. The weakest sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// Somebody's word, gates aside.
    Attested,
    /// A reviewer confirmed each criterion.
    Reviewed,
    /// Its own checks fail without its code, and pass with it.
    Verified,
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Attested => "attested",
            Self::Reviewed => "reviewed",
            Self::Verified => "verified",
        })
    }
}

/// A command that pmb ran and that exited with 0.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Passed {
    pub command: String,
    /// A gate of the project, not a check of the item's own.
    pub gate: bool,
    /// Whether it failed before the work, if it was run then.
    pub red_before: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Evidence {
    pub grade: Grade,
    pub date: Option<jiff::civil::Date>,
    /// The hash of the criteria, `verify` and scope that were met.
    pub contract: Option<String>,
    pub checks: Vec<Passed>,
    /// What was done, in the words of the person or agent who did it.
    pub summary: Option<String>,
    pub agent: Option<String>,
    pub attempts: Option<u32>,
    /// In US dollars, reviews included. Unknown is `None`.
    pub cost: Option<f64>,
    /// How long the work took, such as `3m10s`.
    pub time: Option<String>,
    pub reviewer: Option<String>,
    /// The reviewer's finding for each criterion.
    pub criteria: Vec<String>,
    /// Calls that the agent made by itself.
    pub decisions: Vec<String>,
    #[serde(flatten)]
    pub findings: Findings,
}

/// What pmb found out about a change and its tests. Evidence from pmb 0.1.0 has none of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Findings {
    /// What the checks prove, and what they do not.
    pub proof: Vec<String>,
    /// The earlier tests that fail on the new code.
    pub changed_expectations: Vec<String>,
    /// The test for each criterion that has one.
    pub tests: Vec<String>,
    /// The criteria that have none.
    pub untested: Vec<String>,
    /// How many small changes to the code the tests noticed.
    pub probes: Vec<String>,
    /// The changes that they did not notice, each with its line.
    pub unnoticed: Vec<String>,
}

impl Findings {
    /// The line of `proof` that says that the checks may pass on the parent of the shipped commit.
    pub const ON_EARLIER_WORK: &str =
        "The red run was on top of earlier work on the milestone's branch.";

    fn lists(&mut self) -> [(&'static str, &mut Vec<String>); 6] {
        [
            ("Proof", &mut self.proof),
            ("Changed expectation", &mut self.changed_expectations),
            ("Test", &mut self.tests),
            ("No test", &mut self.untested),
            ("Probes", &mut self.probes),
            ("Unnoticed", &mut self.unnoticed),
        ]
    }

    /// Its items of the section's list.
    pub fn to_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (label, values) in self.clone().lists() {
            let line =
                |value: &String| format!("- **{label}:** {}", with_code(&text::one_line(value)));
            lines.extend(values.iter().map(line));
        }
        lines
    }
}

impl Evidence {
    pub fn new(grade: Grade) -> Self {
        Self {
            grade,
            date: None,
            contract: None,
            checks: Vec::new(),
            summary: None,
            agent: None,
            attempts: None,
            cost: None,
            time: None,
            reviewer: None,
            criteria: Vec::new(),
            decisions: Vec::new(),
            findings: Findings::default(),
        }
    }

    /// What a reader should know about a `verified` that pmb 0.1.0 wrote, which meant less.
    pub fn caveat(&self) -> Option<&'static str> {
        let is_old = self.grade == Grade::Verified && self.findings.proof.is_empty();
        is_old.then_some("This evidence is older than the proof: its checks passed, but nothing showed that they need the code.")
    }

    /// Whether it says that the item's checks fail on the base that it was shipped to.
    pub fn claims_red_on_base(&self) -> bool {
        let proof = &self.findings.proof;
        self.grade == Grade::Verified
            && !proof.is_empty()
            && !proof.iter().any(|line| line == Findings::ON_EARLIER_WORK)
    }

    /// Somebody's word.
    pub fn attested(summary: impl Into<String>) -> Self {
        Self { summary: Some(summary.into()), ..Self::new(Grade::Attested) }
    }

    /// The section's list: one `**Label:** value` item for each fact.
    pub fn to_markdown(&self) -> String {
        let mut lines = vec![format!("- **Grade:** {}", self.grade)];
        let mut add = |label: &str, value: String| lines.push(format!("- **{label}:** {value}"));
        let said = |text: &String| markdown::escape(&text::one_line(text));
        self.date.iter().for_each(|date| add("Date", date.to_string()));
        self.summary.iter().for_each(|summary| add("Summary", said(summary)));
        for Passed { command, gate, red_before } in &self.checks {
            let before = red_before.map_or("", |red| if red { RED_BEFORE } else { GREEN_BEFORE });
            add(
                if *gate { "Gate" } else { "Check" },
                format!("{}{EXIT_0}{before}", markdown::code(&text::one_line(command))),
            );
        }
        lines.extend(self.findings.to_lines());
        let mut add = |label: &str, value: String| lines.push(format!("- **{label}:** {value}"));
        self.reviewer.iter().for_each(|reviewer| add("Reviewer", said(reviewer)));
        self.criteria.iter().for_each(|criterion| add("Criterion", said(criterion)));
        self.decisions.iter().for_each(|decision| add("Decision", said(decision)));
        self.agent.iter().for_each(|agent| add("Agent", said(agent)));
        self.attempts.iter().for_each(|attempts| add("Attempts", attempts.to_string()));
        self.time.iter().for_each(|time| add("Time", said(time)));
        if self.agent.is_some() || self.reviewer.is_some() {
            add("Cost", self.cost.map_or("unknown".into(), |cost| format!("${cost:.4}")));
        }
        self.contract.iter().for_each(|contract| add("Contract", markdown::code(contract)));
        lines.join("\n")
    }

    /// A section that a person wrote freely is their word.
    pub fn parse(section: &str) -> Option<Self> {
        let items = markdown::list_items(section);
        let facts = || items.iter().filter_map(|item| item.split_once(": "));
        let grades = [Grade::Attested, Grade::Reviewed, Grade::Verified];
        let grade = facts().find(|(label, _)| *label == "Grade").and_then(|(_, word)| {
            grades.into_iter().find(|grade| word.eq_ignore_ascii_case(&grade.to_string()))
        });
        let Some(grade) = grade else {
            return Some(markdown::paragraphs(section).join(" "))
                .filter(|said| !said.is_empty())
                .map(Self::attested);
        };
        let mut evidence = Self::new(grade);
        for (label, value) in facts() {
            match label {
                "Date" => evidence.date = value.parse().ok(),
                "Summary" => evidence.summary = Some(value.into()),
                "Check" | "Gate" => evidence.checks.extend(passed(value, label == "Gate")),
                "Reviewer" => evidence.reviewer = Some(value.into()),
                "Criterion" => evidence.criteria.push(value.into()),
                "Decision" => evidence.decisions.push(value.into()),
                "Agent" => evidence.agent = Some(value.into()),
                "Attempts" => evidence.attempts = value.parse().ok(),
                "Time" => evidence.time = Some(value.into()),
                "Cost" => {
                    evidence.cost = value
                        .trim_start_matches('$')
                        .parse()
                        .ok()
                        .filter(|cost: &f64| cost.is_finite())
                }
                "Contract" => evidence.contract = Some(value.trim_matches('`').into()),
                _ => {
                    let list =
                        evidence.findings.lists().into_iter().find(|(known, _)| *known == label);
                    if let Some((_, values)) = list {
                        values.push(value.into());
                    }
                }
            }
        }
        Some(evidence)
    }
}

/// A sentence as text, but for what it has in backticks, which is code.
fn with_code(sentence: &str) -> String {
    let parts: Vec<&str> = sentence.split('`').collect();
    if parts.len().is_multiple_of(2) || sentence.contains("``") {
        return markdown::escape(sentence);
    }
    let written = |(index, part): (usize, &&str)| {
        if index % 2 == 1 { markdown::code(part) } else { markdown::escape(part) }
    };
    parts.iter().enumerate().map(written).collect()
}

const EXIT_0: &str = " — exit 0";
const RED_BEFORE: &str = ", red before";
const GREEN_BEFORE: &str = ", green before too";

fn passed(value: &str, gate: bool) -> Option<Passed> {
    let (code, before) = value.rsplit_once(EXIT_0)?;
    let red_before = [(RED_BEFORE, true), (GREEN_BEFORE, false)]
        .into_iter()
        .find(|(words, _)| *words == before)
        .map(|(_, red)| red);
    Some(Passed { command: code.trim_matches('`').trim().to_owned(), gate, red_before })
}
