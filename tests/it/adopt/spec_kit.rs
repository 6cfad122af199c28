//! spec-kit.

use serde_json::json;

use super::Adopted;

pub const TASKS: &str = "# Tasks: Pear press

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
    adopted.assert_has("T003", &["## Files\n\n- `src/sieve.py`\n- `tests/`", "- Use a fine mesh"]);
    assert!(!adopted.text("T003").contains("scope:"));
    adopted.assert_warns("tasks.md:34: 1 unticked line without a task's id");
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

#[test]
fn a_line_without_an_id_is_a_task_in_a_phase_unless_it_is_a_step_or_a_test() {
    let tasks = "# Tasks: Jam\n\n## Phase 1: Cook\n\n**Independent Test**:\n- [ ] It sets\n\n### Work\n\n\
                 - [x] Buy sugar\n- [ ] T002 [P] Boil\n  - [ ] Stir\n- [ ] [P] Wash jars\n1. [ ] T-3 Fill\n\n\
                 ## Phase 2: Sell\n\n- [P] marks parallel work\n- [ ] Find a stall\n";
    let adopted = Adopted::file("specs/001-jam/tasks.md", tasks);
    let former: Vec<_> = adopted.items().iter().map(|item| &item["former_id"]).collect();
    assert_eq!(
        former,
        ["Phase 1", "Buy sugar", "T002", "Wash jars", "T-3", "Phase 2", "Find a stall"]
    );
    assert_eq!(adopted.ready(), ["T002", "Wash jars"]);
    assert_eq!(adopted.criteria("Phase 1"), ["It sets"]);
    adopted.assert_has("T002", &["- [ ] Stir"]);
    adopted.assert_warns("tasks.md:13: this line has no id");

    adopted.sandbox.replace(
        "specs/001-jam/tasks.md",
        "- [ ] Find",
        "- [ ] Get a permit\n- [ ] Find",
    );
    let again = Adopted::from(&adopted.sandbox, ".");
    let new = again.items().iter().filter(|item| item["new"] == true);
    assert_eq!(new.map(|item| &item["former_id"]).collect::<Vec<_>>(), ["Get a permit"]);
}
