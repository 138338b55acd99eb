//! A `user:password@` in a URL that the operator gave, and other secrets in headers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use url::Url;

/// They would bend the request itself, rather than add to it.
const RESERVED_HEADERS: &[&str] = &[
    "host",
    "connection",
    "content-length",
    "content-type",
    "transfer-encoding",
    "upgrade",
    "accept",
    "proxy-authorization",
];

pub fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Takes them out of the URL, as the value of an `Authorization` header.
pub fn take_credentials(url: &mut Url) -> Option<String> {
    let pair = has_credentials(url).then(|| format!("{}:{}", url.username(), url.password().unwrap_or_default()))?;
    let _ = (url.set_username(""), url.set_password(None));
    Some(format!("Basic {}", STANDARD.encode(percent_decode_str(&pair).collect::<Vec<_>>())))
}

/// A value that `Debug` does not show.
pub fn secret_header(value: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(value).ok()?;
    value.set_sensitive(true);
    Some(value)
}

/// A header that an operator or a caller adds to our requests. The error completes a sentence about it.
pub fn extra_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), &'static str> {
    let name = HeaderName::try_from(name.trim()).ok().filter(|name| !RESERVED_HEADERS.contains(&name.as_str()));
    let name = name.ok_or("is not a header that can be set")?;
    Ok((name, secret_header(value.trim()).ok_or("holds a character that a header cannot")?))
}
