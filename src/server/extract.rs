//! What handlers take from a request's head. Every refusal here is a `Failure`.

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;

use axum::extract::{ConnectInfo, FromRequestParts, RawPathParams};
use http::HeaderMap;
use http::request::Parts;

use super::layers::REQUEST_ID;
use super::state::AppState;
use crate::access::{Caller, RequestHead};
use crate::knowledge::{AemSite, BaseChoice};
use crate::run::{Arrival, MemoryBudget, TraceParent};
use crate::store::Store;
use crate::util::failure::Failure;

/// The id that `layers` gave the request, and the trace that it belongs to.
pub struct RequestIds(String, pub TraceParent);

impl FromRequestParts<AppState> for RequestIds {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Infallible> {
        let id = parts.headers.get(REQUEST_ID).and_then(|id| id.to_str().ok()).unwrap_or_default();
        Ok(Self(
            id.to_owned(),
            state.services.traces.as_ref().map(|_| TraceParent::of(&parts.headers)).unwrap_or_default(),
        ))
    }
}

impl RequestIds {
    pub fn arrival(self, budget: MemoryBudget) -> Arrival {
        Arrival { budget, request_id: self.0, trace_parent: self.1, socket: None }
    }
}

/// The authenticated caller, who may hold a public key.
pub struct AnyCaller(pub Caller);

/// The same, for the routes that a public key may not use.
pub struct PrivateCaller(pub Caller);

pub fn identify(state: &AppState, parts: &Parts) -> Result<Caller, Failure> {
    // An application that embeds the router may not provide the peer's address.
    let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>().map_or([0; 4].into(), |peer| peer.ip());
    state.access.identify(&RequestHead { headers: &parts.headers, version: parts.version, peer })
}

impl FromRequestParts<AppState> for AnyCaller {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Failure> {
        let caller = identify(state, parts)?;
        // Polling and cancelling a background run are free.
        if parts.method == http::Method::POST && !parts.uri.path().trim_end_matches('/').ends_with("/cancel") {
            caller.count_request()?;
            // For `JsonBody`.
            parts.extensions.insert(caller.clone());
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

/// The database, for a route that shows what all callers have done.
pub struct AdminStore(pub Store);

impl FromRequestParts<AppState> for AdminStore {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Failure> {
        AnyCaller::from_request_parts(parts, state).await?.0.require_admin("This route")?;
        let message = "This route needs a database, and this server has none. Its operator can set FX_DATABASE_URL.";
        let refusal = || Failure::new(http::StatusCode::BAD_REQUEST, message).code("store_disabled");
        state.services.storage.store.clone().map(Self).ok_or_else(refusal)
    }
}

/// The ids in the path.
pub struct PathIds<const N: usize>(pub [String; N]);

impl<const N: usize> FromRequestParts<AppState> for PathIds<N> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Failure> {
        path_ids(parts, state).await?.try_into().map(Self).map_err(|_| no_id())
    }
}

pub async fn path_ids(parts: &mut Parts, state: &AppState) -> Result<Vec<String>, Failure> {
    let found = RawPathParams::from_request_parts(parts, state).await.map_err(|_| no_id())?;
    let plain = |(_, id): (_, &str)| (id.len() <= 200 && !id.contains(char::is_control)).then(|| id.to_owned());
    found.iter().map(plain).collect::<Option<_>>().ok_or_else(no_id)
}

fn no_id() -> Failure {
    Failure::not_found("The path does not hold an id.")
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

impl FromRequestParts<AppState> for MemoryBudget {
    type Rejection = Infallible;

    async fn from_request_parts(_: &mut Parts, state: &AppState) -> Result<Self, Infallible> {
        Ok(state.services.memory.new_budget())
    }
}
