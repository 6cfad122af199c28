//! Where work leaves the machine for. It is never a place that `git push` would not send it to.

use crate::config::{Config, ShipMode};
use crate::error::{Error, Result};
use crate::git::{Repo, Upstream};

pub(super) struct Target {
    /// The branch that the work ends up on.
    pub base: Upstream,
    /// The remote that is pushed to. For a pull request from a fork, it is not the base's.
    pub remote: String,
}

impl Target {
    /// `None` if nothing leaves the machine.
    pub fn of(repo: &Repo, config: &Config, branch: &str, mode: ShipMode) -> Result<Option<Self>> {
        let remotes = repo.remotes()?;
        if mode == ShipMode::Local || (mode == ShipMode::Push && remotes.is_empty()) {
            return Ok(None);
        }
        let Some(pushed) = repo.push_target(branch)?.filter(|it| remotes.contains(&it.remote))
        else {
            return Err(Error::input(
                "no-upstream",
                format!("{branch} has no upstream to ship to"),
            )
            .hint("set one with `git push -u REMOTE`, or use --ship local"));
        };
        let remote = pushed.remote.clone();
        if mode == ShipMode::Pr {
            return Ok(Some(Self { base: repo.upstream(branch)?.unwrap_or(pushed), remote }));
        }
        match repo.settings()?.text("push.default") {
            Some("upstream" | "tracking") => {}
            _ if pushed.branch != branch => {
                let message =
                    format!("{branch} follows {remote}/{}, which has another name", pushed.branch);
                return Err(Error::input("unclear-target", message).hint(format!(
                    "`git push -u {remote} {branch}` has it ship to a branch of its own, and `git config push.default upstream` to {}",
                    pushed.branch
                )));
            }
            Some("nothing") if config.base.is_none() => {
                return Err(Error::input(
                    "unclear-target",
                    "`push.default` is `nothing`, so git names no target",
                )
                .hint(format!(
                    "set `base: {branch}` in .pm/config.yaml to ship to {remote}/{branch}"
                )));
            }
            _ => {}
        }
        Ok(Some(Self { base: pushed, remote }))
    }
}
