//! A point in the past, as people say it.

use jiff::civil::{DateTime, Time};
use jiff::{Timestamp, ToSpan, ZonedDateTime};

use crate::error::{Error, Result};
use crate::text;

/// Reads `12h`, `today`, `yesterday`, a time of day, a date, or a date and time. Those without a zone are in that of `now`.
pub fn since(said: &str, now: &ZonedDateTime) -> Result<Timestamp> {
    parse(said.trim(), now).ok_or_else(|| {
        Error::input("usage", format!("`{}` is no point in time", text::shorten(said, 60)))
            .hint("write it like 12h, 2d, yesterday, 22:00 or 2027-01-04")
    })
}

fn parse(said: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let local =
        |time: DateTime| Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp());
    let lower = said.to_lowercase();
    if lower == "today" || lower == "yesterday" {
        return local(now.date().checked_sub(i32::from(lower != "today").days()).ok()?.into());
    }
    if let Some(length) = text::parse_duration(lower.trim_end_matches("ago")) {
        return now.timestamp().checked_sub(length).ok();
    }
    if let Ok(time) = said.parse::<Timestamp>() {
        return Some(time);
    }
    if let Ok(time) = said.parse::<DateTime>() {
        return local(time);
    }
    let time = Time::strptime("%H:%M", said).ok()?;
    let days_back = i32::from(time > now.time());
    local(now.date().checked_sub(days_back.days()).ok()?.to_datetime(time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_say_it_means_a_time_in_the_past() {
        let now: ZonedDateTime = "2027-01-04T08:00:00+01:00[+01:00]".parse().unwrap();
        for (said, wanted) in [
            ("12h", "2027-01-03T19:00:00Z"),
            ("2d ago", "2027-01-02T07:00:00Z"),
            ("Today", "2027-01-03T23:00:00Z"),
            ("yesterday", "2027-01-02T23:00:00Z"),
            ("22:00", "2027-01-03T21:00:00Z"),
            ("7:30", "2027-01-04T06:30:00Z"),
            ("2027-01-01", "2026-12-31T23:00:00Z"),
            ("2027-01-01 12:00", "2027-01-01T11:00:00Z"),
            ("2027-01-01T12:00:00Z", "2027-01-01T12:00:00Z"),
        ] {
            assert_eq!(since(said, &now).unwrap().to_string(), wanted, "{said}");
        }
        assert_eq!(since("soon", &now).unwrap_err().code, "usage");
    }
}
