//! The upstream's address and kind, and authorised HTTP requests to it.

use std::sync::OnceLock;
use std::time::Duration;

use http::{HeaderMap, Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use url::Url;

use super::dialect::Dialect;
use super::error::AttemptError;
use super::protocol::{Protocol, ProtocolName};
use crate::net::{self, HttpClient};
use crate::util::failure::Failure;
use crate::util::secrets::Secrets;
use crate::util::{json, text};

/// These two bound a request about the server, such as that for its list of models.
const METADATA_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_METADATA_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The `NAME` of `[upstreams.NAME]`. The default upstream has none, and no `key`, `headers` or `models` either.
    pub name: Option<String>,
    pub base_url: Url,
    pub protocol: ProtocolName,
    pub key: Option<SecretString>,
    pub headers: HeaderMap,
    /// Patterns for the models that it serves.
    pub models: Vec<String>,
    /// Overrides what the URL and the server itself suggest.
    pub dialect: Option<&'static Dialect>,
    pub context_tokens: Option<u64>,
    pub idle_timeout: Duration,
}

impl Settings {
    /// What an error calls one of its settings: the default upstream's variable, or the key in another's table.
    pub fn setting(&self, variable: &str, key: &str) -> String {
        self.name.as_ref().map_or_else(|| variable.to_owned(), |name| format!("{key} in [upstreams.{name}]"))
    }

    pub fn url_setting(&self) -> String {
        self.setting("FX_GATEWAY_BASE_URL", "url")
    }

    /// Whether it has something of the operator's to pay with. Any header may be a key.
    pub fn has_key(&self) -> bool {
        self.key.is_some() || !self.headers.is_empty()
    }

    /// The models that it claims by their whole names.
    pub fn named_models(&self) -> impl Iterator<Item = &str> {
        self.models.iter().map(String::as_str).filter(|pattern| !pattern.contains(['*', '?']))
    }
}

pub struct Connection {
    pub settings: Settings,
    pub protocol: &'static dyn Protocol,
    http: HttpClient,
    /// What the URL suggests.
    likely: &'static Dialect,
    /// A local server's kind, once its own answers have shown it.
    detected: OnceLock<&'static Dialect>,
}

impl Connection {
    pub fn new(settings: Settings, http: HttpClient) -> Self {
        let (protocol, likely) = (settings.protocol.protocol(), Dialect::of(&settings.base_url));
        Self { settings, protocol, http, likely, detected: OnceLock::new() }
    }

    /// Whether the base URL is that of a public service that we know.
    pub fn is_public_service(&self) -> bool {
        self.likely.is_public_service()
    }

    pub fn dialect(&self) -> &'static Dialect {
        self.settings.dialect.or(self.detected.get().copied()).unwrap_or(self.likely)
    }

    pub fn note_dialect(&self, detected: &'static Dialect) {
        let _ = self.detected.set(detected);
    }

    /// Refuses another vendor's key. An SDK reads one from the environment, and sends it wherever it is pointed.
    pub fn check_key(&self, key: Option<&SecretString>) -> Result<(), Failure> {
        let upstream = self.dialect();
        match key.and_then(|key| Dialect::of_key(key.expose_secret())) {
            Some(vendor) if upstream.is_public_service() && vendor != upstream => {
                let message = format!(
                    "This is a key for {}, and the upstream is {}, so the key was not sent there. Give the upstream's own key \
                     (in an SDK, as api_key), or set {}.",
                    vendor.name,
                    upstream.name,
                    self.settings.url_setting()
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
        let operators = &self.settings.headers;
        let mut request = self.request_to(method, net::append_path(&self.settings.base_url, path))?;
        for (name, value) in operators {
            request = request.header(name, value);
        }
        for (name, value) in self.protocol.headers(key.map(ExposeSecret::expose_secret), self.dialect()) {
            // The operator's header replaces ours, unless it is a list.
            if name == "anthropic-beta" || !operators.contains_key(&name) {
                let unfit =
                    || Failure::new(StatusCode::UNAUTHORIZED, "The key holds a character that a header cannot.");
                request = request.header(name, net::secret_header(&value).ok_or_else(unfit)?);
            }
        }
        Ok(request)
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
        let in_headers = self.settings.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        Secrets::new(key.map(ExposeSecret::expose_secret).into_iter().chain(in_headers), &self.settings.base_url)
    }

    /// What a reply with an error status says, less the secrets of its request.
    pub fn refusal(&self, response: &net::Response, body: &[u8], key: Option<&SecretString>) -> AttemptError {
        let body = self.secrets(key).hide_bytes(body);
        AttemptError::refusal(response.status, &response.headers, &body, &self.settings.url_setting())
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
        let (body, response) = answer.map_err(|error| self.unreachable(&error).failure)?;
        if !response.status.is_success() {
            return Err(self.refusal(&response, &body.bytes, key).failure);
        }
        json::parse(&body.bytes).map_err(|_| {
            Failure::bad_gateway(format!(
                "The upstream's model list is not JSON. Check {}.",
                self.settings.url_setting()
            ))
        })
    }

    pub fn unreachable(&self, error: &std::io::Error) -> AttemptError {
        let (url, setting) = (net::without_secrets(&self.settings.base_url), self.settings.url_setting());
        let failure = |why| Failure::bad_gateway(format!("The upstream at {url} cannot be reached{why}."));
        match net::tls_fault(error) {
            Some(fault) => AttemptError::permanent(failure(format!(": {fault}"))),
            None => {
                AttemptError::retryable(failure(format!(" ({}). Start it, or set {setting}", text::root_cause(error))))
            }
        }
    }
}
