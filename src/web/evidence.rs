//! An item's evidence. Each line is drawn from the file's own words, so a line of a new kind needs nothing here.

use serde_json::{Value, json};

use super::html::{self, Origin};
use crate::view::status::dollars;
use crate::view::{Fact, Shown};

pub fn card(shown: &Shown, origin: Origin) -> Option<Value> {
    let (evidence, written) = (shown.evidence.as_ref()?, shown.written_evidence()?);
    let (mut lines, mut footer) = (Vec::new(), Vec::new());
    for Fact { label, mut value } in written.facts {
        if label == "Cost"
            && let Some(Ok(cost)) = value.strip_prefix('$').map(str::parse)
        {
            value = dollars(cost, false);
        }
        let passed = matches!(label.as_str(), "Check" | "Gate") && value.contains("— exit 0");
        let fact = json!({ "label": label, "html": html::line(&value, origin), "passed": passed });
        match label.as_str() {
            // The card's heading has these two.
            "Grade" if value == evidence.grade.to_string() => {}
            "Date" if evidence.date.is_some_and(|date| value == date.to_string()) => {}
            "Agent" | "Reviewer" | "Attempts" | "Time" | "Cost" | "Contract" => footer.push(fact),
            _ => lines.push(fact),
        }
    }
    Some(json!({
        "grade": evidence.grade, "date": evidence.date, "is_stale": shown.stale_evidence,
        "lines": lines, "remarks": html::render(&written.remarks, origin), "footer": footer,
    }))
}
