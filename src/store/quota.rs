//! The tokens that each key has spent, by UTC day.
//!
//! They are counted in memory first, so that a database that cannot be written lifts no quota.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Result, Store, today};

/// By key name and day.
#[derive(Default)]
pub(super) struct UnsavedTokens(Mutex<HashMap<(String, i64), Unsaved>>);

#[derive(Default)]
struct Unsaved {
    waiting: u64,
    /// On their way to the database.
    saving: u64,
}

impl UnsavedTokens {
    fn counts(&self) -> MutexGuard<'_, HashMap<(String, i64), Unsaved>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Store {
    pub async fn tokens_today(&self, key_name: &str) -> Result<u64> {
        let key = (key_name.to_owned(), today());
        // Memory is read first. Tokens that are saved meanwhile then count twice for this moment, and are never missed.
        let unsaved = self.unsaved_tokens.counts().get(&key).map_or(0, |count| count.waiting + count.saving);
        let sql = "SELECT tokens FROM fx_usage WHERE key_name = $1 AND day = $2";
        let saved: Option<i64> =
            sqlx::query_scalar(sql).bind(key_name).bind(key.1).fetch_optional(&self.readers).await?;
        Ok(saved.map_or(0, i64::unsigned_abs) + unsaved)
    }

    pub fn count_tokens(&self, key_name: &str, tokens: u32) {
        self.unsaved_tokens.counts().entry((key_name.to_owned(), today())).or_default().waiting += u64::from(tokens);
    }

    /// Stores the tokens that have been counted. Those that it cannot store stay for the next call.
    pub async fn save_tokens(&self) -> Result<()> {
        while let Some((key, tokens)) = self.start_saving() {
            let sql = "INSERT INTO fx_usage (key_name, day, tokens) VALUES ($1, $2, $3)
                ON CONFLICT (key_name, day) DO UPDATE SET tokens = fx_usage.tokens + excluded.tokens";
            let outcome = self.execute(sqlx::query(sql).bind(&key.0).bind(key.1).bind(tokens.cast_signed())).await;
            let mut counts = self.unsaved_tokens.counts();
            counts.entry(key).and_modify(|count| {
                count.saving -= tokens;
                count.waiting += if outcome.is_ok() { 0 } else { tokens };
            });
            counts.retain(|_, count| count.waiting + count.saving > 0);
            outcome?;
        }
        Ok(())
    }

    fn start_saving(&self) -> Option<((String, i64), u64)> {
        let mut counts = self.unsaved_tokens.counts();
        let (key, count) = counts.iter_mut().find(|(_, count)| count.waiting > 0)?;
        count.saving += count.waiting;
        Some((key.clone(), std::mem::take(&mut count.waiting)))
    }

    pub(super) async fn forget_old_usage(&self) -> Result<()> {
        self.execute(sqlx::query("DELETE FROM fx_usage WHERE day < $1").bind(today() - 31)).await?;
        Ok(())
    }
}
