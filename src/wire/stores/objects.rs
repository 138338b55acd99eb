//! A caller's files and stores as they are sent.

use serde_json::{Value, json};

use crate::document::Document;
use crate::store::uploads::{Batch, Counts, File, Member, Page, Remark, State, VectorStore};
use crate::util::text;

pub fn list(Page { items, has_more }: Page<Value>) -> Value {
    let id = |item: Option<&Value>| item.map(|item| item["id"].clone());
    json!({"object": "list", "first_id": id(items.first()), "last_id": id(items.last()), "has_more": has_more, "data": items})
}

pub fn deleted(object: &str, id: &str) -> Value {
    json!({"id": id, "object": object, "deleted": true})
}

pub fn file(File { id, name, purpose, bytes, created_at, expires_at }: &File) -> Value {
    json!({
        "id": id, "object": "file", "bytes": bytes, "created_at": created_at, "expires_at": expires_at,
        "filename": name, "purpose": purpose, "status": "processed", "status_details": null,
    })
}

pub(super) fn file_counts(counts: &Counts) -> Value {
    let each = State::ALL.map(|state| (state.name(), counts.of(state)));
    each.into_iter().chain([("total", counts.files.iter().sum())]).collect()
}

pub(super) fn server_error(message: Option<String>) -> Value {
    message.map_or(Value::Null, |message| json!({"code": "server_error", "message": message}))
}

/// `fault` says why its passages lack their vectors.
pub fn store(store: &VectorStore, counts: &Counts, fault: Option<String>) -> Value {
    let (details, (created_at, active_at, expires_at)) = (&store.details, store.times());
    let status = match counts.of(State::InProgress) {
        _ if store.has_expired() => "expired",
        0 => "completed",
        _ => "in_progress",
    };
    json!({
        "id": store.id, "object": "vector_store", "name": details.name, "description": details.description,
        "status": status, "created_at": created_at, "last_active_at": active_at, "expires_at": expires_at,
        "expires_after": details.idle_days.map(|days| json!({"anchor": "last_active_at", "days": days})),
        "usage_bytes": counts.bytes, "file_counts": file_counts(counts), "metadata": details.metadata,
        "last_error": server_error(fault),
    })
}

pub fn member(store: &str, member: &Member) -> Value {
    let error = |code: &str, cause: &str| json!({"code": code, "message": format!("The file '{}' could not be read: {cause}.", text::one_line(&member.name, 200))});
    let (last_error, notice) = match &member.remark {
        Remark::None => (Value::Null, None),
        Remark::Notice(notice) => (Value::Null, Some(notice)),
        Remark::Unsupported(cause) => (error("unsupported_file", cause), None),
        Remark::Invalid(cause) => (error("invalid_file", cause), None),
    };
    let chunking = member.chunking.map_or(json!({"type": "other"}), |sizes| {
        json!({"type": "static", "static": {"max_chunk_size_tokens": sizes.max_tokens, "chunk_overlap_tokens": sizes.overlap_tokens}})
    });
    json!({
        "id": member.file, "object": "vector_store.file", "vector_store_id": store, "created_at": member.created_at,
        "usage_bytes": if member.state == State::Completed { member.bytes } else { 0 },
        "status": member.state.name(), "last_error": last_error, "attributes": member.attributes,
        "chunking_strategy": chunking, "fx": {"notice": notice},
    })
}

/// OpenAI's reference has the text under `content`, and its SDKs read `data`.
pub fn member_text(member: &Member, document: Option<Document>) -> Value {
    let parts = Vec::from_iter(document.map(|document| json!({"type": "text", "text": document.markdown})));
    json!({
        "object": "vector_store.file_content.page", "file_id": member.file, "filename": member.name,
        "attributes": member.attributes, "data": parts, "content": parts, "has_more": false, "next_page": null,
    })
}

pub fn batch(store: &str, Batch { id, created_at, is_cancelled, counts }: &Batch) -> Value {
    let status = match State::ALL.map(|state| counts.of(state)) {
        _ if *is_cancelled => State::Cancelled,
        [(1..), ..] => State::InProgress,
        [_, 0, (1..), _] => State::Failed,
        _ => State::Completed,
    };
    json!({
        "id": id, "object": "vector_store.files_batch", "vector_store_id": store, "created_at": created_at,
        "status": status.name(), "file_counts": file_counts(counts),
    })
}
