//! Responses and their chains.

use std::time::Duration;

use sqlx::AnyConnection;

use super::{LEASE, Records, Result, Store, after, now};

const SWEEP_BATCH: i64 = 500;

pub struct NewTurn<'a> {
    pub id: &'a str,
    pub owner: &'a str,
    pub parent: Option<&'a str>,
    pub records: &'a Records,
    /// The Response as it was sent. Without one the turn is reached through its conversation only.
    pub response: Option<&'a [u8]>,
    pub retention: Duration,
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
    /// The run gave no sign of life for too long, and its claim went to another.
    ClaimWasLost,
}

pub struct StoredResponse {
    pub json: Vec<u8>,
    pub is_running: bool,
    /// It is running, but the process that ran it has died.
    pub is_abandoned: bool,
}

impl Store {
    pub async fn save(&self, turn: &NewTurn<'_>) -> Result<Saved> {
        // The usual case is one statement, which needs no transaction.
        let Some(conversation) = turn.conversation.filter(|_| !turn.is_running) else {
            return insert(&mut *self.writer.acquire().await?, turn).await;
        };
        let mut transaction = self.begin().await?;
        let mut saved = insert(&mut transaction, turn).await?;
        if saved == Saved::Yes {
            saved = super::conversations::advance(&mut transaction, conversation, turn).await?;
        }
        if saved == Saved::Yes {
            transaction.commit().await?;
        }
        Ok(saved)
    }

    pub async fn response(&self, owner: &str, id: &str) -> Result<Option<StoredResponse>> {
        let sql = "SELECT response, lease_until FROM fx_turns WHERE id = $1 AND owner = $2 AND expires_at > $3";
        let row: Option<(Vec<u8>, Option<i64>)> =
            sqlx::query_as(sql).bind(id).bind(owner).bind(now()).fetch_optional(&self.readers).await?;
        Ok(row.map(|(json, lease)| StoredResponse {
            json,
            is_running: lease.is_some(),
            is_abandoned: lease.is_some_and(|until| until < now()),
        }))
    }

    /// The records of one response.
    pub async fn records(&self, owner: &str, id: &str) -> Result<Option<Records>> {
        let sql = "SELECT records FROM fx_turns WHERE id = $1 AND owner = $2 AND expires_at > $3";
        let row: Option<Vec<u8>> =
            sqlx::query_scalar(sql).bind(id).bind(owner).bind(now()).fetch_optional(&self.readers).await?;
        Ok(row.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    pub async fn index_call(&self, digest: &str, turn: &str) -> Result<()> {
        let sql =
            "INSERT INTO fx_calls (digest, turn) SELECT $1, id FROM fx_turns WHERE id = $2 ON CONFLICT DO NOTHING";
        sqlx::query(sql).bind(digest).bind(turn).execute(&self.writer).await?;
        Ok(())
    }

    /// The records of the latest response that made a call. The digest covers its owner.
    pub async fn records_with_call(&self, digest: &str) -> Result<Option<Records>> {
        let sql = "SELECT records FROM fx_calls JOIN fx_turns ON id = turn WHERE digest = $1 AND expires_at > $2 ORDER BY expires_at DESC LIMIT 1";
        let row: Option<Vec<u8>> =
            sqlx::query_scalar(sql).bind(digest).bind(now()).fetch_optional(&self.readers).await?;
        Ok(row.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    /// The records of a turn and all before it, oldest first. The caller has checked who owns it.
    pub async fn chain(&self, last: &str) -> Result<Vec<Records>> {
        let sql = "WITH RECURSIVE chain (id, parent, depth) AS (
                SELECT id, parent, 0 FROM fx_turns WHERE id = $1
                UNION ALL SELECT t.id, t.parent, chain.depth + 1 FROM fx_turns t JOIN chain ON t.id = chain.parent
            ) SELECT t.records FROM chain JOIN fx_turns t ON t.id = chain.id ORDER BY chain.depth DESC";
        let rows: Vec<Vec<u8>> = sqlx::query_scalar(sql).bind(last).fetch_all(&self.readers).await?;
        Ok(rows.iter().map(|json| serde_json::from_slice(json)).collect::<serde_json::Result<_>>()?)
    }

    /// False if there was no such response.
    pub async fn delete_response(&self, owner: &str, id: &str) -> Result<bool> {
        let sql = "UPDATE fx_turns SET expires_at = 0, response = NULL, lease_until = NULL WHERE id = $1 AND owner = $2 AND expires_at > $3";
        if sqlx::query(sql).bind(id).bind(owner).bind(now()).execute(&self.writer).await?.rows_affected() == 0 {
            return Ok(false);
        }
        sqlx::query("DELETE FROM fx_events WHERE turn = $1").bind(id).execute(&self.writer).await?;
        self.erase_upwards(Some(id.to_owned())).await?;
        self.empty_log().await;
        Ok(true)
    }

    /// Erases a dead turn that nothing points to, then its parent if that leaves it so, and so on.
    pub(super) async fn erase_upwards(&self, mut next: Option<String>) -> Result<()> {
        let sql = "DELETE FROM fx_turns WHERE id = $1 AND expires_at <= $2
            AND NOT EXISTS (SELECT 1 FROM fx_turns child WHERE child.parent = $1)
            AND NOT EXISTS (SELECT 1 FROM fx_conversations WHERE head = $1) RETURNING parent";
        while let Some(id) = next {
            next = match sqlx::query_scalar::<_, Option<String>>(sql).bind(id).bind(now()).fetch_all(&self.writer).await
            {
                // A child arrived just now.
                Err(error) if is_missing_parent(&error) => None,
                parents => parents?.pop().flatten(),
            };
        }
        Ok(())
    }

    /// Erased text would otherwise linger in SQLite's write-ahead log.
    pub(super) async fn empty_log(&self) {
        if self.is_sqlite {
            let _ = sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.writer).await;
        }
    }

    /// Erases what has expired.
    pub async fn sweep(&self) -> Result<()> {
        sqlx::query("DELETE FROM fx_conversations WHERE expires_at <= $1 AND lease_until <= $1")
            .bind(now())
            .execute(&self.writer)
            .await?;
        self.forget_old_usage().await?;
        self.forget_old_approvals().await?;
        let leaves = "SELECT id FROM fx_turns t WHERE expires_at <= $1
            AND NOT EXISTS (SELECT 1 FROM fx_turns child WHERE child.parent = t.id)
            AND NOT EXISTS (SELECT 1 FROM fx_conversations WHERE head = t.id) LIMIT $2";
        let mut erased = false;
        loop {
            let ids: Vec<String> =
                sqlx::query_scalar(leaves).bind(now()).bind(SWEEP_BATCH).fetch_all(&self.readers).await?;
            if ids.is_empty() {
                break;
            }
            erased = true;
            for id in ids {
                self.erase_upwards(Some(id)).await?;
            }
        }
        if erased {
            self.empty_log().await;
        }
        Ok(())
    }
}

async fn insert(connection: &mut AnyConnection, turn: &NewTurn<'_>) -> Result<Saved> {
    let sql = "INSERT INTO fx_turns (id, owner, parent, expires_at, lease_until, response, records) VALUES ($1, $2, $3, $4, $5, $6, $7)";
    let insert = sqlx::query(sql)
        .bind(turn.id)
        .bind(turn.owner)
        .bind(turn.parent.map(str::to_owned))
        .bind(turn.response.map_or(0, |_| after(turn.retention)))
        .bind(turn.is_running.then(|| after(LEASE)))
        .bind(turn.response.map(<[u8]>::to_vec))
        .bind(serde_json::to_vec(turn.records)?);
    match insert.execute(connection).await {
        Err(error) if is_missing_parent(&error) => Ok(Saved::ParentIsGone),
        other => Ok(other.map(|_| Saved::Yes)?),
    }
}

fn is_missing_parent(error: &sqlx::Error) -> bool {
    error.as_database_error().is_some_and(|error| error.is_foreign_key_violation())
}
