//! Merging each file with its counterparts, wherever the sides have put them.

use std::collections::{BTreeMap, BTreeSet};

use super::lines::{self, Additions, Text};
use super::state::{self, Winner};
use super::{Conflict, Three, item};
use crate::board::{Id, Item, Kind, Place};
use crate::diff::lineage::Items;
use crate::edit::{Draft, links};
use crate::error::Result;
use crate::markdown;
use crate::tree::{Tree, path};

#[derive(PartialEq)]
enum Content {
    Absent,
    Bytes(Vec<u8>),
    /// A link, or a file past the size limit, known only by its fingerprint.
    Unread(Option<Vec<u8>>),
}

impl Content {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Absent => Some(""),
            Self::Bytes(bytes) => {
                str::from_utf8(bytes).ok().filter(|text| !text.contains(lines::SLOT))
            }
            Self::Unread(_) => None,
        }
    }
}

/// Where each item lies on the merged board.
struct Homes(BTreeMap<Id, Place>);

impl Homes {
    fn new(items: &Three<Items>) -> Self {
        let ids: BTreeSet<Id> =
            items.each().all().into_iter().flat_map(Items::keys).copied().collect();
        let mut homes: BTreeMap<Id, Place> = BTreeMap::new();
        for id in ids {
            let Three { ancestor, upstream, local } = items.each().map(|side| side.get(&id));
            let leader = match upstream.zip(local) {
                Some((there, here)) if there.status != here.status => {
                    if state::winner(ancestor, there, here) == Winner::Local {
                        local
                    } else {
                        upstream
                    }
                }
                Some((there, _))
                    if ancestor.is_some_and(|old| old.place.filed != there.place.filed) =>
                {
                    upstream
                }
                Some((there, _)) if ancestor.is_some_and(|old| old.place == there.place) => local,
                _ => upstream.or(local).or(ancestor),
            };
            let Some(place) = leader.map(|item| item.place) else { continue };
            let milestone = id
                .parent()
                .filter(|_| id.kind() == Kind::Task)
                .and_then(|parent| homes.get(&parent));
            homes.insert(
                id,
                Place { shelf: milestone.map_or(place.shelf, |home| home.shelf), ..place },
            );
        }
        Self(homes)
    }

    /// Where a path leads on the merged board. What is no item follows its milestone.
    fn of(&self, file: &str) -> String {
        let moved = Place::around(file).and_then(|place| {
            Some(format!(
                "{}{}",
                self.0.get(&place.id)?.extent(),
                path::below(file, &place.extent())?
            ))
        });
        moved.unwrap_or_else(|| file.to_owned())
    }

    /// A side's files by where they go. A stale copy of an item stays where it is.
    fn sources(&self, tree: &dyn Tree) -> Result<BTreeMap<String, String>> {
        let mut files = tree.files("")?;
        files.sort_by_cached_key(|file| Place::around(file).map(Place::precedence));
        let mut sources = BTreeMap::new();
        for file in files {
            let home = Some(self.of(&file)).filter(|home| !sources.contains_key(home));
            sources.entry(home.unwrap_or_else(|| file.clone())).or_insert(file);
        }
        Ok(sources)
    }

    /// What a file holds, with its links as they must be once it lies at `home`.
    fn content(&self, tree: &dyn Tree, file: &str, home: &str) -> Content {
        let Ok(Some(bytes)) = tree.read(file) else {
            return Content::Unread(tree.fingerprint(file));
        };
        let is_prose = file.ends_with(".md") && !file.starts_with("templates/");
        let Some(text) = str::from_utf8(&bytes).ok().filter(|_| is_prose) else {
            return Content::Bytes(bytes);
        };
        let follow = |link: markdown::Link| {
            let target = self.of(&path::resolve(file, &link.path));
            (path::resolve(home, &link.path) != target)
                .then(|| links::retarget(&link, home, &target))
        };
        Content::Bytes(
            markdown::splice(text, markdown::links(text).into_iter().filter_map(follow))
                .into_bytes(),
        )
    }
}

/// Turns the upstream draft into the merged files.
pub fn merge(drafts: &mut Three<Draft>, items: &Three<Items>) -> Result<Vec<Conflict>> {
    let homes = Homes::new(items);
    let before = drafts.upstream.clone();
    let trees = Three {
        ancestor: drafts.ancestor.tree(),
        upstream: before.tree(),
        local: drafts.local.tree(),
    };
    let sources = trees.try_map(|tree| homes.sources(tree))?;
    let (files, mut conflicts) = (drafts.upstream.files(), Vec::new());
    for home in sources.each().all().into_iter().flat_map(BTreeMap::keys).collect::<BTreeSet<_>>() {
        let read = |tree, sources: &BTreeMap<String, String>| {
            sources.get(home).map_or(Content::Absent, |file| homes.content(tree, file, home))
        };
        let contents = Three {
            ancestor: read(trees.ancestor, &sources.ancestor),
            upstream: read(trees.upstream, &sources.upstream),
            local: read(trees.local, &sources.local),
        };
        if let Some(file) = sources.upstream.get(home).filter(|file| *file != home) {
            files.rename(file, home);
        }
        let mut dispute = |reason: String| {
            conflicts.push(Conflict {
                id: Place::of(home).map(|place| place.id),
                path: home.clone(),
                reason,
            });
        };
        match contents.each().agreed() {
            Some(Content::Absent) => files.remove(home),
            Some(Content::Bytes(bytes))
                if files.read(home).ok().flatten().as_ref() == Some(bytes) => {}
            Some(Content::Bytes(bytes)) => files.write(home, bytes.clone()),
            Some(unread) if *unread == contents.upstream => {}
            Some(Content::Unread(_)) => dispute(UNREAD.into()),
            None => match merge_texts(home, &contents, items) {
                Some(Text { text, mut disputes }) => {
                    files.write(home, text);
                    disputes.dedup();
                    if !disputes.is_empty() {
                        dispute(disputes.join("; "));
                    }
                }
                None => dispute("both sides changed it, and it is not text".into()),
            },
        }
    }
    Ok(conflicts)
}

/// The reason given for a local link or large file, which no change set can carry.
pub const UNREAD: &str = "it is a link or larger than 8 MiB, so only git can bring it in";

fn merge_texts(home: &str, contents: &Three<Content>, items: &Three<Items>) -> Option<Text> {
    let texts = Three {
        ancestor: contents.ancestor.text()?,
        upstream: contents.upstream.text()?,
        local: contents.local.text()?,
    };
    if contents.upstream == Content::Absent || contents.local == Content::Absent {
        return Some(Text::disputed(
            texts.upstream,
            texts.local,
            "one side deleted it, and the other changed it",
        ));
    }
    let is_new = contents.ancestor == Content::Absent;
    let known = Place::of(home).map(|place| items.each().map(|side| side.get(&place.id)));
    if let Some(Three { ancestor, upstream: Some(upstream), local: Some(local) }) = known {
        let reread = |item: &Item, text: &str| Item::parse(item.place, text.to_owned());
        let old = ancestor.filter(|_| !is_new).map(|item| reread(item, texts.ancestor));
        let (there, here) = (reread(upstream, texts.upstream), reread(local, texts.local));
        // A tombstone repeats the title of the item that moved away.
        let retitled = |id| {
            let mut listed = items
                .local
                .values()
                .filter(|item| item.id == id || item.former_ids().contains(&id));
            listed
                .any(|item| items.ancestor.get(&item.id).is_some_and(|old| old.title != item.title))
        };
        if there.flaw.is_none() && here.flaw.is_none() {
            return Some(item::merge(
                old.as_ref(),
                &there,
                &here,
                state::winner(ancestor, upstream, local),
                &retitled,
            ));
        }
    }
    // Two additions to the configuration, or to a file that cannot be read, may not make sense together.
    let is_prose = home.ends_with(".md") && known.is_none() && !is_new;
    Some(lines::merge(texts, if is_prose { Additions::KeepBoth } else { Additions::Dispute }))
}
