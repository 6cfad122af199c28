//! Looking over an attempt's change for what no check would see.

use super::checks::Check;
use super::jobs::Parcel;
use super::session::Session;
use crate::board::Item;
use crate::error::Result;
use crate::git::{FileChange, Oid};
use crate::scope::Scope;
use crate::ship::leak_in;
use crate::tree::path;
use crate::verify::{self, FileDiff};
use crate::{markdown, text};

/// What the guards make of a change.
#[derive(Debug, Default)]
pub struct Inspection {
    /// Why it cannot count.
    pub violations: Vec<String>,
    /// The files that must go back to how they were, from the top of the repository.
    pub forbidden: Vec<String>,
    /// Why passing checks would not prove it.
    pub doubts: Vec<String>,
    pub lines: usize,
}

impl Session<'_> {
    /// Judges the change from `start` to `tree`, the board aside.
    pub fn inspect(
        &self,
        parcel: &Parcel,
        task: &Item,
        start: Oid,
        tree: Oid,
    ) -> Result<Inspection> {
        let (old, new) = (self.code(start)?, self.code(tree)?);
        let (scope, protect) =
            (Scope::new(&task.facts.scope)?, Scope::new(&self.protected(parcel))?);
        let gates = Scope::new(
            &self
                .config
                .gates
                .iter()
                .flat_map(|gate| scripts_run_by(&gate.run, gate.dir.as_deref()))
                .collect::<Vec<_>>(),
        )?;
        let own_checks = Check::own(task.id, &task.facts.verify);
        let own_scripts = Scope::new(
            &own_checks
                .iter()
                .flat_map(|check| scripts_run_by(&check.step.run, None))
                .collect::<Vec<_>>(),
        )?;
        let copied = self.copied_files()?;
        let changes = self.repo.file_changes(old, new, false)?;
        let mut found = Inspection {
            lines: changes
                .iter()
                .map(|change| change.added.lines().count() + change.removed.lines().count())
                .sum(),
            ..Inspection::default()
        };
        let mut complaints = Vec::new();
        for change in &changes {
            let file = self.here(&change.path);
            let guarded = |by: &Scope| by.matches(&file) && !scope.names(&file, by);
            let complaint = if !scope.is_empty() && !scope.matches(&file) {
                Some(format!("{file} is outside the task's scope"))
            } else if guarded(&protect) {
                Some(format!("{file} is protected"))
            } else if guarded(&gates) && !change.is_new {
                Some(format!(
                    "{file} is a gate's own script, and the task's scope does not name it"
                ))
            } else if change.is_repository
                && change.is_new
                && self.repo.entry(old, ".gitmodules") == self.repo.entry(new, ".gitmodules")
            {
                Some(format!("{file} is a git repository of its own"))
            } else if change.is_new
                && copied.iter().any(|copy| self.is_copy_of(copy, new, &change.path))
            {
                Some(format!("{file} is the same as a `copy` file, which is never committed"))
            } else {
                leak_in(change).filter(|_| self.leaks_even_if_moved(old, new, &change.path))
            };
            found.forbidden.extend(complaint.is_some().then(|| change.path.clone()));
            complaints.extend(complaint);
            if guarded(&own_scripts) && !change.is_new {
                found.doubts.push(format!("It changes {file}, which its own check runs."));
            }
            if change.added.lines().any(|line| line.starts_with("<<<<<<< "))
                && change.added.lines().any(|line| line.starts_with(">>>>>>> "))
            {
                found
                    .violations
                    .push(format!("{} still holds conflict markers.", markdown::code(&file)));
            }
        }
        found.violations.extend(summarised(complaints));
        let most = self.config.limits.changed_files;
        if changes.len() - found.forbidden.len() > most {
            found.violations.push(format!("It changes {} files, and the limit is {most} (`limits.changed_files`). Keep generated files out of git.", changes.len()));
        }
        let weakened =
            verify::weakened_tests(&changes.into_iter().map(as_diff).collect::<Vec<_>>());
        found.doubts.extend(weakened.iter().map(|reason| format!("It {reason}.")));
        Ok(found)
    }

    /// The globs that the project and the milestone protect.
    pub fn protected(&self, parcel: &Parcel) -> Vec<String> {
        [&self.config.protect, &parcel.item.facts.protect].into_iter().flatten().cloned().collect()
    }

    /// A file that only moved adds nothing that the repository did not hold.
    fn leaks_even_if_moved(&self, old: Oid, new: Oid, file: &str) -> bool {
        self.repo.file_changes(old, new, true).map_or(true, |changes| {
            changes.iter().any(|change| change.path == file && leak_in(change).is_some())
        })
    }

    fn is_copy_of(&self, copy: &str, tree: Oid, file: &str) -> bool {
        let content = self
            .repo
            .entry(tree, file)
            .and_then(|blob| Some(self.repo.raw().find_blob(blob).ok()?.content().to_vec()));
        content.is_some_and(|content| {
            !content.trim_ascii().is_empty()
                && std::fs::read(self.project.dir.join(copy))
                    .is_ok_and(|original| original == content)
        })
    }
}

fn as_diff(change: FileChange) -> FileDiff {
    FileDiff {
        path: change.path,
        deleted: change.is_deleted,
        added: change.added,
        removed: change.removed,
    }
}

fn summarised(mut complaints: Vec<String>) -> Vec<String> {
    const MOST: usize = 10;
    let more = complaints.len().saturating_sub(MOST);
    complaints.truncate(MOST);
    let listed = complaints.into_iter().map(|complaint| {
        format!("{}; that change was undone.", markdown::escape(&text::one_line(&complaint)))
    });
    listed.chain((more > 0).then(|| format!("The same goes for {more} more files."))).collect()
}

/// The files that a shell command runs as programs, as far as its words show.
fn scripts_run_by(command: &str, dir: Option<&str>) -> Vec<String> {
    const INTERPRETERS: [&str; 12] = [
        "sh", "bash", "dash", "zsh", ".", "source", "python", "python3", "node", "ruby", "perl",
        "exec",
    ];
    let from = path::join(dir.unwrap_or_default(), "-");
    let program = |part: &str| {
        let mut words = part
            .split_whitespace()
            .map(|word| word.trim_matches(['"', '\'']))
            .skip_while(|word| word.contains('=') || *word == "!");
        let first = words.next()?;
        let script = if INTERPRETERS.contains(&first) {
            words.find(|word| !word.starts_with('-'))?
        } else {
            Some(first).filter(|first| first.contains('/'))?
        };
        Some(path::resolve(&from, script)).filter(|file| {
            path::is_inside(file)
                && !script.starts_with('/')
                && !file.contains(['*', '?', '[', '{', '\\'])
        })
    };
    command.split(['&', '|', ';', '\n', '(', ')']).filter_map(program).collect()
}

#[cfg(test)]
mod tests {
    use super::scripts_run_by;

    #[test]
    fn scripts_are_told_from_the_files_that_a_command_only_reads() {
        assert_eq!(
            scripts_run_by(
                "CI=1 ./ci/gate.sh && sh -e lint.sh | grep -q ok src/a.txt; /bin/true",
                None
            ),
            ["ci/gate.sh", "lint.sh"]
        );
        assert_eq!(scripts_run_by("node ../check.js", Some("mobile")), ["check.js"]);
        assert!(scripts_run_by("cargo test", None).is_empty());
    }
}
