//! Small things done to plain text.

use std::fmt::Write;
use std::time::Duration;

use sha2::{Digest, Sha256};

/// The largest file that pmb reads.
pub const MAX_FILE_BYTES: usize = 8 << 20;

/// The byte order mark that some editors put first in a file.
pub const BOM: char = '\u{feff}';

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix(BOM).unwrap_or(text)
}

/// Folds every run of white space, line breaks included, into one space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// At most `limit` characters, ending in an ellipsis if some were cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Replaces the characters that a terminal would obey instead of showing. Line feeds and tabs stay.
pub fn printable(text: &str) -> String {
    let obeyed = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t'))
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.replace("\r\n", "\n").replace(obeyed, "\u{fffd}")
}

/// `1 task`, `2 tasks`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The values, separated by commas.
pub fn commas<T: ToString>(values: impl IntoIterator<Item = T>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(", ")
}

/// The 1-based number of the line that holds byte `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + memchr::memchr_iter(b'\n', &text.as_bytes()[..offset.min(text.len())]).count()
}

/// The candidate that `word` is closest to in spelling.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &str| strsim::jaro_winkler(&word, candidate);
    candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// Sixteen hex digits of SHA-256.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().take(8).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}

/// Reads `30m`, `90 min`, `1.5h`, `1h30`, `~3h 10m` or `2d`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let mut text = text.trim().trim_start_matches('~').to_lowercase();
    if text.split_once('h').is_some_and(|(_, rest)| rest.len() == 2 && rest.parse::<u8>().is_ok()) {
        text.push('m');
    }
    // jiff takes no fraction of a day.
    if let Some(days) = ["d", "day", "days"]
        .iter()
        .find_map(|unit| text.strip_suffix(unit)?.trim_end().parse::<f64>().ok())
    {
        return Duration::try_from_secs_f64(days * 86_400.0).ok().filter(|_| days < 1e6);
    }
    let span: jiff::Span = text.parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// Writes `50 MB`, `200 kB` or `12 bytes`; [`parse_bytes`] reads it back.
pub fn bytes(count: u64) -> String {
    match SIZES.iter().rev().find(|(_, size)| count >= *size && count.is_multiple_of(*size)) {
        Some((unit, size)) => format!("{} {unit}", count / size),
        None => format!("{count} bytes"),
    }
}

const SIZES: [(&str, u64); 3] = [("kB", 1000), ("MB", 1_000_000), ("GB", 1_000_000_000)];

/// Reads `50MB`, `50 m` or `2 GiB`. A unit is always a power of ten.
pub fn parse_bytes(text: &str) -> Option<u64> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let size = match unit.trim().trim_end_matches('b').trim_end_matches('i') {
        "" | "bytes" => 1,
        letter => SIZES.iter().find(|(unit, _)| unit[..1].eq_ignore_ascii_case(letter))?.1,
    };
    number.parse::<u64>().ok()?.checked_mul(size)
}

/// Writes `0.4s`, `12s`, `3m10s` or `1h30m`; [`parse_duration`] reads it back.
pub fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, 0..10) => format!("{:.1}s", duration.as_secs_f64()),
        (0, 0, s) => format!("{s}s"),
        (0, m, 0) => format!("{m}m"),
        (0, m, s) => format!("{m}m{s}s"),
        (h, 0, _) => format!("{h}h"),
        (h, m, _) => format!("{h}h{m}m"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_as_people_type_them() {
        for form in [
            "90m",
            "90 min",
            "1.5h",
            "1h30m",
            "1h30",
            "0.0625d",
            "~1h 30m",
            "1.5 Hours",
            "90 minutes",
        ] {
            assert_eq!(parse_duration(form), Some(Duration::from_secs(5400)), "{form}");
        }
        for form in ["", "—", "-5m", "soon", "30"] {
            assert_eq!(parse_duration(form), None, "{form}");
        }
    }

    #[test]
    fn control_characters_are_not_printable() {
        assert_eq!(printable("a\x1b[2J\rb\r\n\tc\u{9b}"), "a\u{fffd}[2J\u{fffd}b\n\tc\u{fffd}");
    }
}
