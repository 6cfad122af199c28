//! What confinement adds to a check.

use serde_json::{Value, json};

use crate::Result;
use crate::report::{self, Report, figure};
use crate::scratch::{Place, Scratch};
use crate::timing;

const GATES: usize = 40;
/// Landlock needs a rule for each entry beside something hidden.
const ENTRIES_AT_HOME: usize = 200;

pub fn measure(scratch: &Scratch, report: &mut Report) -> Result<()> {
    let place = scratch.place("confinement")?;
    let home = place.outside("home");
    for key in [".ssh/id_dummy", ".aws/credentials", ".config/gh/hosts.yml", ".netrc"] {
        place.write(home.join(key), "dummy")?;
    }
    for number in 0..ENTRIES_AT_HOME {
        place.write(home.join(["", ".config"][number % 2]).join(number.to_string()), "")?;
    }
    for line in ["git init -q", "pmb init", "git add -A", "git commit -qm Start"] {
        place.run(line)?;
    }
    report::table(
        "Confinement: `pmb doctor` with gates that do nothing, ms",
        ["Gates", "Off", "On", "Added to each (target 20)"],
    );
    // With one gate, all that is done once for a workspace counts too.
    for gates in [1, GATES] {
        let (off, on) = (doctor(&place, gates, "off")?, doctor(&place, gates, "on")?);
        let added = (on - off).max(0.0) / gates as f64;
        let added = report.judge(&format!("confinement's ms a check, of {gates}"), added, 20.0);
        report::row(&gates.to_string(), [figure(off), figure(on), added]);
    }
    Ok(())
}

fn doctor(place: &Place, gates: usize, confine: &str) -> Result<f64> {
    let gates: Value = (0..gates).map(|number| format!("test {number}")).collect();
    let config = json!({"agents": {"a": {"command": "cat"}}, "gates": gates, "confine": confine});
    place.write(".pm/config.yaml", config.to_string())?;
    place.run("pmb doctor")?;
    timing::median(4000.0, || timing::timed(|| place.run("pmb doctor")))
}
