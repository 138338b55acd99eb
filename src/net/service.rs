use std::sync::{Arc, OnceLock};
use std::time::Duration;

use url::Url;

use super::guard::Guard;
use crate::text;

const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; fx-proxy/", env!("CARGO_PKG_VERSION"), ")");

#[derive(Clone)]
pub(super) enum Route {
    Direct,
    Environment,
    Proxy(Url),
    Guarded(Arc<Guard>),
}

/// An HTTP client that follows no redirect, so that a key goes only where it was sent.
#[derive(Clone)]
pub struct Service {
    route: Route,
    client: Arc<OnceLock<Result<reqwest::Client, String>>>,
}

#[derive(Debug, thiserror::Error)]
#[error("the HTTP client could not be set up: {0}")]
pub struct SetupError(String);

impl Service {
    pub(super) fn new(route: Route) -> Self {
        Self { route, client: Arc::default() }
    }

    pub fn request(&self, method: http::Method, url: Url) -> Result<reqwest::RequestBuilder, SetupError> {
        Ok(self.client()?.request(method, url))
    }

    pub fn client(&self) -> Result<&reqwest::Client, SetupError> {
        let client = self.client.get_or_init(|| {
            // A machine without certificates can still reach plain HTTP services.
            let without_roots = |_| self.builder()?.tls_certs_only([]).build();
            self.builder()
                .and_then(reqwest::ClientBuilder::build)
                .or_else(without_roots)
                .map_err(|error| text::root_cause(&error))
        });
        client.as_ref().map_err(|cause| SetupError(cause.clone()))
    }

    fn builder(&self) -> reqwest::Result<reqwest::ClientBuilder> {
        let builder = reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .pool_idle_timeout(Duration::from_secs(30))
            .pool_max_idle_per_host(64);
        Ok(match &self.route {
            Route::Direct => builder.no_proxy(),
            Route::Environment => builder,
            Route::Proxy(url) => builder.proxy(reqwest::Proxy::all(url.clone())?),
            // A proxy from the environment would do the resolving, past the guard.
            Route::Guarded(guard) => builder.no_proxy().dns_resolver(super::guard::Resolver(guard.clone())),
        })
    }
}
