use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::providers::Freshness;
use super::{ContextSize, DomainFilter, Options, Payer, Query, SEARCH_TOOL, Search};
use crate::agent::{Activity, Output, Tool, ToolError, ToolSpec, parse_arguments};
use crate::transcript::{Extent, Part, Source};
use crate::util::text;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    let properties = json!({
        "query": {"type": "string", "minLength": 1, "maxLength": 400},
        "count": {"type": "integer", "minimum": 1, "maximum": 20, "description": "Results, 1 to 20, default 6"},
        "site": {"type": "string", "maxLength": 300, "description": "Only this domain"},
        "freshness": {"type": "string", "enum": ["day", "week", "month", "year"]},
    });
    ToolSpec::reading(
        SEARCH_TOOL,
        "Search the web. Gives titles, URLs and snippets.",
        json!({"type": "object", "properties": properties, "required": ["query"]}),
    )
});

#[derive(Deserialize)]
struct Arguments {
    query: String,
    count: Option<usize>,
    site: Option<String>,
    freshness: Option<Freshness>,
}

pub struct SearchTool {
    pub search: Arc<Search>,
    pub options: Options,
    pub payer: Payer,
}

#[async_trait]
impl Tool for SearchTool {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn activity(&self, arguments: &Value) -> Activity {
        Activity::Search { query: arguments["query"].as_str().unwrap_or_default().to_owned() }
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        let arguments: Arguments = parse_arguments(arguments)?;
        let (usual_count, snippet_chars) = match self.options.context_size {
            ContextSize::Low => (3, 300),
            ContextSize::Medium => (6, 600),
            ContextSize::High => (10, 1200),
        };
        let query = Query {
            count: arguments.count.unwrap_or(usual_count),
            domains: self.domains(arguments.site.as_deref())?,
            freshness: arguments.freshness,
            country: self.options.country.clone(),
            ..Query::new(&arguments.query)
        };
        if query.text.is_empty() {
            return Err("The query is empty.".into());
        }
        let found = self.search.find(&query, &self.payer).await?;
        let sources = found.hits.iter().map(|hit| Source {
            url: hit.url.clone(),
            title: hit.title.clone(),
            text: text::clip(&hit.snippet, snippet_chars).to_owned(),
            extent: Extent::Snippet,
            date: hit.date.clone(),
            ..Source::default()
        });
        let mut parts: Vec<_> = sources.map(Part::Source).collect();
        if parts.is_empty() {
            parts.push(Part::Note("No results. Try fewer or other words, and no site or freshness.".into()));
        }
        Ok(Output { provider: Some(found.provider), cached: found.cached, ..parts.into() })
    }
}

impl SearchTool {
    fn domains(&self, site: Option<&str>) -> Result<DomainFilter, String> {
        let filter = &self.options.filter;
        let Some(site) = site else { return Ok(filter.clone()) };
        let site = DomainFilter::domain(site).ok_or("site must be one domain, such as example.com.")?;
        filter.within(&site).ok_or_else(|| format!("Only these sites may be searched: {}.", filter.allowed.join(", ")))
    }
}
