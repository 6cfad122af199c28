//! Arrows between the rows of a list, in upright lanes beside it, as `git log --graph` has them.
//!
//! Rows that lead to the same rows share a lane, so a fan or a whole phase takes one. Each row gets strokes of its
//! own that run on to its lower edge, so the picture holds however the row's text wraps.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::RangeInclusive;

use serde::Serialize;

/// More would leave a phone no room for titles, and could not be followed by eye.
const MOST_LANES: usize = 12;
const LANE: usize = 9;
/// Between the nearest lane and the rows: room for a bend and an arrowhead.
const MARGIN: usize = 14;
/// Beyond any row's lower edge, where its picture is cut.
const BOTTOM: usize = 9999;

/// From one row to another, by their positions.
#[derive(Debug, Clone, Copy)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub mark: Mark,
}

/// A later one is drawn over an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    After,
    Plain,
    Critical,
    /// In a cycle, or from something that does not exist.
    Broken,
}

pub struct Drawing {
    pub width: usize,
    /// For each row, an SVG path for each mark.
    pub rows: Vec<BTreeMap<Mark, String>>,
}

/// Arrows from each of some rows to each of some others. They all point down, or there is only one.
struct Bundle {
    sources: BTreeSet<usize>,
    targets: BTreeSet<usize>,
    arrows: Vec<Arrow>,
}

impl Bundle {
    /// The half rows that it takes. An arrow ends in the half that it comes from, so the next can start in the other.
    fn span(&self) -> RangeInclusive<usize> {
        let rows = || self.sources.iter().chain(&self.targets).copied();
        let (top, bottom) = (rows().min().unwrap_or(0), rows().max().unwrap_or(0));
        if top == bottom { 2 * top..=2 * top + 1 } else { 2 * top + 1..=2 * bottom }
    }
}

/// `None` if it takes too many lanes.
pub fn draw(rows: usize, arrows: &[Arrow]) -> Option<Drawing> {
    let bundles = bundles(arrows);
    let lanes = assign_lanes(&bundles)?;
    let width = lanes.iter().max().map_or(0, |last| 2 + last * LANE + MARGIN);
    let mut drawing = Drawing { width, rows: vec![BTreeMap::new(); rows] };
    for (bundle, lane) in bundles.iter().zip(lanes) {
        let x = width - MARGIN - lane * LANE;
        let marks = bundle.arrows.iter().map(|arrow| arrow.mark);
        let base = marks.min().unwrap_or(Mark::Plain);
        drawing.stroke(x, base, &bundle.sources, &bundle.targets);
        for arrow in bundle.arrows.iter().filter(|arrow| arrow.mark != base) {
            drawing.stroke(x, arrow.mark, &[arrow.from].into(), &[arrow.to].into());
        }
    }
    Some(drawing)
}

/// The shortest first, so that they get the lanes nearest to the rows.
fn bundles(arrows: &[Arrow]) -> Vec<Bundle> {
    let mut bundles = Vec::new();
    let mut by_source: BTreeMap<(usize, bool), Vec<Arrow>> = BTreeMap::new();
    for &arrow in arrows {
        if arrow.from < arrow.to {
            by_source.entry((arrow.from, arrow.mark == Mark::After)).or_default().push(arrow);
        } else {
            let (sources, targets) = ([arrow.from].into(), [arrow.to].into());
            bundles.push(Bundle { sources, targets, arrows: vec![arrow] });
        }
    }
    let mut by_targets: BTreeMap<(BTreeSet<usize>, bool), Vec<Arrow>> = BTreeMap::new();
    for ((_, is_after), arrows) in by_source {
        let targets = arrows.iter().map(|arrow| arrow.to).collect();
        by_targets.entry((targets, is_after)).or_default().extend(arrows);
    }
    for ((targets, _), arrows) in by_targets {
        let sources = arrows.iter().map(|arrow| arrow.from).collect();
        bundles.push(Bundle { sources, targets, arrows });
    }
    bundles.sort_by_cached_key(|bundle| bundle.span().count());
    bundles
}

/// The first lane in which each bundle overlaps no other.
fn assign_lanes(bundles: &[Bundle]) -> Option<Vec<usize>> {
    let mut taken = vec![Vec::<RangeInclusive<usize>>::new(); MOST_LANES];
    let mut lanes = Vec::new();
    for span in bundles.iter().map(Bundle::span) {
        let is_apart = |other: &RangeInclusive<usize>| {
            other.end() < span.start() || span.end() < other.start()
        };
        let lane = taken.iter().position(|spans| spans.iter().all(is_apart))?;
        taken[lane].push(span);
        lanes.push(lane);
    }
    Some(lanes)
}

impl Drawing {
    /// A row's dot is 18 below its top. What comes from above or goes there meets it at 14, the rest at 22.
    fn stroke(
        &mut self,
        x: usize,
        mark: Mark,
        sources: &BTreeSet<usize>,
        targets: &BTreeSet<usize>,
    ) {
        let (Some(&first), Some(&last)) = (sources.first(), targets.last()) else { return };
        let (top, bottom, edge) = (first.min(last), first.max(last), self.width);
        let upper = format!("M{x} 0V9q0 5 5 5H{edge}");
        let lower = format!("M{x} {BOTTOM}V27q0 -5 5 -5H{edge}");
        let (leaves, arrives) = if first <= last { (&lower, &upper) } else { (&upper, &lower) };
        for (row, paths) in self.rows.iter_mut().enumerate().take(bottom + 1).skip(top) {
            let path = paths.entry(mark).or_default();
            if top == bottom {
                let _ = write!(path, "M{edge} 22H{x}V14H{edge}{ARROWHEAD}");
                continue;
            }
            if row != top && row != bottom {
                let _ = write!(path, "M{x} 0V{BOTTOM}");
            }
            if sources.contains(&row) {
                path.push_str(leaves);
            }
            if targets.contains(&row) {
                let _ = write!(path, "{arrives}{ARROWHEAD}");
            }
        }
    }
}

const ARROWHEAD: &str = "m-5 -3l4 3l-4 3";

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn plain(pairs: impl IntoIterator<Item = (usize, usize)>) -> Vec<Arrow> {
        pairs.into_iter().map(|(from, to)| Arrow { from, to, mark: Mark::Plain }).collect()
    }

    fn lanes(arrows: &[Arrow]) -> Option<usize> {
        Some(assign_lanes(&bundles(arrows))?.into_iter().max()? + 1)
    }

    #[test]
    fn chains_fans_and_phases_take_few_lanes() {
        assert_eq!(lanes(&plain((0..59).map(|row| (row, row + 1)))), Some(1));
        assert_eq!(lanes(&plain((1..59).flat_map(|row| [(0, row), (row, 59)]))), Some(2));
        let phases = (0..50).flat_map(|row| (0..10).map(move |n| (row, row / 10 * 10 + 10 + n)));
        assert_eq!(lanes(&plain(phases)), Some(2));
        assert_eq!(lanes(&plain((0..20).map(|row| (row, row + 20)))), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn bundles_show_every_arrow_and_no_other(
            pairs in prop::collection::btree_set((0..8_usize, 0..8_usize), 0..30),
        ) {
            let mut shown = BTreeSet::new();
            for Bundle { sources, targets, .. } in bundles(&plain(pairs.clone())) {
                for from in sources {
                    shown.extend(targets.iter().map(|to| (from, *to)));
                }
            }
            prop_assert_eq!(shown, pairs);
        }
    }
}
