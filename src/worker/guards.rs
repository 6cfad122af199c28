//! Looking over an attempt's change for what no check would see.

use std::collections::BTreeSet;

use crate::board::Item;
use crate::error::Result;
use crate::git::{CommitId, FileChange, RepoPath, TreeId};
use crate::scope::Scope;
use crate::ship::leak_in;
use crate::tree::path;
use crate::verify::{secrets, shell};
use crate::workspace::{Workspaces, installs};
use crate::{markdown, text};

/// The empty files that an agent's sandbox mounts over, and leaves behind when it is killed.
const PLACEHOLDERS: [&str; 18] = [
    ".bash_profile",
    ".bashrc",
    ".claude",
    ".codex",
    ".agents",
    ".gemini",
    ".gitconfig",
    ".gitmodules",
    ".idea",
    ".mcp.json",
    ".profile",
    ".ripgreprc",
    ".vscode",
    ".zprofile",
    ".zshrc",
    "HEAD",
    "objects",
    "refs",
];

/// What one task may change.
pub struct Guards<'g> {
    pub workspaces: &'g Workspaces<'g>,
    pub task: &'g Item,
    /// The globs that the project and the milestone protect.
    pub protect: Vec<String>,
    /// The files that the gates wrote in the rehearsal.
    pub litter: &'g [RepoPath],
    /// The files that the user's hooks have changed. They need not be in the scope.
    pub fixed_by_hooks: &'g BTreeSet<RepoPath>,
}

/// What the guards make of a change.
#[derive(Debug, Default)]
pub struct Inspection {
    /// Why it cannot count.
    pub violations: Vec<String>,
    /// The files that must go back to how they were.
    pub forbidden: Vec<RepoPath>,
    /// The files that are nobody's work, and are left out without blame.
    pub dropped: Vec<RepoPath>,
    pub lines: usize,
}

impl Guards<'_> {
    /// Judges the change from `start` to `tree`, the board aside.
    pub fn inspect(&self, start: CommitId, tree: TreeId) -> Result<Inspection> {
        let (source, config) = (&self.workspaces.source, &self.workspaces.config);
        let (old, new) = (source.code(start)?, source.code(tree)?);
        let scope = Scope::new(&self.task.facts.scope)?;
        let mut changes = source.repo.file_changes(old, new, false)?;
        // A lock file goes where its manifest goes, so those are judged last.
        changes.sort_by_key(|change| installs::manifest_of(&change.path.text()).is_some());

        let rules = Rules {
            guards: self,
            old,
            new,
            scope,
            protect: Scope::new(&self.protect)?,
            gate_scripts: self.gate_scripts()?,
            copied: self.workspaces.copied_files()?,
        };
        let mut found = Inspection::default();
        let (mut complaints, mut accepted) = (Vec::new(), Vec::new());
        for change in &changes {
            let follows_manifest = has_manifest_among(&change.path, &accepted);
            if !follows_manifest && rules.is_litter(change)? {
                found.dropped.push(change.path.clone());
            } else if !follows_manifest && has_manifest_among(&change.path, &found.forbidden) {
                found.forbidden.push(change.path.clone());
            } else if let Some(complaint) = rules.complaint(change, follows_manifest)? {
                found.forbidden.push(change.path.clone());
                complaints.push(complaint);
            } else {
                accepted.push(change.path.clone());
                found.lines += change.added.lines().count() + change.removed.lines().count();
                let has_line =
                    |start: &str| change.added.lines().any(|line| line.starts_with(start));
                if has_line("<<<<<<< ") && has_line(">>>>>>> ") {
                    let file = markdown::code(&source.relative(&change.path));
                    found.violations.push(format!("{file} still holds conflict markers."));
                }
            }
        }
        found.violations.extend(summarised(complaints));
        let most = config.limits.changed_files;
        if accepted.len() > most {
            found.violations.push(format!(
                "It changes {} files, and the limit is {most} (`limits.changed_files`). Keep generated files out of git.",
                accepted.len()
            ));
        }
        Ok(found)
    }

    /// The files that the gates run as programs, as far as their words show.
    fn gate_scripts(&self) -> Result<Scope> {
        let mut scripts = Vec::new();
        for gate in &self.workspaces.config.gates {
            let from = path::join(gate.dir.as_deref().unwrap_or_default(), "-");
            for call in shell::calls(&gate.run) {
                scripts.extend(
                    call.script()
                        .map(|script| path::resolve(&from, script))
                        .filter(|file| path::is_inside(file)),
                );
            }
        }
        Scope::new(&scripts)
    }
}

/// The guards, for one change.
struct Rules<'r> {
    guards: &'r Guards<'r>,
    old: TreeId,
    new: TreeId,
    scope: Scope,
    protect: Scope,
    gate_scripts: Scope,
    copied: Vec<String>,
}

impl Rules<'_> {
    fn is_litter(&self, change: &FileChange) -> Result<bool> {
        let source = &self.guards.workspaces.source;
        let file = source.relative(&change.path);
        if self.scope.spells_out(&file) {
            return Ok(false);
        }
        let is_placeholder = file.split('/').any(|part| PLACEHOLDERS.contains(&part));
        if change.is_new
            && is_placeholder
            && let Some(entry) = source.repo.entry(self.new, &change.path)?
            && entry.is_file()
            && source.repo.size(entry)? == 0
        {
            return Ok(true);
        }
        let is_outside = !self.scope.is_empty() && !self.scope.matches(&file);
        if self.guards.litter.contains(&change.path) {
            return Ok(is_outside || (change.is_new && self.scope.is_empty()));
        }
        if !is_outside || !change.is_new {
            return Ok(false);
        }
        // Reports often have another name each time, in a folder that is only theirs.
        for folder in path::and_above(path::parent(&change.path.text())) {
            let holds_litter = self.guards.litter.iter().any(|litter| litter.is_within(folder));
            if holds_litter && source.repo.entry(self.old, folder)?.is_none() {
                return Ok(true);
            }
        }
        let pattern = |file: &RepoPath| file.text().replace(char::is_numeric, "");
        Ok(self.guards.litter.iter().any(|litter| pattern(litter) == pattern(&change.path)))
    }

    /// Why a file may not change so.
    fn complaint(&self, change: &FileChange, follows_manifest: bool) -> Result<Option<String>> {
        let source = &self.guards.workspaces.source;
        let (repo, scope) = (&source.repo, &self.scope);
        let file = source.relative(&change.path);
        let is_guarded = |by: &Scope| by.matches(&file) && !scope.names(&file, by);
        let needs_no_scope = scope.is_empty()
            || follows_manifest
            || self.guards.fixed_by_hooks.contains(&change.path);
        let complaint = if !needs_no_scope && !scope.matches(&file) {
            "is outside the task's scope"
        } else if is_guarded(&self.protect) {
            "is protected"
        } else if is_guarded(&self.gate_scripts) && !change.is_new {
            "is a gate's own script, and the task's scope does not name it"
        } else if change.is_submodule
            && change.is_new
            && repo.entry(self.old, ".gitmodules")? == repo.entry(self.new, ".gitmodules")?
        {
            "is a git repository of its own"
        } else if change.is_new && self.is_copy(change)? {
            "is the same as a `copy` file, which is never committed"
        } else {
            return self.leak(change, scope.spells_out(&file));
        };
        Ok(Some(format!("{file} {complaint}")))
    }

    fn leak(&self, change: &FileChange, is_named: bool) -> Result<Option<String>> {
        let is_planned = is_named && secrets::may_hold_plain_settings(&change.path.text());
        if leak_in(change, is_planned).is_none() {
            return Ok(None);
        }
        // A file that only moved adds nothing that the repository did not hold.
        let with_moves =
            self.guards.workspaces.source.repo.file_changes(self.old, self.new, true)?;
        Ok(with_moves
            .iter()
            .filter(|moved| moved.path == change.path)
            .find_map(|moved| leak_in(moved, is_planned)))
    }

    fn is_copy(&self, change: &FileChange) -> Result<bool> {
        let source = &self.guards.workspaces.source;
        let Some(entry) =
            source.repo.entry(self.new, &change.path)?.filter(|entry| entry.is_file())
        else {
            return Ok(false);
        };
        if self.copied.is_empty() || change.added.trim().is_empty() {
            return Ok(false);
        }
        let size = source.repo.size(entry)? as u64;
        for original in self.copied.iter().map(|name| source.project_dir().join(name)) {
            if original.metadata().is_ok_and(|file| file.len() == size)
                && source.repo.is_same_file(entry, &original)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Whether `file` is a lock file, and one of `files` is a manifest that it is made from.
fn has_manifest_among(file: &RepoPath, files: &[RepoPath]) -> bool {
    let lock = file.text();
    let Some(manifest) = installs::manifest_of(&lock) else { return false };
    files
        .iter()
        .any(|other| path::name(&other.text()) == manifest && other.is_within(path::parent(&lock)))
}

fn summarised(mut complaints: Vec<String>) -> Vec<String> {
    const MOST: usize = 10;
    let more = complaints.len().saturating_sub(MOST);
    complaints.truncate(MOST);
    let mut listed: Vec<String> = complaints
        .iter()
        .map(|complaint| {
            format!("{}; that change was undone.", markdown::escape(&text::one_line(complaint)))
        })
        .collect();
    if more > 0 {
        listed.push(format!("The same goes for {more} more files."));
    }
    listed
}
