//! Pairs of timings whose ratio has a target, and writers that race.

use crate::boards::{self, Shape};
use crate::jobs;
use crate::report::{self, Report, count, figure};
use crate::scratch::{Place, Scratch, quoted};
use crate::{LARGE, Result, timing};

const RACERS: usize = 16;
const NOTES_EACH: usize = 10;

pub fn measure(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let (usual, archive) = (
        boards::board(scratch, LARGE, Shape::Usual)?,
        boards::board(scratch, LARGE, Shape::LargeArchive)?,
    );
    report::table(
        &format!("Ratios at {} tasks", count(LARGE)),
        ["What", "ms", "Against, ms", "Ratio", "Target"],
    );
    let mut compare = |name: &str, ms: f64, against: f64, limit: f64| {
        report::row(
            name,
            [figure(ms), figure(against), report.judge(name, ms / against, limit), figure(limit)],
        );
    };
    let git = timing::command(&usual, "git diff --stat HEAD~1 HEAD")?;
    let diff = timing::command(&usual, &format!("pmb {}", jobs::DIFF.line))?;
    compare(
        "`diff` of one milestone against `git diff --stat`",
        diff,
        git,
        f64::max(2.0, 10.0 / git),
    );
    for job in [jobs::NEXT, jobs::STATUS] {
        let [larger, smaller] =
            [&archive, &usual].map(|place| timing::command(place, &format!("pmb {}", job.line)));
        compare(&format!("`{}` with ten times the archive", job.name), larger?, smaller?, 1.5);
    }
    let bare = timing::command(&usual, "sleep 0")?;
    compare(
        "`--version` (target 2 ms) against `sleep 0`",
        timing::command(&usual, "pmb --version")?,
        bare,
        2.0 / bare,
    );
    let board = scratch.place("race")?;
    board.run(&format!("git -c checkout.workers=0 clone -q {} .", quoted(&usual.dir)?))?;
    board.settle()?;
    let (alone, racing) = (add_notes(&board, "w1", 1)?, add_notes(&board, "w2", RACERS)?);
    compare(
        &format!("{RACERS} processes making {} notes, against one", RACERS * NOTES_EACH),
        racing,
        alone,
        1.0,
    );
    Ok(())
}

/// The ms in which so many writers, one process a note, fill an inbox. No note may be lost.
fn add_notes(place: &Place, workstream: &str, writers: usize) -> Result<f64> {
    let total = RACERS * NOTES_EACH;
    let write = |writer: usize| {
        (writer..total).step_by(writers).try_for_each(|note| {
            place.run(&format!("pmb pm add {workstream} 'Note {note}' --why speed")).map(drop)
        })
    };
    let ms = timing::timed(|| {
        std::thread::scope(|scope| {
            let threads =
                Vec::from_iter((0..writers).map(|writer| scope.spawn(move || write(writer))));
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().map_err(|_| "a writer panicked")?)
        })
    })?;
    let listed: serde_json::Value =
        serde_json::from_slice(&place.run(&format!("pmb list {workstream} --kind note --json"))?)?;
    match listed["items"].as_array().map_or(0, Vec::len) {
        kept if kept == total => Ok(ms),
        kept => Err(format!("{kept} of {total} notes were kept").into()),
    }
}
