use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{SEARCH_TOOL, output, unreadable};
use crate::agent::{Activity, MAX_RESULT_CHARS, Output, Tool, ToolError, ToolSpec, parse_arguments};
use crate::knowledge::{Base, PageList, PagesUnder};
use crate::transcript::Part;
use crate::util::text;

const MAX_SECTIONS: usize = 30;
/// What is left for the total and the sections.
const SUMMARY_CHARS: usize = 4000;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    let properties = json!({
        "prefix": {"type": "string", "maxLength": 2048, "description": "Optional: only pages under this path"},
        "query": {"type": "string", "maxLength": 400, "description": "Optional: words of the path or title"},
        "limit": {"type": "integer", "minimum": 1, "maximum": 500, "description": "Optional: how many pages"},
    });
    ToolSpec::reading(
        super::LIST_TOOL,
        "List the pages' paths and titles, without their text.",
        json!({"type": "object", "properties": properties}),
    )
});

#[derive(Deserialize)]
struct Arguments {
    prefix: Option<String>,
    query: Option<String>,
    limit: Option<usize>,
}

pub struct ListTool {
    pub base: Arc<Base>,
}

#[async_trait]
impl Tool for ListTool {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn activity(&self, arguments: &Value) -> Activity {
        let asked: Vec<_> = ["query", "prefix"].iter().filter_map(|name| arguments[name].as_str()).collect();
        let query = if asked.is_empty() { "/".into() } else { asked.join(" ") };
        if self.base.has_uploads() { Activity::PassageSearch { query } } else { Activity::Search { query } }
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        let arguments: Arguments = parse_arguments(arguments)?;
        let base = &self.base;
        let pages = base.list().await.map_err(unreadable)?;
        let shortfalls: Vec<_> = pages.shortfalls().map(Part::Note).collect();
        let listing = base.workers.in_thread(move || list(&pages, &arguments)).await??;
        let next = matches!(listing, Part::Data(_))
            .then(|| Part::Note(format!("These are only titles. To answer a question, call {SEARCH_TOOL} with it.")));
        Ok(output(base, shortfalls.into_iter().chain([listing]).chain(next).collect()))
    }
}

fn list(pages: &PageList, arguments: &Arguments) -> Result<Part, String> {
    let PagesUnder { prefix, pages: mut found, total } = pages.under(arguments.prefix.as_deref().unwrap_or("/"))?;
    let query = arguments.query.as_deref().unwrap_or_default().to_lowercase();
    found.retain(|(path, title)| {
        let text = format!("{path} {title}").to_lowercase();
        query.split_whitespace().all(|word| text.contains(word))
    });
    if found.is_empty() {
        return Ok(Part::Note(format!(
            "None of the {total} pages matches by path or title. Call {SEARCH_TOOL} to search their text."
        )));
    }

    // If the list must be cut, the pages nearest the top say most about the site.
    found.sort_by_key(|(path, _)| path.trim_end_matches('/').matches('/').count());
    let line = |(path, title): &(&str, &str)| {
        if title.is_empty() { (*path).to_owned() } else { format!("{path} | {}", text::one_line(title, 100)) }
    };
    let mut size = 0;
    let fits = |line: &String| {
        size += line.chars().count() + 1;
        size < MAX_RESULT_CHARS - SUMMARY_CHARS
    };
    let mut lines: Vec<_> = found.iter().take(arguments.limit.unwrap_or(200)).map(line).take_while(fits).collect();
    lines.sort();
    let summary = match lines.len() {
        all if all == found.len() => format!("Pages ({all}):"),
        shown => format!(
            "{shown} of {} pages. Narrow the list with query or prefix.{}",
            found.len(),
            sections(&found, &prefix)
        ),
    };
    Ok(Part::Data(format!("{summary}\n{}", lines.join("\n"))))
}

/// The largest folders right below the prefix.
fn sections(pages: &[(&str, &str)], prefix: &str) -> String {
    let depth = prefix.trim_end_matches('/').matches('/').count();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for (path, _) in pages {
        if let Some((end, _)) = path.match_indices('/').nth(depth + 1) {
            *counts.entry(&path[..end]).or_default() += 1;
        }
    }
    let mut largest: Vec<_> = counts.into_iter().collect();
    largest.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let named: Vec<_> = largest
        .iter()
        .take(MAX_SECTIONS)
        .map(|(section, count)| format!("{} ({count})", text::clip(section, 100)))
        .collect();
    if named.is_empty() { String::new() } else { format!(" Sections: {}", named.join(", ")) }
}
