//! The HTTP client, and how it reaches a host.

use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use http::header::{AUTHORIZATION, Entry};
use reqwest::redirect::Policy;
use url::Url;

use super::guard::Guard;
use super::tls::{self, TlsFault};
use super::{Response, USER_AGENT};
use crate::util::text;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const IDLE_TIME: Duration = Duration::from_secs(30);
const MAX_IDLE_PER_HOST: usize = 64;
const MAX_RESENDS: usize = 2;

#[derive(Clone)]
pub(super) enum Route {
    Direct,
    Environment,
    Proxy(Url),
    Guarded(Arc<Guard>),
}

/// An HTTP client that follows no redirect, so that a key goes only where it was sent.
#[derive(Clone)]
pub struct HttpClient {
    route: Route,
    /// `SSL_CERT_FILE`.
    certificate_file: Option<Arc<Path>>,
    /// Built on first use, since that loads the system's certificates.
    client: Arc<OnceLock<Result<reqwest::Client, SetupError>>>,
    reporting_client: Arc<OnceLock<Result<reqwest::Client, SetupError>>>,
}

#[derive(Debug, thiserror::Error)]
#[error("it redirects to another address")]
pub struct Redirect(pub Url);

#[derive(Clone, Debug, thiserror::Error)]
#[error("the HTTP client could not be set up: {0}")]
pub struct SetupError(String);

impl HttpClient {
    pub(super) fn new(route: Route, certificate_file: Option<Arc<Path>>) -> Self {
        Self { route, certificate_file, client: Arc::default(), reporting_client: Arc::default() }
    }

    pub fn request(&self, method: http::Method, url: Url) -> Result<reqwest::RequestBuilder, SetupError> {
        Ok(self.inner()?.request(method, url))
    }

    fn inner(&self) -> Result<&reqwest::Client, SetupError> {
        self.client.get_or_init(|| self.build(Policy::none)).as_ref().map_err(Clone::clone)
    }

    /// For a library that sends requests itself. A redirect is an error, whose source is a `Redirect`.
    pub fn reporting_redirects(&self) -> Result<&reqwest::Client, SetupError> {
        let report = || {
            Policy::custom(|attempt| {
                let redirect = Redirect(attempt.url().clone());
                attempt.error(redirect)
            })
        };
        self.reporting_client.get_or_init(|| self.build(report)).as_ref().map_err(Clone::clone)
    }

    fn build(&self, redirects: fn() -> Policy) -> Result<reqwest::Client, SetupError> {
        let builder = || reqwest::Client::builder().redirect(redirects());
        let usual = match self.certificate_file.as_deref().map(tls::config_trusting) {
            Some(Ok(config)) => builder().tls_backend_preconfigured(config),
            _ => builder(),
        };
        // A machine without certificates can still reach plain HTTP services.
        self.finish(usual).or_else(|_| self.finish(builder().tls_certs_only([])))
    }

    fn finish(&self, builder: reqwest::ClientBuilder) -> Result<reqwest::Client, SetupError> {
        let builder = builder
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIME)
            .pool_max_idle_per_host(MAX_IDLE_PER_HOST);
        let routed = match &self.route {
            Route::Direct => Ok(builder.no_proxy()),
            Route::Environment => Ok(builder),
            Route::Proxy(url) => reqwest::Proxy::all(url.clone()).map(|proxy| builder.proxy(proxy)),
            // A proxy from the environment would do the resolving, past the guard.
            Route::Guarded(guard) => Ok(builder.no_proxy().dns_resolver(super::guard::Resolver(guard.clone()))),
        };
        routed.and_then(reqwest::ClientBuilder::build).map_err(|error| SetupError(text::root_cause(&error)))
    }
}

/// Sends a request and waits for the response's headers. It sets no time limit.
pub async fn send(request: reqwest::RequestBuilder) -> io::Result<Response> {
    Box::pin(execute(request)).await.map_err(in_words)
}

async fn execute(request: reqwest::RequestBuilder) -> reqwest::Result<Response> {
    let (client, request) = request.build_split();
    let mut request = request?;
    // The first comes from a `user:password@` in the URL, and servers refuse a second.
    if let Entry::Occupied(mut values) = request.headers_mut().entry(AUTHORIZATION) {
        values.insert(values.get().clone());
    }
    client.execute(request).await.map(Response::from)
}

fn in_words(error: reqwest::Error) -> io::Error {
    tls::tls_fault(&error).map_or_else(|| io::Error::other(error), |words| io::Error::other(TlsFault(words)))
}

/// Like `send`, for a request that does no harm if it arrives twice.
///
/// The other side may close a kept connection just as it is used again, and the request is then sent on another.
pub async fn send_repeatable(request: reqwest::RequestBuilder) -> io::Result<Response> {
    for _ in 0..MAX_RESENDS {
        let Some(copy) = request.try_clone() else { break };
        match Box::pin(execute(copy)).await {
            Err(error) if error.is_request() && !error.is_connect() && !error.is_timeout() => {}
            other => return other.map_err(in_words),
        }
    }
    send(request).await
}
