//! The board's own `config.yaml`. The user's is no part of the board, so it is not looked at.

use super::Problem;
use crate::board::ANTI_GOALS;
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::pm;
use crate::scope::Scope;
use crate::tree::{BOARD, Node, Tree};

/// Refuses a board whose configuration or anti-goals lie under a name that pmb does not read.
pub fn must_read_all_settings(tree: &dyn Tree) -> Result<()> {
    let entries = tree.list("")?.into_iter().filter(|entry| entry.node != Node::Folder);
    let mut names: Vec<String> = entries.map(|entry| entry.name).collect();
    for wanted in [config::FILE, ANTI_GOALS] {
        // The listing of a diff shows only what changed.
        if !names.iter().any(|name| name.eq_ignore_ascii_case(wanted)) {
            names.extend(tree.node(wanted)?.map(|_| wanted.to_owned()));
        }
        config::must_be_named(BOARD, &names, wanted)?;
    }
    Ok(())
}

pub(super) fn problems(tree: &dyn Tree) -> Result<Vec<Problem>> {
    if let Err(error) = must_read_all_settings(tree) {
        let file = error.message.rsplit('/').next().unwrap_or_default();
        let problem = Problem::error("bad-config", &error.message).at(None, file, 1);
        return Ok(vec![Problem { hint: error.hint, ..problem }]);
    }
    if tree.node(config::FILE)?.is_none() {
        return Ok(Vec::new());
    }
    let problem = validate(tree).err().map(|error| {
        let after = error.message.rsplit_once("at line ").map_or("", |(_, after)| after);
        let line = after.split(' ').next().and_then(|line| line.parse().ok()).unwrap_or(1);
        Problem {
            hint: error.hint,
            ..Problem::error("bad-config", &error.message).at(None, config::FILE, line)
        }
    });
    Ok(Vec::from_iter(problem))
}

fn validate(tree: &dyn Tree) -> Result<()> {
    let config = Config::parse(&tree.text(config::FILE)?.unwrap_or_default())?;
    if config.github.api_url.is_some() {
        return Err(Error::input("bad-config", "`github.api_url` may not be set in a repository")
            .hint("set GITHUB_API_URL, or put the key in your own pmb/config.yaml"));
    }
    let conditions = config.gates.iter().chain(&config.setup).map(|step| &step.when);
    conditions.chain([&config.protect]).try_for_each(|globs| Scope::new(globs).map(drop))?;
    config.closing.iter().try_for_each(|name| pm::closing_template(tree, name).map(drop))
}
