//! The `tower` layers around every route. Handlers know none of them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use http::{HeaderName, HeaderValue, header};
use tower::ServiceBuilder;
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::{AllowHeaders, AllowMethods, Any, CorsLayer};
use tower_http::propagate_header::PropagateHeaderLayer;

use super::refusals;
use super::reply::{POLL_AFTER, SHOULD_RETRY};
use super::state::AppState;
use crate::run::Capacity;
use crate::util::failure::Failure;
use crate::util::ids;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub fn apply(router: Router<AppState>, state: &AppState) -> Router<AppState> {
    let (capacity, state) = (state.services.capacity.clone(), Arc::new(state.clone()));
    // The first is the outermost. Panics are caught innermost, so that their 500 is treated like any other error.
    let layers = ServiceBuilder::new()
        .layer(cors())
        .map_request(set_request_id)
        .layer(PropagateHeaderLayer::new(REQUEST_ID))
        .layer(from_fn_with_state(state, note_error))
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

async fn note_error(State(state): State<Arc<AppState>>, request: Request, next: Next) -> Response {
    let [authorization, id] = [header::AUTHORIZATION, REQUEST_ID].map(|name| request.headers().get(name).cloned());
    let response = next.run(request).await;
    if response.status().is_client_error() || response.status().is_server_error() {
        state.services.metrics.refused(response.status());
        let unexplained = || Failure::new(response.status(), response.status().to_string());
        let key = state.access.key_in(authorization.as_ref()).map_or("", |key| &key.settings.name);
        refusals::log(
            &response.extensions().get().cloned().unwrap_or_else(unexplained),
            key,
            id.as_ref().and_then(|id| id.to_str().ok()),
        );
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
