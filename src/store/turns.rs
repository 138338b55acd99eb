//! Saving turns, and finding them as responses.

use std::time::Duration;

use sqlx::{Any, AnyConnection, Connection, Transaction};

use super::commit::Statement;
use super::conversations::Advance;
use super::{LEASE, Result, Store, USUAL_RETENTION, after, lease, now};
use crate::transcript::Records;
use crate::util::json;

pub struct NewTurn<'a> {
    pub id: &'a str,
    pub owner: &'a str,
    pub sender: Option<&'a str>,
    pub parent: Option<&'a str>,
    pub records: &'a Records,
    /// The Response as it was sent. Without one the turn is reached through its conversation only.
    pub response: Option<&'a [u8]>,
    pub retention: Option<Duration>,
    /// It is a background run that has yet to end.
    pub is_running: bool,
    /// The conversation that this turn has claimed, and of which it becomes the head.
    pub conversation: Option<&'a str>,
}

#[derive(Debug, PartialEq)]
pub enum Saved {
    Yes,
    /// The parent was erased while the run went on.
    ParentIsGone,
    /// The run did not renew its lease in time, so another request may have taken over.
    ClaimWasLost,
}

impl Saved {
    pub(super) async fn conclude(self, transaction: Transaction<'_, Any>) -> Result<Self> {
        if self == Self::Yes {
            transaction.commit().await?;
        } else {
            transaction.rollback().await?;
        }
        Ok(self)
    }
}

pub struct StoredResponse {
    pub json: Vec<u8>,
    pub is_running: bool,
    /// Set if it is running, but the process that ran it has died.
    pub lapsed_lease: Option<i64>,
}

impl Store {
    pub async fn save(&self, turn: &NewTurn<'_>) -> Result<Saved> {
        let (statement, advance) = (inserting(turn), Advance::of(turn).filter(|_| !turn.is_running));
        self.write(|connection| {
            Box::pin(async move {
                let Some(advance) = advance else { return insert(connection, statement).await };
                let mut transaction = connection.begin().await?;
                let saved = match insert(&mut transaction, statement).await? {
                    Saved::Yes => advance.run(&mut transaction).await?,
                    other => other,
                };
                saved.conclude(transaction).await
            })
        })
        .await
    }

    pub async fn response(&self, owner: &str, id: &str) -> Result<Option<StoredResponse>> {
        let sql = "SELECT response, lease_until FROM fx_turns WHERE id = $1 AND owner = $2 AND expires_at > $3";
        let row: Option<(Vec<u8>, Option<i64>)> =
            sqlx::query_as(sql).bind(id).bind(owner).bind(now()).fetch_optional(&self.readers).await?;
        let Some((json, lease)) = row else { return Ok(None) };
        let read_lease = || async {
            let lease = sqlx::query_scalar("SELECT lease_until FROM fx_turns WHERE id = $1").bind(id);
            Ok(lease.fetch_optional(&self.readers).await?.flatten())
        };
        let has_lapsed = match lease {
            Some(until) => Box::pin(lease::has_lapsed(until, read_lease)).await?,
            None => false,
        };
        Ok(Some(StoredResponse { json, is_running: lease.is_some(), lapsed_lease: lease.filter(|_| has_lapsed) }))
    }

    /// The size of what `response` would load.
    pub async fn response_json_bytes(&self, owner: &str, id: &str) -> Result<usize> {
        let sql = "SELECT CAST(COALESCE(length(response), 0) AS BIGINT) FROM fx_turns WHERE id = $1 AND owner = $2";
        Ok(sqlx::query_scalar(sql).bind(id).bind(owner).fetch_optional(&self.readers).await?.map_or(0, as_size))
    }

    /// The size of a response's records, if the owner has that response.
    pub async fn response_bytes(&self, owner: &str, id: &str) -> Result<Option<usize>> {
        let sql =
            "SELECT CAST(length(records) AS BIGINT) FROM fx_turns WHERE id = $1 AND owner = $2 AND expires_at > $3";
        let bytes = sqlx::query_scalar(sql).bind(id).bind(owner).bind(now()).fetch_optional(&self.readers).await?;
        Ok(bytes.map(as_size))
    }

    /// The size of a turn's records, if the owner has it as a response or in a conversation.
    pub async fn own_turn_bytes(&self, owner: &str, id: &str) -> Result<Option<usize>> {
        let sql = "SELECT CAST(length(records) AS BIGINT) FROM fx_turns WHERE id = $1 AND owner = $2 AND CASE
                       WHEN expires_at > $3 THEN TRUE
                       ELSE EXISTS (
                           WITH RECURSIVE later (id) AS (
                               SELECT id FROM fx_turns WHERE id = $1
                               UNION ALL SELECT t.id FROM fx_turns t JOIN later ON t.parent = later.id
                           ) SELECT 1 FROM later JOIN fx_conversations c ON c.head = later.id WHERE c.expires_at > $3)
                   END";
        let bytes = sqlx::query_scalar(sql).bind(id).bind(owner).bind(now()).fetch_optional(&self.readers).await?;
        Ok(bytes.map(as_size))
    }

    pub async fn index_call(&self, digest: &str, turn: &str) -> Result<()> {
        let sql =
            "INSERT INTO fx_calls (digest, turn) SELECT $1, id FROM fx_turns WHERE id = $2 ON CONFLICT DO NOTHING";
        self.execute(sqlx::query(sql).bind(digest).bind(turn)).await.map(drop)
    }

    /// The id of the latest response that made a call. The digest covers its owner.
    pub async fn turn_with_call(&self, digest: &str) -> Result<Option<String>> {
        let sql = "SELECT id FROM fx_calls JOIN fx_turns ON id = turn WHERE digest = $1 AND expires_at > $2 ORDER BY expires_at DESC LIMIT 1";
        Ok(sqlx::query_scalar(sql).bind(digest).bind(now()).fetch_optional(&self.readers).await?)
    }
}

pub(super) fn as_size(bytes: i64) -> usize {
    bytes.try_into().unwrap_or(usize::MAX)
}

fn inserting(turn: &NewTurn<'_>) -> Statement {
    let sql = "INSERT INTO fx_turns (id, owner, parent, expires_at, lease_until, response, records, sender)
               VALUES ($1, $2, $3, $4, $5, $6, $7, $8)";
    sqlx::query(sql)
        .bind(turn.id)
        .bind(turn.owner)
        .bind(turn.parent.map(str::to_owned))
        .bind(turn.response.map_or(0, |_| after(turn.retention.unwrap_or(USUAL_RETENTION))))
        .bind(turn.is_running.then(|| after(LEASE)))
        .bind(turn.response)
        .bind(json::to_exact_vec(turn.records))
        .bind(turn.sender.map(str::to_owned))
}

async fn insert(connection: &mut AnyConnection, statement: Statement) -> Result<Saved> {
    match statement.execute(connection).await {
        Err(error) if is_missing_parent(&error) => Ok(Saved::ParentIsGone),
        other => Ok(other.map(|_| Saved::Yes)?),
    }
}

pub(super) fn is_missing_parent(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| error.is_foreign_key_violation())
}
