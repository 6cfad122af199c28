//! What git knows beyond the checkout, as of the last fetch: milestone branches, their leases, and the upstream.

use jiff::Timestamp;
use serde::Serialize;

use super::{Need, NeedKind, Overview, Row, Run, State};
use crate::board::{Board, Id, Item, Kind, Status, heading};
use crate::config::{Config, ShipMode};
use crate::error::Result;
use crate::markdown;
use crate::project::Project;
use crate::ship::{self, MilestoneBranch};
use crate::text::one_line;

/// A milestone's branch, and who holds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Lease {
    pub id: Id,
    pub branch: String,
    /// `None` once it is released.
    pub holder: Option<String>,
    pub renewed: Timestamp,
    /// Held, but not renewed within `limits.lease`, so any clone may take it over.
    pub silent: bool,
}

impl Lease {
    pub fn summary(&self) -> String {
        let when = super::ago(self.renewed);
        match &self.holder {
            Some(holder) if self.silent => {
                format!("held by {holder}, last heard {when}; the next run takes it over")
            }
            Some(holder) => format!("held by {holder}, renewed {when}"),
            None => format!("free; its work waits on {}", self.branch),
        }
    }
}

#[derive(Default)]
pub(super) struct Elsewhere {
    /// Each branch, with its own version of its items and whether they are ready there.
    branches: Vec<(MilestoneBranch, Vec<(Item, bool)>)>,
    /// Done here and not upstream.
    unshipped: Vec<Id>,
    /// Shipped by the last runs, and not done here.
    behind: Vec<Id>,
}

impl Elsewhere {
    pub fn survey(
        project: &Project,
        here: &Board,
        runs: &[Run],
        wanted: impl Fn(Id) -> bool,
    ) -> Result<Self> {
        let mut elsewhere = Self { unshipped: ship::unshipped(project, here)?, ..Self::default() };
        elsewhere.unshipped.retain(|id| wanted(*id));
        for branch in ship::branches(project)?.into_iter().filter(|branch| wanted(branch.id)) {
            let tree = project.tree_at(branch.tip)?;
            let items = items(&project.board(&tree), branch.id)?;
            elsewhere.branches.push((branch, items));
        }
        let shipped = runs.iter().flat_map(|run| &run.shipped).map(|shipped| shipped.id);
        for id in shipped
            .chain(elsewhere.branches.iter().map(|(branch, _)| branch.id))
            .filter(|id| wanted(*id))
        {
            if here.status(id)?.is_some_and(|status| !status.is_closed())
                && is_only_done_upstream(project, id)?
            {
                elsewhere.behind.push(id);
            }
        }
        elsewhere.behind.sort_unstable();
        elsewhere.behind.dedup();
        Ok(elsewhere)
    }

    pub fn lay_over(self, overview: &mut Overview, here: &Board, config: &Config) -> Result<()> {
        let unshipped = self.unshipped.iter().filter(|_| config.ship != ShipMode::Local);
        for item in unshipped.map(|id| here.file(*id)).filter_map(Result::transpose) {
            overview
                .needs
                .push(to_ship(&item?, "It is closed here, and the remote does not have that yet."));
        }
        for item in self.behind.iter().map(|id| here.file(*id)).filter_map(Result::transpose) {
            let detail = "It is shipped, and this checkout has not caught up.";
            overview.needs.push(Need::new(NeedKind::Behind, &item?, detail, "git pull".into()));
        }
        for (branch, items) in
            self.branches.into_iter().filter(|(branch, _)| !self.behind.contains(&branch.id))
        {
            if here.status(branch.id)?.is_some_and(Status::is_closed)
                && !self.unshipped.contains(&branch.id)
            {
                continue;
            }
            let age = Timestamp::now().duration_since(branch.renewed);
            let silent = branch.holder.is_some()
                && age.is_positive()
                && age.unsigned_abs() > config.limits.lease.0;
            let is_held = branch.holder.is_some() && !silent;
            for (there, ready) in &items {
                lay_item(overview, here, there, *ready)?;
                if there.id == branch.id
                    && there.status == Status::Done
                    && !is_held
                    && overview.need(there.id).is_none()
                {
                    let detail = match config.ship {
                        ShipMode::Pr => format!(
                            "It is finished on {}, and waits for its pull request.",
                            branch.name
                        ),
                        _ => format!("It is finished on {}, and not on the base yet.", branch.name),
                    };
                    overview.needs.push(to_ship(there, &detail));
                }
            }
            let MilestoneBranch { id, name, holder, renewed, .. } = branch;
            overview.leases.push(Lease { id, branch: name, holder, renewed, silent });
        }
        Ok(())
    }
}

fn to_ship(item: &Item, detail: &str) -> Need {
    Need::new(NeedKind::Unshipped, item, detail, format!("pmb ship {}", item.id))
}

/// Reopened here is not the same as behind, so the upstream must also be ahead of the checkout.
fn is_only_done_upstream(project: &Project, id: Id) -> Result<bool> {
    let (Some(repo), Some(upstream)) = (project.repo()?, project.upstream_tip()?) else {
        return Ok(false);
    };
    let is_ahead = !repo.head()?.map_or(Ok(true), |head| repo.contains(head, upstream))?;
    Ok(is_ahead && Board::new(&project.tree_at(upstream)?).status(id)? == Some(Status::Done))
}

fn items(board: &Board, id: Id) -> Result<Vec<(Item, bool)>> {
    let Some(milestone) = board.milestone(id)? else {
        return Ok(board.file(id)?.map(|note| (note, false)).into_iter().collect());
    };
    let tasks =
        milestone.tasks.iter().map(|task| Ok((task.clone(), board.is_ready(&milestone, task)?)));
    tasks.chain([Ok((milestone.readme.clone(), false))]).collect()
}

/// Shows an item of the checkout as its branch has it, where the branch is further on.
fn lay_item(overview: &mut Overview, board: &Board, there: &Item, ready: bool) -> Result<()> {
    let id = there.id;
    let here = board.file(id)?;
    let is_open_here =
        here.as_ref().is_none_or(|here| matches!(here.status, Status::Todo | Status::InProgress));
    let state = match there.status {
        _ if !is_open_here => return Ok(()),
        Status::Done => State::Verified,
        Status::Blocked if !here.as_ref().is_some_and(|here| has_settled(here, there)) => {
            State::Blocked
        }
        Status::Blocked if id.kind() == Kind::Task => State::Ready,
        Status::Todo if ready => State::Ready,
        _ => return Ok(()),
    };
    let is_further_on = state == State::Verified || here.is_none();
    let on_branch = is_further_on.then(|| Box::new(there.clone()));
    if let Some(row) = overview.row_mut(id) {
        (row.state, row.on_branch) = (state, on_branch);
    } else if id.kind() == Kind::Task
        && let Some(milestone) =
            overview.position(id).and_then(|position| overview.milestones.get_mut(position))
    {
        milestone.tasks.push(Row { state, on_branch, ..Row::new(there, ready) });
    }
    let is_answered_here = |here: &Item| {
        state == State::Ready && (there.status == Status::Blocked || here.answer().is_some())
    };
    overview.needs.retain(|need| need.id != Some(id));
    overview.needs.extend(Need::of(
        here.filter(is_answered_here).as_ref().unwrap_or(there),
        state == State::Ready,
    ));
    Ok(())
}

/// Whether the checkout has lifted the block that the branch still shows: by a newer answer, or by hand.
fn has_settled(here: &Item, there: &Item) -> bool {
    let lifted = [heading::ANSWER, heading::UNBLOCKED];
    let block = there
        .latest(heading::DECISION, &lifted)
        .or_else(|| there.latest(heading::BLOCKED, &lifted));
    let answers = |item: &Item| {
        let own = item
            .sections()
            .into_iter()
            .filter(|section| lifted.iter().any(|name| section.is(name)));
        own.filter_map(|section| item.text.get(section.body)).flat_map(markdown::list_items).count()
    };
    answers(here) > answers(there)
        || block
            .and_then(|block| there.text.get(block))
            .is_some_and(|block| one_line(&here.text).contains(&one_line(block)))
}
