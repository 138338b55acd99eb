//! Every route, and the layers around them.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State as Shared};
use axum::middleware::{
    Next, {self},
};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderName, HeaderValue, Method, StatusCode, Uri, header};
use tower_http::catch_panic::CatchPanicLayer;
use tower_http::cors::{AllowHeaders, AllowMethods, Any, CorsLayer};

use super::extract::RequestId;
use super::reply::SHOULD_RETRY;
use super::{State, about, conversations, doors, playground, responses, vector_stores};
use crate::util::failure::Failure;
use crate::util::{ids, text};

const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");

pub fn router(state: Arc<State>) -> Router {
    let api = [
        ("/responses", post(responses::create).get(responses::refuse_websocket)),
        ("/responses/{id}", get(responses::read).delete(responses::delete)),
        ("/responses/{id}/cancel", post(responses::cancel)),
        ("/responses/{id}/input_items", get(responses::input_items)),
        ("/conversations", post(conversations::create)),
        ("/conversations/{id}", get(conversations::read).post(conversations::update).delete(conversations::delete)),
        ("/conversations/{id}/items", get(conversations::items).post(conversations::add_items)),
        ("/conversations/{id}/items/{item}", get(conversations::item).delete(conversations::delete_item)),
        ("/vector_stores", get(vector_stores::list)),
        ("/vector_stores/{name}", get(vector_stores::read)),
        ("/vector_stores/{name}/files", get(vector_stores::files)),
        ("/vector_stores/{name}/search", post(vector_stores::search)),
        ("/chat/completions", post(doors::chat)),
        ("/mcp", post(doors::mcp)),
        ("/models", get(about::models)),
        ("/health", get(about::health)),
        ("/ready", get(about::ready)),
        ("/metrics", get(about::metrics)),
    ];
    let mut router = Router::new().route("/", get(about::health)).merge(playground::routes());
    // A base URL comes with or without `/v1`, and a path with or without its last slash.
    for (path, handlers) in api {
        for spelling in [format!("/v1{path}"), format!("/v1{path}/"), path.to_owned(), format!("{path}/")] {
            router = router.route(&spelling, handlers.clone());
        }
    }
    // No cookie is ever read, so a page on any origin can do only what its own token allows.
    let cors = CorsLayer::new()
        .allow_origin(Any)
        .allow_methods(AllowMethods::mirror_request())
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([REQUEST_ID, SHOULD_RETRY, header::RETRY_AFTER])
        .max_age(Duration::from_secs(7200));
    router
        .fallback(async |method: Method, uri: Uri| no_route(StatusCode::NOT_FOUND, &method, &uri))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            no_route(StatusCode::METHOD_NOT_ALLOWED, &method, &uri)
        })
        .layer(CatchPanicLayer::custom(|_| {
            Failure::internal("The request crashed its handler. This is a bug in fx-proxy.").into_response()
        }))
        .layer(middleware::from_fn_with_state(state.clone(), label))
        .layer(cors)
        .with_state(state)
}

fn no_route(status: StatusCode, method: &Method, uri: &Uri) -> Failure {
    Failure::new(
        status,
        format!("This server has no {method} {}. GET /health lists what it has.", text::one_line(uri.path(), 200)),
    )
}

/// Gives every reply an id, and counts the errors.
async fn label(Shared(state): Shared<Arc<State>>, mut request: Request, next: Next) -> Response {
    let id = ids::random("req");
    let header = HeaderValue::from_str(&id);
    request.extensions_mut().insert(RequestId(id));
    let mut response = next.run(request).await;
    response.headers_mut().extend(header.ok().map(|id| (REQUEST_ID, id)));
    if response.status().is_client_error() || response.status().is_server_error() {
        state.runs.services.metrics.refused(response.status());
    }
    if state.draining.is_cancelled() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
