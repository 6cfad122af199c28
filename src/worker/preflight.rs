//! All that is settled before anything is spent, and finishing what an earlier run left.

use std::collections::BTreeSet;

use super::agents::name_of;
use super::checks::config_at;
use super::landing::follow;
use super::own_commits::{self, Unpushed};
use super::preview::Forecast;
use super::rehearsal::require_tracked_board;
use super::tools::{Lane, Tools};
use super::{Event, pull, subject};
use crate::agent::Agent;
use crate::board::{Dependency, Id, Status};
use crate::config::{Config, ShipMode};
use crate::error::{Error, Result};
use crate::mirror::{self, Pulls};
use crate::runs::{Entry, Need};
use crate::scope::Scope;
use crate::ship::{Base, Branch};
use crate::text;

/// Finishes what a killed run left half done in git, fetches, and returns the run's configuration.
pub fn open(base: &Base) -> Result<Config> {
    base.repo.unlock_reftable();
    base.checkout.finish_interrupted_move()?;
    config_at(base, base.fetch()?)
}

pub fn check(tools: Tools, lanes: &[Tools]) -> Result<()> {
    let Tools { base, reporter, .. } = tools;
    reporter.logs.record_in_all(&Entry::Base { reference: base.reference() });
    base.try_commit()?;
    // An old git fails here, not after an agent has been paid.
    base.repo.merge_tree(base.tip()?, base.tip()?)?;
    require_usable_config(tools, tools.lane)?;
    lanes.iter().try_for_each(|tools| tools.lane.prover.workspaces.rescue())?;
    require_tracked_board(tools.project)?;
    if base.checkout.keep_board_in_cone()? {
        reporter.notice("added the board to your sparse checkout, so that git keeps its files");
    }
    lanes.iter().try_for_each(|tools| retire_shipped_branches(*tools))?;
    if let Some(unfit) = base.checkout.board_edits()?.unfit {
        return Err(reporter.stopped_by(tools.lane.workstream, unfit));
    }
    if let Unpushed::Private(unfit) = own_commits::unpushed(base, tools.boards, tools.options)? {
        return Err(reporter.stopped_by(tools.lane.workstream, unfit));
    }
    if base.mode != ShipMode::Local {
        // Quietly: with board edits in the way, it follows once they are committed.
        base.checkout.fast_forward(base.tip()?)?;
    }
    announce(tools)
}

fn announce(tools: Tools) -> Result<()> {
    let Tools { base, reporter, config, options, .. } = tools;
    let workstreams = reporter.logs.workstreams();
    let forecast =
        tools.project.current(|board| Forecast::of(board, config, options, &workstreams))?;
    let mut payers = BTreeSet::new();
    for agent in forecast.agents.iter().chain(&forecast.reviewer) {
        agent.require_working_sandbox()?;
        payers.extend(agent.says_who_pays()?);
    }
    let agent = forecast.agents.first();
    reporter.logs.record_in_all(&Entry::RunStarted { agent: agent.map(|it| it.name.clone()) });
    reporter.emit(Event::Started {
        workstream: tools.lane.workstream,
        workstreams,
        agent: agent.map(name_of),
        reviewer: forecast.reviewer.as_ref().map(name_of),
        tasks: forecast.tasks,
        agent_runs: forecast.agent_runs,
        jobs: options.rules(config).jobs,
        ship: if base.holds && !options.ship_only { ShipMode::Hold } else { base.mode },
        base: base.name(),
    });
    let notices: BTreeSet<String> = forecast.agents.iter().filter_map(Agent::notice).collect();
    payers.into_iter().chain(notices).for_each(|notice| reporter.notice(notice));
    observe_issues(tools, &forecast.issues);
    tools.rehearsed.expect(forecast.units);
    Ok(())
}

/// Puts the user's board edits and what they closed by hand on the base, before any lease.
pub fn recover(tools: Tools) -> Result<()> {
    tools.edits.take_at_start()?;
    if tools.base.mode == ShipMode::Push {
        own_commits::push(tools)?;
        follow(tools.base, tools.reporter)?;
    }
    for id in tools.options.only.iter().map(|id| id.unit()) {
        match tools.boards.status(tools.edits.base_board()?, id)? {
            Some(Status::Blocked) => {
                let command = Some(format!("pmb pm unblock {id}"));
                tools.reporter.need(Need { id, why: "is blocked".into(), command });
            }
            Some(Status::Dropped) if tools.options.ship_only => {
                return Err(Error::refused("closed", format!("{id} is dropped"))
                    .hint(format!("`pmb pm reopen {id} --reason …` opens it again")));
            }
            _ => {}
        }
    }
    Ok(())
}

fn require_usable_config(tools: Tools, lane: &Lane) -> Result<()> {
    let config = tools.config;
    let conditions = config.gates.iter().chain(&config.setup).map(|step| &step.when);
    for globs in conditions.chain([&config.protect, &config.test_paths]) {
        Scope::new(globs).map_err(|error| error.at(".pm/config.yaml"))?;
    }
    subject::render(config, "w1/m1", "Title")?;
    lane.prover.workspaces.copied_files()?;
    lane.prover.workspaces.siblings()?;
    if tools.base.mode == ShipMode::Pr {
        Pulls::open(tools.project, config)?;
    }
    Ok(())
}

fn observe_issues(tools: Tools, issues: &[Dependency]) {
    if !issues.is_empty()
        && tools.base.mode != ShipMode::Local
        && let Err(error) = mirror::observe_issues(tools.project, tools.config, issues)
    {
        tools
            .reporter
            .notice(format!("cannot see whether {} closed: {error}", text::commas(issues)));
    }
}

/// A branch outlives its milestone if a run is killed just after shipping, or a pull request is merged.
pub fn retire_shipped_branches(tools: Tools) -> Result<()> {
    let base = tools.base;
    for id in tools.project.branches()?.into_iter().map(|branch| branch.id) {
        if !tools.lane.workstream.contains(id) || !tools.boards.is_done(base.tip()?, id)? {
            continue;
        }
        if base.mode == ShipMode::Pr {
            pull::merged(tools, id)?;
        } else {
            record_lost_ship(tools, id)?;
            pull::catch_up_checkout(tools, id)?;
            Branch::retire(base, id, tools.config.limits.lease.0)?;
        }
    }
    Ok(())
}

/// A run that ended between its push and its record would leave the ship out of every report.
fn record_lost_ship(tools: Tools, id: Id) -> Result<()> {
    let own = tools.repo.tip(&format!("refs/heads/{}", tools.base.branch_of(id)))?;
    if own.map_or(Ok(false), |tip| tools.boards.is_done(tip, id))? {
        let commit = tools.boards.archived_by(tools.base.tip()?, id)?.to_string();
        tools.reporter.record(id, Entry::Shipped { milestone: id.to_string(), commit });
    }
    Ok(())
}
