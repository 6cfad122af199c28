//! Files as people type them: each slip is read as meant, or refused with its cause before anything runs.

use pmb::board::{Item, Place, TaskType};
use serde_json::json;

use super::{M1, T1, Typed, garden, with_inputs};

#[test]
fn settings_under_another_name_stop_every_operation() {
    for name in [
        "Config.yaml",
        "config.yml",
        "config.yaml.txt",
        "config.json",
        "conifg.yaml",
        ".config.yaml",
        "pmb.yaml",
        "do_not_do.md",
        "DO-NOT-DO.txt",
    ] {
        let sandbox = garden();
        sandbox.write(format!(".pm/{name}"), "gates: ['false']\n");
        let error = sandbox.refuse("pm done w1/m1/t001 --evidence seen", 2, "bad-config");
        assert_eq!(error["message"], format!("pmb does not read .pm/{name}"));
        let problem = &sandbox.pmb(&["check", "--json"]).exits(1).json()["problems"][0];
        assert_eq!(problem["path"], format!(".pm/{name}"));
    }
}

#[test]
fn beside_the_real_configuration_only_a_second_one_is_refused() {
    let sandbox = garden();
    for name in
        ["config.yaml", "config.yaml.bak", "config.example.yaml", "config.json", "CONFIG.md"]
    {
        sandbox.write(format!(".pm/{name}"), "jobs: 2\n");
    }
    assert_eq!(sandbox.codes(), [""; 0]);
    sandbox.write(".pm/config.yml", "gates: ['false']\n");
    sandbox.refuse("pm claim w1/m1/t001", 2, "bad-config");
}

#[test]
fn the_users_own_configuration_is_not_missed_either() {
    let sandbox = garden();
    sandbox.write(sandbox.outside("home/.config/pmb/config.yml"), "gates: ['false']\n");
    sandbox.refuse("pm claim w1/m1/t001", 2, "bad-config");
}

#[test]
fn a_gate_that_is_given_twice_is_reported_at_its_line() {
    let sandbox = garden();
    sandbox.write(".pm/config.yaml", "gates: ['false']\n\ngates: [touch ran]\n");
    sandbox.refuse("pm done w1/m1/t001 --evidence seen", 2, "bad-config");
    assert_eq!(sandbox.pmb(&["check", "--json"]).exits(1).json()["problems"][0]["line"], 3);
}

fn parsed(path: &str, front: &str) -> Item {
    Item::parse(Place::of(path).unwrap(), format!("---\n{front}\n---\n\n# Title\n"))
}

fn task_with(front: &str) -> Item {
    parsed("w1/m1/t002.md", &format!("status: todo\n{front}"))
}

/// Front matter, and a part of the message that names the slip in it.
const SLIPS: &[(&str, &str)] = &[
    ("verify:\n  touch ran\n  sh b.sh", "as one command"),
    ("verify:\n  - touch ran\n    - sh b.sh", "as one command"),
    ("verify:\n  - touch ran\n  sh b.sh", "as one command"),
    ("verify: [\n  touch ran\n  sh b.sh\n]", "as one command"),
    ("verify: touch ran, sh b.sh", "as one command"),
    ("verify:\n  * touch ran", "a list item starts with"),
    ("verify: [touch ran \"a, b]", "leaves a quote open"),
    ("verify:\n  - run: touch ran", "takes only commands"),
    ("verify: [touch “ran”]", "a curly quote"),
    ("verify: [touch\u{a0}ran]", "a no-break space"),
    ("verify: [touch –c ran]", "a long dash"),
    ("verification: touch ran", "did you mean `verify`"),
    ("Verify-Cmd: touch ran", "did you mean `verify`"),
    ("verfiy: [touch ran]", "did you mean `verify`"),
    ("blocked_by: [t002]", "did you mean `depends_on`"),
    ("blockedBy:\n  - t002", "did you mean `depends_on`"),
    ("blocks: t002", "of those that wait"),
    ("blocked: true", "pmb pm block"),
    ("tests: npm test", "goes in `verify`"),
    ("tests: seperate", "can only be `separate`"),
    ("type: dangerus", "did you mean `dangerous`"),
    ("type: manual (ask first)", "did you mean `manual`"),
    ("kind: manual", "did you mean `type`"),
    ("scope: src docs", "one path or several"),
    ("scopes: [src]", "did you mean `scope`"),
    ("protect: [golden/**]", "no effect on a task"),
    ("not_before: 2030-01-31 2pm", "time that cannot be read"),
    ("defer_until: 2030-01-31", "did you mean `not_before`"),
    ("after: 2030-01-31", "did you mean `not_before`"),
    ("acceptance_criteria: [It works]", "## Acceptance criteria"),
    ("agent: codex\n  verify: [touch ran]", "remove the indent"),
    ("labels:\n  - a\n  verify: [touch ran]", "remove the indent"),
    ("---\nverify: [touch ran]", "outside the front matter"),
];

#[test]
fn a_slip_in_an_open_task_stops_it_before_any_check_runs() {
    for (front, cause) in SLIPS {
        let sandbox = garden();
        sandbox.write(".pm/config.yaml", "gates: [touch ran]\n");
        sandbox.replace(T1, "ticket: 'ours: 12'", front);
        let error = sandbox.refuse("pm done w1/m1/t001 --evidence seen", 2, "broken-file");
        assert!(error["message"].as_str().unwrap().contains(cause), "{front}: {error}");
        assert!(!sandbox.dir.join("ran").exists());
        assert_eq!(sandbox.ids(&["next"]), [""; 0], "{front}");
    }
}

#[test]
fn check_names_every_slip_of_a_file() {
    let sandbox = garden();
    sandbox.replace(T1, "ticket: 'ours: 12'", "blocked_by: t002\ntests: make\nverification: make");
    assert_eq!(sandbox.codes(), ["broken-file"; 3]);
}

#[test]
fn a_closed_item_may_keep_its_slips() {
    for (front, _) in SLIPS {
        assert_eq!(parsed("w1/m1/done/t001.md", &format!("status: done\n{front}")).flaw, None);
        assert_eq!(parsed("w1/done/001.md", front).flaw, None);
    }
}

#[test]
fn what_only_looks_like_a_slip_is_left_alone() {
    for front in [
        "project: garden\nscore: 3\nmode: fast\nkind: chore",
        "blocked_by: []\nverification: none\ntests: no\nblocked: false\nnot_before: none",
        "depends_on: [t001]\nblocked_by: [w1/m1/t001]",
        "meta:\n  type: x\n  scope: y",
        "notes: |\n  verify: by eye",
        "title: A long one that is\n  Scope: wrapped",
        "verify:\n  - |\n    cat <<E\n    scope: x\n    E",
        "verify: cargo test\n  --all",
        "verify: 'echo a, b'\nrun: echo a, b > c",
        "scope: [My Docs/**]",
    ] {
        assert_eq!(task_with(front).flaw, None, "{front}");
    }
}

#[test]
fn commands_and_globs_are_read_as_meant() {
    let task = task_with(
        "verify: [sh a.sh --only=\"x,y\", `sh a.sh x, y`, “sh a.sh”, sh b.sh -k='x,y']\nscope: src/**,docs/**",
    );
    assert_eq!(task.flaw, None);
    assert_eq!(
        task.facts.verify,
        ["sh a.sh --only=\"x,y\"", "sh a.sh x, y", "sh a.sh", "sh b.sh -k='x,y'"]
    );
    assert_eq!(task.facts.scope, ["src/**", "docs/**"]);
    let readme = parsed("w1/m1/README.md", "protect: golden/**; src/{a, b}.rs");
    assert_eq!(readme.facts.protect, ["golden/**", "src/{a, b}.rs"]);
}

#[test]
fn two_values_in_any_layout_are_read_as_two_or_refused() {
    let starts = [
        " ",
        "\n  ",
        "\n  - ",
        "\n- ",
        "\n  -",
        " - ",
        "\n  * ",
        "\n  1. ",
        "\n\t- ",
        " [",
        "\n  [\n    ",
    ];
    let gaps = [
        ", ",
        ",\n  ",
        "\n  ",
        "\n",
        "\n  - ",
        "\n- ",
        "\n    - ",
        "\n  -",
        "\n  * ",
        "\n  2. ",
        "\n\n  - ",
        " # one\n  ",
        " # one\n  - ",
    ];
    let (mut read, mut misread) = (0, Vec::new());
    for (key, [a, b]) in [("verify", ["sh a.sh", "sh b.sh"]), ("scope", ["a/**", "b.txt"])] {
        for (start, gap) in starts.iter().flat_map(|start| gaps.map(|gap| (start, gap))) {
            // Within an item that has a dash, a comma is part of the command.
            if key == "verify" && start.contains('-') && gap == ", " {
                continue;
            }
            let end = if start.contains('[') { "]" } else { "" };
            let front = format!("{key}:{start}{a}{gap}{b}{end}");
            for task in [task_with(&front), task_with(&front.replace('\n', " \r\n"))] {
                if task.flaw.is_none() {
                    let values = [task.facts.verify, task.facts.scope].concat();
                    misread
                        .extend((values != [a, b]).then(|| format!("{front:?} gives {values:?}")));
                    read += 1;
                }
            }
        }
    }
    assert!(misread.is_empty() && read > 50, "{read} were read; {misread:#?}");
}

#[test]
fn another_tools_type_and_status_break_nothing() {
    for path in ["w1/001.md", "w1/m1/README.md", "w1/README.md"] {
        assert_eq!(parsed(path, "type: project\nstatus: draft").flaw, None, "{path}");
    }
    let bug = task_with("type: bug");
    assert_eq!((bug.flaw, bug.facts.task_type), (None, TaskType::Change));

    let sandbox = garden();
    sandbox.refuse("pm set w1/m1/t001 type bug", 2, "bad-value");
    sandbox.write(".pm/w1/001.md", "---\nstatus: blocked\n---\n\n# Buy seeds\n");
    assert_eq!(sandbox.codes(), ["status-key"]);
}

#[test]
fn a_guard_where_it_has_no_effect_holds_the_milestone() {
    for head in [
        "---\nscope: [src/**]\n---\n",
        "---\ntype: dangerous\n---\n",
        "verify: [make]\n---\n",
        "----\nprotect: [golden]\n----\n",
        "# w1 · m1 — Shed\n\n---\nverify: [make]\n---\n",
    ] {
        let sandbox = garden();
        sandbox.write(M1, format!("{head}\n{}", sandbox.read(M1)));
        assert_eq!(sandbox.codes(), ["broken-file"], "{head}");
        assert_eq!(sandbox.ids(&["next"]), [""; 0]);
    }
}

#[test]
fn closing_no_is_no_closing_task_whatever_its_title() {
    let sandbox = garden();
    sandbox.replace(".pm/w1/m1/t003.md", "ticket: 'ours: 12'", "closing: No");
    assert_eq!(sandbox.run("show w1/m1/t003")["closing"], json!(null));
    assert_eq!(sandbox.run("show w1/m1/t004")["closing"], "closeout");
}

#[test]
fn a_task_waits_until_its_time_of_day() {
    let (sandbox, now) = (garden(), jiff::Timestamp::now());
    for (minutes, is_ready) in [(10, false), (-10, true)] {
        let time = now + jiff::SignedDuration::from_mins(minutes);
        let local = time.to_zoned_datetime(jiff::tz::TimeZone::fixed(jiff::tz::offset(9)));
        for typed in [time.strftime("%FT%RZ").to_string(), local.strftime("%F %R").to_string()] {
            sandbox.ok(&["pm", "set", "w1/m1/t001", "not_before", &typed]);
            let shown = sandbox.with_env("TZ", "JST-9").run("show w1/m1/t001");
            assert_eq!(shown["ready"], is_ready, "{typed}");
        }
    }
}

const PLAN: &str = "workstream: w2\ntitle: Fence\ngoal: g\ndefinition_of_done: d\ngoal_linkage: l\n\
    expected_outcome: o\nwhy_now: n\ntasks:\n  - title: Saw\n    estimate: 1h30\n  - title: Nail\n    estimate: 1h\n";

#[test]
fn a_slip_in_a_proposal_is_refused_with_its_cause() {
    let sandbox = with_inputs(garden());
    for (more, cause) in [
        ("    verify:\n      sh a.sh\n      sh b.sh", "as one command"),
        ("    verify: [sh a.sh --only=\"x,y\"]", "leaves a quote open"),
        ("    verify:\n      - ! grep TODO a", "starts with `!`"),
        ("    verify: a\n    verify: b", "given twice"),
        ("protect: golden docs", "one path or several"),
        ("\tverify: a", "not tabs"),
        ("    verify:\u{a0}a\n    scope: b", "a no-break space at line 13"),
        ("```\nsource: s", "code fence at line 13"),
    ] {
        sandbox.write("plan.yaml", format!("{PLAN}{more}\n"));
        let error = sandbox.refuse("pm apply plan.yaml", 2, "bad-proposal");
        assert!(error["message"].as_str().unwrap().contains(cause), "{more}: {error}");
    }
    sandbox.write("parts.yaml", "- title: A\n  verify:\n    sh a.sh\n    sh b.sh\n- title: B\n");
    sandbox.refuse("pm split w1/m1/t001 --from parts.yaml", 2, "bad-proposal");
    sandbox.write("plan.yaml", PLAN.replace("1h30", "soon"));
    let error = sandbox.refuse("pm apply plan.yaml", 1, "planning");
    assert!(error["message"].as_str().unwrap().contains("`soon`, is not a length of time"));
    sandbox.write("plan.json", r#"{"workstream": "w1", "title": null, "why": "w"}"#);
    sandbox.refuse("pm apply plan.json", 2, "bad-title");
    sandbox.refuse("pm set w1/m1 protect 'golden docs'", 2, "bad-value");
}

#[test]
fn a_proposals_commands_and_globs_are_read_as_meant() {
    let sandbox = garden();
    let more = "    verify: “sh a.sh”\n    scope: src/**,docs/**\n    run: echo a, b\n";
    sandbox.write("plan.yaml", format!("{PLAN}{more}"));
    sandbox.run("pm apply plan.yaml");
    sandbox
        .has(".pm/w2/m1/t002.md", "verify: [sh a.sh]\nscope: [src/**, docs/**]\nrun: echo a, b\n");
}
