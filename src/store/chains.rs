//! Reading turns and their chains. Nothing here checks an owner: the caller has done that for the chain's last turn.

use super::turns::as_size;
use super::{DELETED, Result, Store, now};
use crate::transcript::Records;

pub struct StoredTurn {
    pub id: String,
    pub records: Records,
    /// It has no records any more.
    pub is_deleted: bool,
    expires_at: i64,
}

impl StoredTurn {
    pub fn has_expired(&self) -> bool {
        (1..=now()).contains(&self.expires_at)
    }
}

/// How a chain is reached. Only a conversation still has the items of a response that was deleted.
#[derive(Clone, Copy, PartialEq)]
pub enum Via {
    Response,
    Conversation,
}

impl Store {
    /// The size of a turn's records.
    pub async fn turn_bytes(&self, id: &str) -> Result<usize> {
        self.chain_bytes(id, 0).await
    }

    /// A turn's records and its parent.
    pub async fn turn(&self, id: &str) -> Result<Option<(Records, Option<String>)>> {
        let sql = "SELECT records, parent FROM fx_turns WHERE id = $1";
        let row: Option<(Vec<u8>, _)> = sqlx::query_as(sql).bind(id).fetch_optional(&self.readers).await?;
        row.map(|(json, parent)| Ok((serde_json::from_slice(&json)?, parent))).transpose()
    }

    /// The size of what `chain` would load. Counting stops once it is past `max`.
    pub async fn chain_bytes(&self, last: &str, max: usize) -> Result<usize> {
        let sql = "WITH RECURSIVE chain (parent, bytes) AS (
                       SELECT parent, CAST(length(records) AS BIGINT) FROM fx_turns WHERE id = $1
                       UNION ALL SELECT t.parent, chain.bytes + length(t.records)
                       FROM fx_turns t JOIN chain ON t.id = chain.parent WHERE chain.bytes <= $2
                   ) SELECT COALESCE(MAX(bytes), 0) FROM chain";
        let max = i64::try_from(max).unwrap_or(i64::MAX);
        Ok(as_size(sqlx::query_scalar(sql).bind(last).bind(max).fetch_one(&self.readers).await?))
    }

    /// The ids of a chain's turns, oldest first. They start at `first` if that is in the chain.
    pub async fn chain_ids(&self, last: &str, first: Option<&str>) -> Result<Vec<String>> {
        let sql = "WITH RECURSIVE chain (id, parent, depth) AS (
                       SELECT id, parent, 0 FROM fx_turns WHERE id = $1
                       UNION ALL SELECT t.id, t.parent, chain.depth + 1
                       FROM fx_turns t JOIN chain ON t.id = chain.parent WHERE chain.id <> $2
                   ) SELECT id FROM chain ORDER BY depth DESC";
        Ok(sqlx::query_scalar(sql).bind(last).bind(first.unwrap_or_default()).fetch_all(&self.readers).await?)
    }

    /// A turn and all before it, oldest first.
    pub async fn chain(&self, last: &str, via: Via) -> Result<Vec<StoredTurn>> {
        let sql = "WITH RECURSIVE chain (id, parent, depth) AS (
                       SELECT id, parent, 0 FROM fx_turns WHERE id = $1
                       UNION ALL SELECT t.id, t.parent, chain.depth + 1 FROM fx_turns t JOIN chain ON t.id = chain.parent
                   ) SELECT CAST(depth AS BIGINT), t.id, t.expires_at, t.records FROM chain JOIN fx_turns t ON t.id = chain.id";
        let mut rows: Vec<(i64, String, i64, Vec<u8>)> =
            sqlx::query_as(sql).bind(last).fetch_all(&self.readers).await?;
        // The database would sort the records too, through a temporary file.
        rows.sort_by_key(|(depth, ..)| std::cmp::Reverse(*depth));
        let read = |(_, id, expires_at, json): (i64, String, i64, Vec<u8>)| {
            let is_deleted = expires_at == DELETED && via == Via::Response;
            let records = if is_deleted { Records::default() } else { serde_json::from_slice(&json)? };
            Ok(StoredTurn { id, records, is_deleted, expires_at })
        };
        rows.into_iter().map(read).collect()
    }
}
