//! Every route.

use std::sync::LazyLock;

use axum::Router;
use axum::handler::Handler;
use axum::routing::{MethodFilter, MethodRouter, get, on};
use http::{Method, StatusCode, Uri};
use serde_json::Value;

use super::handlers::vector_stores::{self as stores, batches, files as members};
use super::handlers::{chat, conversations, files, health, insights, mcp, models, responses};
use super::openapi::{self, Content, Operation, json, json_or_events};
use super::state::AppState;
use super::{layers, pages, reply, socket};
use crate::insights::{QuestionObject, Summary, UsageRow};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::chat::{Completion, CompletionChunk};
use crate::wire::responses::{CompactedResponse, ConversationObject, InputTokens, Response, ResponseEvent};
use crate::wire::stores::shapes::{FileBatch, FileObject, FileText, PageOf, SearchResults, StoreFile, StoreObject};
use crate::wire::{Deleted, FeedbackObject, Health, List, Model, ModelList, Readiness};

/// `request` is a method and a path. `/openapi.json` is made from the same list as the router, so neither can lack a route.
fn route<T: 'static>(
    request: &'static str,
    handler: impl Handler<T, AppState>,
    reply: Content,
    summary: &'static str,
) -> (Operation, MethodRouter<AppState>) {
    let (method, path) = request.split_once(' ').unwrap_or_default();
    let filter = match method {
        "GET" => MethodFilter::GET,
        "DELETE" => MethodFilter::DELETE,
        _ => MethodFilter::POST,
    };
    (Operation { method, path, summary, reply }, on(filter, handler))
}

#[rustfmt::skip]
fn api() -> Vec<(Operation, MethodRouter<AppState>)> {
    vec![
        route("POST /responses", responses::create, json_or_events::<Response, ResponseEvent>(), "Answer, with built-in tools"),
        route("GET /responses", socket::upgrade, Content::WebSocket, "Answer over a WebSocket"),
        route("POST /responses/compact", responses::compact, json::<CompactedResponse>(), "Compact a conversation"),
        route("POST /responses/input_tokens", responses::input_tokens, json::<InputTokens>(), "Count a prompt's tokens"),
        route("GET /responses/{id}", responses::read, json_or_events::<Response, ResponseEvent>(), "Read a stored response"),
        route("DELETE /responses/{id}", responses::delete, json::<Deleted>(), "Delete a stored response"),
        route("POST /responses/{id}/cancel", responses::cancel, json::<Response>(), "Cancel a background run"),
        route("GET /responses/{id}/input_items", responses::input_items, json::<List>(), "List a response's input"),
        route("POST /responses/{id}/feedback", responses::feedback, json::<FeedbackObject>(), "Rate a response"),
        route("POST /conversations", conversations::create, json::<ConversationObject>(), "Create a conversation"),
        route("GET /conversations/{id}", conversations::read, json::<ConversationObject>(), "Read a conversation"),
        route("POST /conversations/{id}", conversations::update, json::<ConversationObject>(), "Set its metadata"),
        route("DELETE /conversations/{id}", conversations::delete, json::<Deleted>(), "Delete a conversation"),
        route("GET /conversations/{id}/items", conversations::items, json::<List>(), "List its items"),
        route("POST /conversations/{id}/items", conversations::add_items, json::<List>(), "Add items"),
        route("GET /conversations/{id}/items/{item}", conversations::item, json::<Value>(), "Read an item"),
        route("DELETE /conversations/{id}/items/{item}", conversations::delete_item, json::<ConversationObject>(), "Delete an item"),
        route("GET /files", files::list, json::<PageOf<FileObject>>(), "List uploaded files"),
        route("POST /files", files::create, json::<FileObject>(), "Upload a file"),
        route("GET /files/{id}", files::read, json::<FileObject>(), "Read a file's details"),
        route("DELETE /files/{id}", files::delete, json::<Deleted>(), "Delete a file"),
        route("GET /files/{id}/content", files::content, Content::Other("application/octet-stream"), "Download a file"),
        route("GET /vector_stores", stores::list, json::<PageOf<StoreObject>>(), "List stores and knowledge bases"),
        route("POST /vector_stores", stores::create, json::<StoreObject>(), "Create a store"),
        route("GET /vector_stores/{id}", stores::read, json::<StoreObject>(), "Read a store"),
        route("POST /vector_stores/{id}", stores::update, json::<StoreObject>(), "Change a store"),
        route("DELETE /vector_stores/{id}", stores::delete, json::<Deleted>(), "Delete a store"),
        route("POST /vector_stores/{id}/search", stores::search, json::<SearchResults>(), "Search without a model"),
        route("POST /vector_stores/{id}/refresh", stores::refresh, json::<StoreObject>(), "Refresh a knowledge base"),
        route("GET /vector_stores/{id}/files", members::list, json::<PageOf<StoreFile>>(), "List a store's files"),
        route("POST /vector_stores/{id}/files", members::create, json::<StoreFile>(), "Add a file to a store"),
        route("GET /vector_stores/{id}/files/{file}", members::read, json::<StoreFile>(), "Read a store's file"),
        route("POST /vector_stores/{id}/files/{file}", members::update, json::<StoreFile>(), "Set its attributes"),
        route("DELETE /vector_stores/{id}/files/{file}", members::delete, json::<Deleted>(), "Take a file out of a store"),
        route("GET /vector_stores/{id}/files/{file}/content", members::content, json::<FileText>(), "Read its text"),
        route("POST /vector_stores/{id}/file_batches", batches::create, json::<FileBatch>(), "Add many files"),
        route("GET /vector_stores/{id}/file_batches/{batch}", batches::read, json::<FileBatch>(), "Read a batch"),
        route("POST /vector_stores/{id}/file_batches/{batch}/cancel", batches::cancel, json::<FileBatch>(), "Cancel a batch"),
        route("GET /vector_stores/{id}/file_batches/{batch}/files", batches::files, json::<PageOf<StoreFile>>(), "List a batch's files"),
        route("POST /chat/completions", chat::create, json_or_events::<Completion, CompletionChunk>(), "Answer a Chat Completions client"),
        route("POST /mcp", mcp::serve, json_or_events::<Value, Value>(), "Use the built-in tools over MCP"),
        route("GET /models", models::list, json::<ModelList>(), "List models"),
        route("GET /models/{*id}", models::read, json::<Model>(), "Read a model"),
        route("GET /insights/questions", insights::questions, json::<PageOf<QuestionObject>>(), "List recorded questions"),
        route("GET /insights/questions.csv", insights::export, Content::Other("text/csv"), "Export them"),
        route("GET /insights/summary", insights::summary, json::<Summary>(), "Sum them up"),
        route("GET /usage", insights::usage, json::<PageOf<UsageRow>>(), "List what each key spent"),
        route("GET /health", health::health, json::<Health>(), "Check that the process is up"),
        route("GET /ready", health::ready, json::<Readiness>(), "Check that it can take requests"),
        route("GET /metrics", health::metrics, Content::Other("application/openmetrics-text"), "Read the metrics"),
    ]
}

static DOCUMENT: LazyLock<Vec<u8>> =
    LazyLock::new(|| openapi::document(api().into_iter().map(|(operation, _)| operation)));

pub fn router(state: AppState) -> Router {
    let describe = get(async || reply::json(DOCUMENT.clone()));
    let mut router = Router::new().route("/", get(health::health)).merge(pages::routes());
    // A base URL comes with or without `/v1`, and a path with or without its last slash.
    for (path, handler) in
        api().into_iter().map(|(operation, handler)| (operation.path, handler)).chain([("/openapi.json", describe)])
    {
        let with_slash = (!path.contains('*')).then(|| format!("{path}/"));
        for spelling in [path.to_owned()].into_iter().chain(with_slash) {
            router = router.route(&format!("/v1{spelling}"), handler.clone()).route(&spelling, handler.clone());
        }
    }
    let router = router
        .fallback(async |method: Method, uri: Uri| no_route(StatusCode::NOT_FOUND, &method, &uri))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            no_route(StatusCode::METHOD_NOT_ALLOWED, &method, &uri)
        });
    layers::apply(router, &state).with_state(state)
}

fn no_route(status: StatusCode, method: &Method, uri: &Uri) -> Failure {
    Failure::new(
        status,
        format!("This server has no {method} {}. GET /health lists what it has.", text::one_line(uri.path(), 200)),
    )
}
