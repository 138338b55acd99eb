//! Erasing what was deleted or has expired.

use sqlx::AnyConnection;

use super::turns::is_missing_parent;
use super::{DELETED, Result, Store, now};
use crate::transcript::Records;

const SWEEP_BATCH: i64 = 500;

impl Store {
    /// False if there was no such response. One that has expired may still be in a live chain, and so can be deleted.
    pub async fn delete_response(&self, owner: &str, id: &str) -> Result<bool> {
        let sql = "UPDATE fx_turns SET expires_at = $3, response = NULL, lease_until = NULL WHERE id = $1 AND owner = $2 AND expires_at > 0";
        let (delete, id) = (sqlx::query(sql).bind(id).bind(owner).bind(DELETED), id.to_owned());
        let was_there = self
            .write(|connection| {
                Box::pin(async move {
                    if delete.execute(&mut *connection).await?.rows_affected() == 0 {
                        return Ok(false);
                    }
                    erase_response(connection, id).await.map(|()| true)
                })
            })
            .await?;
        if was_there {
            self.truncate_wal().await;
        }
        Ok(was_there)
    }

    /// False if there was no such conversation.
    pub async fn delete_conversation(&self, owner: &str, id: &str) -> Result<bool> {
        let sql = "DELETE FROM fx_conversations WHERE id = $1 AND owner = $2 AND expires_at > $3 RETURNING head";
        let delete = sqlx::query_scalar(sql).bind(id.to_owned()).bind(owner.to_owned()).bind(now());
        let was_there = self
            .write(|connection| {
                Box::pin(async move {
                    let Some(head) = delete.fetch_all(&mut *connection).await?.pop() else { return Ok(false) };
                    release(connection, head, true).await.map(|()| true)
                })
            })
            .await?;
        if was_there {
            self.truncate_wal().await;
        }
        Ok(was_there)
    }

    /// Erases what has expired.
    pub async fn sweep(&self) -> Result<()> {
        let expired = "DELETE FROM fx_conversations WHERE expires_at <= $1 AND lease_until <= $1 RETURNING head";
        let mut has_erased = self
            .write(move |connection| {
                Box::pin(async move {
                    let heads: Vec<Option<String>> =
                        sqlx::query_scalar(expired).bind(now()).fetch_all(&mut *connection).await?;
                    for head in &heads {
                        release(connection, head.clone(), false).await?;
                    }
                    Ok(!heads.is_empty())
                })
            })
            .await?;
        self.forget_old_usage().await?;
        self.forget_old_approvals().await?;
        let leaves = "SELECT id FROM fx_turns t WHERE expires_at <= $1
                      AND NOT EXISTS (SELECT 1 FROM fx_turns child WHERE child.parent = t.id)
                      AND NOT EXISTS (SELECT 1 FROM fx_conversations WHERE head = t.id) LIMIT $2";
        loop {
            let ids: Vec<String> =
                sqlx::query_scalar(leaves).bind(now()).bind(SWEEP_BATCH).fetch_all(&self.readers).await?;
            if ids.is_empty() {
                break;
            }
            has_erased = true;
            self.write(|connection| {
                Box::pin(async move {
                    for id in ids {
                        erase_upwards(connection, Some(id)).await?;
                    }
                    Ok(())
                })
            })
            .await?;
        }
        if has_erased {
            self.truncate_wal().await;
        }
        Ok(())
    }

    /// Erased text would otherwise linger in SQLite's write-ahead log.
    pub(super) async fn truncate_wal(&self) {
        if self.is_sqlite() {
            let _ = sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.writer).await;
        }
    }
}

/// Its text goes at once, unless it is among a conversation's items.
async fn erase_response(connection: &mut AnyConnection, id: String) -> Result<()> {
    let blank = "UPDATE fx_turns SET records = $2 WHERE id = $1 AND NOT EXISTS (
                     WITH RECURSIVE later (id) AS (
                         SELECT id FROM fx_turns WHERE id = $1
                         UNION ALL SELECT t.id FROM fx_turns t JOIN later ON t.parent = later.id
                     ) SELECT 1 FROM later JOIN fx_conversations ON head = later.id)";
    sqlx::query(blank).bind(&id).bind(serde_json::to_vec(&Records::default())?).execute(&mut *connection).await?;
    sqlx::query("DELETE FROM fx_events WHERE turn = $1").bind(&id).execute(&mut *connection).await?;
    erase_upwards(connection, Some(id)).await
}

/// Erases the text that a conversation was keeping: that of deleted responses, and if it was deleted itself, its own.
async fn release(connection: &mut AnyConnection, head: Option<String>, was_deleted: bool) -> Result<()> {
    let Some(head) = head else { return Ok(()) };
    let blank = "WITH RECURSIVE chain (id, parent) AS (
                     SELECT id, parent FROM fx_turns WHERE id = $1
                     UNION ALL SELECT t.id, t.parent FROM fx_turns t JOIN chain ON t.id = chain.parent
                 ) UPDATE fx_turns SET records = $2 WHERE expires_at <= $3 AND id IN (SELECT id FROM chain)";
    let blank = sqlx::query(blank).bind(&head).bind(serde_json::to_vec(&Records::default())?);
    blank.bind(if was_deleted { 0 } else { DELETED }).execute(&mut *connection).await?;
    erase_upwards(connection, Some(head)).await
}

/// Erases a dead turn that nothing points to, then its parent if that leaves it so, and so on.
async fn erase_upwards(connection: &mut AnyConnection, mut next: Option<String>) -> Result<()> {
    let sql = "DELETE FROM fx_turns WHERE id = $1 AND expires_at <= $2
               AND NOT EXISTS (SELECT 1 FROM fx_turns child WHERE child.parent = $1)
               AND NOT EXISTS (SELECT 1 FROM fx_conversations WHERE head = $1) RETURNING parent";
    while let Some(id) = next {
        next = match sqlx::query_scalar::<_, Option<String>>(sql).bind(id).bind(now()).fetch_all(&mut *connection).await
        {
            // A child arrived just now.
            Err(error) if is_missing_parent(&error) => None,
            parents => parents?.pop().flatten(),
        };
    }
    Ok(())
}
