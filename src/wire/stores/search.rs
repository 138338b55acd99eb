//! A search of stores, as a request of its own or as the `file_search` tool, and its hits.

use std::sync::Arc;

use serde_json::Value;

use super::named;
use super::shapes::{HitFx, HitOrigin, SearchFx, SearchHit, SearchResults, TextContent};
use crate::knowledge::{Comparison, Filter, Hit, SearchOptions, Status};
use crate::transcript::UploadedFile;
use crate::util::failure::Failure;
use crate::wire::Field;

const MAX_QUERIES: usize = 20;
const MAX_QUERY_BYTES: usize = 16 << 10;
/// Every file is compared with each of a filter's values.
const MAX_FILTER_PARTS: usize = 5000;
const FILTER_TYPES: &[&str] = &["and", "or", "eq", "ne", "gt", "gte", "lt", "lte", "in", "nin"];

pub struct Search<'v> {
    pub queries: Vec<&'v str>,
    pub prefix: Option<&'v str>,
    pub limit: usize,
    pub options: SearchOptions,
}

impl<'v> Search<'v> {
    pub fn read(body: &Field<'v>) -> Result<Self, Failure> {
        let query = body.get("query").ok_or_else(|| body.missing("query"))?;
        let queries: Vec<_> = match query.value.is_array() {
            true => body.list("query", MAX_QUERIES)?.iter().map(Field::as_text).collect::<Result<_, _>>()?,
            false => vec![query.as_text()?],
        };
        if queries.iter().map(|query| query.len()).sum::<usize>() > MAX_QUERY_BYTES {
            return Err(query.refuse(format_args!("is longer than {MAX_QUERY_BYTES} bytes")));
        }
        let limit = body.count("max_num_results", 1..=50)?.unwrap_or(10) as usize;
        Ok(Self { queries, prefix: body.text("prefix")?, limit, options: search_options(body)? })
    }

    pub fn results(&self, hits: &[Hit], status: &Status) -> SearchResults {
        let result = |Hit { path, title, url, text, score, file, .. }: &Hit| SearchHit {
            origin: origin(file.as_deref(), path, url, title),
            score: (*score).into(),
            content: [TextContent { text: text.clone() }],
        };
        SearchResults {
            search_query: self.queries.iter().map(|query| (*query).to_owned()).collect(),
            data: hits.iter().map(result).collect(),
            has_more: false,
            next_page: (),
            fx: SearchFx { shortfall: status.shortfall() },
        }
    }
}

pub fn origin(file: Option<&UploadedFile>, path: &str, url: &str, title: &str) -> HitOrigin {
    match file.cloned() {
        Some(UploadedFile { id, name, attributes, page }) => {
            HitOrigin { file_id: id, filename: name, attributes, fx: Some(HitFx { page }) }
        }
        None => HitOrigin {
            file_id: named::file_id(path),
            filename: path.to_owned(),
            attributes: named::attributes(url, title),
            fx: None,
        },
    }
}

/// The `filters` and `ranking_options` of a body or a tool.
pub fn search_options(holder: &Field) -> Result<SearchOptions, Failure> {
    let filter = holder.object("filters")?.map(|field| filter(&field, &mut 0)).transpose()?;
    let mut options = SearchOptions { filter: filter.map(Arc::new), ..SearchOptions::default() };
    let Some(ranking) = holder.object("ranking_options")? else { return Ok(options) };
    options.least_score = ranking.number("score_threshold", 0.0..=1.0)?.unwrap_or(0.0) as f32;
    options.skips_reranker = ranking.text("ranker")?.is_some_and(|ranker| ranker.trim().eq_ignore_ascii_case("none"));
    if let Some(weights) = ranking.object("hybrid_search")? {
        let weight = |name| weights.number(name, 0.0..=1e6)?.ok_or_else(|| weights.missing(name));
        let (meaning, words) = (weight("embedding_weight")?, weight("text_weight")?);
        let share = Some(meaning / (meaning + words)).filter(|share| share.is_finite());
        options.meaning_share = Some(share.ok_or_else(|| weights.refuse("must have a weight above 0"))? as f32);
    }
    Ok(options)
}

/// `parts` counts the filters and values that have been read.
fn filter(field: &Field, parts: &mut usize) -> Result<Filter, Failure> {
    let kind = field.word("type", FILTER_TYPES)?.ok_or_else(|| field.missing("type"))?;
    let name = if matches!(kind, "and" | "or") { "filters" } else { "value" };
    let own = field.get(name).ok_or_else(|| field.missing(name))?;
    let members = match kind {
        "and" | "or" | "in" | "nin" => field.list(name, MAX_FILTER_PARTS)?,
        _ => vec![own],
    };
    *parts += members.len();
    if *parts > MAX_FILTER_PARTS {
        return Err(field.refuse(format_args!("is past the limit of {MAX_FILTER_PARTS} filters and values")));
    }
    let mut inner = || members.iter().map(|member| filter(member, parts)).collect::<Result<_, _>>();
    let comparison = match kind {
        "and" => return inner().map(Filter::All),
        "or" => return inner().map(Filter::Any),
        "lt" => Comparison::Less,
        "lte" => Comparison::AtMost,
        "gt" => Comparison::Greater,
        "gte" => Comparison::AtLeast,
        _ => Comparison::Equal,
    };
    let value = |member: &Field| match member.value {
        Value::String(_) | Value::Number(_) | Value::Bool(_) => Ok(member.value.clone()),
        _ => Err(member.refuse("must be a string, a number or a boolean")),
    };
    let (key, values) = (field.required_text("key")?.to_owned(), members.iter().map(value).collect::<Result<_, _>>()?);
    let compare = Filter::Compare { key, comparison, values };
    Ok(if matches!(kind, "ne" | "nin") { Filter::Not(compare.into()) } else { compare })
}
