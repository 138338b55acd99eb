//! What the server says about itself.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State as Shared;
use axum::response::IntoResponse;
use http::{StatusCode, header};
use serde_json::{Value, json};

use super::State;
use super::extract::PrivateCaller;
use crate::runs::EXTRACTIVE;
use crate::util::failure::Failure;
use crate::wire::responses::{AGENT, RUNTIME};

const ENDPOINTS: &[&str] = &[
    "/v1/responses",
    "/v1/chat/completions",
    "/v1/conversations",
    "/v1/vector_stores",
    "/v1/models",
    "/mcp",
    "/playground",
    "/health",
    "/ready",
    "/metrics",
];

/// It touches neither the upstream nor the store, so it always answers.
pub async fn health(Shared(state): Shared<Arc<State>>) -> Json<Value> {
    Json(json!({
        "service": "fx-proxy",
        "status": "ok",
        "version": env!("CARGO_PKG_VERSION"),
        "agent": AGENT,
        "runtime": RUNTIME,
        "model": state.runs.settings.default_model,
        "search_provider": state.runs.services.web.search.names(),
        "needs_key": state.access.has_keys() || state.runs.services.upstream.needs_key(),
        "endpoints": ENDPOINTS,
    }))
}

pub async fn ready(Shared(state): Shared<Arc<State>>) -> Result<Json<Value>, Failure> {
    let not_ready = |why: &str| Failure::new(StatusCode::SERVICE_UNAVAILABLE, why);
    if state.draining.is_cancelled() {
        return Err(not_ready("The server is shutting down."));
    }
    if let Some(store) = &state.runs.services.store {
        tokio::time::timeout(Duration::from_secs(2), store.ping())
            .await
            .map_err(|_| not_ready("The database (FX_DATABASE_URL) does not answer."))??;
    }
    Ok(Json(json!({"status": "ready"})))
}

pub async fn metrics(
    Shared(state): Shared<Arc<State>>,
    PrivateCaller(caller): PrivateCaller,
) -> Result<impl IntoResponse, Failure> {
    caller.require_admin("/metrics")?;
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        state.runs.services.metrics.render(),
    ))
}

/// The default first. An upstream that lists nothing, or cannot be asked, adds nothing.
pub async fn models(Shared(state): Shared<Arc<State>>, PrivateCaller(caller): PrivateCaller) -> Json<Value> {
    let runs = &state.runs;
    let listed = match runs.check_upstream(&caller) {
        Ok(()) => runs.services.upstream.catalog.models(caller.upstream_key.as_ref()).await.unwrap_or_default(),
        Err(_) => Default::default(),
    };
    let entry = |id: &str, created: u64, owner: Option<&str>| json!({"id": id, "object": "model", "created": created, "owned_by": owner.unwrap_or("upstream")});
    let default = runs.settings.default_model.as_deref().filter(|name| *name != EXTRACTIVE);
    let mut data: Vec<_> = default.map(|name| entry(name, 0, None)).into_iter().collect();
    data.extend(
        listed
            .iter()
            .filter(|model| Some(model.id.as_str()) != default)
            .map(|model| entry(&model.id, model.created, model.owned_by.as_deref())),
    );
    if caller.is_trusted() {
        let mut built_in = entry(EXTRACTIVE, 0, Some("fx-proxy"));
        built_in["description"] = "Not a language model: it searches the knowledge base or the web once, and quotes the best passages with citations.".into();
        data.insert(if default.is_none() && runs.settings.default_model.is_some() { 0 } else { data.len() }, built_in);
    }
    data.retain(|model| {
        caller.key_settings().is_none_or(|key| key.allows_model(model["id"].as_str().unwrap_or_default()))
    });
    Json(json!({"object": "list", "data": data}))
}
