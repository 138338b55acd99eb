//! Reading turns and their chains. Nothing here checks an owner: the caller has done that for the chain's last turn.

use super::turns::as_size;
use super::{DELETED, Result, Store, now};
use crate::transcript::Records;

pub struct StoredTurn {
    pub id: String,
    pub parent: Option<String>,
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
        self.chain_bytes(id, 1, 0).await
    }

    /// A turn's records and its parent.
    pub async fn turn(&self, id: &str) -> Result<Option<(Records, Option<String>)>> {
        let sql = "SELECT records, parent FROM fx_turns WHERE id = $1";
        let row: Option<(Vec<u8>, _)> = sqlx::query_as(sql).bind(id).fetch_optional(&self.readers).await?;
        row.map(|(json, parent)| Ok((serde_json::from_slice(&json)?, parent))).transpose()
    }

    /// The size of what `chain` would load. Counting stops once it is past `max`.
    pub async fn chain_bytes(&self, last: &str, turns: u32, max: usize) -> Result<usize> {
        let sql = "WITH RECURSIVE chain (parent, bytes, turns) AS (
                       SELECT parent, CAST(length(records) AS BIGINT), 1 FROM fx_turns WHERE id = $1
                       UNION ALL SELECT t.parent, chain.bytes + length(t.records), chain.turns + 1
                       FROM fx_turns t JOIN chain ON t.id = chain.parent WHERE chain.bytes <= $2 AND chain.turns < $3
                   ) SELECT COALESCE(MAX(bytes), 0) FROM chain";
        let select = sqlx::query_scalar(sql).bind(last).bind(i64::try_from(max).unwrap_or(i64::MAX));
        Ok(as_size(select.bind(i64::from(turns)).fetch_one(&self.readers).await?))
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

    /// At most so many turns, the last of which is `last`. The oldest comes first.
    pub async fn chain(&self, last: &str, turns: u32, via: Via) -> Result<Vec<StoredTurn>> {
        let sql = "WITH RECURSIVE chain (id, parent, depth) AS (
                       SELECT id, parent, 1 FROM fx_turns WHERE id = $1
                       UNION ALL SELECT t.id, t.parent, chain.depth + 1
                       FROM fx_turns t JOIN chain ON t.id = chain.parent WHERE chain.depth < $2
                   ) SELECT CAST(depth AS BIGINT), t.id, t.parent, t.expires_at, t.records FROM chain JOIN fx_turns t ON t.id = chain.id";
        type Row = (i64, String, Option<String>, i64, Vec<u8>);
        let mut rows: Vec<Row> = sqlx::query_as(sql).bind(last).bind(i64::from(turns)).fetch_all(&self.readers).await?;
        // The database would sort the records too, through a temporary file.
        rows.sort_by_key(|(depth, ..)| std::cmp::Reverse(*depth));
        let read = |(_, id, parent, expires_at, json): Row| {
            let is_hidden = expires_at == DELETED && via == Via::Response;
            let records: Records = if is_hidden { Records::default() } else { serde_json::from_slice(&json)? };
            let is_deleted = expires_at == DELETED && records.iter().next().is_none();
            Ok(StoredTurn { id, parent, records, is_deleted, expires_at })
        };
        rows.into_iter().map(read).collect()
    }
}
