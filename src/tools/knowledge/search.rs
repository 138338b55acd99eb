use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{SEARCH_TOOL, output, unreadable};
use crate::agent::{Activity, Output, Tool, ToolError, ToolSpec, parse_arguments};
use crate::knowledge::{Base, Hit};
use crate::transcript::{Part, Source};

const ALWAYS_SHOWN: usize = 3;
/// A later passage whose strength is under this share of the best one's is not worth its tokens.
const LEAST_SHARE: f32 = 0.6;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    let properties = json!({
        "query": {"type": "string", "minLength": 1, "maxLength": 2000, "description": "The question, with its exact names"},
        "prefix": {"type": "string", "maxLength": 2048, "description": "Optional: only pages under this path"},
        "limit": {"type": "integer", "minimum": 1, "maximum": 20, "description": "Optional: how many passages"},
    });
    let description = "Search the documentation that this conversation is about. Use it first, for any question. Gives the best passages.";
    ToolSpec::reading(
        SEARCH_TOOL,
        description,
        json!({"type": "object", "properties": properties, "required": ["query"]}),
    )
});

#[derive(Deserialize)]
struct Arguments {
    query: String,
    prefix: Option<String>,
    limit: Option<usize>,
}

pub struct SearchTool {
    pub base: Arc<Base>,
    pub max_results: Option<usize>,
}

#[async_trait]
impl Tool for SearchTool {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn activity(&self, arguments: &Value) -> Activity {
        Activity::PassageSearch { query: arguments["query"].as_str().unwrap_or_default().to_owned() }
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        let Arguments { query, prefix, limit } = parse_arguments(arguments)?;
        let limit = limit.or(self.max_results).unwrap_or(6).min(self.max_results.unwrap_or(usize::MAX));
        let base = &self.base;
        let (mut hits, mut status) = base.search(&query, prefix.as_deref(), limit).await.map_err(unreadable)?;
        // Models guess prefixes, and would take the empty result for an answer.
        let is_guess = hits.is_empty() && prefix.is_some_and(|prefix| !status.has_pages_under(&prefix));
        if is_guess {
            (hits, status) = base.search(&query, None, limit).await.map_err(unreadable)?;
        }
        hits.truncate(
            hits.iter().take_while(|hit| hit.strength >= LEAST_SHARE * hits[0].strength).count().max(ALWAYS_SHOWN),
        );
        let remark = match hits.is_empty() {
            true => Some("No passage matches. Try other words.".to_owned()),
            false => is_guess.then(|| "No page has that prefix, so all pages were searched.".to_owned()),
        };
        let source = |Hit { path, title, url, headings, text, score, file, .. }| Source {
            url,
            file,
            title,
            headings,
            text,
            path: Some(path),
            score: Some(score),
            ..Source::default()
        };
        let notes = status.shortfall().into_iter().chain(remark).map(Part::Note);
        Ok(output(base, notes.chain(hits.into_iter().map(source).map(Part::Source)).collect()))
    }
}
