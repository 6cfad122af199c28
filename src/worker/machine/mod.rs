//! All of the loop's decisions, as `step(event) -> actions`. There is no I/O and no clock here, so
//! the real run, `--dry-run` and a simulation drive the same code.
//!
//! Nothing in it needs to outlive a crash: the plans are read afresh from the board after every change.
//!
//! | Machine | Decides |
//! |---|---|
//! | [`Machine`] | Which milestone or note of each workstream is taken, and who gets a free place |
//! | `Milestone` | When one is closed out, shipped or let go |
//! | `Tasks` | Which of its tasks start, stop and go onto the branch |

mod board;
mod milestone;
mod tasks;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use board::{Machine, Rules};

use crate::board::Id;
use crate::scope::Scope;

/// A milestone or note as the board has it now.
#[derive(Clone, Default)]
pub struct Plan {
    pub standing: Standing,
    /// Its open tasks, in table order.
    pub jobs: Vec<Job>,
    /// Changes when a closeout that is under way has to start again.
    pub terms: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Open,
    /// Only the closeout is left.
    Finished,
    /// Only the shipping is left.
    Closed,
    /// It is blocked, dropped or gone, or its branch and the board disagree.
    Withdrawn,
}

/// An open task.
#[derive(Clone)]
pub struct Job {
    pub id: Id,
    /// Whether the board lets it start.
    pub ready: bool,
    /// The open tasks that it waits for.
    pub needs: Vec<Id>,
    /// Tasks that should go first if they can.
    pub after: Vec<Id>,
    /// `None` if it may change anything, and so runs alone.
    pub scope: Option<Arc<Scope>>,
    /// It owns shared files, and goes after its peers.
    pub integration: bool,
    pub minutes: u64,
    /// Changes when an agent that is at work on it has to start again.
    pub terms: String,
}

/// What is done to a milestone or note as a whole, one at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// Take its lease, if there is anything to do.
    Take,
    /// Fetch, and bring the base and the user's edits into its branch.
    CatchUp,
    CloseOut,
    Ship,
    /// Say what it waits for.
    Stall,
    Release,
}

/// How the work on a milestone or note ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Shipped,
    /// There is nothing more for this run to do on it, and nobody is needed.
    Left,
    /// It waits for a person, a date or other work. Looking again costs nothing.
    Waiting,
    /// Something is in its way, and only a change of the board is a reason to try again.
    Halted,
    /// Another clone has the lease.
    Held,
}

/// What came of working on a task. `Proof` is whatever shows that the work passed.
#[derive(Debug)]
pub enum Attempt<Proof> {
    /// `size` is the number of changed lines.
    Proven {
        proof: Proof,
        size: usize,
    },
    /// It needs a person. `failed` is false for a question.
    Stuck {
        failed: bool,
    },
    OutOfMemory,
    /// Its work is set aside unjudged.
    Cancelled,
}

pub enum Event<Proof> {
    /// The open milestones and notes, each workstream's in its order. `is_news` is false if only time has passed.
    Listed {
        queue: Vec<Id>,
        is_news: bool,
    },
    /// It comes whenever the plan of something that is taken may have changed, and before the event that changed it.
    Planned(Id, Plan),
    Attempted(Id, Attempt<Proof>),
    /// A task's result is written. If the task is still ready, it starts again.
    Written(Id),
    /// A step is through. With an ending, nothing but the release follows.
    Stepped(Id, Option<Ending>),
    /// Nothing more can be done on this milestone or note.
    Halted(Id, Ending),
    /// Start nothing more.
    Stop,
}

/// No action marks a task done without a proof.
#[derive(Debug, PartialEq, Eq)]
pub enum Action<Proof> {
    Step(Id, Step),
    Start(Id),
    /// Put the work on the branch, and mark the task done.
    Integrate(Id, Proof),
    Block(Id),
    /// End the agents and checks of a task, or of a closeout. It still reports back.
    Cancel(Id),
    /// Too many tasks have failed of late. The run has stopped itself.
    GiveUp,
}
