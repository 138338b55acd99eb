//! The conversation object.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

#[derive(Serialize, JsonSchema)]
pub struct ConversationObject {
    pub id: String,
    pub object: &'static str,
    pub created_at: i64,
    pub metadata: Value,
}
