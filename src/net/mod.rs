//! Outgoing HTTP. The operator's own services are reached directly. Every other URL goes through a guard, which
//! refuses private addresses.

mod client;
mod credentials;
mod download;
mod guard;
mod headers;
mod response;
mod tls;

use std::sync::Arc;

pub use client::{HttpClient, Redirect, send, send_repeatable};
pub use credentials::{extra_header, has_credentials, secret_header, take_credentials};
pub use download::{Download, Get, Trust};
pub use guard::{Allowance, is_loopback, is_private, looks_private, parse_range};
pub use headers::{forbids_storing, retry_after};
pub use response::Response;
pub use tls::tls_fault;
use url::Url;

use self::client::Route;
use self::guard::Guard;

const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; fx-proxy/", env!("CARGO_PKG_VERSION"), ")");

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub allow: Vec<Allowance>,
    pub egress_proxy: Option<Url>,
    /// `SSL_CERT_FILE`.
    pub certificate_file: Option<std::path::PathBuf>,
}

#[derive(Clone)]
pub struct Net {
    guard: Arc<Guard>,
    /// For private addresses that the operator named.
    direct: HttpClient,
    /// For the operator's public services; it honours `HTTPS_PROXY`.
    outward: HttpClient,
    guarded: HttpClient,
    /// The same guard and client, without the operator's exceptions.
    strict: (Arc<Guard>, HttpClient),
    has_proxy: bool,
}

impl Net {
    pub fn new(settings: Settings) -> Self {
        let proxy = settings.egress_proxy.map(Route::Proxy);
        let client = |route| HttpClient::new(route, settings.certificate_file.as_deref().map(Arc::from));
        let guarded_by = |allow| {
            let guard = Arc::new(Guard::new(allow));
            (guard.clone(), client(proxy.clone().unwrap_or(Route::Guarded(guard))))
        };
        let ((guard, guarded), strict) = (guarded_by(settings.allow), guarded_by(Vec::new()));
        Self {
            direct: client(Route::Direct),
            has_proxy: proxy.is_some(),
            outward: client(proxy.unwrap_or(Route::Environment)),
            guard,
            guarded,
            strict,
        }
    }

    /// The same clients, with or without the private addresses of `FX_FETCH_ALLOW`, which are for trusted callers only.
    pub fn reaching(&self, allowed_addresses: bool) -> Self {
        if allowed_addresses {
            return self.clone();
        }
        let (guard, guarded) = self.strict.clone();
        Self { guard, guarded, ..self.clone() }
    }

    /// The client for a service that the operator configured at `url`.
    pub fn client_for(&self, url: &Url) -> HttpClient {
        if guard::looks_private(url) { self.direct.clone() } else { self.outward.clone() }
    }
}

/// `base` with more path after its own. Its query stays.
pub fn append_path(base: &Url, more: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), more.trim_start_matches('/')));
    url
}

/// A configured URL, fit to be shown.
pub fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'))
}

/// An `http` or `https` URL as people and models write it, with or without its scheme.
pub fn parse_web_url(text: &str) -> Result<Url, String> {
    let text = text.trim().trim_start_matches('<').trim_end_matches('>');
    let has_scheme = text.split_once(':').is_some_and(|(scheme, rest)| {
        scheme.chars().all(|c| c.is_ascii_alphabetic()) && !rest.starts_with(|c: char| c.is_ascii_digit())
    });
    let parsed =
        if has_scheme { Url::parse(text) } else { Url::parse(&format!("https://{}", text.trim_start_matches("//"))) };
    match parsed {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        Ok(_) => Err("only http and https URLs are supported".into()),
        Err(error) => Err(format!("not a valid URL ({error})")),
    }
}
