//! What handlers take from a request. Every refusal here is a `Failure`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::time::Duration;

use axum::extract::{ConnectInfo, FromRequest, FromRequestParts, RawPathParams, Request};
use futures_util::StreamExt;
use http::request::Parts;
use http::{HeaderMap, StatusCode};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::layers::REQUEST_ID;
use super::state::AppState;
use crate::access::{Caller, RequestHead};
use crate::knowledge::{AemSite, BaseChoice};
use crate::run::Services;
use crate::util::failure::Failure;
use crate::wire::parse_json;

/// A body gets this long, and another second for each of these that arrives.
const BODY_GRACE: Duration = Duration::from_secs(20);
const BODY_BYTES_A_SECOND: u64 = 16 << 10;
/// A larger body is parsed off the async threads.
const SMALL_BODY_BYTES: usize = 256 << 10;

/// The id that `layers` gave the request.
pub struct RequestId(pub String);

impl FromRequestParts<AppState> for RequestId {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> Result<Self, Infallible> {
        Ok(Self(parts.headers.get(REQUEST_ID).and_then(|id| id.to_str().ok()).unwrap_or_default().to_owned()))
    }
}

/// A public key's own limit on the body, in bytes.
#[derive(Clone, Copy)]
struct BodyLimit(usize);

/// The authenticated caller, who may hold a public key.
pub struct AnyCaller(pub Caller);

/// The same, for the routes that a public key may not use.
pub struct PrivateCaller(pub Caller);

impl FromRequestParts<AppState> for AnyCaller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Failure> {
        // An application that embeds the router may not provide the peer's address.
        let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().map_or([0; 4].into(), |peer| peer.ip());
        let caller = state.access.identify(&RequestHead { headers: &parts.headers, version: parts.version, peer })?;
        if let Some(limits) = caller.public_limits() {
            // Fields that never reach the model are still stored. An escaped character takes up to 12 bytes.
            parts.extensions.insert(BodyLimit(4096 + 12 * limits.max_input_chars));
        }
        // Polling and cancelling a background run are free.
        if parts.method == http::Method::POST && !parts.uri.path().trim_end_matches('/').ends_with("/cancel") {
            caller.count_request()?;
        }
        Ok(Self(caller))
    }
}

impl FromRequestParts<AppState> for PrivateCaller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Failure> {
        let AnyCaller(caller) = AnyCaller::from_request_parts(parts, state).await?;
        caller.reject_public_key("this route")?;
        Ok(Self(caller))
    }
}

/// The ids in the path.
pub struct PathIds<const N: usize>(pub [String; N]);

impl<const N: usize> FromRequestParts<AppState> for PathIds<N> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Failure> {
        let found = RawPathParams::from_request_parts(parts, state).await.ok();
        let ids = found
            .iter()
            .flatten()
            .map(|(_, id)| id.to_owned())
            .filter(|id| id.len() <= 200 && !id.contains(char::is_control));
        ids.collect::<Vec<_>>().try_into().map(Self).map_err(|_| Failure::not_found("The path does not hold an id."))
    }
}

pub struct Query(pub HashMap<String, String>);

impl FromRequestParts<AppState> for Query {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> Result<Self, Failure> {
        Ok(Self(url::form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()))
    }
}

/// The knowledge base that the headers name.
pub struct KnowledgeHeaders(pub BaseChoice);

impl FromRequestParts<AppState> for KnowledgeHeaders {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &AppState) -> Result<Self, Failure> {
        base_choice(&parts.headers).map(Self)
    }
}

fn base_choice(headers: &HeaderMap) -> Result<BaseChoice, Failure> {
    let header = |names: &[&str]| {
        let values = names
            .iter()
            .filter_map(|name| headers.get(*name))
            .map(|value| String::from_utf8_lossy(value.as_bytes()).trim().to_owned());
        values.into_iter().find(|value| !value.is_empty())
    };
    match (header(&["x-kb"]), header(&["x-org", "x-owner", "x-aem-org"]), header(&["x-repo", "x-site", "x-aem-repo"])) {
        (None, None, None) => Ok(BaseChoice::Default),
        (Some(name), None, None) => Ok(BaseChoice::Named(name)),
        (None, Some(org), Some(repo)) => {
            AemSite::new(&org, &repo, header(&["x-ref", "x-aem-ref"]).as_deref()).map(BaseChoice::Aem)
        }
        (Some(_), ..) => {
            Err(Failure::invalid("x-kb", "A request has one knowledge base: send x-kb, or x-org and x-repo."))
        }
        (None, org, _) => Err(Failure::invalid(
            if org.is_none() { "x-org" } else { "x-repo" },
            "An AEM site needs both x-org and x-repo.",
        )),
    }
}

/// A JSON object, whatever the content type says. No body is an empty object.
pub struct JsonBody(pub Value);

impl FromRequest<AppState> for JsonBody {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &AppState) -> Result<Self, Failure> {
        let Services { workers, .. } = &*state.services;
        let (max, setting) = match request.extensions().get().filter(|BodyLimit(own)| *own < state.max_body_bytes) {
            Some(BodyLimit(own)) => (*own, "this key's limit"),
            None => (state.max_body_bytes, "FX_MAX_BODY_BYTES"),
        };
        let (mut chunks, mut bytes, mut received) = (request.into_body().into_data_stream(), Vec::new(), 0);
        let began = Instant::now();
        let too_slow = |_| Failure::new(StatusCode::REQUEST_TIMEOUT, "The request body arrived too slowly.");
        let too_large = || {
            Failure::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("The request body is larger than {max} bytes ({setting})."),
            )
            .code("request_too_large")
        };
        if axum::body::HttpBody::size_hint(&chunks).lower() > max as u64 {
            return Err(discard(chunks, too_large()));
        }
        while let Some(chunk) = timeout_at(deadline(began, received), chunks.next()).await.map_err(too_slow)? {
            let chunk = chunk.map_err(|_| Failure::new(StatusCode::BAD_REQUEST, "The request body broke off."))?;
            received += chunk.len();
            if received > max {
                return Err(discard(chunks, too_large()));
            }
            bytes.extend_from_slice(&chunk);
        }
        match bytes.len() {
            0 => Ok(Self(Value::Object(Default::default()))),
            1..=SMALL_BODY_BYTES => parse_json(&bytes).map(Self),
            _ => workers
                .in_thread(move || parse_json(&bytes))
                .await
                .map_err(|error| Failure::internal(error.to_string()))?
                .map(Self),
        }
    }
}

fn deadline(began: Instant, received: usize) -> Instant {
    (began + Duration::from_secs(received as u64 / BODY_BYTES_A_SECOND)).min(Instant::now()) + BODY_GRACE
}

/// Reads and drops the rest of a refused body. Otherwise a client that is still sending sees a reset, and not our error.
fn discard(rest: axum::body::BodyDataStream, failure: Failure) -> Failure {
    tokio::spawn(tokio::time::timeout(
        Duration::from_secs(5),
        rest.take_while(|chunk| std::future::ready(chunk.is_ok())).count(),
    ));
    failure
}
