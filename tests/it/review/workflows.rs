//! The workflows of `init --ci` and `init --fleet`. Their shell steps run here as a runner would run them.

use serde_json::{Value, json};

use super::{T1, attest, planned};
use crate::support::{Ran, Sandbox, TOOLS};

const CI: &str = ".github/workflows/pmb.yml";
const FLEET: &str = ".github/workflows/pmb-fleet.yml";

fn workflow(project: &Sandbox, path: &str) -> Value {
    serde_yaml::from_str(&project.read(path)).unwrap()
}

/// Runs the shell steps of a job. An expression has the value of the first key of `context` that it holds, or none.
/// Gives the exit code of the first step that failed, and all that they printed.
fn run_job(project: &Sandbox, path: &str, job: &str, context: &[(&str, &str)]) -> (i32, String) {
    let (mut code, mut log) = (0, String::new());
    let runner =
        ["GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT"].iter().fold(project.clone(), |runner, name| {
            project.write(project.outside(name), "");
            runner.with_env(name, project.outside(name).display())
        });
    for step in workflow(project, path)["jobs"][job]["steps"].as_array().unwrap() {
        let Some(script) = step["run"].as_str().filter(|_| code == 0 || step["if"].is_string())
        else {
            continue;
        };
        assert!(!script.contains("${{"), "an expression reaches the shell: {script}");
        let mut runner = runner.with_env("GITHUB_SERVER_URL", "https://github.example");
        for (name, expression) in step["env"].as_object().into_iter().flatten() {
            let value = context.iter().find(|(key, _)| expression.as_str().unwrap().contains(key));
            runner = runner.with_env(name, value.map_or("", |(_, value)| value));
        }
        let ran = Ran::from(
            runner
                .command(TOOLS.join("bash"), &["-eo", "pipefail", "-c", script])
                .output()
                .unwrap(),
        );
        (code, log) = (if code == 0 { ran.code } else { code }, log + &ran.stdout + &ran.stderr);
    }
    (code, log)
}

#[test]
fn the_pull_request_workflow_passes_honest_work_and_fails_a_false_claim() {
    let project = planned();
    project.ok(&["init", "--ci"]);
    let (text, parsed) = (project.read(CI), workflow(&project, CI));
    assert_eq!(
        (&parsed["on"], &parsed["permissions"]),
        (&json!("pull_request"), &json!({"contents": "read"}))
    );
    assert!(
        !text.contains("secrets.")
            && !text.contains("github.token")
            && text.contains("persist-credentials: false")
    );
    project.commit_and_push("Review the board");

    for (name, code, summary) in
        [("claim", 1, "recheck-failed"), ("one", 0, "Rechecked: w1/m1/t001")]
    {
        project.git(&["checkout", "-q", "-b", name, "main"]);
        project.write(name, "");
        attest(&project, T1);
        project.commit("Work");
        project.git(&["checkout", "-q", "-b", &format!("merge-{name}"), "main"]);
        project.git(&["merge", "-q", "--no-ff", "-m", "Merge", name]);
        let (url, checkout) = (format!("file://{}", project.dir.display()), project.outside(name));
        project.git(&["clone", "-q", "--depth", "2", &url, checkout.to_str().unwrap()]);
        let runner = project.inside(checkout);
        runner.git(&["checkout", "-q", "--detach"]);
        let (exit, log) = run_job(&runner, CI, "board", &[("vars.PMB_INSTALL", "true")]);
        assert_eq!(exit, code, "{log}");
        assert!(project.read(project.outside("GITHUB_STEP_SUMMARY")).contains(summary));
    }
    let (exit, log) = run_job(&project, CI, "board", &[]);
    assert!(exit != 0 && log.contains("set the repository variable PMB_INSTALL"), "{log}");
}

#[test]
fn the_pull_request_workflow_shows_the_proof_and_is_not_failed_by_it() {
    let project = Sandbox::board();
    project.write(".pm/config.yaml", "gates: [sh tests/run.sh]\n");
    project.write("tests/run.sh", "true\n");
    project.ok(&["init", "--ci"]);
    let project = project.published();
    let summary_after = |files: &[(&str, &str)]| {
        files.iter().for_each(|(path, text)| project.write(path, text));
        project.commit("Work");
        let (exit, log) = run_job(&project, CI, "board", &[("vars.PMB_INSTALL", "true")]);
        assert_eq!(exit, 0, "{log}");
        let summary = project.read(project.outside("GITHUB_STEP_SUMMARY"));
        let proof = project.pmb(&["prove", "HEAD^1..HEAD", "--format", "markdown"]);
        assert!(summary.ends_with(&format!("\n\n{}", proof.stdout)), "{summary}");
        proof.code
    };
    let test = ("tests/run.sh", "test \"$(sh greet.sh)\" = hello\n");
    assert_eq!(summary_after(&[("greet.sh", "echo hello\n"), test]), 0);
    assert_eq!(summary_after(&[("greet.sh", "echo 'hello'\n")]), 1);
    assert_eq!(summary_after(&[(".pm/w1/notes.txt", "Only the board.\n")]), 2);
}

#[test]
fn the_fleet_lists_workstreams_and_takes_its_input_as_text() {
    let project = planned();
    project.ok(&["pm", "new", "workstream"]);
    project.ok(&["init", "--fleet"]);
    let list = |input| {
        let (code, _) = run_job(&project, FLEET, "plan", &[("inputs.workstreams", input)]);
        (code, project.read(project.outside("GITHUB_OUTPUT")))
    };
    assert_eq!(list(""), (0, "workstreams=[\"w1\"]\n".into()));
    assert_eq!(list("w2, w1 w2"), (0, "workstreams=[\"w2\",\"w1\"]\n".into()));
    for wrong in ["w9", "w1; touch ran", "$(touch ran)", "*"] {
        assert_eq!((list(wrong), project.dir.join("ran").exists()), ((2, String::new()), false));
    }
}

const RUNNER: [(&str, &str); 4] = [
    ("PMB_INSTALL", "true"),
    ("PMB_AGENT_INSTALL", "true"),
    ("matrix.workstream", "w1"),
    ("github.token", "dummy"),
];

#[test]
fn a_fleet_job_fails_only_when_the_loop_does() {
    let project = planned();
    project.ok(&["init", "--fleet"]);
    let runner = project
        .with_env("PATH", format!("{}:{}", project.outside("bin").display(), TOOLS.display()));
    for (exit, code, said) in
        [(0, 0, ""), (1, 1, ""), (3, 0, "::warning::w1 needs a person"), (4, 0, "::notice::")]
    {
        project.script(project.outside("bin/pmb"), &format!("exit {exit}"));
        let ran = run_job(&runner, FLEET, "loop", &RUNNER);
        assert!(ran.0 == code && ran.1.starts_with(said), "{ran:?}");
    }
    let ask = "printf 'url=https://github.example/a/b\\n\\n' | GH_TOKEN=dummy git credential fill";
    let answer = Ran::from(project.command(TOOLS.join("sh"), &["-c", ask]).output().unwrap())
        .exits(0)
        .stdout;
    assert!(
        answer.contains("password=dummy\n")
            && !project.read(project.outside("home/.gitconfig")).contains("dummy")
    );
}

#[test]
fn a_fleet_job_may_read_ci_and_lifts_the_ban_on_user_namespaces_where_there_is_one() {
    let project = planned();
    project.write(".pm/config.yaml", "ship: pr\n");
    assert!(project.ok(&["init", "--fleet"]).contains("Settings > Actions > General"));
    let permissions = &workflow(&project, FLEET)["jobs"]["loop"]["permissions"];
    assert!(["actions", "checks", "statuses"].iter().all(|name| permissions[name] == "read"));
    let runner = project
        .with_env("PATH", format!("{}:{}", project.outside("bin").display(), TOOLS.display()));
    project.script(project.outside("bin/pmb"), "true");
    project.script(project.outside("bin/sudo"), "echo \"$@\"");
    let lifted = "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0\n";
    for (sysctl, as_root) in [("echo 1", lifted), ("echo 0", ""), ("exit 255", "")] {
        project.script(project.outside("bin/sysctl"), sysctl);
        assert_eq!(run_job(&runner, FLEET, "loop", &RUNNER), (0, as_root.into()));
    }
}

#[test]
fn a_fleet_job_ships_from_a_runner_that_knows_nothing() {
    let project = Sandbox::board();
    project.write(".pm/config.yaml", "review: never\n");
    let task = |file| json!({"title": file, "run": format!("touch {file}"), "verify": [format!("test -e {file}")]});
    project.milestone("w1", "Files", json!([task("one"), task("two")]));
    project.ok(&["init", "--fleet"]);
    let project = project.published();
    let runner = project.clone_as("runner");
    project.write(project.outside("home/.gitconfig"), "");
    let (code, log) = run_job(&runner, FLEET, "loop", &RUNNER);
    assert!(code == 0 && !log.contains("::warning::"), "{log}");
    project.git(&["pull", "-q", "--ff-only"]);
    assert_eq!(project.status_of("w1/m1"), "done");
}

/// A project in a folder below the top, with both workflows, and a Codex agent.
fn nested() -> Sandbox {
    let top = Sandbox::new();
    top.git(&["init", "-q"]);
    top.write("apps/web: new/.pm/config.yaml", "agent: codex\n");
    top.inside("apps/web: new").ok(&["init", "--ci", "--fleet"]);
    top
}

#[test]
fn workflows_go_to_the_top_of_the_repository_and_overwrite_nothing() {
    let (top, path) = (nested(), ".github/workflows/pmb-fleet-apps-web-new.yml");
    assert_eq!(workflow(&top, path)["defaults"]["run"]["working-directory"], "apps/web: new");
    assert!(top.read(path).contains("secrets.CODEX_API_KEY"));
    top.write(path, "mine");
    let again = top.inside("apps/web: new").json(&["init", "--fleet"]);
    assert_eq!(
        (&again["kept"], top.read(path)),
        (&json!([format!("../../{path}")]), "mine".into())
    );
}

#[test]
#[ignore = "needs actionlint; .ci/checks/workflows.sh runs it"]
fn actionlint_passes_them() {
    let tools = std::env::var("WORKFLOW_TOOLS").unwrap();
    let plain = planned();
    plain.ok(&["init", "--ci", "--fleet"]);
    for project in [plain, nested()] {
        let args = ["-verbose", "-shellcheck", &format!("{tools}/shellcheck")];
        let ran =
            Ran::from(project.command(format!("{tools}/actionlint"), &args).output().unwrap())
                .exits(0);
        assert!(ran.stderr.contains("Found 0 errors in 2 files"), "{}", ran.stderr);
    }
}
