//! What the providers share: sending a request, and reading its hits or its failure.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::{HeaderMap, Method, StatusCode};
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use crate::net::{self, HttpClient};
use crate::tools::web::hits::Hit;
use crate::util::secrets::Secrets;
use crate::util::{json, text};

const MAX_REPLY_BYTES: usize = 4 << 20;
/// A rate limit that passes this soon is waited out; otherwise the next provider takes over.
const MAX_RETRY_WAIT: Duration = Duration::from_secs(2);

/// One provider as it is configured, for one search.
pub struct Endpoint<'a> {
    pub http: &'a HttpClient,
    pub base_url: &'a Url,
    pub key: &'a str,
    /// The model that the gateway's search tools are called through.
    pub gateway_model: &'a str,
    /// Set once that model has refused to be forced to call a tool.
    pub refuses_forced_calls: &'a AtomicBool,
    pub pace: &'a tokio::sync::Mutex<Pace>,
    /// Set if a reply says `no-store`.
    pub forbids_storing: AtomicBool,
}

/// For a provider that must be asked slowly.
#[derive(Default)]
pub struct Pace {
    pub next_turn: Option<Instant>,
    pub paused_until: Option<Instant>,
}

#[derive(Clone, Debug)]
pub struct ProviderError {
    pub cause: String,
    pub remedy: Remedy,
}

/// What the operator can do.
#[derive(Clone, Copy, Debug)]
pub enum Remedy {
    CheckUrl,
    CheckKey,
    Other(&'static str),
}

pub struct ProviderResponse {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl ProviderError {
    pub fn new(cause: impl Into<String>, remedy: &'static str) -> Self {
        Self { cause: cause.into(), remedy: Remedy::Other(remedy) }
    }

    pub fn unreachable(error: &dyn std::error::Error) -> Self {
        Self { cause: format!("cannot be reached ({})", text::root_cause(error)), remedy: Remedy::CheckUrl }
    }

    pub fn unreadable() -> Self {
        Self { cause: "gave a reply that is not a list of results".into(), remedy: Remedy::CheckUrl }
    }
}

impl Endpoint<'_> {
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder, ProviderError> {
        self.http
            .request(method, net::append_path(self.base_url, path))
            .map_err(|error| ProviderError::unreachable(&error))
    }

    pub async fn open(&self, request: RequestBuilder) -> Result<net::Response, ProviderError> {
        net::send_repeatable(request).await.map_err(|error| ProviderError::unreachable(&error))
    }

    pub async fn send(&self, request: RequestBuilder) -> Result<ProviderResponse, ProviderError> {
        let reply = self.read(self.open(request).await?).await?;
        self.forbids_storing.store(net::forbids_storing(&reply.headers), Ordering::Relaxed);
        Ok(reply)
    }

    pub async fn read(&self, mut response: net::Response) -> Result<ProviderResponse, ProviderError> {
        let mut body = response.body(MAX_REPLY_BYTES).await.map_err(|error| ProviderError::unreachable(&error))?.bytes;
        if !response.status.is_success() {
            body = self.secrets().hide_bytes(&body);
        }
        Ok(ProviderResponse { status: response.status, headers: response.headers, body })
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::new(Some(self.key), self.base_url)
    }

    /// Asks once more after a short rate limit.
    pub async fn send_with_retry(&self, request: RequestBuilder) -> Result<ProviderResponse, ProviderError> {
        let again = request.try_clone();
        let reply = self.send(request).await?;
        let burst_reset = || {
            reply
                .headers
                .get("x-ratelimit-reset")?
                .to_str()
                .ok()?
                .split(',')
                .next()?
                .parse()
                .ok()
                .map(Duration::from_secs)
        };
        let is_passing = reply.status == StatusCode::TOO_MANY_REQUESTS && !reply.says("QUOTA_LIMITED");
        match net::retry_after(&reply.headers)
            .or_else(burst_reset)
            .filter(|wait| is_passing && *wait <= MAX_RETRY_WAIT)
            .zip(again)
        {
            Some((wait, again)) => {
                tokio::time::sleep(wait).await;
                self.send(again).await
            }
            None => Ok(reply),
        }
    }

    /// A JSON request. Its null and empty fields are left out.
    pub fn post(&self, path: &str, mut body: Value) -> Result<RequestBuilder, ProviderError> {
        drop_unset(&mut body);
        Ok(self.request(Method::POST, path)?.json(&body))
    }
}

fn drop_unset(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_unset),
        Value::Object(fields) => fields.retain(|_, value| {
            drop_unset(value);
            !(value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|fields| fields.is_empty()))
        }),
        _ => {}
    }
}

impl ProviderResponse {
    pub fn says(&self, words: &str) -> bool {
        memchr::memmem::find(&self.body, words.as_bytes()).is_some()
    }

    pub fn json(&self) -> Result<Value, ProviderError> {
        if !self.status.is_success() {
            return Err(self.refusal());
        }
        json::parse(&self.body).ok().filter(Value::is_object).ok_or_else(ProviderError::unreadable)
    }

    pub fn refusal(&self) -> ProviderError {
        let body: Value = json::parse(&self.body).unwrap_or_default();
        let places = ["/error/detail", "/error/message", "/detail/error", "/error", "/message", "/detail"];
        let said = places
            .iter()
            .find_map(|place| body.pointer(place)?.as_str())
            .map(|said| format!(": {}", text::one_line(said, 200)));
        let is_quota = matches!(self.status.as_u16(), 402 | 429 | 432 | 433) || self.says("credits");
        let remedy = match self.status.as_u16() {
            _ if is_quota => Remedy::Other("Raise its plan's limit, or list a second provider in SEARCH_PROVIDER."),
            status if matches!(status, 401 | 403) || self.says("TOKEN_INVALID") => Remedy::CheckKey,
            300..400 | 404 => Remedy::CheckUrl,
            _ => Remedy::Other("List a second provider in SEARCH_PROVIDER to take over."),
        };
        ProviderError { cause: format!("answered {}{}", self.status.as_u16(), said.unwrap_or_default()), remedy }
    }
}

/// The names that a provider gives to the fields of a hit.
pub struct Fields {
    pub url: &'static str,
    pub snippet: &'static str,
    pub date: &'static str,
}

impl Fields {
    pub fn hits(&self, list: &Value) -> Vec<Hit> {
        let text = |value: &Value| match value {
            Value::Array(pieces) => pieces.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" … "),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        let hit = |hit: &Value| Hit {
            url: text(&hit[self.url]),
            title: text(&hit["title"]),
            snippet: text(&hit[self.snippet]),
            date: hit[self.date].as_str().map(str::to_owned),
        };
        list.as_array().into_iter().flatten().map(hit).collect()
    }

    /// For a provider whose empty answer still has the list.
    pub fn required_hits(&self, list: &Value) -> Result<Vec<Hit>, ProviderError> {
        if list.is_array() { Ok(self.hits(list)) } else { Err(ProviderError::unreadable()) }
    }
}
