//! What an operation changes: the only input to the journal, to `--dry-run` and to `changed`.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::error::Result;
use crate::tree::{self, Overlay, Pending, shown};

/// The moves happen first, then the writes. No move's target existed before.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChangeSet {
    pub moves: Vec<Move>,
    pub writes: Vec<Write>,
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Move {
    pub from: String,
    pub to: String,
}

/// A file made, replaced or removed. `before` is what its path holds once the moves are done.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    pub path: String,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

impl ChangeSet {
    /// What turns an overlay's base into the overlay.
    pub fn of(overlay: &Overlay) -> Result<Self> {
        let (base, mut changes) = (overlay.base(), Self::default());
        let mut origins = BTreeMap::new();
        for (path, pending) in overlay.pending() {
            if let Pending::Moved { origin } | Pending::Written { origin: Some(origin), .. } =
                pending
                && overlay.pending().get(origin) == Some(&Pending::Gone)
                && base.node(origin)?.is_some()
                && base.node(path)?.is_none()
                && !origins.contains_key(origin.as_str())
            {
                origins.insert(origin.as_str(), path.as_str());
                changes.moves.push(Move { from: origin.clone(), to: path.clone() });
            }
        }
        let moved_here: BTreeMap<&str, &str> =
            origins.iter().map(|(from, to)| (*to, *from)).collect();
        for (path, pending) in overlay.pending() {
            let origin = moved_here.get(path.as_str());
            let after = match pending {
                Pending::Gone if origins.contains_key(path.as_str()) => continue,
                Pending::Moved { .. } if origin.is_some() => continue,
                Pending::Gone => None,
                Pending::Moved { origin } => base.read(origin)?,
                Pending::Written { bytes, .. } => Some(bytes.clone()),
            };
            let before = base.read(origin.map_or(path, |origin| origin))?;
            if before != after {
                tree::within_limit(path, after.as_ref().map_or(0, |bytes| bytes.len() as u64))?;
                changes.writes.push(Write { path: path.clone(), before, after });
            }
        }
        Ok(changes)
    }

    /// Makes the changes in memory.
    pub fn apply_to(self, overlay: &mut Overlay) {
        for Move { from, to } in &self.moves {
            overlay.rename(from, to);
        }
        for Write { path, after, .. } in self.writes {
            match after {
                Some(bytes) => overlay.write(&path, bytes),
                None => overlay.remove(&path),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.moves.is_empty() && self.writes.is_empty()
    }

    /// Every path that changes, both ends of a move included.
    pub fn paths(&self) -> BTreeSet<&str> {
        let moved = self.moves.iter().flat_map(|step| [&step.from, &step.to]);
        moved.chain(self.writes.iter().map(|write| &write.path)).map(String::as_str).collect()
    }

    /// The changes as a unified diff.
    pub fn diff(&self) -> String {
        let mut diff: String = self
            .moves
            .iter()
            .map(|step| format!("rename {} -> {}\n", shown(&step.from), shown(&step.to)))
            .collect();
        for Write { path, before, after } in &self.writes {
            let name = |side: &str, bytes: &Option<Vec<u8>>| {
                if bytes.is_some() { format!("{side}/{}", shown(path)) } else { "/dev/null".into() }
            };
            let [old, new] = [before, after]
                .map(|bytes| String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()));
            let lines = similar::TextDiff::configure()
                .timeout(Duration::from_secs(1))
                .diff_lines(old.as_ref(), new.as_ref());
            diff += &lines.unified_diff().header(&name("a", before), &name("b", after)).to_string();
        }
        diff
    }
}
