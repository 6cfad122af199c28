//! The day or the moment before which an item is not ready.

use std::fmt;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};

use super::local_zone;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotBefore {
    /// The start of this day, in local time.
    Day(Date),
    /// A time of day that names no zone.
    Local(DateTime),
    Instant(Timestamp),
}

impl NotBefore {
    /// Reads `2030-01-31`, `2030-01-31 14:00` or `2030-01-31T14:00Z`. A remark may follow a date.
    pub fn parse(text: &str) -> Option<Self> {
        let (date, rest) = text.split_at_checked(10)?;
        let date: Date = date.parse().ok()?;
        if !holds_time(rest) {
            return Some(Self::Day(date));
        }
        let time = rest.to_uppercase().replace(' ', "").replace("UTC", "Z").replace("GMT", "Z");
        let time = time.trim_start_matches(',').trim_start_matches(['A', 'T']);
        let zero = if time.find(':') == Some(1) { "0" } else { "" };
        let whole = format!("{date}T{zero}{time}");
        if let Ok(instant) = whole.parse() {
            return Some(Self::Instant(instant));
        }
        let is_bare = time.chars().all(|c| c.is_ascii_digit() || matches!(c, ':' | '.'));
        whole.parse().ok().filter(|_| is_bare).map(Self::Local)
    }

    /// Whether it has come. The clock is read only if it falls on `today`.
    pub fn has_come(self, today: Date) -> bool {
        let (day, instant) = match self {
            Self::Day(day) => return day <= today,
            Self::Local(time) => (time.date(), local_zone().to_timestamp(time).ok()),
            Self::Instant(instant) => (local_zone().to_datetime(instant).date(), Some(instant)),
        };
        day < today || (day == today && instant.is_some_and(|instant| instant <= Timestamp::now()))
    }
}

/// Whether what follows a date is meant as a time of day, and not as a remark.
fn holds_time(rest: &str) -> bool {
    let rest = rest.to_lowercase();
    let start = rest.trim_start_matches([' ', ',', '_', '@', 'a', 't']);
    let follows_digit =
        |(at, _): (usize, &str)| rest[..at].trim_end().ends_with(|c: char| c.is_ascii_digit());
    start.starts_with(|c: char| c.is_ascii_digit())
        || ["noon", "afternoon", "evening", "midnight"].iter().any(|word| rest.contains(word))
        || [":", "am", "pm"].iter().any(|mark| rest.match_indices(mark).any(follows_digit))
}

impl fmt::Display for NotBefore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Day(day) => day.fmt(f),
            Self::Local(time) => write!(f, "{} {}", time.date(), time.time()),
            Self::Instant(instant) => instant.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::NotBefore;

    #[test]
    fn a_time_of_day_is_read_or_refused_and_never_dropped() {
        for (typed, read) in [
            ("2030-01-31", "2030-01-31"),
            ("2030-01-31 (after the v2 launch)", "2030-01-31"),
            ("2030-01-31 14:00", "2030-01-31 14:00:00"),
            ("2030-01-31 at 9:30", "2030-01-31 09:30:00"),
            ("2030-01-31T14:00Z", "2030-01-31T14:00:00Z"),
            ("2030-01-31, 14:00 UTC", "2030-01-31T14:00:00Z"),
            ("2030-01-31 14:00:05 +02:00", "2030-01-31T12:00:05Z"),
        ] {
            let parsed = NotBefore::parse(typed).unwrap();
            assert_eq!(parsed.to_string(), read);
            assert_eq!(NotBefore::parse(read), Some(parsed));
        }
        for rest in [" 2pm", " 2:00 PM", " 14:00 CET", " noon", " (after 14:00)", "T25:00"] {
            assert_eq!(NotBefore::parse(&format!("2030-01-31{rest}")), None, "{rest}");
        }
    }
}
