//! The loop, driven through the binary with agents that are shell scripts.

mod blame;
mod blocking;
mod crashes;
mod guards;
mod layouts;
mod limits;
mod machines;
mod nothing_lost;
mod parallel;
mod proof;
mod readme;
mod roles;
pub mod shipping;
mod simulation;
mod sloppiness;
mod steering;
mod upgrade;
mod workspaces;

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{PMB, Ran, Sandbox};

const FIRST: &str = "w1/m1/t001";

/// By default it writes the file that `task` checks for, and as a reviewer confirms every criterion.
/// A test can put another script for one task, or all, into `behaviours/`.
const AGENT: &str = r#"
here=$(dirname "$0"); name=$(echo "$PMB_TASK" | tr / -)
brief="$here/briefs/$name-$PMB_ROLE-$PMB_ATTEMPT"; [ -e "$brief" ] && brief="$brief-$$"
cat > "$brief"
echo "$PMB_ROLE $PMB_TASK $PMB_ATTEMPT" >> "$here/calls"
report() { printf 'Chat.\n```json\n{"outcome": "%s", "summary": "Worked on %s.", "evidence": []%s}\n```\n' "${1:-done}" "$PMB_TASK" "${2:+, $2}"; }
work() { mkdir -p out; echo "$PMB_TASK" >> "out/$name"; }
verdict() { printf '{"verdict": "%s", "criteria": [%s], "findings": [%s]}\n' "$1" "$(grep -o '^- AC[0-9]*' "$brief" | sed 's/- \(.*\)/{"id": "\1", "met": true, "evidence": "seen"},/' | tr -d '\n' | sed 's/,$//')" "$2"; }
await() { n=0; while [ ! -e "$here/$1" ] && [ $n -lt 1200 ]; do sleep 0.05; n=$((n + 1)); done; }
for behaviour in "$here/behaviours/$PMB_ROLE-$name" "$here/behaviours/$PMB_ROLE"; do
  [ -f "$behaviour" ] && { . "$behaviour"; exit; }
done
if [ "$PMB_ROLE" = review ]; then verdict accept; else work; report; fi
"#;

/// A task that the default agent can do: `w1/m1/t001` must write `out/w1-m1-t001`.
pub fn task(id: &str) -> Value {
    let file = format!("out/{}", id.replace('/', "-"));
    json!({"title": format!("Write {file}"), "acceptance": ["The file is there."], "verify": [format!("test -s {file}")], "scope": [file]})
}

/// `task`, with some keys replaced.
pub fn task_with(id: &str, keys: Value) -> Value {
    let mut task = task(id);
    task.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    task
}

impl Sandbox {
    /// A board with the test agent, Closeout as the only closing task, and further configuration. Nothing is committed.
    pub fn staffed(self, config: &str) -> Self {
        self.script(self.outside("agent.sh"), AGENT);
        std::fs::create_dir_all(self.outside("briefs")).unwrap();
        let agent = json!([self.outside("agent.sh")]);
        let closing = if config.contains("closing:") { "" } else { "closing: [closeout]\n" };
        self.write(
            ".pm/config.yaml",
            format!("agent: test\n{closing}{config}\nagents:\n  test: {{command: {agent}}}\n"),
        );
        self
    }

    /// A published repository whose w1/m1 has these tasks.
    pub fn with_tasks(config: &str, tasks: Value) -> Self {
        let sandbox = Self::board().staffed(config);
        sandbox.write("README.md", "A project.\n");
        sandbox.milestone("w1", "First", tasks);
        sandbox.published()
    }

    pub fn two_tasks(config: &str) -> Self {
        Self::with_tasks(config, json!([task("w1/m1/t001"), task("w1/m1/t002")]))
    }

    /// Two tasks, one after the other, in a project with these further files. `first` replaces keys of the first.
    pub fn in_sequence(config: &str, first: Value, files: &[(&str, &str)]) -> Self {
        let second = task_with("w1/m1/t002", json!({"depends_on": [1], "scope": []}));
        let sandbox = Self::with_tasks(config, json!([task_with(FIRST, first), second]));
        files.iter().for_each(|(path, text)| sandbox.write(path, text));
        sandbox.commit_and_push("Add files");
        sandbox
    }

    pub fn evidence(&self, id: &str) -> Value {
        self.json(&["show", id])["evidence"].clone()
    }

    /// Whether a commit that one of this clone's refs can reach holds this text.
    pub fn a_ref_holds(&self, text: &str) -> bool {
        self.git(&["log", "--all", "--patch", "-m", "--format="]).contains(text)
    }

    /// Adds a milestone of two tasks that the default agent can do. `id` is the one that it will get.
    pub fn plain_milestone(&self, id: &str) {
        let tasks = json!([task(&format!("{id}/t001")), task(&format!("{id}/t002"))]);
        assert_eq!(
            self.milestone(id.split('/').next().unwrap(), &format!("Milestone {id}"), tasks),
            id
        );
    }

    /// Commits and pushes a submodule that holds `lib.txt`.
    pub fn add_submodule(&self, path: &str) {
        let library = self.inside(self.outside("library"));
        library.write("lib.txt", "library\n");
        library.git(&["init", "-q"]);
        library.commit("Library");
        self.git(&[
            "-c",
            "protocol.file.allow=always",
            "submodule",
            "add",
            "-q",
            library.dir.to_str().unwrap(),
            path,
        ]);
        self.commit_and_push("Add a submodule");
    }

    /// `who` is a role, or a role and a task such as `implement w1/m1/t001`.
    pub fn behave(&self, who: &str, script: &str) {
        self.write(self.outside("behaviours").join(who.replace([' ', '/'], "-")), script);
    }

    /// How often agents were called with a line that starts like this, such as `implement w1/m1/t001`.
    pub fn calls(&self, start: &str) -> usize {
        std::fs::read_to_string(self.outside("calls"))
            .unwrap_or_default()
            .lines()
            .filter(|line| line.starts_with(start))
            .count()
    }

    pub fn brief(&self, id: &str, role: &str, attempt: u32) -> String {
        self.read(self.outside("briefs").join(format!("{}-{role}-{attempt}", id.replace('/', "-"))))
    }

    /// Lets an agent that awaits this name go on.
    pub fn signal(&self, name: &str) {
        self.write(self.outside(name), "");
    }

    pub fn work(&self, flags: &[&str]) -> Ran {
        self.pmb(&[&["loop-worker", "w1", "--json"], flags].concat())
    }

    pub fn start_working(&self, workstream: &str, flags: &[&str]) -> Child {
        let mut command =
            self.command(PMB, &[&["loop-worker", workstream, "--json"], flags].concat());
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Runs git in the bare remote.
    pub fn on_remote(&self, args: &[&str]) -> String {
        self.inside(self.remote()).git(args)
    }

    /// What the remote's base has shipped, oldest first.
    pub fn shipped(&self) -> Vec<String> {
        self.on_remote(&["log", "--reverse", "--format=%(trailers:key=Pmb-Milestone,valueonly)"])
            .split_whitespace()
            .map(String::from)
            .collect()
    }

    pub fn remote_branches(&self) -> Vec<String> {
        self.on_remote(&["for-each-ref", "--format=%(refname:short)"])
            .lines()
            .map(String::from)
            .collect()
    }

    /// Whether any commit that the remote can reach holds this text.
    pub fn remote_holds(&self, text: &str) -> bool {
        self.on_remote(&["log", "--all", "--patch", "--cc"]).contains(text)
    }

    /// Asserts that a run exits 3 with one task blocked for this reason, and that it is done nowhere.
    #[track_caller]
    pub fn assert_blocks(&self, id: &str, reason: &str) -> Ran {
        let ran = self.work(&[]).exits(3);
        assert_eq!(
            (ran.json()["needs"][0]["id"].as_str(), self.status_of(id).as_str()),
            (Some(id), "blocked"),
            "{}",
            ran.stdout
        );
        let output = std::fs::read_to_string(
            self.dir.join(format!(".git/pmb/failures/{}.md", id.replace('/', "-"))),
        );
        let file = self.read(format!(".pm/{id}.md")) + &output.unwrap_or_default();
        assert!(file.contains(reason), "no {reason:?} in:\n{file}");
        assert!(self.shipped().is_empty() && !self.remote_holds(&format!("Pmb-Task: {id}")));
        self.assert_clean();
        ran
    }
}

impl Ran {
    /// The events of one kind.
    pub fn all(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["event"] == kind).collect()
    }

    #[track_caller]
    pub fn fails(self, exit: i32, code: &str) -> Value {
        let error = self.exits(exit).json()["error"].clone();
        assert_eq!(error["code"], code, "{error}");
        error
    }
}

pub fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

pub fn send(sandbox: &Sandbox, signal: &str, pid: impl ToString) {
    sandbox
        .command("sh", &["-c", &format!("kill -{signal} {}", pid.to_string())])
        .status()
        .unwrap();
}

/// A zombie that nobody has reaped is not alive.
pub fn is_alive(sandbox: &Sandbox, pid: &str) -> bool {
    match std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())) {
        Ok(stat) => !stat.contains(") Z "),
        Err(_) => sandbox
            .command("sh", &["-c", &format!("kill -0 {pid}")])
            .output()
            .unwrap()
            .status
            .success(),
    }
}
