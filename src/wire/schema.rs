//! What `schemars` needs help with to describe our types.

use schemars::Schema;
use schemars::transform::Transform;
use serde_json::{Value, json};

/// The field that `#[serde(tag = …, rename = …)]` adds to a struct, with its value.
pub struct Tag(pub &'static str, pub &'static str);

impl Transform for Tag {
    fn transform(&mut self, schema: &mut Schema) {
        let Self(field, value) = *self;
        let schema = schema.ensure_object();
        schema.entry("properties").or_insert(json!({}))[field] = json!({"const": value});
        if let Value::Array(required) = schema.entry("required").or_insert(json!([])) {
            required.push(field.into());
        }
    }
}
