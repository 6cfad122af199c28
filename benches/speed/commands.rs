//! Every command, on boards of each size and of each shape.

use std::collections::HashMap;

use crate::boards::{self, Shape};
use crate::jobs::{self, Job};
use crate::report::{self, Report, count, figure, optional};
use crate::scratch::{Place, Scratch};
use crate::timing::{self, Measured};
use crate::{LARGE, Result};

/// For the repeats of one figure, in ms.
const BUDGET: f64 = 120.0;

/// A command's limits on the large board, in G and in MiB.
const TARGETS: [(Job, f64, f64); 6] = [
    (jobs::NEXT, 0.2, 40.0),
    (jobs::SHOW, 0.04, 40.0),
    (jobs::ADD, 0.06, 40.0),
    (jobs::DONE, 0.05, 40.0),
    (jobs::SEARCH, 0.8, 40.0),
    (jobs::CHECK, 2.0, 120.0),
];

/// One command on one board. A time is absent if it ran into the cap.
#[derive(Default)]
struct Figures {
    text: Option<f64>,
    json: Option<f64>,
    mib: Option<f64>,
}

fn figures(place: &Place, job: &Job) -> Result<Figures> {
    job.with(place, |line, undo| {
        let Some(Measured { ms, mib }) = timing::measure(place, line, BUDGET, undo)? else {
            return Ok(Figures::default());
        };
        Ok(Figures {
            text: Some(ms),
            json: Some(timing::repeat(place, &format!("{line} --json"), BUDGET, undo)?),
            mib,
        })
    })
}

pub fn measure(scratch: &Scratch, sizes: &[usize], report: &mut Report) -> Result<()> {
    let (mut results, mut syncs, mut units) =
        (HashMap::<_, Vec<Figures>>::new(), HashMap::new(), Vec::new());
    for size in sizes {
        let place = boards::board(scratch, *size, Shape::Usual)?;
        units.push(figure(timing::grep(&place)?));
        for job in jobs::ALL {
            results.entry(job.name).or_default().push(figures(&place, job)?);
            if job.writes() && *size == LARGE {
                syncs.insert(
                    job.name,
                    job.with(&place, |line, undo| timing::fsync(&place, line, undo))?,
                );
            }
        }
        must_be_unchanged(&place)?;
    }
    let each_size = || sizes.iter().map(|size| count(*size));
    let others = ["Growth", "fsync", "Peak MiB", "Growth"].map(String::from);
    report::table(
        "Commands: ms as text / as JSON",
        ["Tasks".into()].into_iter().chain(each_size()).chain(others),
    );
    report::row("G", units.into_iter().chain(vec![String::new(); 4]));
    for job in jobs::ALL {
        let column =
            |of: fn(&Figures) -> Option<f64>| results[job.name].iter().map(of).collect::<Vec<_>>();
        let times = results[job.name]
            .iter()
            .map(|result| format!("{} / {}", capped(result.text), capped(result.json)));
        let (mean, memory) = (
            column(|result| Some(result.text?.midpoint(result.json?))),
            column(|result| result.mib),
        );
        let others = [
            report.growth(&format!("the time of `{}`", job.name), sizes, &mean),
            optional(syncs.get(job.name).copied().flatten()),
            memory
                .iter()
                .map(|mib| optional(mib.map(f64::round)).replace(".0", ""))
                .collect::<Vec<_>>()
                .join(" / "),
            report.growth(&format!("the memory of `{}`", job.name), sizes, &memory),
        ];
        report::row(&format!("`{}`", job.name), times.chain(others));
    }
    if sizes.contains(&LARGE) {
        measure_targets(&boards::board(scratch, LARGE, Shape::Usual)?, report)
    } else {
        Ok(())
    }
}

fn measure_targets(place: &Place, report: &mut Report) -> Result<()> {
    let columns = ["Command", "ms", "G, ms", "In G", "Target", "Peak MiB", "Target"];
    report::table(&format!("Targets at {} tasks", count(LARGE)), columns);
    for (job, in_units, in_mib) in TARGETS {
        let (unit, name) = (timing::grep(place)?, format!("`{}`", job.name));
        let Measured { ms, mib } =
            job.measure(place, 1000.0)?.ok_or("a command ran into the cap")?;
        let time = report.judge(&format!("{name} in G"), ms / unit, in_units);
        let memory =
            mib.map_or("–".into(), |mib| report.judge(&format!("{name} in MiB"), mib, in_mib));
        report::row(
            &name,
            [figure(ms), figure(unit), time, in_units.to_string(), memory, in_mib.to_string()],
        );
    }
    Ok(())
}

pub fn measure_shapes(scratch: &Scratch) -> Result<()> {
    let shapes = [
        ("500 KB README", Shape::LongReadme),
        ("500-task milestone", Shape::LongMilestone),
        ("All open", Shape::AllOpen),
        ("10,000 notes", Shape::ManyNotes),
        ("Cross dependencies", Shape::Entangled),
        ("20,000 commits", Shape::LongHistory),
    ];
    let mut rows = vec![Vec::new(); jobs::ALL.len()];
    for (_, shape) in shapes {
        let place = boards::board(scratch, LARGE, shape)?;
        for (job, cells) in jobs::ALL.iter().zip(&mut rows) {
            cells.push(job.measure(&place, BUDGET / 2.0)?);
        }
        must_be_unchanged(&place)?;
    }
    let columns =
        ["Command"].into_iter().chain(shapes.map(|(name, _)| name)).chain(["Highest MiB"]);
    report::table(&format!("Unusual boards of {} tasks: ms", count(LARGE)), columns);
    for (job, cells) in jobs::ALL.iter().zip(rows) {
        let peak = optional(cells.iter().flatten().filter_map(|cell| cell.mib).reduce(f64::max));
        report::row(
            &format!("`{}`", job.name),
            cells.into_iter().map(|cell| capped(cell.map(|cell| cell.ms))).chain([peak]),
        );
    }
    Ok(())
}

pub fn capped(ms: Option<f64>) -> String {
    ms.map_or_else(|| format!("over {}", count(timing::CAP.as_millis() as usize)), figure)
}

/// Every run must have met the same board.
fn must_be_unchanged(place: &Place) -> Result<()> {
    let changes = String::from_utf8(place.run("git status --short")?)?;
    if changes.is_empty() {
        Ok(())
    } else {
        Err(format!("the board was not put back:\n{changes}").into())
    }
}
