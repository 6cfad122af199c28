//! Several workstreams in one run, and the memory of a run that watches.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::report::{self, Report, figure};
use crate::scratch::Scratch;
use crate::worker::{self, Task, WORKSTREAM};
use crate::{Result, timing};

const WATCHED: usize = 200;
/// The first milestones fill the caches and the threads' heaps.
const WARM: usize = 50;

pub fn measure(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let title = "Workstreams side by side: a milestone each, of two tasks of 4 s in a chain";
    report::table(title, ["Jobs", "One, s", "Four, s", "Ratio (target 1.25)"]);
    let (one, four) = (seconds_for(scratch, 1)?, seconds_for(scratch, 4)?);
    let ratio = report.judge("four workstreams over one", four / one, 1.25);
    report::row("4", [format!("{one:.1}"), format!("{four:.1}"), ratio]);

    let columns =
        ["Milestones", &format!("After {WARM}"), &format!("After {WATCHED}"), "Ratio (target 1.1)"];
    report::table("Peak memory of `--watch`, MiB", columns);
    let peaks = peaks_while_watching(scratch)?;
    let (warm, last) = (peaks[WARM - 1], peaks[WATCHED - 1]);
    let ratio = report.judge("the growth of a watching run's memory", last / warm, 1.1);
    report::row("One at a time", [figure(warm), figure(last), ratio]);
    Ok(())
}

fn seconds_for(scratch: &Scratch, workstreams: usize) -> Result<f64> {
    let place = worker::repository(scratch, &format!("{workstreams} queues"), 10, 0, &[])?;
    let chain = [vec![], vec![0]].map(|awaits| Task { seconds: 4, awaits });
    for number in 1..=workstreams {
        place.write(
            format!(".pm/w{number}/README.md"),
            format!("# w{number} — timed\n\n## Milestones\n"),
        )?;
        worker::plan(&place, &format!("w{number}"), 1, &chain)?;
    }
    let milliseconds = timing::timed(|| place.run("pmb loop-worker --all --jobs 4"))?;
    let log = String::from_utf8(place.run("git log origin/main")?)?;
    if log.matches("Pmb-Milestone:").count() != workstreams {
        return Err("the loop did not ship every milestone".into());
    }
    Ok(milliseconds / 1000.0)
}

/// The peak after each ship. A milestone is planned only when the one before has shipped.
fn peaks_while_watching(scratch: &Scratch) -> Result<Vec<f64>> {
    let tasks = vec![Task::default(); 2];
    let place = worker::repository(scratch, "watched", 10, 0, std::slice::from_ref(&tasks))?;
    let config = std::fs::read_to_string(place.dir.join(".pm/config.yaml"))?;
    place.write(".pm/config.yaml", config + "limits: {agent_runs: 2000}\n")?;
    let line = format!("pmb loop-worker {WORKSTREAM} --json --watch");
    let mut child = place.command(&line).stdout(Stdio::piped()).spawn()?;
    let (mut peaks, mut stop) = (Vec::new(), None);
    for event in BufReader::new(child.stdout.take().ok_or("pmb has no stdout")?).lines() {
        if serde_json::from_str::<serde_json::Value>(&event?)?["event"] != "shipped" {
            continue;
        }
        peaks.extend(timing::peak_mib(child.id()));
        if peaks.len() == WATCHED {
            // It waits for the run, which waits for its report to be read.
            stop = Some(place.command("pmb stop").stdout(Stdio::null()).spawn()?);
        } else {
            worker::plan(&place, WORKSTREAM, peaks.len() + 1, &tasks)?;
        }
    }
    for mut process in stop.into_iter().chain([child]) {
        process.wait()?;
    }

    if peaks.len() == WATCHED { Ok(peaks) } else { Err("the watching run ended early".into()) }
}
