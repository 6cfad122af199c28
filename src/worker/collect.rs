//! Taking what an attempt left in its workspace.

use super::attempt::{TaskRun, places_of};
use super::guards::Guards;
use crate::board::TaskType;
use crate::error::Result;
use crate::git::{CommitId, RepoPath, TreeId};
use crate::runs::Entry;
use crate::scope::Scope;
use crate::workspace::Snapshot;
use crate::{markdown, text};

impl TaskRun<'_> {
    /// Takes the workspace's files as the work so far, less all that may not change, and says what was wrong with them.
    pub fn collect(&mut self) -> Result<Vec<String>> {
        let (tools, repo, id) = (self.tools, self.tools.repo, self.task.id);
        let scope = Scope::new(&self.task.facts.scope)?;
        self.workspace.count_as_work(|file| scope.spells_out(file))?;
        let Snapshot { tree: whole, refusals, ignored } =
            self.workspace.snapshot(id, &places_of(&tools.lane.source, self.task))?;
        let mut violations: Vec<String> =
            refusals.iter().map(|refusal| markdown::escape(refusal)).collect();
        self.keep_ignored(whole, ignored)?;

        let mut tree = repo.with_paths_from(whole, self.start, &[tools.project.board_path()])?;
        if self.task.facts.task_type == TaskType::Research {
            tree = repo.tree_id(self.start)?;
        }
        if let Some((tests, frozen)) = &self.history.tests {
            let mut edited = repo.changed_paths(*tests, tree)?;
            edited.retain(|file| frozen.contains(file));
            for file in &edited {
                let file = markdown::code(&tools.lane.source.relative(file));
                violations.push(format!(
                    "{file} is a test that you may not edit; that change was undone."
                ));
            }
            tree = repo.with_paths_from(tree, *tests, &edited)?;
        }
        let found = self.guards().inspect(self.start, tree)?;
        self.tree = repo.with_paths_from(
            tree,
            self.start,
            &[&found.forbidden[..], &found.dropped].concat(),
        )?;
        if self.tree != whole {
            let name = tools.lane.saved.keep(id, self.commit_privately(whole)?)?;
            if self.tree == repo.with_paths_from(whole, self.start, &found.dropped)? {
                let dropped = text::shorten(&text::commas(&found.dropped), 200);
                tools.reporter.notice(format!(
                    "what tools left in the work of {id} ({dropped}) is set aside in {name}"
                ));
            } else {
                tools.reporter.notice(format!(
                    "{id} changed files that it may not; they are set aside in {name}"
                ));
            }
        }
        self.save_work()?;
        self.workspace.vacate()?;
        violations.extend(found.violations);
        let scope_kept = violations.is_empty();
        tools.reporter.logs.record(id, Entry::Collected { item: id.to_string(), scope_kept });
        Ok(violations)
    }

    pub fn guards(&self) -> Guards<'_> {
        let tools = self.tools;
        Guards {
            workspaces: &tools.lane.prover.workspaces,
            task: self.task,
            protect: [&tools.config.protect[..], &self.unit.item.facts.protect].concat(),
            litter: self.litter,
            fixed_by_hooks: &self.history.fixed_by_hooks,
        }
    }

    /// Saves the files within the scope that git ignores, since they reach no commit.
    fn keep_ignored(&mut self, tree: TreeId, mut ignored: Vec<RepoPath>) -> Result<()> {
        let (tools, id) = (self.tools, self.task.id);
        let scope = Scope::new(&self.task.facts.scope)?;
        ignored.retain(|file| scope.is_empty() || scope.matches(tools.lane.source.relative(file)));
        if ignored.is_empty() {
            return Ok(());
        }
        let commit = self.commit_privately(self.workspace.with_files(tree, &ignored)?)?;
        let name = tools.lane.saved.keep(id, commit)?;
        let files = text::shorten(&text::commas(&ignored), 200);
        tools.reporter.notice(format!(
            "git ignores {files}, which {id} wrote, so that is left out and kept in {name}"
        ));
        self.history.ignored.extend(ignored);
        Ok(())
    }

    /// A sentence for each file that git ignored, and that the scope or the change names.
    pub fn missed_files(&self) -> Result<Vec<String>> {
        let source = &self.tools.lane.source;
        if self.history.ignored.is_empty() {
            return Ok(Vec::new());
        }
        let scope = Scope::new(&self.task.facts.scope)?;
        let changes =
            source.repo.file_changes(source.repo.tree_id(self.start)?, self.tree, false)?;
        let mut missed = Vec::new();
        for file in &self.history.ignored {
            let name = source.relative(file);
            let stem = file.as_path().file_stem().unwrap_or_default().to_string_lossy();
            let is_named = scope.spells_out(&name)
                || changes.iter().any(|change| change.added.contains(&*stem));
            if is_named && source.repo.entry(self.tree, file)?.is_none() {
                missed.push(format!(
                    "It wrote {name}, which git ignores, so that file is not in the commit."
                ));
            }
        }
        Ok(missed)
    }

    /// Puts the work so far into its ref. Returns its commit, or the start if there is no work.
    pub fn save_work(&mut self) -> Result<CommitId> {
        let repo = self.tools.repo;
        if self.tree == repo.tree_id(self.start)? {
            self.history.work = None;
            return Ok(self.start);
        }
        if let Some(saved) = self.history.work.map(|work| repo.commit(work)).transpose()?
            && (saved.tree, &saved.parents[..]) == (self.tree, &[self.start][..])
        {
            return Ok(saved.id);
        }
        let commit = self.commit_privately(self.tree)?;
        repo.set_ref(&self.tools.lane.saved.unfinished(self.task.id), commit)?;
        self.history.work = Some(commit);
        Ok(commit)
    }

    fn commit_privately(&self, tree: TreeId) -> Result<CommitId> {
        self.tools.repo.private_commit(
            tree,
            &[self.start],
            &format!("Unfinished work on {}", self.task.id),
        )
    }
}
