//! Reports, verdicts and evidence: any text is read or refused, and no text can forge a fact of the evidence.

#![no_main]

use pmb::agent::{Report, Verdict, answer};
use pmb::board::{Evidence, Passed};
use pmb::text::one_line;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(report) = answer::<Report>(text) {
        let fenced = format!("```json\n{}\n```", serde_json::to_string(&report).unwrap());
        assert_eq!(answer::<Report>(&fenced).map(|again| again.outcome), Ok(report.outcome));
    }
    let _ = answer::<Verdict>(text);
    let _ = Evidence::parse(text);

    let command = one_line(text);
    if command.is_empty() {
        return;
    }
    let checks = vec![Passed { command, gate: false, red_before: Some(true) }];
    let written = Evidence { checks, ..Evidence::attested(one_line(text)) };
    assert_eq!(Evidence::parse(&written.to_markdown()), Some(written));
});
