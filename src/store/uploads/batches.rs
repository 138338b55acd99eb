//! Files that were put into a store together.

use super::members::{self, renew_edition};
use super::{Account, Counts, NewMember, created_at, id_with, next_number, no_such, number_in};
use crate::store::Result;

pub struct Batch {
    pub id: String,
    /// In Unix seconds.
    pub created_at: i64,
    pub is_cancelled: bool,
    pub counts: Counts,
}

impl Account {
    pub async fn create_batch(&self, store: &str, files: Vec<NewMember>) -> Result<Batch> {
        let id = id_with("vsfb_", next_number());
        let insert = sqlx::query("INSERT INTO fx_batches (id, store) VALUES ($1, $2)").bind(&id).bind(store);
        let (store_id, batch) = (store.to_owned(), id.clone());
        self.change(move |connection, account| {
            Box::pin(async move {
                account.find_live_store(connection, &store_id).await?.save(connection).await?;
                insert.execute(&mut *connection).await?;
                account.attach_all(connection, &store_id, Some(&batch), files).await
            })
        })
        .await?;
        self.batch(store, &id).await
    }

    pub async fn batch(&self, store: &str, id: &str) -> Result<Batch> {
        self.vector_store(store).await?;
        let select = sqlx::query_scalar("SELECT is_cancelled FROM fx_batches WHERE id = $1 AND store = $2");
        let is_cancelled: Option<i64> = select.bind(id).bind(store).fetch_optional(&self.store.readers).await?;
        Ok(Batch {
            id: id.to_owned(),
            created_at: created_at(number_in(id).unwrap_or(0)),
            is_cancelled: is_cancelled.ok_or_else(|| no_such("batch in this store", id))? != 0,
            counts: members::count(&self.store, "batch", id).await?,
        })
    }

    /// Its files that are completed stay so.
    pub async fn cancel_batch(&self, store: &str, id: &str) -> Result<Batch> {
        self.batch(store, id).await?;
        let cancel = "UPDATE fx_store_files SET state = 'cancelled' WHERE batch = $1 AND state IN ('queued', 'read')";
        let mark = "UPDATE fx_batches SET is_cancelled = 1 WHERE id = $1";
        let (store_id, [cancel, mark]) = (store.to_owned(), [cancel, mark].map(|sql| sqlx::query(sql).bind(id)));
        self.change(move |connection, _| {
            Box::pin(async move {
                renew_edition(connection, &store_id, true).await?;
                if cancel.execute(&mut *connection).await?.rows_affected() > 0 {
                    mark.execute(connection).await?;
                }
                Ok(())
            })
        })
        .await?;
        self.batch(store, id).await
    }
}
