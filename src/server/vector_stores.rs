//! The named knowledge bases, in the shapes of OpenAI's vector stores.

use std::sync::Arc;

use axum::extract::State as Shared;
use serde_json::{Value, json};

use super::State;
use super::extract::{Ids, Json, Known};
use crate::access::Caller;
use crate::failure::Failure;
use crate::knowledge::{Base, Binding, Hit};
use crate::responses::{Field, attributes, file_id};

const WHAT: &str = "Direct use of a knowledge base";
const MAX_QUERY_BYTES: usize = 16 << 10;

pub async fn list(Shared(state): Shared<Arc<State>>, Known(caller): Known) -> Result<axum::Json<Value>, Failure> {
    caller.require_operators(WHAT)?;
    let allowed = state
        .runs
        .services
        .library
        .named()
        .filter(|base| caller.rules().is_none_or(|rules| rules.allows_base(&base.settings.name)));
    let data: Vec<_> = allowed.map(|base| describe(base)).collect();
    let id = |store: Option<&Value>| store.map(|store| store["id"].clone());
    Ok(axum::Json(
        json!({"object": "list", "first_id": id(data.first()), "last_id": id(data.last()), "has_more": false, "data": data}),
    ))
}

pub async fn read(
    Shared(state): Shared<Arc<State>>,
    Known(caller): Known,
    Ids([name]): Ids<1>,
) -> Result<axum::Json<Value>, Failure> {
    let base = named(&state, &caller, name)?;
    base.keep_fresh().await;
    Ok(axum::Json(describe(&base)))
}

pub async fn search(
    Shared(state): Shared<Arc<State>>,
    Known(caller): Known,
    Ids([name]): Ids<1>,
    Json(body): Json,
) -> Result<axum::Json<Value>, Failure> {
    let (base, body) = (named(&state, &caller, name)?, Field::root(&body));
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
    Ok(axum::Json(json!({
        "object": "vector_store.search_results.page",
        "search_query": queries,
        "data": data,
        "has_more": false,
        "next_page": null,
        "fx": {"shortfall": status.shortfall()},
    })))
}

fn named(state: &State, caller: &Caller, name: String) -> Result<Arc<Base>, Failure> {
    caller.require_operators(WHAT)?;
    state
        .runs
        .bind(caller, &Binding::Named(name))?
        .ok_or_else(|| Failure::not_found("There is no such knowledge base."))
}

fn describe(base: &Base) -> Value {
    let status = base.status();
    let word = match (&status.fault, status.crawled_at()) {
        (Some(_), at) if at.is_none() || status.pages() == 0 => "failed",
        (_, Some(_)) => "completed",
        (_, None) => "in_progress",
    };
    let waiting = if word == "in_progress" { status.pages_found.saturating_sub(status.pages()) } else { 0 };
    let (done, failed) = (status.pages(), status.failed_pages());
    json!({
        "id": base.settings.name,
        "object": "vector_store",
        "name": base.settings.name,
        "status": word,
        "created_at": status.crawled_at().unwrap_or(0),
        "last_active_at": status.crawled_at(),
        "usage_bytes": status.bytes(),
        "file_counts": {"in_progress": waiting, "completed": done, "failed": failed, "cancelled": 0, "total": waiting + done + failed},
        "metadata": {}, "fx": {"unmatched_rules": status.unmatched_rules()},
        "last_error": status.fault.as_ref().map(|fault| json!({"code": "server_error", "message": format!("The knowledge base could not be read: {fault}.")})),
    })
}
