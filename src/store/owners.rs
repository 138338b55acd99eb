//! Erasing all that one owner has stored, or one of its end users, beside a running server.

use std::time::{Duration, Instant};

use serde::Deserialize;
use sqlx::AssertSqlSafe;

use super::erasure::erase_upwards;
use super::uploads::Account;
use super::{DELETED, Result, Store, sender_of};
use crate::transcript::Records;
use crate::util::{json, text};

const READ_AT_ONCE: i64 = 500;
const ERASED_AT_ONCE: usize = 200;

/// The ids of what is to be erased.
#[derive(Default)]
pub struct Holdings {
    pub responses: Vec<String>,
    /// Those that are only in a conversation.
    pub other_turns: Vec<String>,
    pub conversations: Vec<String>,
    pub questions: Vec<String>,
    pub files: Vec<String>,
    pub stores: Vec<String>,
}

/// The two fields by which a stored Response names its end user.
#[derive(Default, Deserialize)]
struct Sent {
    user: Option<String>,
    safety_identifier: Option<String>,
}

impl Store {
    pub async fn holdings(&self, owner: &str, end_user: Option<&str>) -> Result<Holdings> {
        let mut found = Holdings::default();
        self.find_turns(owner, end_user, &mut found).await?;
        let ids = async |table: &str, sender: Option<String>| -> Result<Vec<String>> {
            let test = if sender.is_some() { "sender LIKE $2" } else { "$2 = '%%'" };
            let select =
                sqlx::query_scalar(AssertSqlSafe(format!("SELECT id FROM {table} WHERE owner = $1 AND {test}")));
            Ok(select.bind(owner).bind(format!("%{}%", sender.unwrap_or_default())).fetch_all(&self.readers).await?)
        };
        found.questions = ids("fx_questions", end_user.and_then(|id| sender_of(&[id.into()]))).await?;
        if end_user.is_none() {
            found.conversations = ids("fx_conversations", None).await?;
            found.files = ids("fx_files", None).await?;
            found.stores = ids("fx_stores", None).await?;
        }
        Ok(found)
    }

    async fn find_turns(&self, owner: &str, end_user: Option<&str>, found: &mut Holdings) -> Result<()> {
        // Before format 6, only the Response said who had sent it.
        let sql = "SELECT id, COALESCE(sender, ''), CAST(COALESCE(length(response), 0) AS BIGINT),
                   CASE WHEN $3 = 1 AND sender IS NULL THEN response END
                   FROM fx_turns WHERE owner = $1 AND id > $2 ORDER BY id LIMIT $4";
        let (digest, mut after) = (end_user.and_then(|id| sender_of(&[id.into()])), String::new());
        loop {
            let select =
                sqlx::query_as(sql).bind(owner).bind(&after).bind(i64::from(end_user.is_some())).bind(READ_AT_ONCE);
            let rows: Vec<(String, String, i64, Option<Vec<u8>>)> = select.fetch_all(&self.readers).await?;
            let Some((last, ..)) = rows.last() else { return Ok(()) };
            after.clone_from(last);
            for (id, sender, response_bytes, response) in rows {
                let is_wanted = end_user.zip(digest.as_ref()).is_none_or(|(user, digest)| {
                    sender.contains(digest) || response.is_some_and(|json| was_sent_by(&json, user.trim()))
                });
                let list = if response_bytes > 0 { &mut found.responses } else { &mut found.other_turns };
                list.extend(is_wanted.then_some(id));
            }
        }
    }

    /// A turn that a later one follows stays as an empty link. `progress` is told how many more things are gone.
    pub async fn erase(&self, owner: &str, found: &Holdings, mut progress: impl FnMut(usize)) -> Result<()> {
        let turns = [&found.responses, &found.other_turns].map(|ids| (ids, Table::Turns));
        let lists = [(&found.conversations, Table::Conversations), (&found.questions, Table::Questions)]
            .into_iter()
            .chain(turns);
        for (ids, table) in lists.flat_map(|(ids, table)| ids.chunks(ERASED_AT_ONCE).map(move |some| (some, table))) {
            self.leaving_room(self.erase_rows(table, ids.to_vec())).await?;
            progress(ids.len());
        }
        let account = Account { store: self.clone(), owner: owner.into(), max_bytes: 0 };
        for store in &found.stores {
            self.leaving_room(account.delete_store(store)).await?;
            progress(1);
        }
        for file in &found.files {
            self.leaving_room(account.erase_file(file.clone())).await?;
            progress(1);
        }
        Ok(())
    }

    /// SQLite has no queue among processes. A server that waits for the lock gets it in the pause.
    async fn leaving_room<T>(&self, write: impl Future<Output = Result<T>>) -> Result<()> {
        let began = Instant::now();
        write.await?;
        if self.is_sqlite() {
            tokio::time::sleep(began.elapsed().clamp(Duration::from_millis(5), Duration::from_millis(150))).await;
        }
        Ok(())
    }

    async fn erase_rows(&self, table: Table, ids: Vec<String>) -> Result<()> {
        let blank =
            "UPDATE fx_turns SET expires_at = $2, records = $3, response = NULL, feedback = NULL, sender = NULL,
                     lease_until = NULL WHERE id = $1";
        let deletes: &[&'static str] = match table {
            Table::Conversations => &["DELETE FROM fx_conversations WHERE id = $1"],
            Table::Questions => &["DELETE FROM fx_questions WHERE id = $1"],
            Table::Turns => &["DELETE FROM fx_events WHERE turn = $1", "DELETE FROM fx_calls WHERE turn = $1"],
        };
        self.write(move |connection| {
            Box::pin(async move {
                for id in ids {
                    for sql in deletes {
                        sqlx::query(*sql).bind(&id).execute(&mut *connection).await?;
                    }
                    if let Table::Turns = table {
                        let update = sqlx::query(blank).bind(&id).bind(DELETED).bind(json::to_vec(&Records::default()));
                        update.execute(&mut *connection).await?;
                        erase_upwards(connection, Some(id)).await?;
                    }
                }
                Ok(())
            })
        })
        .await
    }
}

#[derive(Clone, Copy)]
enum Table {
    Conversations,
    Questions,
    Turns,
}

/// A Response has only the first 64 characters of a `safety_identifier`.
fn was_sent_by(response: &[u8], end_user: &str) -> bool {
    let Sent { user, safety_identifier } = serde_json::from_slice(response).unwrap_or_default();
    user.is_some_and(|id| id.trim() == end_user)
        || safety_identifier.is_some_and(|id| id.trim() == text::clip(end_user, 64))
}
