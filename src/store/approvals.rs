//! Approvals of MCP calls that have been used.

use super::{Result, Store, now};

const KEPT_MILLISECONDS: i64 = 366 * 86_400_000;

impl Store {
    /// False if it had been used before.
    pub async fn spend_approval(&self, id: &str) -> Result<bool> {
        let sql = "INSERT INTO fx_spent_approvals (id, spent_at) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        Ok(self.execute(sqlx::query(sql).bind(id).bind(now())).await? > 0)
    }

    pub(super) async fn forget_old_approvals(&self) -> Result<()> {
        sqlx::query("DELETE FROM fx_spent_approvals WHERE spent_at < $1")
            .bind(now() - KEPT_MILLISECONDS)
            .execute(&self.writer)
            .await?;
        Ok(())
    }
}
