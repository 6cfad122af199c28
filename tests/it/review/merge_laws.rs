//! Two clones each apply random operations, and then merge. `PMB_CASES` sets how many times.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use pmb::board::{Evidence, Id, Item, Kind, Status};
use pmb::diff::lineage;
use pmb::merge::Merged;
use pmb::pm::{self, Operation};

use super::memory::{self, Memory};

/// Every item by a name that no operation changes: the `uid-…` in its text, or its milestone's and its closing role.
fn named(board: &Memory) -> BTreeMap<String, Item> {
    let uid = |item: &Item| {
        item.text.split_whitespace().find(|word| word.starts_with("uid-")).map(String::from)
    };
    let kinds = [Kind::Workstream, Kind::Milestone, Kind::Task, Kind::Note];
    let items: BTreeMap<Id, Item> =
        kinds.iter().flat_map(|kind| lineage::items(&board.board(), *kind).unwrap()).collect();
    let name = |item: &Item| {
        let role = || if item.text.contains("closing: closeout") { "closeout" } else { "simplify" };
        uid(item).unwrap_or_else(|| {
            format!("{}/{}", uid(&items[&item.id.parent().unwrap()]).unwrap(), role())
        })
    };
    let named: BTreeMap<String, Item> =
        items.values().map(|item| (name(item), item.clone())).collect();
    assert_eq!(named.len(), items.len(), "an item is there twice:\n{}", board.dump());
    named
}

/// Applies operations. Each text is a word of its own, such as `L3x`, so that it can be looked for later.
fn wander(start: &Memory, side: char, rng: &mut Rng, log: &mut Vec<String>) -> Memory {
    let mut board = start.clone();
    for step in 0..rng.usize(1..9) {
        let (word, items) = (format!("{side}{step}x"), named(&board));
        let mut pick = |kinds: &[Kind]| {
            rng.choice(
                items
                    .values()
                    .map(|item| item.id)
                    .filter(|id| kinds.contains(&id.kind()))
                    .collect::<Vec<_>>(),
            )
            .unwrap()
        };
        let work = [Kind::Task, Kind::Milestone, Kind::Note];
        let (id, other, task) = (pick(&work), pick(&work), pick(&[Kind::Task]));
        let (workstream, milestone, text) =
            (pick(&[Kind::Workstream]), pick(&[Kind::Milestone]), word.clone());
        let set = |key: &str, value: String| Operation::Set { id: task, key: key.into(), value };
        let new_task = |title: &str| serde_json::from_value(memory::task(title)).unwrap();
        let operation = match rng.usize(..23) {
            0 | 1 => {
                log.push(format!("{side} new milestone in {workstream}"));
                board = board.milestone(&workstream.to_string(), &word);
                continue;
            }
            2 => {
                log.push(format!("{side} finish {milestone}"));
                board = board.finish(&milestone.to_string());
                continue;
            }
            3 => Operation::NewWorkstream { title: Some(format!("uid-{word}")) },
            4 => Operation::Add { workstream, why: format!("uid-{word}"), title: word, body: None },
            5 | 6 => Operation::AddTask { milestone, task: new_task(&word) },
            7 | 8 => Operation::Done { id, evidence: Evidence::attested(text), contract: None },
            9 => Operation::Comment { now: false, id, text },
            10 => Operation::Claim { id: task },
            11 => Operation::Block { id, reason: text },
            12 => Operation::Answer { id, text },
            13 => Operation::Drop { id, reason: text },
            14 => Operation::Reopen { id, reason: text },
            15 | 16 => Operation::Move {
                id,
                to: if id.kind() == Kind::Task { milestone } else { workstream },
            },
            17 => set("estimate", format!("{}m", rng.usize(1..4))),
            18 => Operation::Set { id, key: "title".into(), value: text },
            19 => set("verify", text),
            20 => Operation::Split {
                id: task,
                parts: vec![new_task(&word), new_task(&format!("{word}-2"))],
            },
            _ => set("depends_on", other.to_string()),
        };
        if let Ok(changed) = board.attempt(|editor| operation.plan(editor)) {
            log.push(format!("{side} {}", pmb::text::shorten(&format!("{operation:?}"), 330)));
            board = changed;
        }
    }
    board
}

struct Case {
    boards: [Memory; 4],
    /// The items of the ancestor, upstream, the local side and the merge.
    items: [BTreeMap<String, Item>; 4],
    merged: Merged,
}

impl Case {
    fn name_of(&self, board: usize, id: Id) -> &String {
        self.items[board]
            .iter()
            .find(|(_, item)| item.id == id)
            .unwrap_or_else(|| panic!("no {id}"))
            .0
    }

    fn nothing_is_lost(&self) {
        let [old, upstream, local, merged] = &self.boards.each_ref().map(Memory::dump);
        let words = [upstream, local]
            .into_iter()
            .flat_map(|dump| dump.split(|c: char| !c.is_alphanumeric()));
        for word in
            words.filter(|word| word.len() == 3 && word.ends_with('x') && !old.contains(word))
        {
            assert!(merged.contains(word), "{word} is lost");
        }
        let names: BTreeSet<&String> = self.items[1].keys().chain(self.items[2].keys()).collect();
        assert_eq!(names, self.items[3].keys().collect());
    }

    fn check_is_clean(&self) {
        let known: Vec<_> = self.boards[1..3]
            .iter()
            .flat_map(Memory::problems)
            .map(|problem| problem.code)
            .collect();
        let mut problems = self.boards[3].problems();
        problems.retain(|problem| {
            problem.severity == pmb::check::Severity::Error
                || (problem.fixable && !known.contains(&problem.code))
        });
        assert!(problems.is_empty() || !self.merged.conflicts.is_empty(), "{problems:?}");
    }

    fn upstream_keeps_its_ids(&self) {
        let moved_locally = |name: &String| {
            self.items[0].get(name).is_some_and(|old| old.id != self.items[2][name].id)
        };
        for (name, item) in &self.items[1] {
            let milestone = self.name_of(1, item.id.milestone().unwrap_or(item.id));
            assert!(
                moved_locally(name)
                    || moved_locally(milestone)
                    || item.id == self.items[3][name].id,
                "{name}"
            );
        }
    }

    fn references_follow(&self) {
        let awaited = |board: usize, name: &String| -> BTreeSet<&String> {
            let written =
                self.items[board].get(name).into_iter().flat_map(|item| &item.facts.depends_on);
            written.map(|dependency| self.name_of(board, dependency.id().unwrap())).collect()
        };
        for name in
            self.items[3].iter().filter(|(_, item)| item.flaw.is_none()).map(|(name, _)| name)
        {
            let [old, upstream, local, merged] = [0, 1, 2, 3].map(|board| awaited(board, name));
            assert_eq!(
                merged,
                &(&upstream & &local) | &(&(&upstream | &local) - &old),
                "of {name}"
            );
        }
    }

    fn disagree_on(&self, name: &String) -> bool {
        let [Some(old), Some(one), Some(other)] =
            [0, 1, 2].map(|board| self.items[board].get(name))
        else {
            return false;
        };
        let three_ways =
            |[old, one, other]: [String; 3]| old != one && old != other && one != other;
        let parent = |board: usize| {
            self.items[board][name].id.parent().map(|id| self.name_of(board, id).clone())
        };
        let excluded = |one: &Item, other: &Item| {
            one.status == Status::Done && matches!(other.status, Status::Dropped | Status::Blocked)
        };
        three_ways([old, one, other].map(|item| item.title.clone()))
            || three_ways([old, one, other].map(|item| format!("{:?}", item.facts.estimate)))
            || three_ways([0, 1, 2].map(|board| format!("{:?}", parent(board))))
            || (![one.status, other.status].contains(&old.status)
                && (excluded(one, other) || excluded(other, one)))
    }

    fn only_disagreements_conflict(&self) {
        let disputed: Vec<_> =
            self.merged.conflicts.iter().map(|it| self.name_of(3, it.id.unwrap())).collect();
        for (conflict, name) in self.merged.conflicts.iter().zip(&disputed) {
            let statuses = [1, 2].map(|board| self.items[board].get(*name).map(|item| item.status));
            let closed_anew = conflict.reason.contains(" upstream, but ")
                && statuses.contains(&Some(Status::Done));
            let dropped_with_work =
                conflict.reason.contains("dropped it") && statuses.contains(&Some(Status::Dropped));
            let joint = closed_anew || dropped_with_work || conflict.reason.contains("cycle");
            assert!(self.disagree_on(name) || joint, "{conflict:?}");
        }
        for name in self.items[0].keys().filter(|name| self.disagree_on(name)) {
            assert!(disputed.contains(&name), "the disagreement on {name} is hidden");
        }
    }

    fn done_is_proven(&self) {
        let fits = |item: &Item| {
            item.evidence().is_some_and(|evidence| evidence.contract == Some(item.contract()))
        };
        for (name, item) in self.items[3].iter().filter(|(_, item)| item.id.kind() == Kind::Task) {
            let sides = || self.items[1..3].iter().filter_map(|side| side.get(name));
            let was_stale = sides().any(|side| side.status == Status::Done && !fits(side));
            assert!(item.status != Status::Done || fits(item) || was_stale, "{name}");
        }
    }
}

fn run(seed: u64, start: &Memory) {
    let (mut rng, mut log) = (Rng::with_seed(seed), Vec::new());
    let base = wander(start, 'A', &mut rng, &mut log);
    let [upstream, local] = ['U', 'L'].map(|side| wander(&base, side, &mut rng, &mut log));
    if [&base, &upstream, &local]
        .iter()
        .flat_map(|board| board.problems())
        .any(|it| it.severity == pmb::check::Severity::Error)
    {
        return;
    }
    let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        let (board, merged) = base.merge(&upstream, &local);
        let boards = [base.clone(), upstream.clone(), local.clone(), board];
        let case = Case { items: boards.each_ref().map(named), boards, merged };
        case.nothing_is_lost();
        case.check_is_clean();
        case.upstream_keeps_its_ids();
        case.references_follow();
        case.only_disagreements_conflict();
        case.done_is_proven();
        assert_eq!(
            base.merge(&local, &local).1.changes.diff(),
            "",
            "a side merged with itself changed"
        );
        let forward = base.merge(&base, &local).0;
        assert_eq!(
            forward.dump(),
            local.dump(),
            "a merge with nothing new upstream is not the local side"
        );
    }));
    assert!(checked.is_ok(), "seed {seed}:\n{}", log.join("\n"));
}

#[test]
fn two_clones_merge_whatever_they_did() {
    let start = Memory::new()
        .milestone("w2", "Search")
        .with(|editor| pm::comment(editor, memory::id("w1/m1/t001"), "hi"));
    let cases = std::env::var("PMB_CASES").map_or(40, |cases| cases.parse().unwrap());
    let failed = |seed: &u64| {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(*seed, &start))).is_err()
    };
    let once_failed = [1034, 1590, 2192, 3540, 3908];
    assert_eq!((0..cases).chain(once_failed).filter(failed).take(6).collect::<Vec<_>>(), [0; 0]);
}
