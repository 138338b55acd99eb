//! `/v1/models`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use crate::run::{EXTRACTIVE, Models, OfferedModel};
use crate::server::extract::PrivateCaller;

const ABOUT_EXTRACTIVE: &str = "Not a language model: it searches the knowledge base or the web once, and quotes the best passages with citations.";

pub async fn list(State(models): State<Arc<Models>>, PrivateCaller(caller): PrivateCaller) -> Json<Value> {
    let data: Vec<_> = models.offered_to(&caller).await.into_iter().map(describe).collect();
    Json(json!({"object": "list", "data": data}))
}

fn describe(OfferedModel { id, created, owner }: OfferedModel) -> Value {
    let mut model = json!({"id": id, "object": "model", "created": created, "owned_by": owner});
    if id == EXTRACTIVE {
        model["description"] = ABOUT_EXTRACTIVE.into();
    }
    model
}
