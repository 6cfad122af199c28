//! Issues of other repositories that the board waits for.

use std::collections::HashSet;

use crate::board::Dependency;
use crate::config::Config;
use crate::error::{Exit, Result};
use crate::github::{Client, Issue, Method};
use crate::project::Project;

/// Looks at each issue and records whether it is closed. One that cannot be read does not keep the others unseen.
pub fn observe_issues(project: &Project, config: &Config, issues: &[Dependency]) -> Result<()> {
    if !issues.iter().any(|issue| matches!(issue, Dependency::Issue { .. })) {
        return Ok(());
    }
    observe(project, &super::connect(project, config, "the permission \"Issues: read\"")?, issues)
}

pub(super) fn observe(project: &Project, client: &Client, issues: &[Dependency]) -> Result<()> {
    let (mut seen, mut outcome) = (HashSet::new(), Ok(()));
    for dependency in issues.iter().filter(|issue| seen.insert(*issue)) {
        let Dependency::Issue { repo, number } = dependency else { continue };
        let url = format!("{}/repos/{repo}/issues/{number}", client.access.api);
        match client.send(&Method::GET, &url, None).and_then(|reply| reply.json::<Issue>()) {
            Ok(issue) => project.record_issue(&dependency.to_string(), !issue.is_open())?,
            Err(error) if error.exit >= Exit::Busy => return Err(error),
            Err(error) => outcome = outcome.and(Err(error.at(dependency))),
        }
    }
    outcome
}
