//! What has been said and settled about a milestone's other tasks. Every brief and review has it.

use serde::Serialize;

use super::unit::Unit;
use crate::board::{Id, Item, Status, heading};
use crate::{markdown, text};

/// The most characters of one line.
const LONGEST: usize = 4000;

#[derive(Debug, PartialEq, Serialize)]
pub struct Remarks {
    id: Id,
    title: String,
    status: Status,
    /// Without their ids, which a reviewer would take for those of the criteria that it is to judge.
    criteria: Vec<String>,
    /// Oldest first.
    said: Vec<String>,
}

/// For each task but `own` that has something to say. The criteria of closing tasks are the same
/// in every milestone, and are left out.
pub fn of_others(unit: &Unit, own: Id) -> Vec<Remarks> {
    let mut all = Vec::new();
    for task in unit.tasks().iter().filter(|task| task.id != own) {
        let mut criteria = Vec::new();
        if task.facts.closing.is_none() && task.status != Status::Dropped {
            criteria.extend(task.criteria().into_iter().map(|criterion| criterion.text));
        }
        let said = said_of(task);
        if !criteria.is_empty() || !said.is_empty() {
            let (id, title, status) = (task.id, task.title.clone(), task.status);
            all.push(Remarks { id, title, status, criteria, said });
        }
    }
    all
}

/// Comments, questions with their answers, reasons, and the decisions that still stand.
pub fn said_of(item: &Item) -> Vec<String> {
    let labels = [
        (heading::COMMENTS, "Comment"),
        (heading::ANSWER, "Answer"),
        (heading::REOPENED, "Sent back"),
        (heading::DROPPED, "Dropped"),
    ];
    let mut said = Vec::new();
    for section in item.sections().into_iter().filter(|section| section.level == 2) {
        let body = &item.text[section.body.clone()];
        if section.is(heading::DECISION) {
            said.push(format!("Question: {}", markdown::paragraphs(body).join(" ")));
        } else if let Some((_, label)) = labels.iter().find(|(name, _)| section.is(name)) {
            let mut entries = markdown::list_items(body);
            if entries.is_empty() {
                entries = markdown::paragraphs(body);
            }
            said.extend(entries.iter().map(|entry| format!("{label}, {entry}")));
        }
    }
    let decisions = item.evidence().map(|evidence| evidence.decisions).unwrap_or_default();
    said.extend(decisions.iter().map(|decision| format!("Its agent decided: {decision}")));
    said.iter().map(|line| text::shorten(line, LONGEST)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::board::{Place, Shelf};

    fn task(status: &str, history: &str) -> Item {
        let place = Place::new(Id::parse("w1/m1/t001").unwrap(), Shelf::Open);
        Item::parse(place, format!("---\nstatus: {status}\n---\n# Store it\n\n{history}"))
    }

    #[test]
    fn a_decision_that_was_sent_back_no_longer_stands() {
        let asked = "## Decision needed\n\nWhere?\n\n## Answer\n\n- 2027-01-04: in a file\n\n";
        let done =
            format!("{asked}## Evidence\n\n- **Grade:** verified\n- **Decision:** plain text\n");
        assert_eq!(
            said_of(&task("done", &done)),
            ["Question: Where?", "Answer, 2027-01-04: in a file", "Its agent decided: plain text"]
        );
        let vetoed = task("todo", &format!("{done}\n## Reopened\n\n- 2027-01-05: hash them\n"));
        assert_eq!(said_of(&vetoed)[2..], ["Sent back, 2027-01-05: hash them"]);
    }
}
