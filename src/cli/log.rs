//! `PMB_LOG`: a line for each command that pmb runs, on stderr or in a file.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::process::log::{self, Ran};
use crate::text;
use crate::verify::secrets::redact;

/// A value with a `/` in it is a file to append to. Any other but `0` means stderr.
pub fn start_if_asked() {
    let Some(value) = std::env::var_os("PMB_LOG").filter(|value| !value.is_empty() && value != "0")
    else {
        return;
    };
    let is_file = Path::new(&value).components().count() > 1;
    let file =
        is_file.then(|| File::options().append(true).create(true).open(&value).ok()).flatten();
    log::listen(move |ran| {
        let line = line_for(ran);
        let _ = match file.as_ref() {
            Some(mut file) => file.write_all(line.as_bytes()),
            None => std::io::stderr().write_all(line.as_bytes()),
        };
    });
}

fn line_for(ran: &Ran) -> String {
    let place = ran.dir.map(|dir| format!(" in {}", dir.display())).unwrap_or_default();
    let command = text::shorten(&text::one_line(&redact(&ran.command)), 1000);
    let milliseconds = ran.took.as_secs_f64() * 1000.0;
    text::printable(&format!(
        "pmb: {milliseconds:8.1} ms  {:6}  {command}  ({}{place})\n",
        ran.purpose, ran.end
    ))
}
