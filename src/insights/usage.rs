//! Who spent what.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use schemars::JsonSchema;
use serde::Serialize;

use crate::access;
use crate::store::Store;
use crate::store::spending::{COST_PER_DOLLAR, Filter, Spender, Spending};
use crate::util::dates::{self, DAY_MS};
use crate::util::failure::Failure;
use crate::util::json;
use crate::wire::stores::shapes::PageOf;
use crate::wire::{Paging, QueryFields};

#[derive(Serialize, JsonSchema)]
pub struct UsageRow {
    id: String,
    object: &'static str,
    pub day: String,
    /// Null for all callers with no proxy key.
    pub key: Option<String>,
    /// Null for all names that the upstream refused.
    pub model: Option<String>,
    pub runs: i64,
    pub input_tokens: i64,
    pub cached_tokens: i64,
    pub output_tokens: i64,
    pub searches: i64,
    /// In dollars. Null if the model has no prices and its upstream reports no cost.
    pub cost: Option<f64>,
}

fn row((spender, spending): (Spender, Spending)) -> UsageRow {
    let (Spender { day, key, model }, Spending { runs, input_tokens, cached_tokens, output_tokens, searches, cost }) =
        (spender, spending);
    UsageRow {
        id: format!("usage_{}", BASE64_URL_SAFE_NO_PAD.encode(json::to_vec(&(day, &key, &model)))),
        object: "usage",
        day: dates::of_day(day),
        key: Some(key).filter(|key| !key.is_empty()),
        model: Some(model).filter(|model| !model.is_empty()),
        runs,
        input_tokens,
        cached_tokens,
        output_tokens,
        searches,
        cost: cost.map(|cost| cost as f64 / COST_PER_DOLLAR),
    }
}

fn spender_of(id: &str) -> Option<Spender> {
    let (day, key, model): (_, String, String) =
        json::parse(BASE64_URL_SAFE_NO_PAD.decode(id.trim().strip_prefix("usage_")?).ok()?).ok()?;
    (!key.contains('\0') && !model.contains('\0')).then_some(Spender { day, key, model })
}

/// `query` has the filters `key`, `model`, `since` and `until`.
pub async fn usage(
    store: &Store,
    query: &HashMap<String, String>,
    paging: Paging,
) -> Result<PageOf<UsageRow>, Failure> {
    let query = QueryFields(query);
    let times = query.period()?;
    let filter = Filter {
        key: query.name("key")?.map(|name| access::key_name_of(&access::owner_of(name)).to_owned()),
        model: query.name("model")?.map(str::to_owned),
        days: times.start / DAY_MS..times.end.saturating_add(DAY_MS - 1) / DAY_MS,
    };
    let unknown = || Failure::invalid("after", "'after' must be the id of a row.");
    let after = paging.after.map(|id| spender_of(&id).ok_or_else(unknown)).transpose()?;
    store.save_spending().await;
    let rows = store.spending(&filter, after, paging.limit.saturating_add(1), paging.newest_first).await?;
    Ok(PageOf::of(rows.into_iter().map(row).collect(), paging.limit, |row| &row.id))
}
