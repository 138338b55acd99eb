//! The upstream's address and kind, and authorised HTTP requests to it.

use std::sync::OnceLock;
use std::time::Duration;

use http::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::dialect::Dialect;
use super::error::AttemptError;
use super::protocol::Protocol;
use crate::net::{self, HttpClient};
use crate::util::failure::Failure;
use crate::util::secrets::Secrets;
use crate::util::{json, text};

/// These two bound a request about the server, such as that for its list of models.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_METADATA_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Settings {
    pub base_url: Url,
    /// Overrides what the URL and the server itself suggest.
    pub dialect: Option<Dialect>,
    pub context_tokens: Option<u64>,
    pub idle_timeout: Duration,
}

pub struct Connection {
    pub settings: Settings,
    pub protocol: &'static dyn Protocol,
    http: HttpClient,
    /// A local server's kind, once its own answers have shown it.
    detected: OnceLock<Dialect>,
}

impl Connection {
    pub fn new(settings: Settings, protocol: &'static dyn Protocol, http: HttpClient) -> Self {
        Self { settings, protocol, http, detected: OnceLock::new() }
    }

    /// Whether the base URL is that of a public service that we know.
    pub fn is_public_service(&self) -> bool {
        Dialect::public_service_at(&self.settings.base_url).is_some()
    }

    pub fn dialect(&self) -> Dialect {
        let known = self.settings.dialect.or(self.detected.get().copied());
        known.unwrap_or_else(|| Dialect::of(&self.settings.base_url))
    }

    pub fn note_dialect(&self, detected: Dialect) {
        let _ = self.detected.set(detected);
    }

    /// Refuses another vendor's key. An SDK reads one from the environment, and sends it wherever it is pointed.
    pub fn check_key(&self, key: Option<&SecretString>) -> Result<(), Failure> {
        let upstream = self.dialect();
        match key.and_then(|key| Dialect::of_key(key.expose_secret())) {
            Some(vendor) if upstream.is_public_service() && vendor != upstream => {
                let message = format!(
                    "This is a key for {}, and the upstream is {}, so the key was not sent there. Give the upstream's own key \
                     (in an SDK, as api_key), or set FX_GATEWAY_BASE_URL.",
                    vendor.name, upstream.name
                );
                Err(Failure::new(StatusCode::UNAUTHORIZED, message).code("invalid_api_key"))
            }
            _ => Ok(()),
        }
    }

    /// A request to a path below the base URL.
    pub fn request(
        &self,
        method: Method,
        path: &str,
        key: Option<&SecretString>,
    ) -> Result<reqwest::RequestBuilder, Failure> {
        self.check_key(key)?;
        let request = self.request_to(method, net::append_path(&self.settings.base_url, path))?;
        Ok(self.protocol.authorize(request, key.map(ExposeSecret::expose_secret)))
    }

    /// A request to a local server's own API, which lies beside `/v1`. Being outside the base URL, it gets no key.
    pub fn native_request(&self, method: Method, path: &str) -> Result<reqwest::RequestBuilder, Failure> {
        let mut url = self.settings.base_url.clone();
        url.set_path(&format!("{}/{path}", url.path().trim_end_matches('/').trim_end_matches("/v1")));
        self.request_to(method, url)
    }

    fn request_to(&self, method: Method, url: Url) -> Result<reqwest::RequestBuilder, Failure> {
        self.http.request(method, url).map_err(|error| Failure::internal(error.to_string()))
    }

    pub fn secrets(&self, key: Option<&SecretString>) -> Secrets {
        Secrets::new(key.map(ExposeSecret::expose_secret), &self.settings.base_url)
    }

    /// Sends a request about the server, and reads its JSON. `key` is the one that the request has.
    pub async fn metadata(
        &self,
        request: reqwest::RequestBuilder,
        key: Option<&SecretString>,
    ) -> Result<Value, Failure> {
        let ask = async {
            let mut response = net::send_repeatable(request).await?;
            std::io::Result::Ok((response.body(MAX_METADATA_BYTES).await?, response))
        };
        let answer = tokio::time::timeout(METADATA_TIMEOUT, ask).await.unwrap_or_else(|late| Err(late.into()));
        let (body, response) = answer.map_err(|error| self.unreachable(&error))?;
        if !response.status.is_success() {
            return Err(AttemptError::refusal(
                response.status,
                &response.headers,
                &self.secrets(key).hide_bytes(&body.bytes),
            )
            .failure);
        }
        json::parse(&body.bytes)
            .map_err(|_| Failure::bad_gateway("The upstream's model list is not JSON. Check FX_GATEWAY_BASE_URL."))
    }

    pub fn unreachable(&self, error: &dyn std::error::Error) -> Failure {
        let (url, cause) = (net::without_secrets(&self.settings.base_url), text::root_cause(error));
        Failure::bad_gateway(format!(
            "The upstream at {url} cannot be reached ({cause}). Start it, or set FX_GATEWAY_BASE_URL."
        ))
    }
}
