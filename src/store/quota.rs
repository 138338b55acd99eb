//! The tokens that each key has spent, by UTC day.

use super::{Result, Store, now};

const DAY: i64 = 86_400_000;

impl Store {
    pub async fn tokens_today(&self, key_name: &str) -> Result<u64> {
        let sql = "SELECT tokens FROM fx_usage WHERE key_name = $1 AND day = $2";
        let tokens: Option<i64> =
            sqlx::query_scalar(sql).bind(key_name).bind(now() / DAY).fetch_optional(&self.readers).await?;
        Ok(tokens.map_or(0, i64::unsigned_abs))
    }

    pub async fn add_tokens(&self, key_name: &str, tokens: u32) -> Result<()> {
        let sql = "INSERT INTO fx_usage (key_name, day, tokens) VALUES ($1, $2, $3)
            ON CONFLICT (key_name, day) DO UPDATE SET tokens = fx_usage.tokens + excluded.tokens";
        self.execute(sqlx::query(sql).bind(key_name).bind(now() / DAY).bind(i64::from(tokens))).await.map(drop)
    }

    pub(super) async fn forget_old_usage(&self) -> Result<()> {
        sqlx::query("DELETE FROM fx_usage WHERE day < $1").bind(now() / DAY - 31).execute(&self.writer).await?;
        Ok(())
    }
}
