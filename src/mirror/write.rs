//! Taking the steps of a plan, so that a kill between any two requests leaves nothing to be done twice.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::card::Remark;
use super::labels::{self, State};
use super::ledger::{Known, Ledger};
use super::plan::{Change, Plan, Reach, Step};
use super::stamp;
use super::sync::Written;
use super::wanted::{Wanted, Wishes};
use crate::board::{Id, Kind};
use crate::error::{Error, Result};
use crate::github::{Issue, Repository};

/// How long the list may stand in for reading an issue just before writing it.
const FRESH: Duration = Duration::from_secs(10);
const CREATE_TRIES: u32 = 3;
/// The most remarks that a stamp remembers. Only those on an item's present state are ever due.
const REMEMBERED: usize = 50;

pub(super) struct Writer<'a> {
    repository: &'a Repository,
    ledger: &'a mut Ledger,
    wishes: &'a Wishes,
    reach: &'a Reach,
    pairs: BTreeMap<Id, u64>,
    /// When the list was read, until the first write.
    listed: Option<Instant>,
    /// Whether an earlier pass stopped midway.
    resumed: bool,
}

impl<'a> Writer<'a> {
    pub fn begin(
        repository: &'a Repository,
        ledger: &'a mut Ledger,
        wishes: &'a Wishes,
        reach: &'a Reach,
        plan: &Plan,
        listed: Instant,
    ) -> Result<Self> {
        let resumed = ledger.in_doubt;
        let mut writer = Self {
            repository,
            ledger,
            wishes,
            reach,
            pairs: plan.pairs.clone(),
            listed: Some(listed),
            resumed,
        };
        if !plan.steps.is_empty() {
            writer.ledger.in_doubt = true;
            writer.ledger.save()?;
            writer.create_labels(plan)?;
        }
        Ok(writer)
    }

    /// A label that is first used on an issue would have no colour or description.
    fn create_labels(&mut self, plan: &Plan) -> Result<()> {
        let items = plan
            .steps
            .iter()
            .filter_map(|step| self.wishes.items.get(&step.written(self.wishes).id));
        let mut needed: BTreeSet<String> = items.flat_map(Wanted::labels).collect();
        // The clone that made the first issue made every state's label.
        if self.ledger.issues.values().any(|issue| issue.stamp.is_some()) {
            self.ledger.labels.extend(State::ALL.map(|state| state.label().to_owned()));
        } else {
            needed.extend(State::ALL.map(|state| state.label().to_owned()));
            self.ledger.labels.clear();
            let there: Vec<Value> = self.repository.all("/labels")?;
            self.ledger.labels.extend(
                there.iter().filter_map(|label| label["name"].as_str()).map(str::to_lowercase),
            );
        }
        for name in &needed - &self.ledger.labels {
            let (color, description) = labels::look(&name);
            let reply = self.repository.post(
                "/labels",
                &json!({"name": name, "color": color, "description": description}),
            )?;
            // 422: it is there already.
            if reply.status != 422 {
                reply.ok()?;
            }
            self.ledger.labels.insert(name);
            self.listed = None;
        }
        Ok(())
    }

    /// `None` if a last look at the issue showed that there is nothing to do.
    pub fn take(&mut self, step: Step) -> Result<Option<Written>> {
        let written = step.written(self.wishes);
        let Some(item) = self.wishes.items.get(&written.id) else { return Ok(None) };
        let number = match step {
            Step::Create(_) => self.create(item)?,
            Step::Retire(_, number) => return Ok(self.retire(item, number)?.then_some(written)),
            Step::Update(id, number) => match self.update(item, number) {
                Ok(wrote) => return Ok(wrote.then_some(written)),
                Err(error) if matches!(error.code, "github-gone" | "github-not-found") => {
                    // A token that may read but not write gets 404 too, so the issue must really be gone.
                    if self.ledger.fetch(self.repository, number)?.is_some() {
                        return Err(error);
                    }
                    return if item.card.state.closed_as().is_some() {
                        Ok(None)
                    } else {
                        self.take(Step::Create(id))
                    };
                }
                Err(error) => return Err(error),
            },
        };
        Ok(Some(Written { issue: Some(number), ..written }))
    }

    fn parent(&self, task: Id) -> Option<&Known> {
        self.ledger
            .issues
            .get(self.pairs.get(&task.parent().filter(|_| task.kind() == Kind::Task)?)?)
    }

    fn create(&mut self, item: &Wanted) -> Result<u64> {
        let id = item.card.id;
        let stamp = self.wishes.stamp(item, &self.ledger.board, None, Vec::new());
        let mut new = json!({"title": item.title(), "body": stamp.around(&self.wishes.text(item)), "labels": item.labels()});
        let mut parent = self.parent(id).map(|parent| parent.id);
        let mut tries = 0;
        let number = loop {
            tries += 1;
            if let Some(fields) = new.as_object_mut() {
                fields.remove("parent_issue_id");
                fields.extend(parent.map(|parent| ("parent_issue_id".to_owned(), parent.into())));
            }
            match self.repository.post("/issues", &new).and_then(|reply| reply.json::<Issue>()) {
                Ok(issue) => {
                    self.ledger.writers.insert(issue.author.login().to_owned());
                    self.accept(&issue, &item.labels())?;
                    break issue.number;
                }
                // A parent takes only 100 sub-issues.
                Err(error) if error.code == "github-refused" && parent.is_some() => parent = None,
                Err(error)
                    if matches!(error.code, "github-down" | "github-reply")
                        && tries < CREATE_TRIES =>
                {
                    self.repository.client.back_off(tries)?;
                    self.ledger.refresh(self.repository)?;
                    self.ledger.probe(self.repository, true)?;
                    if let Some(made) = self
                        .ledger
                        .issues
                        .values()
                        .find(|issue| issue.stamp.as_ref() == Some(&stamp))
                    {
                        break made.number;
                    }
                }
                Err(error) => return Err(error),
            }
        };
        self.listed = None;
        self.pairs.insert(id, number);
        if let Some(issue) = self.ledger.issues.get(&number).cloned() {
            self.change(item, &issue)?;
        }
        Ok(number)
    }

    /// GitHub replaces an issue's labels as a whole, so it is read at the last moment.
    fn latest(&mut self, number: u64, will_comment: bool) -> Result<Known> {
        self.repository.client.wait_for_turn(will_comment)?;
        let is_fresh = self.listed.take().is_some_and(|listed| listed.elapsed() < FRESH);
        let known = match self.ledger.issues.get(&number).filter(|issue| is_fresh && issue.listed) {
            Some(issue) => Some(issue.clone()),
            None => self.ledger.fetch(self.repository, number)?,
        };
        known.ok_or_else(|| {
            Error::input("github-gone", format!("issue {number} is gone"))
                .hint("run `pmb mirror` again")
        })
    }

    fn update(&mut self, item: &Wanted, number: u64) -> Result<bool> {
        let is_due = |issue: &Known| !self.wishes.change(item, issue).remarks.is_empty();
        let issue = self.latest(number, self.ledger.issues.get(&number).is_some_and(is_due))?;
        if !self.wishes.may_write(item, &issue, self.reach) {
            return Ok(false);
        }
        if issue.stamp.as_ref().is_some_and(|stamp| stamp.id.parent() != item.card.id.parent()) {
            self.ledger.unlinked.insert(number);
        }
        self.change(item, &issue)
    }

    fn change(&mut self, item: &Wanted, issue: &Known) -> Result<bool> {
        let change = self.wishes.change(item, issue);
        if change == Change::default() {
            return Ok(false);
        }
        let said = self.remark(issue, &change.remarks)?;
        let path = format!("/issues/{}", issue.number);
        let mut fields = BTreeMap::<&str, Value>::new();
        fields.extend(change.title.map(|title| ("title", title.into())));
        fields.extend(change.labels.map(|labels| ("labels", labels.into())));
        if issue.stamp.is_some() {
            let stamp =
                self.wishes.stamp(item, &self.ledger.board, issue.stamp.as_ref(), said.clone());
            fields.insert("body", stamp.around(&self.wishes.text(item)).into());
        }
        if let Some(open) = change.open {
            if !open && !issue.open {
                self.repository.patch(&path, &json!({"state": "open"}))?.ok()?;
            }
            fields.insert("state", if open { "open" } else { "closed" }.into());
            fields.insert("state_reason", item.card.state.closed_as().unwrap_or("reopened").into());
        }
        if !fields.is_empty() {
            self.accept(&self.repository.patch(&path, &json!(fields))?.json()?, &item.labels())?;
        }
        if let Some(adopted) =
            self.ledger.issues.get_mut(&issue.number).filter(|issue| issue.stamp.is_none())
        {
            adopted.adopted = Some((item.card.state, said));
        }
        Ok(true)
    }

    /// Makes the remarks, and gives the keys of all that have been made.
    fn remark(&mut self, issue: &Known, due: &[Remark]) -> Result<Vec<String>> {
        let mut said = issue.said().to_vec();
        // A comment goes out before the stamp that records it, so a pass that stopped may have left one unrecorded.
        let is_accounted = !self.resumed
            && issue.stamp.as_ref().is_some_and(|stamp| stamp.clone == self.wishes.clone);
        let in_doubt =
            !due.is_empty() && !is_accounted && (self.resumed || issue.comments > said.len());
        let mut made = Vec::new();
        for comment in if in_doubt { self.repository.comments(issue.number)? } else { Vec::new() } {
            if let Some(key) = comment.body.as_deref().and_then(stamp::signature)
                && self.ledger.trusts(self.repository, &comment.author)?
            {
                made.push(key.to_owned());
            }
        }
        for Remark { key, text } in due {
            if !made.contains(key) {
                let comment = json!({"body": stamp::signed(key, &super::outgoing(text))});
                self.repository
                    .post(&format!("/issues/{}/comments", issue.number), &comment)?
                    .ok()?;
            }
            said.push(key.clone());
        }
        said.drain(..said.len().saturating_sub(REMEMBERED));
        Ok(said)
    }

    /// Takes note of an issue as a write left it. Without push access, GitHub drops labels and says nothing.
    fn accept(&mut self, issue: &Issue, labels: &[String]) -> Result<()> {
        self.ledger.learn(self.repository, issue)?;
        let Some(dropped) = labels.iter().find(|label| !issue.has_label(label)) else {
            return Ok(());
        };
        let message = format!(
            "GitHub dropped the label {dropped} from issue {}; labels take push access and the permission \"Issues: write\"",
            issue.number
        );
        Err(Error::input("github-permission", message)
            .hint("use the token of someone with write access"))
    }

    fn retire(&mut self, item: &Wanted, number: u64) -> Result<bool> {
        let (issue, kept) = (self.latest(number, false)?, self.pairs.get(&item.card.id));
        let Some((stamp, kept)) = issue.stamp.as_ref().zip(kept).filter(|_| issue.open) else {
            return Ok(false);
        };
        let change = json!({
            "body": stamp.around(&format!("Duplicate of #{kept}.")),
            "labels": labels::replaced(&issue.labels, &[]).unwrap_or(issue.labels.clone()),
            "state": "closed",
            "state_reason": "not_planned",
        });
        self.accept(&self.repository.patch(&format!("/issues/{number}"), &change)?.json()?, &[])
            .map(|()| true)
    }

    /// Makes sub-issues of the tasks that did not become one when they were created.
    pub fn finish(self) -> Result<()> {
        let mut is_supported = true;
        for number in self.ledger.unlinked.clone() {
            let task = self
                .ledger
                .issues
                .get(&number)
                .and_then(|issue| Some((issue.stamp.as_ref()?.id, issue.id)));
            if let Some((task, id)) =
                task.filter(|(task, _)| is_supported && task.kind() == Kind::Task)
            {
                let Some(parent) = self.parent(task) else { continue };
                let link = json!({"sub_issue_id": id, "replace_parent": true});
                let reply = self
                    .repository
                    .post(&format!("/issues/{}/sub_issues", parent.number), &link)?;
                is_supported = !reply.is_missing();
                // 422: it is one already, or the parent is full.
                if is_supported && reply.status != 422 {
                    reply.ok()?;
                }
            }
            self.ledger.unlinked.remove(&number);
        }
        self.ledger.in_doubt = false;
        Ok(())
    }
}
