//! `cargo bench [-- GROUP… SIZE… --keep]` prints pmb's timings as Markdown. docs/performance.md explains them.

mod adopt;
mod boards;
mod commands;
mod confinement;
mod history;
mod jobs;
mod peers;
mod queues;
mod ratios;
mod report;
mod scratch;
mod servers;
mod timing;
mod worker;

use std::process::ExitCode;

use report::Report;
use scratch::Scratch;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const GROUPS: [&str; 9] =
    ["adopt", "loop", "queues", "confinement", "peers", "shapes", "ratios", "servers", "commands"];
const SIZES: [usize; 4] = [200, 2_000, 20_000, 200_000];
/// The size of board at which most targets are set.
const LARGE: usize = 20_000;

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    // `cargo test --all-targets` starts this program too, but without the flag.
    if !words.iter().any(|word| word == "--bench") {
        return ExitCode::SUCCESS;
    }
    run(&words)
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(words: &[String]) -> Result<()> {
    let (mut groups, mut sizes, mut keep, mut offline) = (Vec::new(), Vec::new(), false, false);
    for word in words {
        match (word.as_str(), word.replace([',', '_'], "").parse::<usize>()) {
            ("--bench", _) => {}
            ("--keep", _) => keep = true,
            (peers::OFFLINE, _) => offline = true,
            (group, _) if GROUPS.contains(&group) => groups.push(group),
            (_, Ok(size)) if size > 0 && size % 200 == 0 => sizes.push(size),
            _ => {
                return Err(format!(
                    "{word:?} is not --keep, a multiple of 200 or one of {}",
                    GROUPS.join(", ")
                )
                .into());
            }
        }
    }
    let groups = if groups.is_empty() { &GROUPS } else { groups.as_slice() };
    let sizes = if sizes.is_empty() { &SIZES } else { sizes.as_slice() };
    let (scratch, mut report) = (Scratch::new(keep)?, Report::default());
    if keep {
        eprintln!("The boards stay in {}", scratch.place("")?.dir.display());
    }
    for group in groups {
        match *group {
            "adopt" => adopt::measure(&scratch, &mut report)?,
            "loop" => worker::measure(&scratch, &mut report)?,
            "confinement" => confinement::measure(&scratch, &mut report)?,
            "queues" => queues::measure(&scratch, &mut report)?,
            "peers" if !offline && peers::measure_offline(sizes, keep)? => {}
            "peers" => peers::measure(&scratch, sizes, &mut report)?,
            "shapes" => commands::measure_shapes(&scratch)?,
            "ratios" => ratios::measure(&scratch, &mut report)?,
            "servers" => servers::measure(&scratch, sizes, &mut report)?,
            _ => commands::measure(&scratch, sizes, &mut report)?,
        }
        report.list_misses();
    }
    Ok(())
}
