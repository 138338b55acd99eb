//! The named knowledge bases, in the shapes of OpenAI's vector stores.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};

use crate::access::Caller;
use crate::knowledge::{Base, BaseChoice, File, Hit, Status, VectorProgress};
use crate::run::ToolRegistry;
use crate::server::body::JsonBody;
use crate::server::extract::{PathIds, PrivateCaller, Query};
use crate::util::failure::Failure;
use crate::wire::responses::{attributes, file_id};
use crate::wire::{Field, Paging};

const WHAT: &str = "Direct use of a knowledge base";
const MAX_QUERY_BYTES: usize = 16 << 10;

pub async fn list(
    State(tools): State<Arc<ToolRegistry>>,
    PrivateCaller(caller): PrivateCaller,
) -> Result<Json<Value>, Failure> {
    caller.require_trusted(WHAT)?;
    let allowed =
        tools.library.named().filter(|base| caller.key_settings().is_none_or(|key| key.allows_base(&base.name)));
    Ok(Json(page_of(allowed.map(|base| describe(base)).collect(), false)))
}

pub async fn read(
    State(tools): State<Arc<ToolRegistry>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([name]): PathIds<1>,
) -> Result<Json<Value>, Failure> {
    let base = named(&tools, &caller, name)?;
    base.keep_fresh().await;
    Ok(Json(describe(&base)))
}

pub async fn search(
    State(tools): State<Arc<ToolRegistry>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([name]): PathIds<1>,
    JsonBody(body, _budget): JsonBody,
) -> Result<Json<Value>, Failure> {
    let (base, body) = (named(&tools, &caller, name)?, Field::root(&body));
    let query = body.get("query").ok_or_else(|| body.missing("query"))?;
    let queries = if query.value.is_array() {
        body.list("query", 20)?.iter().map(Field::as_text).collect::<Result<_, _>>()?
    } else {
        vec![query.as_text()?]
    };
    let text = queries.join(" ");
    if text.len() > MAX_QUERY_BYTES {
        return Err(query.refuse(format_args!("is longer than {MAX_QUERY_BYTES} bytes")));
    }
    if let Some(filters) = body.get("filters") {
        return Err(filters.unsupported("this field (use 'prefix')"));
    }
    let least = body
        .object("ranking_options")?
        .map(|options| options.number("score_threshold", 0.0..=1.0))
        .transpose()?
        .flatten()
        .unwrap_or(0.0);
    let limit = body.count("max_num_results", 1..=50)?.unwrap_or(10) as usize;
    let unreadable = |cause| Failure::bad_gateway(format!("The knowledge base could not be read: {cause}."));
    let (hits, status) = base.search(&text, body.text("prefix")?, limit).await.map_err(unreadable)?;
    let result = |hit: &Hit| json!({"file_id": file_id(&hit.path), "filename": hit.path, "score": hit.score, "attributes": attributes(&hit.url, &hit.title), "content": [{"type": "text", "text": hit.text}]});
    let data: Vec<_> = hits.iter().filter(|hit| f64::from(hit.score) >= least).map(result).collect();
    Ok(Json(json!({
        "object": "vector_store.search_results.page",
        "search_query": queries,
        "data": data,
        "has_more": false,
        "next_page": null,
        "fx": {"shortfall": status.shortfall()},
    })))
}

pub async fn files(
    State(tools): State<Arc<ToolRegistry>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([name]): PathIds<1>,
    Query(query): Query,
) -> Result<Json<Value>, Failure> {
    let (base, paging) = (named(&tools, &caller, name)?, Paging::from_query(&query)?);
    let filter = query.get("filter").map(|filter| filter.trim().to_lowercase());
    if filter.as_ref().is_some_and(|filter| !["in_progress", "completed", "failed", "cancelled"].contains(&&**filter)) {
        return Err(Failure::invalid("filter", "'filter' must be in_progress, completed, failed or cancelled."));
    }
    base.keep_fresh().await;
    let status = base.status();
    let mut files: Vec<_> =
        status.files().filter(|file| filter.as_ref().is_none_or(|word| word == state_of(file))).collect();
    if paging.newest_first {
        files.reverse();
    }
    let place = |name: &str| {
        let unknown = || Failure::invalid(name, format!("'{name}' names no file of the list."));
        query
            .get(name)
            .map(|id| files.iter().position(|file| file_id(file.path) == *id).ok_or_else(unknown))
            .transpose()
    };
    let (after, before) = (place("after")?, place("before")?);
    let range = files.get(after.map_or(0, |at| at + 1)..before.unwrap_or(files.len())).unwrap_or_default();
    let skipped = if before.is_some() && after.is_none() { range.len().saturating_sub(paging.limit) } else { 0 };
    let data: Vec<_> =
        range.iter().skip(skipped).take(paging.limit).map(|file| describe_file(&base, &status, file)).collect();
    Ok(Json(page_of(data, range.len() > paging.limit)))
}

fn page_of(data: Vec<Value>, has_more: bool) -> Value {
    let id = |entry: Option<&Value>| entry.map(|entry| entry["id"].clone());
    json!({"object": "list", "first_id": id(data.first()), "last_id": id(data.last()), "has_more": has_more, "data": data})
}

/// OpenAI has no state for a file that was left out on purpose, and `cancelled` is the nearest.
fn state_of(file: &File) -> &'static str {
    file.unread.map_or("completed", |unread| if unread.is_failure { "failed" } else { "cancelled" })
}

fn describe_file(base: &Base, status: &Status, file: &File) -> Value {
    let mut facts = file.indexed.map_or(json!({}), |page| attributes(&page.url, &page.title));
    facts["path"] = file.path.into();
    let error = file.unread.map(|unread| {
        let code = if unread.is_failure { "invalid_file" } else { "unsupported_file" };
        json!({"code": code, "message": format!("{} was not read: {}.", file.path, unread.reason)})
    });
    json!({
        "id": file_id(file.path), "object": "vector_store.file", "vector_store_id": base.name,
        "created_at": status.crawled_at().unwrap_or(0), "usage_bytes": file.indexed.map_or(0, |page| page.bytes),
        "status": state_of(file), "last_error": error, "attributes": facts,
    })
}

fn named(tools: &ToolRegistry, caller: &Caller, name: String) -> Result<Arc<Base>, Failure> {
    caller.require_trusted(WHAT)?;
    tools
        .knowledge_base(caller, &BaseChoice::Named(name))?
        .ok_or_else(|| Failure::not_found("There is no such knowledge base."))
}

fn describe(base: &Base) -> Value {
    let status = base.status();
    let word = match (status.fault(), status.crawled_at()) {
        (Some(_), at) if at.is_none() || status.pages() == 0 => "failed",
        (_, Some(_)) if status.vectors().is_none_or(|vectors| !vectors.is_pending) => "completed",
        _ => "in_progress",
    };
    let waiting = if word == "in_progress" && status.crawled_at().is_none() {
        status.pages_found().saturating_sub(status.pages())
    } else {
        0
    };
    let [done, failed, skipped] =
        ["completed", "failed", "cancelled"].map(|word| status.files().filter(|file| state_of(file) == word).count());
    let unread = status.fault().map(|fault| format!("The knowledge base could not be read: {fault}."));
    let mut fx = json!({"unmatched_rules": status.unmatched_rules()});
    if let Some(VectorProgress { wanted, stored, refused, .. }) = status.vectors() {
        fx["vectors"] = json!({"total": wanted, "completed": stored, "failed": refused});
    }
    json!({
        "id": base.name,
        "object": "vector_store",
        "name": base.name,
        "status": word,
        "created_at": status.crawled_at().unwrap_or(0),
        "last_active_at": status.crawled_at(),
        "usage_bytes": status.bytes(),
        "file_counts": {"in_progress": waiting, "completed": done, "failed": failed, "cancelled": skipped, "total": waiting + done + failed + skipped},
        "metadata": {}, "fx": fx,
        "last_error": unread.or_else(|| status.model_fault()).map(|message| json!({"code": "server_error", "message": message})),
    })
}
