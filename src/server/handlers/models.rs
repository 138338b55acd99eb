//! `/v1/models`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use crate::run::{EXTRACTIVE, Models};
use crate::server::extract::PrivateCaller;

const ABOUT_EXTRACTIVE: &str = "Not a language model: it searches the knowledge base or the web once, and quotes the best passages with citations.";

/// The default model comes first. An upstream that lists nothing, or cannot be asked, adds nothing.
pub async fn list(State(models): State<Arc<Models>>, PrivateCaller(caller): PrivateCaller) -> Json<Value> {
    let listed = match models.check_access(&caller) {
        Ok(()) => models.upstream.catalog.models(caller.upstream_key.as_ref()).await.unwrap_or_default(),
        Err(_) => Default::default(),
    };
    let configured = models.configured_default.as_deref();
    let default = configured.filter(|name| *name != EXTRACTIVE);
    let mut data = Vec::from_iter(default.map(|name| describe(name, 0, None)));
    let others = listed.iter().filter(|model| Some(model.id.as_str()) != default);
    data.extend(others.map(|model| describe(&model.id, model.created, model.owned_by.as_deref())));
    if caller.is_trusted() {
        let mut built_in = describe(EXTRACTIVE, 0, Some("fx-proxy"));
        built_in["description"] = ABOUT_EXTRACTIVE.into();
        data.insert(if configured == Some(EXTRACTIVE) { 0 } else { data.len() }, built_in);
    }
    if let Some(key) = caller.key_settings() {
        data.retain(|model| key.allows_model(model["id"].as_str().unwrap_or_default()));
    }
    Json(json!({"object": "list", "data": data}))
}

fn describe(id: &str, created: u64, owner: Option<&str>) -> Value {
    json!({"id": id, "object": "model", "created": created, "owned_by": owner.unwrap_or("upstream")})
}
