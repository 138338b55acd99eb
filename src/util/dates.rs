//! Days by UTC, counted from 1970, and times as people write them.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

pub const DAY_MS: i64 = 86_400_000;

/// As in `2026-03-01`.
pub fn of_day(day: i64) -> String {
    Timestamp::from_millisecond(day.saturating_mul(DAY_MS))
        .unwrap_or_default()
        .to_zoned_datetime(TimeZone::UTC)
        .date()
        .to_string()
}

/// The Unix milliseconds that a text covers: all of a date's day, or the one moment of a time with an offset.
pub fn parse(text: &str) -> Option<std::ops::Range<i64>> {
    let text = text.trim();
    if let Ok(time) = text.parse::<Timestamp>() {
        return Some(time.as_millisecond()..time.as_millisecond());
    }
    let date = Date::strptime("%Y-%m-%d", text).ok()?;
    let start = date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp().as_millisecond();
    Some(start..start + DAY_MS)
}
