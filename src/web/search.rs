//! The results of a search.

use serde_json::json;

use super::pages::{self, paged};
use super::site::Page;
use crate::board::Id;
use crate::error::Result;
use crate::project::Project;
use crate::view::search::{self, Hit};
use crate::view::status::Overview;

const HITS: usize = 100;

/// The item that the phrase names comes first, and then the open ones.
pub fn page(project: &Project, overview: &Overview, phrase: &str, number: usize) -> Result<Page> {
    let phrase = phrase.trim();
    let values = project.current(|board| {
        let mut hits = match phrase {
            "" => Vec::new(),
            phrase => search::search(board, phrase, None, 0)?.items,
        };
        let named = Id::parse(phrase);
        hits.sort_by_key(|hit| (Some(hit.summary.id) != named, hit.summary.status.is_closed()));
        let reader = search::Reader::new(board, phrase).ok();
        let hit = |hit: &Hit| {
            let excerpts = reader.iter().flat_map(|reader| reader.excerpts(hit)).take(3);
            let item = &hit.summary;
            json!({
                "id": item.id, "title": item.title, "kind": item.kind, "state": pages::state(overview.state_of(item)),
                "excerpts": excerpts.map(|excerpt| excerpt.pieces(160)).collect::<Vec<_>>(),
            })
        };
        Ok(json!({ "query": phrase, "hits": paged(hits.iter(), HITS, number, hit) }))
    })?;
    Ok(Page::new("search.html", "Search", values))
}
