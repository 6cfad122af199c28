//! All that is settled before anything is spent, and finishing what an earlier run left.

use std::collections::BTreeSet;

use super::Event;
use super::checks::Memory;
use super::closeout::MOST_RACES;
use super::crew::name_of;
use super::preview::Forecast;
use super::session::Session;
use crate::agent::Agent;
use crate::board::{self, Dependency, Id, Kind, Place, Shelf, Status};
use crate::config::ShipMode;
use crate::error::{Error, IoContext, Result};
use crate::git::{self, Oid};
use crate::runs::Entry;
use crate::scope::Scope;
use crate::ship::{self, Advanced, Branch, Worktree};
use crate::tree::{self, path, shown};
use crate::{mirror, text};

/// The checkout's commits that the base lacks, as far as they may go out.
pub struct Unpushed {
    pub tip: Oid,
    /// The milestones that they close.
    closed: Vec<Id>,
}

impl Session<'_> {
    pub fn preflight(&self) -> Result<()> {
        self.base.try_commit()?;
        // An old git fails here, not after an agent has been paid.
        self.repo.merge_tree(self.base.tip()?, self.base.tip()?)?;
        self.require_usable_config()?;
        for root in self.home.of_workstream(self.options.workstream) {
            Worktree::at(self.project, root)?.rescue()?.into_iter().for_each(|name| {
                self.notice(format!("what an earlier run left unfinished is kept in {name}"))
            });
        }
        self.retire_shipped_branches()?;
        self.base.checkout.board_edits()?.refuse_newly_done()?;
        self.unpushed()?;
        if self.base.mode != ShipMode::Local {
            // Quietly: with board edits in the way, it follows once they are committed.
            self.base.checkout.fast_forward(self.base.tip()?)?;
        }
        let forecast = self.forecast()?;
        if forecast.tasks > 0 {
            self.try_commit_message()?;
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
        notices.into_iter().for_each(|notice| self.notice(notice));
        self.observe_issues(&forecast.issues);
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
        if self.status_at(self.effective_base()?, self.options.workstream)?.is_none() {
            let message = format!(
                "{} is in your checkout, but git does not take it",
                self.options.workstream
            );
            return Err(Error::input("board-ignored", message)
                .hint("the board must be committed; see that no .gitignore matches .pm"));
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

    /// No agent can mend a subject that the hooks refuse, so one is tried now.
    fn try_commit_message(&self) -> Result<()> {
        if !self.repo.has_commit_hooks() {
            return Ok(());
        }
        let values = serde_json::json!({"id": format!("{}/m1", self.options.workstream), "title": "try a commit"});
        let subject =
            crate::template::render("commit_template", &self.config.commit_template, values)?;
        let file = self.log.dir().join("COMMIT_EDITMSG");
        std::fs::write(&file, format!("{subject}\n")).or_cannot("write", &file)?;
        for (hook, source) in [("prepare-commit-msg", Some("message")), ("commit-msg", None)] {
            let name = file.to_string_lossy();
            let args: Vec<&str> = ["hook", "run", "--ignore-missing", hook, "--", &name]
                .into_iter()
                .chain(source)
                .collect();
            let output = self.repo.git().attempt(&args)?;
            if !output.end.success() {
                let message = format!(
                    "your {hook} hook refuses the subject `{subject}`:\n{}",
                    git::complaint(&output)
                );
                return Err(Error::input("cannot-commit", message)
                    .hint("set `commit_template` in .pm/config.yaml to a form that it takes"));
            }
        }
        Ok(())
    }

    fn require_usable_config(&self) -> Result<()> {
        let config = &self.config;
        for globs in
            config.gates.iter().chain(&config.setup).map(|step| &step.when).chain([&config.protect])
        {
            Scope::new(globs).map_err(|error| error.at(".pm/config.yaml"))?;
        }
        crate::template::render(
            "commit_template",
            &config.commit_template,
            serde_json::json!({"id": "w1/m1", "title": "Title"}),
        )?;
        self.copied_files()?;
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
            && self.repo.contains(tip, checkout.head()?)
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
        if self.repo.contains(base, tip) {
            return Ok(None);
        }
        let fork = self.repo.merge_base(base, tip).ok_or_else(|| {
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
        let is_done = |commit, id| self.status_at(commit, id) == Ok(Some(Status::Done));
        let is_move = |id| {
            self.parcel(tip, id).is_ok_and(|parcel| {
                parcel.item.former_ids().into_iter().any(|former| is_done(base, former))
            })
        };
        let closed: Vec<Id> = archived
            .map(|place| place.id)
            .filter(|id| is_done(tip, *id) && !is_done(base, *id) && !is_move(*id))
            .collect();
        let folder = self.project.board_path();
        let mut commits = Vec::new();
        for commit in self.repo.commits(tip, &[base])? {
            let paths = self.repo.own_paths(commit)?;
            let places = paths
                .iter()
                .filter_map(|file| Place::of(path::below(file, &folder)?.strip_prefix('/')?));
            let finishes: Vec<Id> = places
                .filter(|place| place.filed || place.shelf == Shelf::Done)
                .map(|place| place.id.milestone().unwrap_or(place.id))
                .filter(|id| closed.contains(id))
                .collect();
            commits.push((
                commit,
                paths.iter().any(|file| path::below(file, &folder).is_none()),
                finishes,
            ));
        }
        let named = |(_, _, finishes): &(Oid, bool, Vec<Id>)| {
            self.options.ship_only && finishes.iter().any(|id| self.options.includes(*id))
        };
        if let Some((commit, ..)) = commits.iter().rfind(|commit| named(commit)) {
            tip = *commit;
        } else if let Some((commit, ..)) =
            commits.iter().find(|(_, has_code, finishes)| *has_code && finishes.is_empty())
        {
            let subject = self.repo.message(*commit).lines().next().unwrap_or_default().to_owned();
            let ship = closed
                .first()
                .map(|id| format!(", or have `pmb ship {id}` check and push all up to its close"))
                .unwrap_or_default();
            let message = format!(
                "{} has an unpushed commit that touches more than the board: {} {subject}",
                self.base.checkout.branch,
                git::short(*commit)
            );
            return Err(Error::person("unpushed-commits", message)
                .hint(format!("push it yourself{ship}; or use --ship local")));
        }
        Ok(Some(Unpushed {
            tip,
            closed: closed.into_iter().filter(|id| is_done(tip, *id)).collect(),
        }))
    }

    fn push_own_commits(&self) -> Result<()> {
        for round in 0..MOST_RACES {
            let Some(Unpushed { tip, closed }) = self.unpushed()? else { return Ok(()) };
            let from = self.base.tip()?;
            let commit =
                if self.repo.contains(tip, from) { tip } else { self.merged_with_base(from, tip)? };
            for &id in closed
                .iter()
                .filter(|id| id.kind() == Kind::Milestone || self.code(from) != self.code(commit))
            {
                if let Some(failed) = self
                    .check(
                        commit,
                        &self.closing_checks(&self.parcel(commit, id)?, from, commit)?,
                        Memory::Trusted,
                    )?
                    .first()
                {
                    let message = format!(
                        "{id} is closed in your checkout, but was not shipped: on a clean checkout, {}",
                        failed.describe()
                    );
                    return Err(Error::refused("check-failed", message).hint(format!(
                        "mend it and commit, or take it up again with `pmb pm reopen {} --reason …`",
                        failed.id
                    )));
                }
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

    fn merged_with_base(&self, base: Oid, tip: Oid) -> Result<Oid> {
        let combined = ship::combine(self.project, &self.config, base, tip)?;
        let on_board = combined
            .board_conflicts
            .iter()
            .map(|conflict| format!("{} ({})", shown(&conflict.path), conflict.reason));
        if let Some(conflict) = on_board.chain(combined.code_conflicts).next() {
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
