//! The HTTP client, and how it reaches a host.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use url::Url;

use super::guard::Guard;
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
    /// Built on first use, since that loads the system's certificates.
    client: Arc<OnceLock<Result<reqwest::Client, SetupError>>>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the HTTP client could not be set up: {0}")]
pub struct SetupError(String);

impl HttpClient {
    pub(super) fn new(route: Route) -> Self {
        Self { route, client: Arc::default() }
    }

    pub fn request(&self, method: http::Method, url: Url) -> Result<reqwest::RequestBuilder, SetupError> {
        Ok(self.inner()?.request(method, url))
    }

    pub fn inner(&self) -> Result<&reqwest::Client, SetupError> {
        // A machine without certificates can still reach plain HTTP services.
        let build = || self.build(|builder| builder).or_else(|_| self.build(|builder| builder.tls_certs_only([])));
        self.client.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    fn build(&self, tls: fn(reqwest::ClientBuilder) -> reqwest::ClientBuilder) -> Result<reqwest::Client, SetupError> {
        let builder = tls(reqwest::Client::builder())
            .user_agent(USER_AGENT)
            .redirect(reqwest::redirect::Policy::none())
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
    Box::pin(request.send()).await.map(Response::from).map_err(io::Error::other)
}

/// Like `send`, for a request that does no harm if it arrives twice.
///
/// The other side may close a kept connection just as it is used again, and the request is then sent on another.
pub async fn send_repeatable(request: reqwest::RequestBuilder) -> io::Result<Response> {
    for _ in 0..MAX_RESENDS {
        let Some(copy) = request.try_clone() else { break };
        match Box::pin(copy.send()).await {
            Err(error) if error.is_request() && !error.is_connect() && !error.is_timeout() => {}
            other => return other.map(Response::from).map_err(io::Error::other),
        }
    }
    send(request).await
}
