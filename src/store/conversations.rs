//! Conversations: a name for the latest turn of a chain, which one run at a time may extend.

use std::time::Duration;

use sqlx::AnyConnection;

use super::commit::Statement;
use super::{LEASE, NEVER, NewTurn, Result, Saved, Store, after, lease, now};
use crate::transcript::Records;

pub struct Conversation {
    pub head: Option<String>,
    /// In Unix seconds.
    pub created_at: i64,
    /// A JSON object.
    pub metadata: Vec<u8>,
}

impl Store {
    pub async fn create_conversation(
        &self,
        owner: &str,
        id: &str,
        metadata: Vec<u8>,
        retention: Option<Duration>,
    ) -> Result<()> {
        let sql =
            "INSERT INTO fx_conversations (id, owner, created_at, expires_at, metadata) VALUES ($1, $2, $3, $4, $5)";
        self.execute(
            sqlx::query(sql).bind(id).bind(owner).bind(now()).bind(retention.map_or(NEVER, after)).bind(metadata),
        )
        .await
        .map(drop)
    }

    pub async fn conversation(&self, owner: &str, id: &str) -> Result<Option<Conversation>> {
        let sql =
            "SELECT head, created_at, metadata FROM fx_conversations WHERE id = $1 AND owner = $2 AND expires_at > $3";
        let row: Option<(Option<String>, i64, Vec<u8>)> =
            sqlx::query_as(sql).bind(id).bind(owner).bind(now()).fetch_optional(&self.readers).await?;
        Ok(row.map(|(head, created_at, metadata)| Conversation { head, created_at: created_at / 1000, metadata }))
    }

    pub async fn set_metadata(&self, owner: &str, id: &str, metadata: Vec<u8>) -> Result<()> {
        let sql = "UPDATE fx_conversations SET metadata = $3 WHERE id = $1 AND owner = $2";
        self.execute(sqlx::query(sql).bind(id).bind(owner).bind(metadata)).await.map(drop)
    }

    /// Holds the stored conversations of a key's owner, or else of all others, to the retention that is now set.
    /// One that had none starts its time now.
    pub async fn apply_retention(&self, key_owner: Option<&str>, retention: Option<Duration>) -> Result<()> {
        let sql = match retention {
            Some(_) => "UPDATE fx_conversations SET expires_at = $1 WHERE expires_at = $2 AND (owner = $3 OR $3 = '')",
            // A key that is gone may have had a retention of its own.
            None => {
                "UPDATE fx_conversations SET expires_at = $1 WHERE expires_at < $2 AND (owner = $3 OR $3 = '' AND owner NOT LIKE 'key:%')"
            }
        };
        self.execute(
            sqlx::query(sql).bind(retention.map_or(NEVER, after)).bind(NEVER).bind(key_owner.unwrap_or_default()),
        )
        .await
        .map(drop)
    }

    /// Takes the right to extend a conversation, for the turn `holder`. False if it is busy.
    pub async fn claim(&self, owner: &str, id: &str, holder: &str) -> Result<bool> {
        let claim_from = |lease: i64| {
            let sql = "UPDATE fx_conversations SET holder = $3, lease_until = $4 WHERE id = $1 AND owner = $2 AND lease_until IN (0, $5)";
            self.execute(sqlx::query(sql).bind(id).bind(owner).bind(holder).bind(after(LEASE)).bind(lease))
        };
        let read_lease = || async {
            let sql = "SELECT lease_until FROM fx_conversations WHERE id = $1 AND owner = $2";
            Ok(sqlx::query_scalar(sql).bind(id).bind(owner).fetch_optional(&self.readers).await?)
        };
        if claim_from(0).await? > 0 {
            return Ok(true);
        }
        let Some(until) = read_lease().await? else { return Ok(false) };
        let is_free = until == 0 || lease::has_lapsed(until, read_lease).await?;
        Ok(is_free && claim_from(until).await? > 0)
    }

    /// `lease` is how much longer the claim holds; zero gives it up.
    pub async fn extend_claim(&self, id: &str, holder: &str, lease: Duration) -> Result<()> {
        let sql = "UPDATE fx_conversations SET lease_until = $3 WHERE id = $1 AND holder = $2 AND lease_until > 0";
        self.execute(sqlx::query(sql).bind(id).bind(holder).bind(if lease.is_zero() { 0 } else { after(lease) }))
            .await
            .map(drop)
    }

    /// Takes an item out of the turn that holds it. The caller has claimed that turn's conversation.
    pub async fn remove_item(&self, turn: &str, item_id: &str) -> Result<()> {
        let json: Vec<u8> = sqlx::query_scalar("SELECT records FROM fx_turns WHERE id = $1")
            .bind(turn)
            .fetch_one(&self.readers)
            .await?;
        let mut records: Records = serde_json::from_slice(&json)?;
        [&mut records.input, &mut records.output]
            .into_iter()
            .for_each(|list| list.retain(|record| record.id != item_id));
        self.execute(
            sqlx::query("UPDATE fx_turns SET records = $2 WHERE id = $1")
                .bind(turn)
                .bind(serde_json::to_vec(&records)?),
        )
        .await?;
        self.truncate_wal().await;
        Ok(())
    }
}

/// Makes a turn its conversation's head, and gives up its claim.
pub(super) struct Advance {
    update: Statement,
    look_up: Statement,
}

impl Advance {
    pub fn of(turn: &NewTurn<'_>) -> Option<Self> {
        let sql = "UPDATE fx_conversations SET head = $2, expires_at = $3, holder = NULL, lease_until = 0 WHERE id = $1 AND holder = $2";
        turn.conversation.map(|id| Self {
            update: sqlx::query(sql).bind(id).bind(turn.id).bind(turn.retention.map_or(NEVER, after)),
            look_up: sqlx::query("SELECT 1 FROM fx_conversations WHERE id = $1").bind(id),
        })
    }

    /// A conversation that was deleted needs neither.
    pub async fn run(self, connection: &mut AnyConnection) -> Result<Saved> {
        let has_advanced = self.update.execute(&mut *connection).await?.rows_affected() > 0;
        Ok(if has_advanced || self.look_up.fetch_optional(connection).await?.is_none() {
            Saved::Yes
        } else {
            Saved::ClaimWasLost
        })
    }
}
