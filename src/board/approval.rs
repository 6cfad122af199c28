//! Questions that only a yes settles, and what counts as one.

use super::item::undated;
use super::{Item, Status, TaskType, heading};
use crate::{markdown, text};

/// What a yes would allow.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Approval {
    /// A dangerous task may run.
    Run,
    /// A milestone may ship although it breaks the check of something that has shipped.
    Ship,
    /// A task's scope gains these paths.
    Scope(Vec<String>),
}

impl Approval {
    /// How the question for [`Self::Run`] starts.
    pub const RUN: &str = "This task is marked dangerous";
    /// How the question for [`Self::Ship`] ends.
    pub const SHIP: &str = "May it ship all the same?";
    /// How the question for [`Self::Scope`] starts. The paths follow as code.
    pub const SCOPE: &str = "It asks for more scope:";

    fn asked_by(question: &str) -> Option<Self> {
        let paragraph = markdown::lines(question.trim(), 0).take_while(|it| !it.text.is_empty());
        let first = text::one_line(&paragraph.map(|line| line.text).collect::<Vec<_>>().join(" "));
        if first.starts_with(Self::RUN) {
            Some(Self::Run)
        } else if first.starts_with(Self::SCOPE) {
            Some(Self::Scope(first.split('`').skip(1).step_by(2).map(String::from).collect()))
        } else {
            first.ends_with(Self::SHIP).then_some(Self::Ship)
        }
    }
}

impl Item {
    /// What it waits to be allowed, if a yes is what it waits for.
    pub fn awaited_approval(&self) -> Option<Approval> {
        match self.question() {
            Some(question) => Approval::asked_by(question),
            None => (self.status == Status::Todo && !self.may_run()).then_some(Approval::Run),
        }
    }

    /// Whether its last answer is a yes and nothing else.
    pub fn is_approved(&self) -> bool {
        self.answer().is_some_and(|answer| is_yes(&answer))
    }

    /// A dangerous task needs a yes. That holds until a person takes it back or reopens the task,
    /// whatever else is asked and answered meanwhile.
    pub fn may_run(&self) -> bool {
        if self.facts.task_type != TaskType::Dangerous {
            return true;
        }
        let mut is_allowed = false;
        let mut is_about_running = true;
        for section in self.sections().into_iter().filter(|section| section.level == 2) {
            let body = &self.text[section.body.clone()];
            if section.is(heading::DECISION) {
                is_about_running = Approval::asked_by(body) == Some(Approval::Run);
            } else if section.is(heading::BLOCKED) {
                is_about_running = false;
            } else if section.is(heading::UNBLOCKED) {
                is_about_running = true;
            } else if section.is(heading::REOPENED) {
                is_allowed = false;
                is_about_running = true;
            } else if section.is(heading::ANSWER) {
                for answer in markdown::list_items(body) {
                    if is_about_running {
                        is_allowed = is_yes(&undated(answer));
                    }
                    is_about_running = true;
                }
            }
        }
        is_allowed
    }
}

/// "Yes, but not today" is none.
fn is_yes(answer: &str) -> bool {
    const YES: [&str; 14] = [
        "yes",
        "y",
        "ok",
        "okay",
        "approve",
        "approved",
        "confirm",
        "confirmed",
        "proceed",
        "go",
        "go ahead",
        "do it",
        "run it",
        "ship it",
    ];
    const POLITE: [&str; 3] = ["please", "thanks", "thank you"];
    let answer = answer.to_lowercase().replace([',', '.', '!'], " ");
    let mut words = format!(" {} ", text::one_line(&answer));
    let mut has_yes = false;
    for phrase in YES.iter().rev().chain(&POLITE) {
        let phrase_in_words = format!(" {phrase} ");
        while words.contains(&phrase_in_words) {
            words = words.replace(&phrase_in_words, " ");
            has_yes |= YES.contains(phrase);
        }
    }
    has_yes && words.trim().is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::board::{Id, Place, Shelf};

    fn dangerous(history: &[(&str, &str)]) -> Item {
        let mut text = "---\nstatus: todo\ntype: dangerous\n---\n# Wipe it\n".to_owned();
        for (heading, body) in history {
            text += &format!("\n## {heading}\n\n{body}\n");
        }
        Item::parse(Place::new(Id::parse("w1/m1/t001").unwrap(), Shelf::Open), text)
    }

    #[test]
    fn only_a_plain_yes_is_one() {
        for answer in ["yes", "Yes, please.", "go ahead, thanks", "OK!"] {
            assert!(is_yes(answer), "{answer}");
        }
        for answer in
            ["", "please", "yes?", "Do it next week, after the backup. Not now.", "ok, but wait"]
        {
            assert!(!is_yes(answer), "{answer}");
        }
    }

    #[test]
    fn a_yes_to_run_outlasts_other_questions_and_no_other_yes_replaces_it() {
        let ask = ("Decision needed", "This task is marked dangerous: Wipe it. May it run?");
        let other = ("Decision needed", "Keep the logs?");
        let [yes, no] = [("Answer", "- 2027-01-04: yes"), ("Answer", "- 2027-01-04: no")];
        assert!(dangerous(&[ask, yes, other, no]).may_run());
        assert!(!dangerous(&[ask, no, other, yes]).may_run());
        assert!(!dangerous(&[ask, yes, no]).may_run());
        assert!(!dangerous(&[ask, yes, ("Reopened", "- 2027-01-04: again")]).may_run());
    }
}
