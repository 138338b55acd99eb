//! The tokens that each key has spent, by UTC day.
//!
//! They are counted in memory first, so that a database that cannot be written lifts no quota.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Result, Store, now};

const DAY: i64 = 86_400_000;

/// By key name and day.
type Counts = HashMap<(String, i64), u64>;

#[derive(Default)]
pub(super) struct UnsavedTokens {
    counts: Mutex<Counts>,
    /// Written while tokens move to the database, so that a reader sees them in exactly one of the two places.
    moving: tokio::sync::RwLock<()>,
}

impl UnsavedTokens {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    pub async fn tokens_today(&self, key_name: &str) -> Result<u64> {
        let (_settled, day) = (self.unsaved_tokens.moving.read().await, now() / DAY);
        let sql = "SELECT tokens FROM fx_usage WHERE key_name = $1 AND day = $2";
        let saved: Option<i64> = sqlx::query_scalar(sql).bind(key_name).bind(day).fetch_optional(&self.readers).await?;
        let unsaved = self.unsaved_tokens.counts().get(&(key_name.to_owned(), day)).copied();
        Ok(saved.map_or(0, i64::unsigned_abs) + unsaved.unwrap_or(0))
    }

    pub fn count_tokens(&self, key_name: &str, tokens: u32) {
        *self.unsaved_tokens.counts().entry((key_name.to_owned(), now() / DAY)).or_default() += u64::from(tokens);
    }

    /// Stores all tokens that have been counted. Those that it cannot store stay for the next call.
    pub async fn save_tokens(&self) -> Result<()> {
        let sql = "INSERT INTO fx_usage (key_name, day, tokens) VALUES ($1, $2, $3)
            ON CONFLICT (key_name, day) DO UPDATE SET tokens = fx_usage.tokens + excluded.tokens";
        let _moving = self.unsaved_tokens.moving.write().await;
        let counts = self.unsaved_tokens.counts().clone();
        for (key, tokens) in counts {
            self.execute(sqlx::query(sql).bind(&key.0).bind(key.1).bind(tokens.cast_signed())).await?;
            let mut counts = self.unsaved_tokens.counts();
            counts.entry(key).and_modify(|count| *count -= tokens);
            counts.retain(|_, count| *count > 0);
        }
        Ok(())
    }

    pub(super) async fn forget_old_usage(&self) -> Result<()> {
        sqlx::query("DELETE FROM fx_usage WHERE day < $1").bind(now() / DAY - 31).execute(&self.writer).await?;
        Ok(())
    }
}
