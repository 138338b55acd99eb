use std::time::{Duration, SystemTime};

use http::HeaderMap;

#[derive(Debug, Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    /// There was more, which was not downloaded.
    pub cut: bool,
}

/// Reads at most `max_bytes`, counted after decompression.
pub async fn read_body(response: &mut reqwest::Response, max_bytes: usize) -> reqwest::Result<Body> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        let room = max_bytes - bytes.len();
        bytes.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok(Body { bytes, cut: true });
        }
    }
    Ok(Body { bytes, cut: false })
}

/// Lets go of a response whose content is all in, waiting briefly for its end so that the
/// connection can be used again.
pub fn release(mut response: reqwest::Response) {
    use futures_util::FutureExt;
    if response.chunk().now_or_never().is_none() {
        tokio::spawn(async move { drop(tokio::time::timeout(Duration::from_secs(1), response.chunk()).await) });
    }
}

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
