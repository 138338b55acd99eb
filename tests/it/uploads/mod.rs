//! Files and vector stores as one server has them. `state/stores.rs` has what depends on the database.

mod citing;
mod files;
mod searching;
mod sources;

use crate::support::*;

fn file_search(stores: &[&str]) -> Value {
    json!({"tools": [{"type": "file_search", "vector_store_ids": stores}], "include": ["file_search_call.results"]})
}

fn look_up(query: &str) -> Step {
    call("knowledgebase_search", json!({"query": query}))
}
