//! One download, checked on every hop.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use url::Url;

use super::{HttpClient, Net};
use crate::util::text;

const MAX_REDIRECTS: usize = 10;
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BYTES: usize = 20 << 20;
const ACCEPT: &str = "text/markdown, text/html;q=0.9, application/pdf;q=0.8, */*;q=0.7";

/// An origin that the operator configured. It may be private, and it alone gets its token.
#[derive(Clone, Debug)]
pub struct Trust {
    pub origin: url::Origin,
    pub authorization: Option<HeaderValue>,
}

pub struct Get<'a> {
    pub url: Url,
    pub trust: Option<&'a Trust>,
    pub headers: HeaderMap,
    pub max_bytes: usize,
    /// Asked before each redirect. If it says no, the redirect itself is the result.
    pub follow: &'a (dyn Fn(&Url) -> bool + Sync),
}

impl Get<'_> {
    pub fn new(url: Url) -> Self {
        let headers = HeaderMap::from_iter([(header::ACCEPT, HeaderValue::from_static(ACCEPT))]);
        Self { url, trust: None, headers, max_bytes: MAX_BYTES, follow: &|_| true }
    }
}

#[derive(Debug)]
pub struct Download {
    /// Where the redirects ended.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Empty unless the status is a success.
    pub bytes: Vec<u8>,
    pub cut: bool,
}

impl Download {
    pub fn header(&self, name: HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn redirect(&self) -> Option<Url> {
        let location = self.headers.get(header::LOCATION).filter(|_| self.status.is_redirection())?;
        self.url.join(&String::from_utf8_lossy(location.as_bytes())).ok()
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Denied(#[from] super::guard::Denied),
    #[error("only http and https URLs without a user name are fetched")]
    Unsupported,
    #[error("it redirects more than {MAX_REDIRECTS} times")]
    TooManyRedirects,
    #[error("it did not answer in full within {} s", TIMEOUT.as_secs())]
    TimedOut,
    #[error("{0}")]
    Failed(String),
}

fn failed(error: impl std::error::Error) -> Error {
    Error::Failed(text::root_cause(&error))
}

impl Net {
    pub async fn download(&self, get: Get<'_>) -> Result<Download, Error> {
        let hops = async {
            let mut url = get.url.clone();
            for _ in 0..=MAX_REDIRECTS {
                let download = self.hop(url, &get).await?;
                match download.redirect().filter(get.follow) {
                    Some(next) => url = next,
                    None => return Ok(download),
                }
            }
            Err(Error::TooManyRedirects)
        };
        tokio::time::timeout(TIMEOUT, Box::pin(hops)).await.map_err(|_| Error::TimedOut)?
    }

    async fn hop(&self, mut url: Url, get: &Get<'_>) -> Result<Download, Error> {
        url.set_fragment(None);
        if !matches!(url.scheme(), "http" | "https") || super::has_credentials(&url) {
            return Err(Error::Unsupported);
        }
        let trust = get.trust.filter(|trust| trust.origin == url.origin());
        let client = if trust.is_some() { self.client_for(&url) } else { self.checked_client(&url).await? };
        let mut request = client.request(Method::GET, url.clone()).map_err(failed)?.headers(get.headers.clone());
        if let Some(token) = trust.and_then(|trust| trust.authorization.clone()) {
            request = request.header(header::AUTHORIZATION, token);
        }
        let mut response = super::send_repeatable(request).await.map_err(failed)?;
        let status = response.status;
        let body =
            if status.is_success() { response.body(get.max_bytes).await.map_err(failed)? } else { Default::default() };
        Ok(Download { url, status, headers: response.headers, bytes: body.bytes, cut: body.cut })
    }

    /// A client that may be sent to this one URL, and to no other.
    pub async fn checked_client(&self, url: &Url) -> Result<HttpClient, Error> {
        if self.guard.allows_endpoint(url) {
            return Ok(if self.has_proxy { self.client_for(url) } else { self.direct.clone() });
        }
        self.guard.admit_literal(url)?;
        if self.has_proxy {
            self.guard.admit_name(url).await?;
        }
        Ok(self.guarded.clone())
    }
}
