//! A base as three tools.

mod get;
mod list;
mod search;

use std::sync::Arc;

use super::Base;
use crate::agent::{Output, Tool, ToolError};
use crate::transcript::Part;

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

fn output(base: &Base, parts: Vec<Part>) -> Output {
    Output { is_private: Some(base.is_private), ..parts.into() }
}

fn unreadable(cause: String) -> ToolError {
    format!("The knowledge base could not be read: {cause}.").into()
}
