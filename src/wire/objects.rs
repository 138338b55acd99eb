//! The small objects of the routes that run nothing.

use schemars::JsonSchema;
use serde::Serialize;

use crate::wire::schema::Tag;

#[derive(Serialize, JsonSchema)]
pub struct Deleted {
    id: String,
    object: &'static str,
    deleted: bool,
}

impl Deleted {
    pub fn new(object: &'static str, id: String) -> Self {
        Self { id, object, deleted: true }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "model")]
#[schemars(!tag, rename = "Model", transform = Tag("object", "model"))]
pub struct Model {
    pub id: String,
    pub created: u64,
    pub owned_by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<&'static str>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "list")]
#[schemars(!tag, rename = "ModelList", transform = Tag("object", "list"))]
pub struct ModelList {
    pub data: Vec<Model>,
}

#[derive(Serialize, JsonSchema)]
pub struct Health {
    pub service: &'static str,
    pub status: &'static str,
    pub version: &'static str,
    pub agent: &'static str,
    pub runtime: &'static str,
    /// The default model, if one is set.
    pub model: Option<String>,
    pub search_provider: String,
    pub needs_key: bool,
    pub endpoints: &'static [&'static str],
}

#[derive(Serialize, JsonSchema)]
pub struct Readiness {
    pub status: &'static str,
}
