//! `/v1/models`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;

use crate::run::{EXTRACTIVE, Models, OfferedModel};
use crate::server::extract::{PathIds, PrivateCaller};
use crate::util::failure::Failure;
use crate::wire::{Model, ModelList};

const ABOUT_EXTRACTIVE: &str = "Not a language model: it searches the knowledge base or the web once, and quotes the best passages with citations.";

pub async fn list(State(models): State<Arc<Models>>, PrivateCaller(caller): PrivateCaller) -> Json<ModelList> {
    Json(ModelList { data: models.offered_to(&caller).await.into_iter().map(describe).collect() })
}

/// The id is the rest of the path, as many have a slash.
pub async fn read(
    State(models): State<Arc<Models>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
) -> Result<Json<Model>, Failure> {
    let mut offered = models.offered_to(&caller).await.into_iter();
    let unknown = || {
        Failure::not_found(format!("The model '{id}' is not among those that GET /v1/models lists."))
            .param("model")
            .code("model_not_found")
    };
    offered.find(|model| model.id == id.trim_end_matches('/')).map(describe).map(Json).ok_or_else(unknown)
}

fn describe(OfferedModel { id, created, owner }: OfferedModel) -> Model {
    Model { description: (id == EXTRACTIVE).then_some(ABOUT_EXTRACTIVE), id, created, owned_by: owner }
}
