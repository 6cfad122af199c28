//! spec-kit.

use serde_json::json;

use super::Adopted;

const TASKS: &str = "# Tasks: Pear press

## Format: `[ID] [P?] [Story] Description`

```text
- [ ] T999 An example
```

## Phase 1: Setup

**Purpose**: A place to work

- [X] T001 Make the folders
- [ ] T002 [P] Add a press in `src/press.py`
- [ ] T003 [P] Add a sieve in src/sieve.py
  and its tests in tests/
  - Use a fine mesh
- [ ] T004 Join them

## Phase 2: User Story 1 - Juice

**Goal**: Juice comes out

**Independent Test**: Press a pear and see that:
- juice is in the jar
- no pip is

* [ ] **T005** [P] [US1] Fill a jar (depends on T002, T003)
- [ ] T002 [P] [US1] Label it
- [ ] T006 [US1] Shelve it

## Notes

- [ ] Wash your hands
- T004 is the hard one
";

#[test]
fn phases_are_milestones_and_each_step_waits_for_the_one_before() {
    let adopted = Adopted::file("specs/001-press/tasks.md", TASKS);
    assert_eq!(adopted.items().len(), 9);
    assert_eq!(adopted.ready(), ["T002", "T003"]);
    assert_eq!(adopted.status("T001"), "done");
    assert_eq!(adopted.depends_on("T003"), ["T001"]);
    assert_eq!(adopted.depends_on("T004"), ["T002", "T003"]);
    assert_eq!(adopted.depends_on("T005"), ["T002", "T003"]);
    assert_eq!(adopted.show("T006")["depends_on"], json!(["w1/m2/t001", "w1/m2/t002"]));
    assert_eq!(adopted.depends_on("Phase 2"), ["Phase 1"]);
    assert_eq!(adopted.criteria("Phase 2"), ["juice is in the jar", "no pip is"]);
    assert_eq!(
        adopted.show("T003")["title"],
        "Add a sieve in src/sieve.py and its tests in tests/"
    );
    adopted.assert_has("T003", &["scope: [src/sieve.py, tests/**]", "- Use a fine mesh"]);
    adopted.assert_has("T005", &["[US1]"]);
    adopted.assert_has("Phase 1", &["**Goal:** A place to work"]);
    let readme = adopted.sandbox.read(".pm/w1/README.md");
    assert!(["T999", "Wash your hands", "the hard one"].iter().all(|it| readme.contains(it)));
}

#[test]
fn each_feature_is_a_workstream() {
    let first = Adopted::file("specs/001-press/tasks.md", TASKS);
    first.sandbox.write("specs/002-press/tasks.md", TASKS);
    let both = Adopted::from(&first.sandbox, ".");
    assert_eq!(both.items().iter().filter(|item| item["new"] == true).count(), 9);
    assert_eq!(both.sandbox.ids(&["next", "w2"]), ["w2/m1/t002", "w2/m1/t003"]);
}
