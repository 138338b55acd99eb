//! Polite requests to one site.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use http::{HeaderValue, StatusCode, header};
use secrecy::{ExposeSecret, SecretString};
use tokio::time::Instant;
use url::Url;

use super::{Read, Version};
use crate::net::{self, Download, Get, Net, Trust};
use crate::util::isolate::Workers;

const MAX_AT_ONCE: usize = 8;
const MAX_TRIES: u32 = 3;
const MAX_RETRY_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum FetchError {
    #[error("the site is protected ({0}), and needs its token in a named knowledge base")]
    Protected(StatusCode),
    #[error("the site answered {0}")]
    Answered(StatusCode),
    #[error("{0}")]
    Unreached(String),
}

impl FetchError {
    /// What it means for the page that was asked for.
    pub fn of_page(self) -> Result<Read, String> {
        if let Self::Protected(_) = self { Ok(Read::Closed(self.into())) } else { Err(self.into()) }
    }
}

impl From<FetchError> for String {
    fn from(fault: FetchError) -> Self {
        fault.to_string()
    }
}

pub struct Remote {
    net: Net,
    pub workers: Workers,
    trust: Trust,
    slots: tokio::sync::Semaphore,
    /// When the next request may go, and the time between two.
    pace: Mutex<(Instant, Duration)>,
}

impl Remote {
    pub fn new(net: Net, workers: Workers, url: &Url, scheme: &str, token: Option<&SecretString>) -> Self {
        let authorization = token.map(ExposeSecret::expose_secret).and_then(|token| {
            net::secret_header(&if token.contains(' ') { token.to_owned() } else { format!("{scheme} {token}") })
        });
        let trust = Trust { origin: url.origin(), authorization };
        Self {
            net,
            workers,
            trust,
            slots: tokio::sync::Semaphore::new(MAX_AT_ONCE),
            pace: Mutex::new((Instant::now(), Duration::ZERO)),
        }
    }

    pub fn set_interval(&self, interval: Duration) {
        self.pace.lock().unwrap_or_else(PoisonError::into_inner).1 = interval;
    }

    /// `None` if there is no such file. A redirect that was not followed, and a 304, are results.
    pub async fn get(&self, mut get: Get<'_>, known: Option<&Version>) -> Result<Option<Download>, FetchError> {
        let conditions = known
            .into_iter()
            .flat_map(|known| [(header::IF_NONE_MATCH, &known.tag), (header::IF_MODIFIED_SINCE, &known.modified)]);
        get.headers
            .extend(conditions.filter_map(|(name, value)| Some((name, HeaderValue::from_str(value.as_ref()?).ok()?))));
        let _slot = self.slots.acquire().await;
        let mut tries = 0;
        loop {
            self.wait_for_turn().await;
            tries += 1;
            let attempt = Get { url: get.url.clone(), headers: get.headers.clone(), trust: Some(&self.trust), ..get };
            let download =
                self.net.download(attempt).await.map_err(|error| FetchError::Unreached(error.to_string()))?;
            let asked_wait = net::retry_after(&download.headers);
            let is_busy = download.status == StatusCode::TOO_MANY_REQUESTS
                || download.status.is_server_error() && asked_wait.is_some();
            let wait = asked_wait.unwrap_or(Duration::from_secs(tries.into()));
            if is_busy {
                let mut pace = self.pace.lock().unwrap_or_else(PoisonError::into_inner);
                pace.0 = pace.0.max(Instant::now() + wait.min(MAX_RETRY_WAIT));
            }
            return match download.status.as_u16() {
                _ if is_busy && tries < MAX_TRIES && wait <= MAX_RETRY_WAIT => continue,
                200..=399 => Ok(Some(download)),
                404 | 410 => Ok(None),
                401 | 403 => Err(FetchError::Protected(download.status)),
                _ => Err(FetchError::Answered(download.status)),
            };
        }
    }

    async fn wait_for_turn(&self) {
        loop {
            let turn = {
                let (mut pace, now) = (self.pace.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
                if pace.0 <= now {
                    pace.0 = now + pace.1;
                    return;
                }
                pace.0
            };
            tokio::time::sleep_until(turn).await;
        }
    }

    /// A file about the site, such as a sitemap. Some hosts answer for any path with an HTML page.
    pub async fn get_file(&self, url: Url, max_bytes: usize) -> Result<Option<Download>, FetchError> {
        let mut get = Get { max_bytes, ..Get::new(url) };
        get.headers.insert(header::ACCEPT, HeaderValue::from_static("*/*"));
        let is_page = |download: &Download| {
            let start = String::from_utf8_lossy(&download.bytes[..download.bytes.len().min(200)]).to_lowercase();
            start.contains("<!doctype html") || start.contains("<html")
        };
        Ok(self.get(get, None).await?.filter(|download| download.status.is_success() && !is_page(download)))
    }
}

pub fn version(download: &Download) -> Version {
    let value = |name| download.header(name).filter(|value| value.len() < 200).map(str::to_owned);
    Version { tag: value(header::ETAG), modified: value(header::LAST_MODIFIED) }
}
