//! Probing proven tasks in the background, while the work goes on.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread::Scope;
use std::time::Duration;

use super::{locked, surviving};
use crate::board::{Findings, Id};
use crate::process::Cancel;
use crate::proof::{Proof, Prover};

#[derive(Default)]
pub struct Probing {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The first is the one that is being probed.
    queue: VecDeque<Job>,
    found: Vec<(Id, Findings)>,
    is_closed: bool,
}

#[derive(Clone)]
struct Job {
    id: Id,
    proof: Proof,
    cancel: Cancel,
}

pub struct Prober<'p>(&'p Probing);

impl Drop for Prober<'_> {
    fn drop(&mut self) {
        let mut state = locked(&self.0.state);
        state.is_closed = true;
        state.queue.iter().for_each(|job| job.cancel.cancel());
        self.0.changed.notify_all();
    }
}

impl Probing {
    /// Probes what is added from now on in a thread of its own, until the result is dropped.
    pub fn start<'e>(&'e self, scope: &'e Scope<'e, '_>, prover: &'e Prover) -> Prober<'e> {
        locked(&self.state).is_closed = false;
        scope.spawn(|| self.serve(prover));
        Prober(self)
    }

    pub fn add(&self, id: Id, proof: &Proof) {
        locked(&self.state).queue.push_back(Job {
            id,
            proof: proof.clone(),
            cancel: Cancel::new(),
        });
        self.changed.notify_all();
    }

    /// Gives the probes `grace` to finish, cuts the rest short, and returns what is new.
    pub fn finish(&self, grace: Duration) -> Vec<(Id, Findings)> {
        let is_busy = |state: &mut State| !state.queue.is_empty() && !state.is_closed;
        let waited = self.changed.wait_timeout_while(locked(&self.state), grace, is_busy);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        state.queue.iter().for_each(|job| job.cancel.cancel());
        let mut state =
            self.changed.wait_while(state, is_busy).unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut state.found)
    }

    fn serve(&self, prover: &Prover) {
        loop {
            let is_idle = |state: &mut State| state.queue.is_empty() && !state.is_closed;
            let state = self
                .changed
                .wait_while(locked(&self.state), is_idle)
                .unwrap_or_else(PoisonError::into_inner);
            let Some(Job { id, proof, cancel }) =
                state.queue.front().filter(|_| !state.is_closed).cloned()
            else {
                return;
            };
            drop(state);
            let probed = surviving(|| prover.probe(&proof, &cancel));
            if let Err(error) = &probed {
                prover.workspaces.notice(format!("{id} could not be probed: {error}"));
            }
            let mut state = locked(&self.state);
            state.queue.pop_front();
            state.found.retain(|(earlier, _)| *earlier != id);
            let findings = probed.map(|probes| probes.findings()).unwrap_or_default();
            if findings != Findings::default() {
                state.found.push((id, findings));
            }
            self.changed.notify_all();
        }
    }
}
