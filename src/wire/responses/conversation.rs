//! The conversation object.

use serde::Serialize;
use serde_json::Value;

#[derive(Serialize)]
pub struct ConversationObject {
    pub id: String,
    pub object: &'static str,
    pub created_at: i64,
    pub metadata: Value,
}
