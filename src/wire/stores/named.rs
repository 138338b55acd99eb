//! A knowledge base of the operator's as a vector store, and its pages as files.

use serde_json::{Map, Value};

use super::objects::{file_counts, server_error};
use super::shapes::{LastError, StoreFile, StoreFx, StoreKind, StoreObject, VectorCounts};
use crate::knowledge::{Base, File, Status, VectorProgress};
use crate::store::uploads::{Counts, State};
use crate::util::{ids, text};

pub fn file_id(path: &str) -> String {
    format!("file-{}", &ids::digest(path)[..24])
}

/// OpenAI allows an attribute 512 characters.
pub(super) fn attributes(url: &str, title: &str) -> Map<String, Value> {
    Map::from_iter([("url".into(), text::clip(url, 512).into()), ("title".into(), title.into())])
}

/// OpenAI has no state for a file that was left out on purpose, and `cancelled` is the nearest.
pub fn state_of(file: &File) -> State {
    file.unread.map_or(State::Completed, |unread| if unread.is_failure { State::Failed } else { State::Cancelled })
}

pub fn file(base: &Base, status: &Status, file: &File) -> StoreFile {
    let mut facts = file.indexed.map(|page| attributes(&page.url, &page.title)).unwrap_or_default();
    facts.insert("path".into(), file.path.into());
    let last_error = file.unread.map(|unread| LastError {
        code: if unread.is_failure { "invalid_file" } else { "unsupported_file" },
        message: format!("{} was not read: {}.", file.path, unread.reason),
    });
    StoreFile {
        id: file_id(file.path),
        vector_store_id: base.name.clone(),
        created_at: status.crawled_at().unwrap_or(0),
        usage_bytes: file.indexed.map_or(0, |page| page.bytes),
        status: state_of(file).name(),
        last_error,
        attributes: facts,
        chunking_strategy: None,
        fx: None,
    }
}

pub fn store(base: &Base) -> StoreObject {
    let (status, mut counts) = (base.status(), Counts::default());
    let awaits_vectors = status.vectors().is_some_and(|vectors| vectors.is_pending);
    let state = match () {
        () if status.is_refresh_pending() => State::InProgress,
        () if status.has_failed() => State::Failed,
        () if status.is_starting() || awaits_vectors => State::InProgress,
        () => State::Completed,
    };
    status.files().for_each(|file| counts.files[state_of(&file) as usize] += 1);
    if status.is_starting() {
        counts.files[State::InProgress as usize] = status.pages_found().saturating_sub(status.pages()) as u64;
    }
    let unread = status.fault().map(|fault| format!("The knowledge base could not be read: {fault}."));
    let count = |VectorProgress { wanted, stored, refused, .. }| VectorCounts {
        total: wanted,
        completed: stored,
        failed: refused,
    };
    let fx = StoreFx {
        unmatched_rules: status.unmatched_rules().into_iter().cloned().collect(),
        vectors: status.vectors().map(count),
    };
    StoreObject {
        id: base.name.clone(),
        name: base.name.clone(),
        status: state.name(),
        created_at: status.crawled_at().unwrap_or(0),
        last_active_at: status.crawled_at(),
        usage_bytes: status.bytes(),
        file_counts: file_counts(&counts),
        metadata: Map::new().into(),
        last_error: unread.or_else(|| status.model_fault()).map(server_error),
        rest: StoreKind::Named { fx },
    }
}
