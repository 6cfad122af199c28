//! The web page in headless Chromium. Each test prepares a project, and `browser.mjs` plays the scenario of that name.

use super::*;
use crate::support::{PMB, Ran};

#[track_caller]
fn play(sandbox: &Sandbox, scenario: &str) {
    let driver = std::env::var("BROWSER_DRIVER").unwrap();
    let with_programs = sandbox.with_env("PATH", std::env::var("PATH").unwrap());
    let mut command = with_programs.command("node", &[&driver, scenario, PMB]);
    Ran::from(command.arg(which::which("chromium").unwrap()).output().unwrap()).exits(0);
}

fn with_a_question() -> Sandbox {
    let sandbox = project();
    ask(&sandbox, "w1/m1/t001", "Which port?");
    sandbox
}

/// A milestone written by hand, so that it can be what pmb would refuse. `keys` gives more front matter for each task.
fn write_milestone(sandbox: &Sandbox, id: &str, tasks: u32, keys: impl Fn(u32) -> String) {
    sandbox.write(format!(".pm/{id}/README.md"), "# Written by hand\n");
    for number in 1..=tasks {
        let title = format!("Step {number}, with a title of the length that real ones often have");
        let text = format!("---\ntitle: {title}\nstatus: todo\n{}\n---\n", keys(number));
        sandbox.write(format!(".pm/{id}/t{number:03}.md"), text);
    }
}

fn after(tasks: impl IntoIterator<Item = u32>, estimate: &str) -> String {
    let tasks: Vec<String> = tasks.into_iter().map(|number| format!("t{number:03}")).collect();
    format!("depends_on: [{}]\nestimate: {estimate}", tasks.join(", "))
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn the_page_follows_edits_takes_an_answer_and_keeps_text_text() {
    let sandbox = with_a_question();
    let trap = "<script>window.ran = true</script> [link](javascript:window.ran=true)";
    sandbox.ok(&["pm", "set", "w1/m1/t002", "title", trap]);
    sandbox.replace(
        ".pm/w1/m1/t002.md",
        "Do it.",
        &format!("{trap} <img src=x onerror=\"window.ran = true\">"),
    );
    play(&sandbox, "basics");
    assert!(sandbox.read(".pm/w1/m1/t001.md").contains("Use port 8080"));
    assert_eq!(sandbox.status_of("w1/m1/t001"), "todo");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn only_the_printed_link_opens_the_board() {
    play(&project(), "token");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn drafts_outlast_their_forms_and_a_double_click_sends_one() {
    let sandbox = with_a_question();
    ask(&sandbox, "w1/m1/t002", "Which size?");
    ask(&sandbox, "w1/m1/t003", "Which day?");
    play(&sandbox, "drafts");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn an_answer_is_not_recorded_under_a_newer_question() {
    play(&with_a_question(), "newerQuestion");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn an_answer_that_comes_too_late_is_not_lost_in_silence() {
    play(&with_a_question(), "answeredElsewhere");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn a_restart_is_told_and_the_new_link_mends_every_tab() {
    play(&with_a_question(), "restart");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn ten_tabs_load_and_follow_the_board() {
    play(&project(), "tabs");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn a_board_that_is_gone_is_not_an_empty_one() {
    play(&with_a_question(), "boardGone");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn a_task_that_a_branch_made_can_be_read() {
    play(&history::with_a_branch(), "branch");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn evidence_keeps_every_line_and_link() {
    let sandbox = project();
    let close = |task: &str, evidence: &str| {
        let file = format!(".pm/w1/m1/{task}.md");
        let text = sandbox.read(&file).replace("status: todo", "status: done");
        sandbox.write(&file, format!("{text}\n## Evidence\n\n{evidence}"));
    };
    close(
        "t001",
        "- **Grade:** verified\n\
         - **Check:** `make test` — exit 0,\n  red before\n\
         - **Check:** `make e2e` — exit 1\n\
         - **Gate:** `make lint` — exit 0\n  - only on the second try\n\
         - **Contract:** `0123abcd`\n\
         - **Mutants:** 3 of 4 caught, see the [report](https://example.com/mutants)\n\n\
         Not tried on Windows.\n",
    );
    close(
        "t002",
        "See [the run][run], [the first task](t001.md) and https://example.com/log.\n\n\
         ## Comments\n\n[run]: https://example.com/run\n",
    );
    play(&sandbox, "evidence");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn graphs_of_any_shape_are_true_and_fit_any_screen() {
    let sandbox = project();
    let earlier_phase = |task: u32| (1..=50).filter(move |it| (it - 1) / 10 + 1 == (task - 1) / 10);
    write_milestone(&sandbox, "w1/m2", 60, |task| after(earlier_phase(task), "30m"));
    write_milestone(&sandbox, "w1/m3", 60, |task| match task {
        1 => after([], "30m"),
        60 => after(2..60, "30m"),
        _ => after([1], if task == 40 { "3h" } else { "30m" }),
    });
    write_milestone(&sandbox, "w1/m4", 3, |task| after([(task + 1) % 3 + 1], "30m"));
    write_milestone(&sandbox, "w1/m5", 2, |task| match task {
        1 => after([99], "30m"),
        _ => "depends_on: [t001]".into(),
    });
    write_milestone(&sandbox, "w1/m6", 40, |task| after((task > 20).then(|| task - 20), "30m"));
    write_milestone(&sandbox, "w1/m7", 2, |_| String::new());
    let id = add_milestone(&sandbox, "Downloads");
    stats::done_by(&sandbox, &format!("{id}/t001"), "claude", 1, Some(0.5), "9m");
    play(&sandbox, "graphs");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn search_reaches_every_hit_and_leads_to_its_text() {
    let sandbox = project();
    finish(&sandbox, "w1/m1");
    write_milestone(&sandbox, "w1/m2", 130, |_| "depends_on: [w1/m1]".into());
    let owner = "- **Owner:** the night\n  shift, see [the rota](https://example.com)\n";
    let readme = sandbox.read(".pm/w1/README.md");
    sandbox.write(".pm/w1/README.md", format!("{readme}\n## People\n\n{owner}"));
    play(&sandbox, "search");
}

#[test]
#[ignore = "needs Chromium and node; .ci/checks/browser.sh runs it"]
fn each_card_says_what_happened_and_what_to_do() {
    let sandbox = serve::with_a_failed_task();
    let manual = json!({
        "title": "Phone the bank", "type": "manual", "objective": "Ring them.",
        "steps": ["Ask for the new limit."], "acceptance": ["They agree."],
    });
    sandbox.milestone("w1", "Limits", json!([manual, crate::worker::task("w1/m2/t002")]));
    let failed = start_run(&sandbox, "w1/m2");
    let (message, hint) = ("the remote refused the push".into(), Some("ask for access".into()));
    failed.record(Entry::RunStopped { message, hint });
    failed.record(Entry::RunEnded { exit: 1 });

    sandbox.ok(&["pm", "new", "workstream", "Later"]);
    write_milestone(&sandbox, "w2/m1", 12, |_| String::new());
    let running = Project::at(&sandbox.dir).runs().unwrap().start("w2").unwrap();
    start_attempt(&running, "w2/m1/t012", "");
    play(&sandbox, "needs");
}
