//! A folder of a commit as a [`Tree`], read with no checkout.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Oid, Repo};
use crate::error::Result;
use crate::tree::{self, Entry, Node, Tree, path};

type Listing = HashMap<String, (Oid, Node)>;

pub struct GitTree {
    repo: Repo,
    root: Option<Oid>,
    listings: Mutex<HashMap<Oid, Arc<Listing>>>,
}

impl GitTree {
    pub(super) fn new(repo: Repo, root: Option<Oid>) -> Self {
        Self { repo, root, listings: Mutex::default() }
    }

    fn find(&self, path: &str) -> Result<Option<(Oid, Node)>> {
        if path.is_empty() {
            return Ok(self.root.map(|root| (root, Node::Folder)));
        }
        Ok(self.listing(path::parent(path))?.get(path::name(path)).copied())
    }

    fn listing(&self, folder: &str) -> Result<Arc<Listing>> {
        let Some((id, Node::Folder)) = self.find(folder)? else { return Ok(Arc::default()) };
        let mut listings = self.listings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(listing) = listings.get(&id) {
            return Ok(listing.clone());
        }
        let repository = self.repo.raw();
        let mut listing = Listing::new();
        for entry in repository.find_tree(id).iter().flatten() {
            let node = match entry.filemode() & 0o170_000 {
                0o040_000 => Node::Folder,
                0o100_000 => Node::File,
                _ => Node::Other,
            };
            listing.extend(
                str::from_utf8(entry.name_bytes())
                    .ok()
                    .filter(|name| path::is_inside(name))
                    .map(|name| (name.to_owned(), (entry.id(), node))),
            );
        }
        Ok(listings.entry(id).or_insert(Arc::new(listing)).clone())
    }
}

impl Tree for GitTree {
    fn list(&self, folder: &str) -> Result<Vec<Entry>> {
        Ok(self
            .listing(folder)?
            .iter()
            .map(|(name, (_, node))| Entry { name: name.clone(), node: *node })
            .collect())
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        match self.find(path)? {
            None => Ok(None),
            Some((id, Node::File)) => {
                let repository = self.repo.raw();
                let blob = repository.find_blob(id)?;
                tree::within_limit(path, blob.size() as u64)?;
                Ok(Some(blob.content().to_vec()))
            }
            Some(_) => Err(tree::not_a_file(path)),
        }
    }

    fn node(&self, path: &str) -> Result<Option<Node>> {
        Ok(self.find(path)?.map(|(_, node)| node))
    }

    fn fingerprint(&self, path: &str) -> Option<Vec<u8>> {
        self.find(path).ok()?.map(|(id, _)| id.as_bytes().to_vec())
    }
}
