//! Days by UTC, counted from 1970, and times as people write them.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

pub const DAY_MS: i64 = 86_400_000;

/// As in `2026-03-01`.
pub fn of_day(day: i64) -> String {
    date_of(day).to_string()
}

/// The days of the month that a day is in.
pub fn month_of(day: i64) -> std::ops::Range<i64> {
    let date = date_of(day);
    let first = day + 1 - i64::from(date.day());
    first..first + i64::from(date.days_in_month())
}

fn date_of(day: i64) -> Date {
    Timestamp::from_millisecond(day.saturating_mul(DAY_MS)).unwrap_or_default().to_zoned_datetime(TimeZone::UTC).date()
}

/// The Unix milliseconds that a text covers: all of a date's day, or the one moment of a time, which is by UTC unless it says.
pub fn parse(text: &str) -> Option<std::ops::Range<i64>> {
    let text = text.trim();
    if let Ok(time) = text.parse::<Timestamp>().or_else(|_| format!("{text}Z").parse()) {
        return Some(time.as_millisecond()..time.as_millisecond());
    }
    let date = Date::strptime("%Y-%m-%d", text).ok()?;
    let start = date.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp().as_millisecond();
    Some(start..start + DAY_MS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_runs_from_its_first_day_to_the_next_months() {
        for (text, first, next) in
            [("2028-02-29", "2028-02-01", "2028-03-01"), ("2026-12-01 00:00:00", "2026-12-01", "2027-01-01")]
        {
            let month = month_of(parse(text).unwrap().start / DAY_MS);
            assert_eq!([month.start, month.end].map(of_day), [first, next]);
        }
    }
}
