//! Erasing what was deleted or has expired.

use std::sync::atomic::Ordering;

use sqlx::{AnyConnection, AnyPool};

use super::turns::is_missing_parent;
use super::{DELETED, Result, Store, now};
use crate::transcript::Records;

const SWEEP_BATCH: i64 = 500;

impl Store {
    /// False if there was no such response. One that has expired may still be in a live chain, and so can be deleted.
    pub async fn delete_response(&self, owner: &str, id: &str) -> Result<bool> {
        let (owner, id) = (owner.to_owned(), id.to_owned());
        let was_there =
            self.write(|connection| Box::pin(async move { delete_response(connection, &owner, id).await })).await?;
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
        let conversations = self
            .write(move |connection| {
                Box::pin(async move {
                    let heads: Vec<Option<String>> =
                        sqlx::query_scalar(expired).bind(now()).fetch_all(&mut *connection).await?;
                    for head in &heads {
                        release(connection, head.clone(), false).await?;
                    }
                    Ok(heads.len())
                })
            })
            .await?;
        self.forget_old_spending().await?;
        self.forget_old_approvals().await?;
        self.forget_unused_vectors().await?;
        self.forget_unused_sites().await?;
        self.erase_expired_uploads().await?;
        let questions = self.erase_expired_questions().await?;
        let leaves = "SELECT id FROM fx_turns t WHERE expires_at <= $1
                      AND NOT EXISTS (SELECT 1 FROM fx_turns child WHERE child.parent = t.id)
                      AND NOT EXISTS (SELECT 1 FROM fx_conversations WHERE head = t.id) LIMIT $2";
        let mut responses = 0;
        loop {
            let ids: Vec<String> =
                sqlx::query_scalar(leaves).bind(now()).bind(SWEEP_BATCH).fetch_all(&self.readers).await?;
            if ids.is_empty() {
                break;
            }
            responses += ids.len();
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
        let was_put_off = self.file.as_ref().is_some_and(|file| file.has_erased_text.swap(false, Ordering::Relaxed));
        if conversations + responses > 0 {
            tracing::info!(conversations, responses, "what had expired was erased");
        }
        if conversations + responses > 0 || questions > 0 || was_put_off {
            self.truncate_wal().await;
        }
        Ok(())
    }

    /// Erased text would otherwise linger in SQLite's write-ahead log. If another program is reading that, as a backup
    /// does, this is left to the next sweep: waiting would hold up every writer.
    pub(super) async fn truncate_wal(&self) {
        let Some(file) = self.file.clone().filter(|file| !file.has_erased_text.load(Ordering::Relaxed)) else { return };
        let writer = self.writer.clone();
        // In a task, so that a caller who hangs up cannot leave the connection with the short timeout.
        let truncating = tokio::spawn(async move {
            let is_done = try_truncating_wal(&writer).await.unwrap_or(false);
            file.has_erased_text.fetch_or(!is_done, Ordering::Relaxed);
        });
        let _ = truncating.await;
    }
}

/// It waits long enough for our own readers. 5 s is what sqlx sets.
pub(super) async fn try_truncating_wal(writer: &AnyPool) -> Result<bool> {
    let mut connection = writer.acquire().await?;
    sqlx::query("PRAGMA busy_timeout = 200").execute(&mut *connection).await?;
    let is_busy = sqlx::query_scalar::<_, i64>("PRAGMA wal_checkpoint(TRUNCATE)").fetch_all(&mut *connection).await;
    sqlx::query("PRAGMA busy_timeout = 5000").execute(&mut *connection).await?;
    Ok(is_busy? == [0])
}

async fn delete_response(connection: &mut AnyConnection, owner: &str, id: String) -> Result<bool> {
    let question = sqlx::query("DELETE FROM fx_questions WHERE id = $1 AND owner = $2").bind(&id).bind(owner);
    let had_question = question.execute(&mut *connection).await?.rows_affected() > 0;
    let sql = "UPDATE fx_turns SET expires_at = $3, response = NULL, feedback = NULL, lease_until = NULL
               WHERE id = $1 AND owner = $2 AND expires_at > 0";
    if sqlx::query(sql).bind(&id).bind(owner).bind(DELETED).execute(&mut *connection).await?.rows_affected() == 0 {
        return Ok(had_question);
    }
    erase_response(connection, id).await.map(|()| true)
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
pub(super) async fn erase_upwards(connection: &mut AnyConnection, mut next: Option<String>) -> Result<()> {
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
