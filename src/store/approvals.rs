//! Approvals of MCP calls that have been used.

use sqlx::Connection;

use super::{Result, Store, now};
use crate::util::dates::DAY_MS;

const KEPT_MILLISECONDS: i64 = 366 * DAY_MS;

impl Store {
    /// Spends all of them or none. If one had been used before, gives its id.
    pub async fn spend_approvals(&self, ids: Vec<String>) -> Result<Option<String>> {
        let sql = "INSERT INTO fx_spent_approvals (id, spent_at) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        self.write(move |connection| {
            Box::pin(async move {
                let mut transaction = connection.begin().await?;
                for id in ids {
                    if sqlx::query(sql).bind(&id).bind(now()).execute(&mut *transaction).await?.rows_affected() == 0 {
                        transaction.rollback().await?;
                        return Ok(Some(id));
                    }
                }
                transaction.commit().await?;
                Ok(None)
            })
        })
        .await
    }

    /// For approvals whose calls never ran.
    pub async fn return_approvals(&self, ids: &[String]) -> Result<()> {
        for id in ids {
            self.execute(sqlx::query("DELETE FROM fx_spent_approvals WHERE id = $1").bind(id)).await?;
        }
        Ok(())
    }

    pub(super) async fn forget_old_approvals(&self) -> Result<()> {
        self.execute(sqlx::query("DELETE FROM fx_spent_approvals WHERE spent_at < $1").bind(now() - KEPT_MILLISECONDS))
            .await?;
        Ok(())
    }
}
