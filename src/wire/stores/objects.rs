//! A caller's files and stores as they are sent.

use super::shapes::*;
use crate::document::Document;
use crate::store::uploads::{Batch, Counts, File, Member, Page, Remark, State, VectorStore};
use crate::util::text;

pub fn list<T>(Page { items, has_more }: Page<T>, id: fn(&T) -> &String) -> PageOf<T> {
    PageOf::new(items, has_more, id)
}

pub fn file(file: &File) -> FileObject {
    FileObject {
        id: file.id.clone(),
        bytes: file.bytes,
        created_at: file.created_at,
        expires_at: file.expires_at,
        filename: file.name.clone(),
        purpose: file.purpose.clone(),
        status: "processed",
        status_details: (),
    }
}

pub(super) fn file_counts(counts: &Counts) -> FileCounts {
    FileCounts {
        in_progress: counts.of(State::InProgress),
        completed: counts.of(State::Completed),
        failed: counts.of(State::Failed),
        cancelled: counts.of(State::Cancelled),
        total: counts.files.iter().sum(),
    }
}

pub(super) fn server_error(message: String) -> LastError {
    LastError { code: "server_error", message }
}

/// `fault` says why its passages lack their vectors.
pub fn store(store: &VectorStore, counts: &Counts, fault: Option<String>) -> StoreObject {
    let (details, (created_at, active_at, expires_at)) = (&store.details, store.times());
    let expires_after = details.idle_days.map(|days| ExpiresAfter { anchor: "last_active_at", days });
    StoreObject {
        id: store.id.clone(),
        name: details.name.clone(),
        status: match counts.of(State::InProgress) {
            _ if store.has_expired() => "expired",
            0 => "completed",
            _ => "in_progress",
        },
        created_at,
        last_active_at: Some(active_at),
        usage_bytes: counts.bytes,
        file_counts: file_counts(counts),
        metadata: details.metadata.clone(),
        last_error: fault.map(server_error),
        rest: StoreKind::Own { description: details.description.clone(), expires_at, expires_after },
    }
}

pub fn member(store: &str, member: &Member) -> StoreFile {
    let error = |code, cause: &str| {
        Some(LastError {
            code,
            message: format!("The file '{}' could not be read: {cause}.", text::one_line(&member.name, 200)),
        })
    };
    let (last_error, notice) = match &member.remark {
        Remark::None => (None, None),
        Remark::Notice(notice) => (None, Some(notice.clone())),
        Remark::Unsupported(cause) => (error("unsupported_file", cause), None),
        Remark::Invalid(cause) => (error("invalid_file", cause), None),
    };
    let sizes = member.chunking.map(|sizes| ChunkSizes {
        max_chunk_size_tokens: sizes.max_tokens,
        chunk_overlap_tokens: sizes.overlap_tokens,
    });
    StoreFile {
        id: member.file.clone(),
        vector_store_id: store.to_owned(),
        created_at: member.created_at,
        usage_bytes: if member.state == State::Completed { member.bytes } else { 0 },
        status: member.state.name(),
        last_error,
        attributes: member.attributes.clone(),
        chunking_strategy: Some(sizes.map_or(ChunkingStrategy::Other, |sizes| ChunkingStrategy::Static { sizes })),
        fx: Some(StoreFileFx { notice }),
    }
}

pub fn member_text(member: &Member, document: Option<Document>) -> FileText {
    let parts = Vec::from_iter(document.map(|document| TextContent { text: document.markdown }));
    FileText {
        file_id: member.file.clone(),
        filename: member.name.clone(),
        attributes: member.attributes.clone(),
        data: parts.clone(),
        content: parts,
        has_more: false,
        next_page: (),
    }
}

pub fn batch(store: &str, Batch { id, created_at, is_cancelled, counts }: &Batch) -> FileBatch {
    let status = match State::ALL.map(|state| counts.of(state)) {
        _ if *is_cancelled => State::Cancelled,
        [(1..), ..] => State::InProgress,
        [_, 0, (1..), _] => State::Failed,
        _ => State::Completed,
    };
    FileBatch {
        id: id.clone(),
        vector_store_id: store.to_owned(),
        created_at: *created_at,
        status: status.name(),
        file_counts: file_counts(counts),
    }
}
