use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{SEARCH_TOOL, unreadable};
use crate::agent::{Activity, Output, Spec, Tool, ToolError, parse_arguments};
use crate::knowledge::{Base, Hit};
use crate::transcript::{Part, Source};

static SPEC: LazyLock<Spec> = LazyLock::new(|| {
    let properties = json!({
        "query": {"type": "string", "minLength": 1, "maxLength": 2000, "description": "Words that the answer is likely to contain"},
        "prefix": {"type": "string", "maxLength": 2048, "description": "Only pages under this path"},
        "limit": {"type": "integer", "minimum": 1, "maximum": 20, "description": "Passages, 1 to 20, default 6"},
    });
    let description = "Search the knowledge base, the documentation that this conversation is about. Use it first. Gives the best passages.";
    Spec::reading(SEARCH_TOOL, description, json!({"type": "object", "properties": properties, "required": ["query"]}))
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
    fn spec(&self) -> &Spec {
        &SPEC
    }

    fn activity(&self, arguments: &Value) -> Activity {
        Activity::PassageSearch { query: arguments["query"].as_str().unwrap_or_default().to_owned() }
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        let Arguments { query, prefix, limit } = parse_arguments(arguments)?;
        let limit = limit.or(self.max_results).unwrap_or(6).min(self.max_results.unwrap_or(usize::MAX));
        let (hits, status) = self.base.in_use().search(&query, prefix.as_deref(), limit).await.map_err(unreadable)?;
        let empty = hits.is_empty().then(|| "No passage matches. Try other words, or list the pages.".to_owned());
        let source = |Hit { path, title, url, text, score }| Source {
            url,
            title,
            text,
            path: Some(path),
            score: Some(score),
            ..Source::default()
        };
        let notes = status.shortfall().into_iter().chain(empty).map(Part::Note);
        Ok(notes.chain(hits.into_iter().map(source).map(Part::Source)).collect::<Vec<_>>().into())
    }
}
