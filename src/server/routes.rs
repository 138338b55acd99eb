//! Every route.

use axum::Router;
use axum::routing::{get, post};
use http::{Method, StatusCode, Uri};

use super::handlers::vector_stores::{self as stores, batches, files as members};
use super::handlers::{chat, conversations, files, health, mcp, models, responses};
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
        ("/files", get(files::list).post(files::create)),
        ("/files/{id}", get(files::read).delete(files::delete)),
        ("/files/{id}/content", get(files::content)),
        ("/vector_stores", get(stores::list).post(stores::create)),
        ("/vector_stores/{id}", get(stores::read).post(stores::update).delete(stores::delete)),
        ("/vector_stores/{id}/search", post(stores::search)),
        ("/vector_stores/{id}/refresh", post(stores::refresh)),
        ("/vector_stores/{id}/files", get(members::list).post(members::create)),
        ("/vector_stores/{id}/files/{file}", get(members::read).post(members::update).delete(members::delete)),
        ("/vector_stores/{id}/files/{file}/content", get(members::content)),
        ("/vector_stores/{id}/file_batches", post(batches::create)),
        ("/vector_stores/{id}/file_batches/{batch}", get(batches::read)),
        ("/vector_stores/{id}/file_batches/{batch}/cancel", post(batches::cancel)),
        ("/vector_stores/{id}/file_batches/{batch}/files", get(batches::files)),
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
