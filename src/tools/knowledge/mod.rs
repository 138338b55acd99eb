//! A knowledge base as three tools: search it, read a page of it, and list its pages.

mod get;
mod list;
mod search;

use std::sync::Arc;

use crate::agent::{Output, Tool, ToolError};
use crate::knowledge::{Base, Library};
use crate::transcript::{self, Entry, Part, ToolResult};

pub const SEARCH_TOOL: &str = "knowledgebase_search";
const GET_TOOL: &str = "knowledgebase_get";
const LIST_TOOL: &str = "knowledgebase_list";
pub const TOOL_NAMES: &[&str] = &[SEARCH_TOOL, GET_TOOL, LIST_TOOL];

/// `max_results` is the caller's limit on the hits of one search.
pub fn tools(base: &Arc<Base>, max_results: Option<usize>) -> [Arc<dyn Tool>; 3] {
    [
        Arc::new(search::SearchTool { base: base.clone(), max_results }),
        Arc::new(get::GetTool { base: base.clone() }),
        Arc::new(list::ListTool { base: base.clone() }),
    ]
}

/// Whether a private base's text is in a conversation. An old result does not say where it is from, and so may be.
pub fn has_private_text(history: &[Entry], library: &Library) -> bool {
    let is_private = |result: &ToolResult| result.is_private.unwrap_or_else(|| library.has_private_bases());
    // Some clients replay only the messages, in which a folder's pages are cited.
    let cites_folder = |entry: &Entry| matches!(entry, Entry::Assistant(reply) if reply.text.contains("](kb://"));
    transcript::results(history).any(|(tool, result)| TOOL_NAMES.contains(&tool) && is_private(result))
        || history.iter().any(cites_folder)
}

fn output(base: &Base, parts: Vec<Part>) -> Output {
    Output { is_private: Some(base.is_private()), ..parts.into() }
}

fn unreadable(cause: String) -> ToolError {
    format!("The knowledge base could not be read: {cause}.").into()
}
