//! All that is settled before anything is spent, and finishing what an earlier run left.

use std::collections::BTreeSet;

use super::Event;

use super::closeout::{MOST_RACES, start_after};
use super::crew::name_of;
use super::preview::Forecast;
use super::rehearsal::require_tracked_board;
use super::session::Session;
use crate::agent::Agent;
use crate::board::{self, Dependency, Id, Kind, Place, Shelf, Status};
use crate::config::ShipMode;
use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::proof::Plan;
use crate::runs::Entry;
use crate::scope::Scope;
use crate::ship::{self, Advanced, Branch};
use crate::tree::{self, path, shown};
use crate::{mirror, text};

/// The checkout's commits that the base lacks, as far as they may go out.
pub struct Unpushed {
    pub tip: CommitId,
    /// The milestones that they close.
    closed: Vec<Id>,
}

impl Session<'_> {
    pub fn preflight(&self) -> Result<()> {
        self.base.try_commit()?;
        // An old git fails here, not after an agent has been paid.
        self.repo.merge_tree(self.base.tip()?, self.base.tip()?)?;
        self.require_usable_config()?;
        self.prover.workspaces.rescue()?;
        require_tracked_board(self.project)?;
        if self.base.checkout.keep_board_in_cone()? {
            self.notice("added the board to your sparse checkout, so that git keeps its files");
        }
        self.retire_shipped_branches()?;
        self.base.checkout.board_edits()?.refuse_newly_done()?;
        self.unpushed()?;
        if self.base.mode != ShipMode::Local {
            // Quietly: with board edits in the way, it follows once they are committed.
            self.base.checkout.fast_forward(self.base.tip()?)?;
        }
        let forecast = self.forecast()?;
        let mut payers = BTreeSet::new();
        for agent in forecast.agents.iter().chain(&forecast.reviewer) {
            agent.require_working_sandbox()?;
            payers.extend(agent.says_who_pays()?);
        }

        let (agent, reviewer) =
            (forecast.agents.first().map(name_of), forecast.reviewer.as_ref().map(name_of));
        self.log.record(Entry::RunStarted {
            agent: forecast.agents.first().map(|agent| agent.name.clone()),
        });
        let (workstream, tasks, agent_runs) =
            (self.options.workstream, forecast.tasks, forecast.agent_runs);
        self.emit(Event::Started {
            workstream,
            agent,
            reviewer,
            tasks,
            agent_runs,
            jobs: self.jobs(),
            ship: self.base.mode,
            base: self.base.name(),
        });
        let notices: BTreeSet<String> = forecast.agents.iter().filter_map(Agent::notice).collect();
        payers.into_iter().chain(notices).for_each(|notice| self.notice(notice));
        self.observe_issues(&forecast.issues);
        self.ahead.get_or_init(|| forecast.parcels);
        Ok(())
    }

    /// Puts the user's board edits and what they closed by hand on the base, before any lease.
    pub fn recover(&self) -> Result<()> {
        if self.base.mode != ShipMode::Pr {
            let files = self.base.checkout.commit_board_edits()?;
            if files > 0 {
                self.notice(format!("committed your board edits ({})", text::count(files, "file")));
            }
        }
        if self.base.mode == ShipMode::Push {
            self.push_own_commits()?;
            self.follow()?;
        }
        for &id in &self.options.only {
            let unit = id.milestone().unwrap_or(id);
            match self.status_at(self.effective_base()?, unit)? {
                Some(Status::Blocked) => {
                    self.need(unit, "is blocked", Some(format!("pmb pm unblock {unit}")))
                }
                Some(Status::Dropped) if self.options.ship_only => {
                    return Err(Error::refused("closed", format!("{unit} is dropped"))
                        .hint(format!("`pmb pm reopen {unit} --reason …` opens it again")));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn require_usable_config(&self) -> Result<()> {
        let config = &self.config;
        for globs in config
            .gates
            .iter()
            .chain(&config.setup)
            .map(|step| &step.when)
            .chain([&config.protect, &config.test_paths])
        {
            Scope::new(globs).map_err(|error| error.at(".pm/config.yaml"))?;
        }
        super::subject::render(config, "w1/m1", "Title")?;
        self.prover.workspaces.copied_files()?;
        self.prover.workspaces.siblings()?;
        if self.base.mode == ShipMode::Pr { self.pulls().map(drop) } else { Ok(()) }
    }

    /// Looks at the work ahead, as the checkout has it, or the base if the checkout is only behind.
    fn forecast(&self) -> Result<Forecast> {
        let (checkout, tip) = (&self.base.checkout, self.base.tip()?);
        let branch_of = |id| Branch::latest(self.base, id);
        let look = |board: &board::Board| {
            Forecast::of(self.project, board, &self.config, self.options, &branch_of)
        };
        let is_on_base = self.status_at(tip, self.options.workstream)?.is_some();
        if is_on_base
            && self.repo.contains(tip, checkout.head()?)?
            && checkout.board_edits()?.paths.is_empty()
        {
            self.with_board(tip, look)
        } else {
            self.project.read(look)
        }
    }

    fn observe_issues(&self, issues: &[Dependency]) {
        if let Some(error) = (!issues.is_empty() && self.base.mode != ShipMode::Local)
            .then(|| mirror::observe_issues(self.project, &self.config, issues).err())
            .flatten()
        {
            self.notice(format!("cannot see whether {} closed: {error}", text::commas(issues)));
        }
    }

    /// A branch outlives its milestone if a run is killed just after shipping, or a pull request is merged.
    fn retire_shipped_branches(&self) -> Result<()> {
        let tip = self.base.tip()?;
        for branch in ship::branches(self.project)?
            .into_iter()
            .filter(|branch| self.options.workstream.contains(branch.id))
        {
            match self.status_at(tip, branch.id)? {
                Some(Status::Done) if self.base.mode == ShipMode::Pr => self.merged(branch.id)?,
                Some(Status::Done) => {
                    self.catch_up_checkout(branch.id)?;
                    Branch::retire(self.base, branch.id, self.config.limits.lease.0)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Commits with code go out only as part of closing a milestone, or when `pmb ship` names it.
    pub fn unpushed(&self) -> Result<Option<Unpushed>> {
        // In this order, since another loop moves the checkout only after it has fetched.
        let (mut tip, base) = (self.base.checkout.head()?, self.base.tip()?);
        if self.repo.contains(base, tip)? {
            return Ok(None);
        }
        let fork = self.repo.merge_base(base, tip)?.ok_or_else(|| {
            Error::input(
                "no-upstream",
                format!("the checkout shares no history with {}", self.base.name()),
            )
            .hint("check the branch's upstream")
        })?;
        let touched = tree::changed(&self.project.tree_at(fork)?, &self.project.tree_at(tip)?)?;
        let archived = touched
            .iter()
            .filter_map(|file| Place::of(file))
            .filter(|place| place.shelf == Shelf::Done && place.id.kind() != Kind::Task);
        let is_done = |commit: CommitId, id| {
            self.status_at(commit, id).map(|status| status == Some(Status::Done))
        };
        let mut closed = Vec::new();
        for id in archived.map(|place| place.id) {
            if !is_done(tip, id)? || is_done(base, id)? {
                continue;
            }
            let former = self.parcel(tip, id)?.item.former_ids();
            let was_done: Vec<bool> =
                former.into_iter().map(|former| is_done(base, former)).collect::<Result<_>>()?;
            if !was_done.contains(&true) {
                closed.push(id);
            }
        }
        let folder = self.project.board_path();
        let mut commits = Vec::new();
        for commit in self.repo.commits(tip, &[base])? {
            let paths = self.repo.own_paths(&commit)?;
            let places = paths.iter().filter_map(|file| {
                Place::of(path::below(&file.text(), &folder)?.strip_prefix('/')?)
            });
            let finishes: Vec<Id> = places
                .filter(|place| place.filed || place.shelf == Shelf::Done)
                .map(|place| place.id.milestone().unwrap_or(place.id))
                .filter(|id| closed.contains(id))
                .collect();
            commits.push((commit.id, paths.iter().any(|file| !file.is_within(&folder)), finishes));
        }
        let named = |(_, _, finishes): &(CommitId, bool, Vec<Id>)| {
            self.options.ship_only && finishes.iter().any(|id| self.options.includes(*id))
        };
        if let Some((commit, ..)) = commits.iter().rfind(|commit| named(commit)) {
            tip = *commit;
        } else if let Some((commit, ..)) =
            commits.iter().find(|(_, has_code, finishes)| *has_code && finishes.is_empty())
        {
            let subject = self.repo.commit(*commit)?.subject().to_owned();
            let ship = closed
                .first()
                .map(|id| format!(", or have `pmb ship {id}` check and push all up to its close"))
                .unwrap_or_default();
            let message = format!(
                "{} has an unpushed commit that touches more than the board: {} {subject}",
                self.base.checkout.branch,
                commit.short()
            );
            return Err(Error::person("unpushed-commits", message)
                .hint(format!("push it yourself{ship}; or use --ship local")));
        }
        let mut going_out = Vec::new();
        for id in closed {
            if is_done(tip, id)? {
                going_out.push(id);
            }
        }
        Ok(Some(Unpushed { tip, closed: going_out }))
    }

    fn push_own_commits(&self) -> Result<()> {
        for round in 0..MOST_RACES {
            let Some(Unpushed { tip, closed }) = self.unpushed()? else { return Ok(()) };
            let from = self.base.tip()?;
            let commit = if self.repo.contains(tip, from)? {
                tip
            } else {
                self.merged_with_base(from, tip)?
            };
            let has_code = self.code(from)? != self.code(commit)?;
            for &id in closed.iter().filter(|id| id.kind() == Kind::Milestone || has_code) {
                self.check_closed_by_hand(id, from, commit, round)?;
            }
            match (self.base.advance(from, commit)?, closed.first()) {
                (Advanced::Done, _) => {
                    return closed
                        .iter()
                        .filter(|id| id.kind() == Kind::Milestone)
                        .try_for_each(|id| self.shipped(*id, commit));
                }
                (Advanced::Moved, _) => self.back_off(round)?,
                (Advanced::Refused(words), Some(id)) => return Err(self.refused(*id, &words)),
                (Advanced::Refused(words), None) => {
                    let message = format!(
                        "{} refused your board edits, so nothing was started:\n{words}",
                        self.base.name()
                    );
                    return Err(Error::person("push-refused", message).hint(
                        "they stay committed here; if the branch is protected, add --ship pr",
                    ));
                }
            }
        }
        Err(Error::busy(
            "base-busy",
            format!("{} moved each time that your commits were about to go out", self.base.name()),
        )
        .hint("run the same command later"))
    }

    fn check_closed_by_hand(
        &self,
        id: Id,
        base: CommitId,
        commit: CommitId,
        races: u32,
    ) -> Result<()> {
        let checks = self.closing_checks(&self.parcel(commit, id)?, base, commit)?;
        let plan = Plan { commit, base, checks: &checks, start: start_after(races) };
        let run = self.saved.pinning(id, commit, || self.prover.check(plan))?;
        let Some(failure) = run.failures().next() else { return Ok(()) };
        let message = format!(
            "{id} is closed in your checkout, but was not shipped: on a clean checkout, {}",
            failure.outcome.describe()
        );
        let item = failure.check.item.unwrap_or(id);
        Err(Error::refused("check-failed", message).hint(format!(
            "fix it and commit, or take it up again with `pmb pm reopen {item} --reason …`"
        )))
    }

    fn merged_with_base(&self, base: CommitId, tip: CommitId) -> Result<CommitId> {
        let combined = ship::combine(self.project, &self.config, base, tip)?;
        let on_board = combined
            .board_conflicts
            .iter()
            .map(|conflict| format!("{} ({})", shown(&conflict.path), conflict.reason));
        if let Some(conflict) =
            on_board.chain(combined.code_conflicts.iter().map(ToString::to_string)).next()
        {
            let message =
                format!("your unpushed commits conflict with {} in {conflict}", self.base.name());
            return Err(Error::person("board-conflict", message)
                .hint("run `git pull`, then `pmb resolve`, and settle what is left"));
        }
        for (old, new) in &combined.renumbered {
            self.notice(format!("{old} is taken on {}, so yours is now {new}", self.base.name()));
        }
        self.repo.commit_tree(
            combined.tree,
            &[base, tip],
            &format!("chore(pm): merge the board with {}", self.base.name()),
        )
    }
}
