//! Event streams: no output makes any preset, or the reader of transcripts, panic.

#![no_main]

use pmb::agent::{readable, replay_in_every_preset};

libfuzzer_sys::fuzz_target!(|output: &str| {
    for reply in replay_in_every_preset(output) {
        assert!(
            reply.usage.cost.is_none_or(|cost| cost.is_finite() && cost >= 0.0),
            "{:?}",
            reply.usage
        );
        let _ = reply.failure.map(|failure| failure.to_string());
    }
    for shown in output.lines().filter_map(readable) {
        assert!(!shown.contains('\x1b'), "an escape sequence reaches the terminal: {shown:?}");
    }
});
