//! The environment of agents and checks: no GitHub token, and no `git push` beyond scratch repositories.
//!
//! This stops mistakes. It is no sandbox: a program that sets out to undo it can.

use std::path::Path;

use super::secrets;
use crate::process::Spawn;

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

/// Guards a child that works in the repository around `dir`.
pub fn guarded(spawn: Spawn, dir: &Path) -> Spawn {
    let mut spawn =
        secrets::github_variables().fold(spawn, |spawn, (name, _)| spawn.env_remove(name));
    // An empty folder would not do: gh would still find its login in the system's keyring.
    spawn = spawn.env("GH_CONFIG_DIR", "/dev/null");
    let mut count: usize =
        std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    for (key, value) in push_rules(dir) {
        spawn = spawn
            .env(format!("GIT_CONFIG_KEY_{count}"), key)
            .env(format!("GIT_CONFIG_VALUE_{count}"), value);
        count = count.saturating_add(1);
    }
    spawn.env("GIT_CONFIG_COUNT", count.to_string())
}

/// Git rewrites an address by the longest prefix that matches. The rules go by address and not by a remote's name,
/// since scratch repositories have an `origin` too.
fn push_rules(dir: &Path) -> Vec<(String, String)> {
    let refuse = |key: &str, prefix: &str| (format!("url.{NOWHERE}.{key}"), prefix.to_owned());
    let mut rules = vec![refuse("pushInsteadOf", "")];
    rules.extend(SCRATCH.map(|prefix| (format!("url.{prefix}.pushInsteadOf"), prefix.to_owned())));
    for (key, url) in remote_urls(dir).unwrap_or_default() {
        rules.push(refuse("pushInsteadOf", &url));
        // `pushInsteadOf` does not apply to a remote's `pushurl`.
        rules.extend(key.ends_with(".pushurl").then(|| refuse("insteadOf", &url)));
        if let Some(path) = url.strip_prefix("file://") {
            rules.push(refuse("pushInsteadOf", path));
        } else if url.starts_with('/') {
            rules.push(refuse("pushInsteadOf", &format!("file://{url}")));
        }
    }
    rules
}

/// The addresses as they are written in the configuration, which is what the rules are matched against.
fn remote_urls(dir: &Path) -> Result<Vec<(String, String)>, git2::Error> {
    let mut urls = Vec::new();
    git2::Repository::discover(dir)?.config()?.entries(None)?.for_each(|entry| {
        let key = String::from_utf8_lossy(entry.name_bytes());
        if key.starts_with("remote.")
            && (key.ends_with(".url") || key.ends_with(".pushurl"))
            && entry.has_value()
        {
            urls.push((
                key.into_owned(),
                String::from_utf8_lossy(entry.value_bytes()).into_owned(),
            ));
        }
    })?;
    urls.retain(|(_, url)| !url.is_empty());
    Ok(urls)
}

#[cfg(test)]
mod tests {
    use super::*;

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
            let output = guarded(git(script, &project), &project).capture().unwrap();
            (output.end.success(), String::from_utf8(output.stdout).unwrap())
        };

        for target in
            ["origin", "split", "\"$ROOT/a.git\"", "\"file://$ROOT/a.git\"", "\"$ROOT/b.git\""]
        {
            let (passed, output) = run(&format!("git push --no-verify {target} HEAD:refs/heads/x"));
            assert!(!passed && output.contains(NOWHERE), "{target}: {output}");
        }
        assert_eq!(
            run("git -C ../a.git for-each-ref; git -C ../b.git for-each-ref"),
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
