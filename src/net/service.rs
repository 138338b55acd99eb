//! The client for one way out.

use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use url::Url;

use super::guard::Guard;
use super::{Response, USER_AGENT, plain};
use crate::text;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const IDLE_TIME: Duration = Duration::from_secs(30);
/// For each host.
pub(super) const MAX_IDLE: usize = 64;

#[derive(Clone)]
pub(super) enum Route {
    Direct,
    Environment,
    Proxy(Url),
    Guarded(Arc<Guard>),
}

/// An HTTP client that follows no redirect, so that a key goes only where it was sent.
#[derive(Clone)]
pub struct Service(Arc<Clients>);

struct Clients {
    route: Route,
    /// Built on first use, since it loads the system's certificates.
    with_roots: OnceLock<Result<reqwest::Client, SetupError>>,
    without_roots: OnceLock<Result<reqwest::Client, SetupError>>,
    plain: Arc<plain::Pool>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the HTTP client could not be set up: {0}")]
pub struct SetupError(String);

impl Service {
    pub(super) fn new(route: Route) -> Self {
        Self(Arc::new(Clients {
            route,
            with_roots: OnceLock::new(),
            without_roots: OnceLock::new(),
            plain: Arc::default(),
        }))
    }

    pub fn request(&self, method: http::Method, url: Url) -> Result<reqwest::RequestBuilder, SetupError> {
        let client = if self.is_plain(&url) { self.without_roots()? } else { self.client()? };
        Ok(client.request(method, url))
    }

    /// Sends a request to an API, by the cheapest way there is. It sets no time limit.
    pub async fn send(&self, request: reqwest::RequestBuilder) -> io::Result<Response> {
        let (client, request) = request.build_split();
        let request = request.map_err(io::Error::other)?;
        if self.is_plain(request.url())
            && let Some((head, body)) = plain::send(&self.0.plain, &request).await?
        {
            return Ok(Response::plain(head, body));
        }
        Box::pin(client.execute(request)).await.map(Response::from).map_err(io::Error::other)
    }

    fn is_plain(&self, url: &Url) -> bool {
        matches!(self.0.route, Route::Direct) && url.scheme() == "http"
    }

    pub fn client(&self) -> Result<&reqwest::Client, SetupError> {
        let client = self.0.with_roots.get_or_init(|| self.build(|builder| builder));
        // A machine without certificates can still reach plain HTTP services.
        client.as_ref().or_else(|_| self.without_roots())
    }

    fn without_roots(&self) -> Result<&reqwest::Client, SetupError> {
        let client = self.0.without_roots.get_or_init(|| self.build(|builder| builder.tls_certs_only([])));
        client.as_ref().map_err(Clone::clone)
    }

    fn build(&self, tls: fn(reqwest::ClientBuilder) -> reqwest::ClientBuilder) -> Result<reqwest::Client, SetupError> {
        let builder = tls(reqwest::Client::builder())
            .user_agent(USER_AGENT)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIME)
            .pool_max_idle_per_host(MAX_IDLE);
        let routed = match &self.0.route {
            Route::Direct => Ok(builder.no_proxy()),
            Route::Environment => Ok(builder),
            Route::Proxy(url) => reqwest::Proxy::all(url.clone()).map(|proxy| builder.proxy(proxy)),
            // A proxy from the environment would do the resolving, past the guard.
            Route::Guarded(guard) => Ok(builder.no_proxy().dns_resolver(super::guard::Resolver(guard.clone()))),
        };
        routed.and_then(reqwest::ClientBuilder::build).map_err(|error| SetupError(text::root_cause(&error)))
    }
}
