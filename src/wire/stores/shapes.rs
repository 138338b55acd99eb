//! The JSON of files and vector stores, whether they are a caller's own or the operator's knowledge bases.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::wire::schema::Tag;

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "list")]
#[schemars(!tag, rename = "{T}List", transform = Tag("object", "list"))]
pub struct PageOf<T> {
    pub first_id: Option<String>,
    pub last_id: Option<String>,
    pub has_more: bool,
    pub data: Vec<T>,
}

impl<T> PageOf<T> {
    pub fn new(data: Vec<T>, has_more: bool, id: fn(&T) -> &String) -> Self {
        Self { first_id: data.first().map(id).cloned(), last_id: data.last().map(id).cloned(), has_more, data }
    }

    /// `data` has more than `limit` entries if the list goes on.
    pub fn of(mut data: Vec<T>, limit: usize, id: fn(&T) -> &String) -> Self {
        let has_more = data.len() > limit;
        data.truncate(limit);
        Self::new(data, has_more, id)
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "file")]
#[schemars(!tag, rename = "FileObject", transform = Tag("object", "file"))]
pub struct FileObject {
    pub id: String,
    pub bytes: u64,
    pub created_at: i64,
    pub expires_at: Option<i64>,
    pub filename: String,
    pub purpose: String,
    pub status: &'static str,
    pub status_details: (),
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "vector_store")]
#[schemars(!tag, rename = "StoreObject", transform = Tag("object", "vector_store"))]
pub struct StoreObject {
    pub id: String,
    pub name: String,
    pub status: &'static str,
    pub created_at: i64,
    pub last_active_at: Option<i64>,
    pub usage_bytes: u64,
    pub file_counts: FileCounts,
    pub metadata: Value,
    pub last_error: Option<LastError>,
    #[serde(flatten)]
    pub rest: StoreKind,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum StoreKind {
    /// A caller's own uploads.
    Own { description: Option<String>, expires_at: Option<i64>, expires_after: Option<ExpiresAfter> },
    /// A knowledge base of the operator's.
    Named { fx: StoreFx },
}

#[derive(Serialize, JsonSchema)]
pub struct ExpiresAfter {
    pub anchor: &'static str,
    pub days: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct StoreFx {
    /// The `include` and `exclude` rules that match no page.
    pub unmatched_rules: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vectors: Option<VectorCounts>,
}

#[derive(Serialize, JsonSchema)]
pub struct VectorCounts {
    pub total: usize,
    pub completed: usize,
    pub failed: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct FileCounts {
    pub in_progress: u64,
    pub completed: u64,
    pub failed: u64,
    pub cancelled: u64,
    pub total: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct LastError {
    pub code: &'static str,
    pub message: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "vector_store.file")]
#[schemars(!tag, rename = "StoreFile", transform = Tag("object", "vector_store.file"))]
pub struct StoreFile {
    pub id: String,
    pub vector_store_id: String,
    pub created_at: i64,
    pub usage_bytes: u64,
    pub status: &'static str,
    pub last_error: Option<LastError>,
    pub attributes: Map<String, Value>,
    /// Only an upload has these two.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chunking_strategy: Option<ChunkingStrategy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fx: Option<StoreFileFx>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ChunkingStrategy {
    Other,
    Static {
        #[serde(rename = "static")]
        sizes: ChunkSizes,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct ChunkSizes {
    pub max_chunk_size_tokens: usize,
    pub chunk_overlap_tokens: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct StoreFileFx {
    /// What could not be read of the file.
    pub notice: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename = "text")]
#[schemars(!tag, rename = "TextContent", transform = Tag("type", "text"))]
pub struct TextContent {
    pub text: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "vector_store.file_content.page")]
#[schemars(!tag, rename = "FileText", transform = Tag("object", "vector_store.file_content.page"))]
pub struct FileText {
    pub file_id: String,
    pub filename: String,
    pub attributes: Map<String, Value>,
    /// OpenAI's reference has the text under `content`, and its SDKs read `data`.
    pub data: Vec<TextContent>,
    pub content: Vec<TextContent>,
    pub has_more: bool,
    pub next_page: (),
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "vector_store.files_batch")]
#[schemars(!tag, rename = "FileBatch", transform = Tag("object", "vector_store.files_batch"))]
pub struct FileBatch {
    pub id: String,
    pub vector_store_id: String,
    pub created_at: i64,
    pub status: &'static str,
    pub file_counts: FileCounts,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "vector_store.search_results.page")]
#[schemars(!tag, rename = "SearchResults", transform = Tag("object", "vector_store.search_results.page"))]
pub struct SearchResults {
    pub search_query: Vec<String>,
    pub data: Vec<SearchHit>,
    pub has_more: bool,
    pub next_page: (),
    pub fx: SearchFx,
}

#[derive(Serialize, JsonSchema)]
pub struct SearchFx {
    /// What the search cannot have seen.
    pub shortfall: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct SearchHit {
    #[serde(flatten)]
    pub origin: HitOrigin,
    pub score: f64,
    pub content: [TextContent; 1],
}

/// An uploaded file, or a crawled page.
#[derive(Serialize, JsonSchema)]
pub struct HitOrigin {
    pub file_id: String,
    pub filename: String,
    pub attributes: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fx: Option<HitFx>,
}

#[derive(Serialize, JsonSchema)]
pub struct HitFx {
    /// In a PDF.
    pub page: Option<u32>,
}
