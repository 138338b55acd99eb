//! `/health`, `/ready` and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use http::{StatusCode, header};

use crate::run::{Capacity, Services, Storage};
use crate::server::extract::PrivateCaller;
use crate::server::state::AppState;
use crate::util::failure::Failure;
use crate::util::metrics::Metrics;
use crate::wire::{AGENT, Health, RUNTIME, Readiness};

const ENDPOINTS: &[&str] = &[
    "/v1/responses",
    "/v1/chat/completions",
    "/v1/conversations",
    "/v1/files",
    "/v1/vector_stores",
    "/v1/models",
    "/mcp",
    "/playground",
    "/widget.js",
    "/insights",
    "/openapi.json",
    "/health",
    "/ready",
    "/metrics",
];

/// It touches neither the upstream nor the store, so it always answers.
pub async fn health(State(AppState { access, services, .. }): State<AppState>) -> Json<Health> {
    let Services { models, tools, .. } = &*services;
    Json(Health {
        service: "fx-proxy",
        status: "ok",
        version: env!("CARGO_PKG_VERSION"),
        agent: AGENT,
        runtime: RUNTIME,
        model: models.configured_default.clone(),
        search_provider: tools.web.search.names(),
        needs_key: access.has_keys() || models.default_needs_key(),
        endpoints: ENDPOINTS,
    })
}

pub async fn ready(
    State(capacity): State<Arc<Capacity>>,
    State(storage): State<Arc<Storage>>,
) -> Result<Json<Readiness>, Failure> {
    let not_ready = |why: &str| Failure::new(StatusCode::SERVICE_UNAVAILABLE, why);
    if capacity.is_draining() {
        return Err(not_ready("The server is shutting down."));
    }
    if let Some(store) = &storage.store {
        let pinged = tokio::time::timeout(Duration::from_secs(2), store.check_ready()).await;
        pinged.map_err(|_| not_ready("The database (FX_DATABASE_URL) does not answer."))??;
    }
    Ok(Json(Readiness { status: "ready" }))
}

pub async fn metrics(
    State(metrics): State<Arc<Metrics>>,
    PrivateCaller(caller): PrivateCaller,
) -> Result<impl IntoResponse, Failure> {
    caller.require_admin("/metrics")?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], metrics.render()))
}
