//! The everyday overview.

use serde::Serialize;

use super::Summary;
use crate::board::{Id, UNFINISHED};
use crate::error::Result;
use crate::project::Project;

#[derive(Debug, Clone, Serialize)]
pub struct Overview {
    pub milestones: Vec<Summary>,
}

pub fn overview(project: &Project, within: Option<Id>) -> Result<Overview> {
    project.read(|board| {
        Ok(Overview {
            milestones: board.map_milestones(within, UNFINISHED, |milestone| Ok(Summary::new(&milestone.readme)))?,
        })
    })
}
