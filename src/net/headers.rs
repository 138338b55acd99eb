//! What a reply's headers ask of us.

use std::time::{Duration, SystemTime};

use http::HeaderMap;

/// The wait that a server asks for, in any of the forms in use.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |value: &str, unit: f64| Duration::try_from_secs_f64(value.parse::<f64>().ok()? * unit).ok();
    let until =
        |date: &str| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    header("retry-after-ms")
        .and_then(|value| seconds(value, 0.001))
        .or_else(|| header("retry-after").and_then(|value| seconds(value, 1.0).or_else(|| until(value))))
}

pub fn forbids_storing(headers: &HeaderMap) -> bool {
    let mut rules = headers.get_all(http::header::CACHE_CONTROL).iter().filter_map(|rules| rules.to_str().ok());
    rules.any(|rules| rules.to_ascii_lowercase().contains("no-store"))
}
