//! `pmb check`.

use clap::Args;

use super::ui::Ui;
use crate::check::{self, Severity};
use crate::error::{Exit, Result};

/// Find drift, cycles, dangling ids, duplicates and broken links
#[derive(Args)]
pub struct Check {}

impl Check {
    pub fn run(self, ui: &Ui) -> Result<Exit> {
        let problems = ui.project()?.read(check::check)?;
        ui.show(&serde_json::json!({ "problems": problems }), |text, _| {
            for problem in &problems {
                text.rendered("")
                    .line(format!("{}:{}: {} {}", problem.path, problem.line, problem.code, problem.message));
            }
        })?;
        Ok(if problems.iter().any(|problem| problem.severity == Severity::Error) { Exit::No } else { Exit::Success })
    }
}
