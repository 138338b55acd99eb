//! Keeps a hostile text from making the model send private text out in a URL.

use async_trait::async_trait;
use serde_json::Value;

use super::{FETCH_TOOL, SEARCH_TOOL};
use crate::agent::{Gate, ToolSpec};
use crate::transcript::citations::SeenUrls;
use crate::transcript::{self, Entry};

/// Whether the model has read anything but what the caller typed. A search or a fetch that failed gave it nothing.
pub fn has_outside_text(transcript: &[Entry]) -> bool {
    let is_attached = |entry: &Entry| match entry {
        Entry::User(content) => content.iter().any(|part| part.typed_text().is_none()),
        _ => false,
    };
    let has_results = transcript::results(transcript)
        .any(|(tool, result)| !(result.error().is_some() && matches!(tool, SEARCH_TOOL | FETCH_TOOL)));
    let was_compacted = transcript.iter().filter_map(Entry::compaction).any(|compaction| compaction.has_outside_text);
    has_results || was_compacted || transcript.iter().any(is_attached)
}

pub struct OnlySeenUrls {
    /// Whether it binds a call that follows this transcript.
    pub restricts_urls: fn(&[Entry]) -> bool,
    pub instructions: Vec<String>,
}

#[async_trait]
impl Gate for OnlySeenUrls {
    async fn permit(&self, tool: &ToolSpec, arguments: &Value, transcript: &[Entry]) -> Result<(), String> {
        // The call was written before the results of its own step came.
        let step =
            transcript.iter().rposition(|entry| matches!(entry, Entry::Assistant(_))).unwrap_or(transcript.len());
        let is_seen =
            || SeenUrls::of(&self.instructions, transcript).contains(arguments["url"].as_str().unwrap_or_default());
        if tool.name() != FETCH_TOOL || !(self.restricts_urls)(&transcript[..step]) || is_seen() {
            return Ok(());
        }
        Err(format!(
            "Only a URL that the user wrote, or that a page or a search gave, can be opened, and exactly as it was given. \
            Search for this page with {SEARCH_TOOL} if you have it, and open a result."
        ))
    }
}
