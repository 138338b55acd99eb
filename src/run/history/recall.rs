//! Rebuilds a call of one of our tools from its replayed item, when we have no record of it.

use serde_json::json;

use crate::agent::Activity;
use crate::tools::{knowledge, mcp, tool_search, web};
use crate::transcript::{Assistant, Entry, Part, ToolCall, ToolResult};
use crate::util::ids;

/// The entries for a call of which only the item is left. `output` is its result, if the item has it.
///
/// It stays a call: a model that is shown its searches as prose starts to write them as prose.
pub fn recall(activity: &Activity, output: Option<&str>, position: usize) -> Vec<Entry> {
    let own = |name: &str, arguments: serde_json::Value| (name.to_owned(), arguments.to_string());
    let (name, arguments) = match activity {
        Activity::Search { query } => own(web::SEARCH_TOOL, json!({"query": query})),
        Activity::PassageSearch { query } => own(knowledge::SEARCH_TOOL, json!({"query": query})),
        Activity::OpenPage { url } => own(web::FETCH_TOOL, json!({"url": url})),
        Activity::FindInPage { url, pattern } => own(web::FETCH_TOOL, json!({"url": url, "find": pattern})),
        Activity::ToolSearch { query } => own(tool_search::NAME, json!({"query": query})),
        Activity::Remote(remote) => (mcp::tool_name(&remote.server, &remote.name), remote.arguments.clone()),
        Activity::Local { tool, .. } => own(tool, json!({})),
    };
    // The same on every turn, so that the upstream's prompt cache still hits.
    let id = ids::digest(format!("{position} {arguments}"))[..9].to_owned();
    let lost = || Part::Note("(The result is no longer kept. Call again if you need it.)".into());
    let result = ToolResult::new(&id, vec![output.map_or_else(lost, |output| Part::Data(output.to_owned()))]);
    let call = ToolCall { id, name, arguments, extra_content: None };
    vec![Entry::Assistant(Assistant { calls: vec![call], ..Assistant::default() }), Entry::ToolResult(result)]
}

/// The entries for a tool search of ours that found these tools.
pub fn recall_tool_search(names: Vec<String>, position: usize) -> Vec<Entry> {
    let mut entries = recall(&Activity::ToolSearch { query: names.join(" ") }, None, position);
    if let Some(Entry::ToolResult(result)) = entries.last_mut() {
        result.parts = vec![Part::Note(tool_search::found_note(names.iter().map(String::as_str)))];
        result.found_tools = names;
    }
    entries
}
