//! Pages of a list of items.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::transcript::Record;
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::schema::Tag;

pub struct Paging {
    pub after: Option<String>,
    pub limit: usize,
    pub newest_first: bool,
}

impl Paging {
    pub fn from_query(query: &HashMap<String, String>) -> Result<Self, Failure> {
        Self::with_limits(query, 20, 100)
    }

    pub fn with_limits(query: &HashMap<String, String>, usual: usize, max: usize) -> Result<Self, Failure> {
        let limit = query
            .get("limit")
            .map_or(Some(usual), |limit| limit.trim().parse().ok().filter(|limit| (1..=max).contains(limit)));
        let newest_first = match query.get("order").map(|order| order.trim().to_lowercase()).as_deref() {
            None | Some("desc") => true,
            Some("asc") => false,
            Some(_) => return Err(Failure::invalid("order", "'order' must be asc or desc.")),
        };
        let limit = limit
            .ok_or_else(|| Failure::invalid("limit", format!("'limit' must be a whole number from 1 to {max}.")))?;
        Ok(Self { after: query.get("after").cloned(), limit, newest_first })
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "object", rename = "list")]
#[schemars(!tag, rename = "List", transform = Tag("object", "list"))]
pub struct List {
    data: Vec<Box<RawValue>>,
    first_id: Option<String>,
    last_id: Option<String>,
    has_more: bool,
}

pub fn list(mut records: Vec<Record>, paging: &Paging) -> Result<List, Failure> {
    records.retain(|record| record.item.is_some());
    if paging.newest_first {
        records.reverse();
    }
    if let Some(after) = &paging.after {
        let unknown = || Failure::invalid("after", format!("The list has no item '{}'.", text::one_line(after, 100)));
        records.drain(..=records.iter().position(|record| record.id == *after).ok_or_else(unknown)?);
    }
    let has_more = records.len() > paging.limit;
    records.truncate(paging.limit);
    let id = |record: &Record| record.id.clone();
    Ok(List {
        first_id: records.first().map(id),
        last_id: records.last().map(id),
        has_more,
        data: records.into_iter().filter_map(|record| record.item).collect(),
    })
}
