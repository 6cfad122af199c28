//! An item's body, for a front that draws parts of it by itself.

use super::Shown;
use crate::board::heading;
use crate::markdown::{self, Section, Splice};

impl Shown {
    /// The body without its title, its open question, its task table and pmb's own list of evidence.
    pub fn prose(&self) -> String {
        let sections = markdown::sections(&self.body, 0);
        let last = |name: &str| sections.iter().rfind(|section| section.is(name));
        let lines =
            |section: &Section| self.body.get(section.body.clone()).unwrap_or_default().lines();
        let only = |section: &&Section, start: &str| {
            lines(section).all(|line| line.is_empty() || line.starts_with(start))
        };
        let drawn = [
            last(heading::DECISION).filter(|_| self.question.is_some()),
            last(heading::EVIDENCE)
                .filter(|section| self.evidence.is_some() && only(section, "- **")),
            last("Tasks").filter(|section| !self.tasks.is_empty() && only(section, "|")),
        ];
        let title = sections.first().filter(|first| first.level == 1 && first.start == 0);
        let cuts = drawn.into_iter().flatten().map(|section| section.start..section.body.end);
        let cuts = cuts.chain(title.map(|title| 0..title.body.start));
        markdown::splice(&self.body, cuts.map(|cut| Splice::replace(cut, "")))
    }
}
