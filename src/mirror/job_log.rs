//! The part of a GitHub Actions job's log that tells why it failed.

use crate::error::{Exit, Result};
use crate::github::Repository;
use crate::text;
use crate::verify::Tail;

const TAIL_BYTES: usize = 8_000;

/// `None` if the log cannot be had: it has expired, or the token may not read it. The only error is an interruption.
pub(super) fn tail(repository: &Repository, job: u64) -> Result<Option<String>> {
    match repository.download(&format!("/actions/jobs/{job}/logs")) {
        Ok(log) => Ok(Some(up_to_the_error(&log)).filter(|tail| !tail.is_empty())),
        Err(error) if error.exit == Exit::Interrupted => Err(error),
        Err(_) => Ok(None),
    }
}

/// After the step that failed come uploads and cleaning up, which say nothing of the failure.
fn up_to_the_error(log: &str) -> String {
    let lines: Vec<&str> = text::without_bom(log).lines().map(without_time).collect();
    let failed_step =
        lines.iter().position(|line| line.starts_with("##[error]Process completed with exit code"));
    let last = failed_step.or_else(|| lines.iter().rposition(|line| line.starts_with("##[error]")));
    let mut tail = Tail::new(TAIL_BYTES);
    for line in lines.iter().take(last.map_or(lines.len(), |last| last + 1)) {
        tail.push(line);
    }
    tail.text()
}

fn without_time(line: &str) -> &str {
    match line.split_once(' ') {
        Some((time, rest)) if time.parse::<jiff::Timestamp>().is_ok() => rest,
        _ => line,
    }
}
