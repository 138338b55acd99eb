//! Every route.

use axum::Router;
use axum::routing::{get, post};
use http::{Method, StatusCode, Uri};

use super::handlers::{chat, conversations, health, mcp, models, responses, vector_stores};
use super::state::AppState;
use super::{layers, playground};
use crate::util::failure::Failure;
use crate::util::text;

pub fn router(state: AppState) -> Router {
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
        ("/chat/completions", post(chat::create)),
        ("/mcp", post(mcp::serve)),
        ("/models", get(models::list)),
        ("/health", get(health::health)),
        ("/ready", get(health::ready)),
        ("/metrics", get(health::metrics)),
    ];
    let mut router = Router::new().route("/", get(health::health)).merge(playground::routes());
    // A base URL comes with or without `/v1`, and a path with or without its last slash.
    for (path, handlers) in api {
        for spelling in [format!("/v1{path}"), format!("/v1{path}/"), path.to_owned(), format!("{path}/")] {
            router = router.route(&spelling, handlers.clone());
        }
    }
    let router = router
        .fallback(async |method: Method, uri: Uri| no_route(StatusCode::NOT_FOUND, &method, &uri))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            no_route(StatusCode::METHOD_NOT_ALLOWED, &method, &uri)
        });
    layers::apply(router, &state.services).with_state(state)
}

fn no_route(status: StatusCode, method: &Method, uri: &Uri) -> Failure {
    Failure::new(
        status,
        format!("This server has no {method} {}. GET /health lists what it has.", text::one_line(uri.path(), 200)),
    )
}
