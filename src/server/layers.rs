//! The `tower` layers around every route. Handlers know none of them.

use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::{HeaderName, HeaderValue, header};
use tower::ServiceBuilder;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::{AllowHeaders, AllowMethods, Any, CorsLayer};
use tower_http::propagate_header::PropagateHeaderLayer;

use super::reply::{POLL_AFTER, SHOULD_RETRY};
use super::state::AppState;
use crate::run::{Capacity, Services};
use crate::util::failure::Failure;
use crate::util::ids;
use crate::util::metrics::Metrics;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub fn apply(router: Router<AppState>, Services { metrics, capacity, .. }: &Services) -> Router<AppState> {
    let (metrics, capacity) = (metrics.clone(), capacity.clone());
    // The first is the outermost. Panics are caught innermost, so that their 500 is treated like any other error.
    let layers = ServiceBuilder::new()
        .layer(cors())
        .map_request(set_request_id)
        .layer(PropagateHeaderLayer::new(REQUEST_ID))
        .map_response(move |response| count_error(&metrics, response))
        .map_response(move |response| close_if_draining(&capacity, response))
        .layer(CatchPanicLayer::custom(|_| {
            Failure::internal("The request crashed its handler. This is a bug in fx-proxy.").into_response()
        }));
    router.layer(layers)
}

/// No cookie is ever read, so a page on any origin can do only what its own token allows.
fn cors() -> CorsLayer {
    CorsLayer::new()
        .allow_origin(Any)
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([REQUEST_ID, SHOULD_RETRY, POLL_AFTER, header::RETRY_AFTER])
        .max_age(Duration::from_secs(7200))
}

/// It replaces an id that the client sent, since the id goes into our log.
#[expect(clippy::expect_used, reason = "the id is our own")]
fn set_request_id(mut request: Request) -> Request {
    let id = HeaderValue::try_from(ids::random("req")).expect("an id is ASCII");
    request.headers_mut().insert(REQUEST_ID, id);
    request
}

fn count_error<B>(metrics: &Metrics, response: Response<B>) -> Response<B> {
    if response.status().is_client_error() || response.status().is_server_error() {
        metrics.refused(response.status());
    }
    response
}

/// A client with a kept connection then reconnects, and reaches another replica.
fn close_if_draining<B>(capacity: &Capacity, mut response: Response<B>) -> Response<B> {
    if capacity.is_draining() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
