//! The environment of agents and checks: no GitHub token, and no `git push` beyond scratch repositories.
//!
//! This stops mistakes. It is no sandbox: a program that sets out to undo it can.

use super::secrets;
use crate::error::Result;
use crate::git::Repo;
use crate::process::Environment;

/// Where pushes go instead. Git names it in its error, so the name is the explanation.
const NOWHERE: &str = "/dev/null/only-pmb-may-push/";

/// Addresses on this machine, which a project's tests may push to.
const SCRATCH: [&str; 8] = [
    "/",
    "./",
    "../",
    "file://",
    "http://127.0.0.1:",
    "http://localhost:",
    "git://127.0.0.1:",
    "git://localhost:",
];

/// For a child that works in the user's checkout, or in no repository.
pub fn in_checkout(repo: Option<&Repo>) -> Result<Environment> {
    Ok(environment(repo.map(remote_rules).transpose()?.unwrap_or_default()))
}

/// For a child in a workspace, which may not push to the user's repository either.
pub fn in_workspace(repo: &Repo) -> Result<Environment> {
    let mut rules = remote_rules(repo)?;
    for folder in [&repo.root, &repo.common_dir] {
        rules.extend(refusals(&folder.to_string_lossy()));
    }
    Ok(environment(rules))
}

type Rule = (String, String);

/// Git rewrites an address by the longest prefix that matches. The rules go by address and not by a
/// remote's name, since scratch repositories have an `origin` too.
fn environment(own_rules: Vec<Rule>) -> Environment {
    let mut environment = Environment::default();
    for (name, _) in secrets::github_variables() {
        environment.remove(name);
    }
    // An empty folder would not do: gh would still find its login in the system's keyring.
    environment.set("GH_CONFIG_DIR", "/dev/null");
    let mut rules = vec![refusal("pushInsteadOf", "")];
    rules.extend(SCRATCH.map(|prefix| (format!("url.{prefix}.pushInsteadOf"), prefix.to_owned())));
    rules.extend(own_rules);
    let inherited = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok());
    let mut count: usize = inherited.unwrap_or(0);
    for (key, value) in rules {
        environment.set(format!("GIT_CONFIG_KEY_{count}"), key);
        environment.set(format!("GIT_CONFIG_VALUE_{count}"), value);
        count = count.saturating_add(1);
    }
    environment.set("GIT_CONFIG_COUNT", count.to_string());
    environment
}

/// The rules are matched against addresses as they are written in the configuration.
fn remote_rules(repo: &Repo) -> Result<Vec<Rule>> {
    let mut rules = Vec::new();
    for setting in repo.settings()?.all() {
        let absolute = repo.absolute_url(setting).map(|path| path.to_string_lossy().into_owned());
        for url in setting.remote_url().into_iter().chain(absolute.as_deref()) {
            rules.extend(refusals(url));
            // `pushInsteadOf` does not apply to a remote's `pushurl`.
            if setting.key.ends_with(".pushurl") {
                rules.push(refusal("insteadOf", url));
            }
        }
    }
    Ok(rules)
}

/// Refuses pushes to an address in each of its spellings.
fn refusals(url: &str) -> Vec<Rule> {
    let mut rules = vec![refusal("pushInsteadOf", url)];
    if let Some(path) = url.strip_prefix("file://") {
        rules.push(refusal("pushInsteadOf", path));
    } else if url.starts_with('/') {
        rules.push(refusal("pushInsteadOf", &format!("file://{url}")));
    }
    rules
}

fn refusal(key: &str, prefix: &str) -> Rule {
    (format!("url.{NOWHERE}.{key}"), prefix.to_owned())
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::process::{Launcher, Purpose, Spawn};

    #[test]
    fn pushes_fail_except_between_scratch_repositories() {
        let root = tempfile::tempdir().unwrap();
        let project = root.path().join("project");
        let git = |script: &str, dir: &Path| {
            let spawn = Spawn::shell(script).inside(dir).merged().env("ROOT", root.path());
            spawn.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
        };
        let setup = "set -e; for r in a b scratch; do git init -q --bare $r.git; done; git init -q project; cd project
            git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m one
            git remote add origin \"$ROOT/a.git\"; git remote add split \"$ROOT/a.git\"
            git config remote.split.pushurl \"$ROOT/b.git\"";
        assert!(git(setup, root.path()).capture().unwrap().end.success());
        let run = |script: &str| {
            let repo = Repo::discover(&project).unwrap();
            let launcher = Launcher::new(&project, in_checkout(repo.as_ref()).unwrap());
            let output = launcher.launch(Purpose::Check, git(script, &project)).capture().unwrap();
            (output.end.success(), String::from_utf8(output.stdout).unwrap())
        };

        for target in
            ["origin", "split", "\"$ROOT/a.git\"", "\"file://$ROOT/a.git\"", "\"$ROOT/b.git\""]
        {
            let (passed, output) = run(&format!("git push --no-verify {target} HEAD:refs/heads/x"));
            assert!(!passed && output.contains(NOWHERE), "{target}: {output}");
        }
        assert_eq!(
            run("git --git-dir ../a.git for-each-ref; git --git-dir ../b.git for-each-ref"),
            (true, String::new())
        );
        for url in ["https://example.invalid/a.git", "git@example.invalid:a.git", "alias:a.git"] {
            let (_, output) = run(&format!(
                "git remote add new {url}; git remote get-url --push new; git remote rm new"
            ));
            assert!(output.starts_with(NOWHERE), "{url}: {output}");
        }
        let scratch = "git fetch -q origin && git clone -q . ../clone && cd ../clone &&
            git remote set-url origin \"$ROOT/scratch.git\" && git push -q origin HEAD:refs/heads/x";
        assert_eq!(run(scratch), (true, String::new()));
    }
}
