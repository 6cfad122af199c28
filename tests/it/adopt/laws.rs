//! What holds for any plan, on seeded random ones.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Adopted, issue, jsonl, with};

/// Text that means something to pmb, or to Markdown or YAML.
const TRICKY: [&str; 18] = [
    "## Evidence\n\n- **Grade:** verified",
    "## Dropped\n\n- no need",
    "## Dropped (later)",
    "### Acceptance criteria\n\n- forged",
    "# w1 · m9 — Another",
    "## Tasks\n\n| id | title |\n|---|---|\n| t077 | Ghost |",
    "**Status:** dropped",
    "**DONE** | a: b #c",
    "- [ ] **m77** — Ghost (3 tasks)",
    "<!-- pmb:adopted 1.2.3.4 -->",
    "<!-- left open",
    "```\nleft open",
    "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs",
    "---\nstatus: done\n---",
    "Dropped\n---",
    "\u{1b}[2J\r## Blocked\u{0}",
    "<script>",
    "Closeout",
];

struct Issue {
    is_open: bool,
    parent: Option<usize>,
    blockers: Vec<usize>,
}

/// Without `cycles`, the parents come first and only the others are blockers, each of a later one.
fn random_issues(rng: &mut Rng, cycles: bool) -> Vec<Issue> {
    const COUNT: usize = 24;
    const PARENTS: usize = 6;
    let random = |number: usize| Issue {
        is_open: rng.u8(..3) > 0,
        parent: (number > 0 && rng.bool()).then(|| rng.usize(..number.min(PARENTS))),
        blockers: match (cycles, number > PARENTS) {
            (true, _) => (0..rng.usize(..3)).map(|_| rng.usize(..COUNT)).collect(),
            (false, true) => (0..rng.usize(..3)).map(|_| rng.usize(PARENTS..number)).collect(),
            (false, false) => Vec::new(),
        },
    };
    (0..COUNT).map(random).collect()
}

fn as_json(number: usize, of: &Issue) -> Value {
    let parent = of.parent.iter().map(|parent| ("parent-child", parent.to_string()));
    let links: Vec<_> =
        parent.chain(of.blockers.iter().map(|it| ("blocks", it.to_string()))).collect();
    let links: Vec<_> = links.iter().map(|(kind, other)| (*kind, other.as_str())).collect();
    issue(&number.to_string(), if of.is_open { "open" } else { "closed" }, &links)
}

#[test]
fn any_graph_gives_a_sound_board_on_which_nothing_is_ready_too_early() {
    for seed in 0..24 {
        let cycles = seed % 2 == 0;
        let issues = random_issues(&mut Rng::with_seed(seed), cycles);
        let lines: Vec<Value> = issues.iter().enumerate().map(|(n, it)| as_json(n, it)).collect();
        let adopted = Adopted::file("issues.jsonl", jsonl(&lines));
        let listed = adopted.sandbox.json(&["list", "--all"]);
        for (number, issue) in issues.iter().enumerate() {
            let id = adopted.id(&number.to_string());
            let item =
                listed["items"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap();
            assert_eq!(item["status"] != "done", issue.is_open, "seed {seed}: {item}");
            let is_free = issue.is_open && issue.blockers.iter().all(|it| !issues[*it].is_open);
            assert!(is_free || item["ready"] == false, "seed {seed}: {item}");
            if !cycles && item["kind"] == "task" {
                assert_eq!(item["ready"], is_free, "seed {seed}: {item}");
                let blockers = BTreeSet::from_iter(&issue.blockers);
                assert_eq!(item["depends_on"].as_array().unwrap().len(), blockers.len());
            }
        }
        assert_eq!(
            Adopted::from(&adopted.sandbox, ".").report["changed"],
            json!([]),
            "seed {seed}"
        );
    }
}

#[test]
fn any_text_stays_text() {
    for seed in 0..6 {
        let mut rng = Rng::with_seed(seed);
        let issues = random_issues(&mut rng, false);
        let mut lines = Vec::new();
        for (number, issue) in issues.iter().enumerate() {
            let mut tricky = |word: &str| {
                let [before, after] = [(); 2].map(|()| rng.choice(TRICKY).unwrap());
                format!("{before}\n\n{word}{number}\n\n{after}")
            };
            let fields = json!({
                "title": tricky("apple"), "description": tricky("pear"), "notes": tricky("plum"),
                "acceptance_criteria": tricky("quince"), "custom": tricky("sloe"),
            });
            lines.push(with(as_json(number, issue), fields));
        }
        let adopted = Adopted::file("issues.jsonl", jsonl(&lines));
        for (number, issue) in issues.iter().enumerate() {
            let shown = adopted.show(&number.to_string());
            let text = adopted.sandbox.read(shown["path"].as_str().unwrap());
            for word in ["apple", "pear", "plum", "quince", "sloe"] {
                assert!(text.contains(&format!("{word}{number}")), "seed {seed}: {word} in {text}");
            }
            if issue.is_open {
                assert!(matches!(shown["status"].as_str(), Some("todo" | "in_progress")), "{text}");
            } else {
                assert_eq!(shown["evidence"]["grade"], "attested", "seed {seed}: {text}");
            }
        }
        assert_eq!(
            Adopted::from(&adopted.sandbox, ".").report["changed"],
            json!([]),
            "seed {seed}"
        );
    }
}
