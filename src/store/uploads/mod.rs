//! Callers' files and vector stores. Whatever a caller does goes through its `Account`, which sees only its own.
//!
//! A file in a store is a `member`. It is `queued` until its text is `read`, from when a search finds it, and `completed`
//! once its passages have their vectors too. What has expired is hidden at once, and erased by a later sweep.

mod batches;
mod erasure;
mod files;
mod indexing;
mod members;
mod paging;
mod stores;

use std::sync::atomic::{AtomicI64, Ordering};

use futures_util::future::BoxFuture;
use sqlx::AnyConnection;

pub use self::batches::Batch;
pub use self::files::{File, NewFile};
pub use self::indexing::{Pending, Reading};
pub use self::members::{Counts, Member, NewMember, Remark, State};
pub use self::paging::{Cursor, Page};
pub use self::stores::{Details, VectorStore};
use super::{Result, Store, now};
use crate::util::failure::Failure;
use crate::util::text;

const NUMBERS_A_MILLISECOND: i64 = 1_000_000;

#[derive(Clone)]
pub struct Account {
    pub store: Store,
    pub owner: String,
    /// The most that it may store. A file counts once for itself, and once for each store that has it.
    pub max_bytes: u64,
}

impl Account {
    /// Changes something of the owner's, all or nothing.
    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut AnyConnection, Account) -> BoxFuture<Result<T>> + Send + 'static,
    ) -> Result<T> {
        let lock = "INSERT INTO fx_owners (owner, stored_bytes) VALUES ($1, 0)
                    ON CONFLICT (owner) DO UPDATE SET stored_bytes = fx_owners.stored_bytes";
        let account = self.clone();
        self.store
            .transact(move |connection| {
                Box::pin(async move {
                    sqlx::query(lock).bind(&account.owner).execute(&mut *connection).await?;
                    work(connection, account).await
                })
            })
            .await
    }

    /// With a negative number, it gives bytes back.
    async fn charge(&self, connection: &mut AnyConnection, bytes: i64) -> Result<()> {
        let add = "UPDATE fx_owners SET stored_bytes = stored_bytes + $2 WHERE owner = $1 RETURNING stored_bytes";
        let total: Vec<i64> = sqlx::query_scalar(add).bind(&self.owner).bind(bytes).fetch_all(connection).await?;
        let is_over = bytes > 0 && total.iter().any(|total| total.unsigned_abs() > self.max_bytes);
        if is_over { Err(self.full().into()) } else { Ok(()) }
    }

    fn full(&self) -> Failure {
        let message = format!(
            "This key may store {} bytes, and this would pass that. Delete files or stores, or have the operator raise \
             the key's stored_bytes or FX_MAX_STORED_BYTES.",
            self.max_bytes
        );
        Failure::too_large(message).code("storage_limit_exceeded")
    }
}

/// It follows the time, and this process never gives one twice.
fn next_number() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    let by_time = now() * NUMBERS_A_MILLISECOND + rand::random_range(0..NUMBERS_A_MILLISECOND / 2);
    LAST.fetch_max(by_time, Ordering::Relaxed);
    LAST.fetch_add(1, Ordering::Relaxed)
}

/// An id holds its number, so that a list can go on after something that has been deleted.
fn id_with(prefix: &str, number: i64) -> String {
    format!("{prefix}{number:016x}{:08x}", rand::random::<u32>())
}

pub fn number_in(id: &str) -> Option<i64> {
    let (_, digits) = id.split_once(['-', '_']).filter(|(_, digits)| digits.len() == 24)?;
    i64::from_str_radix(digits.get(..16)?, 16).ok()
}

/// In Unix seconds.
fn created_at(number: i64) -> i64 {
    number / NUMBERS_A_MILLISECOND / 1000
}

fn no_such(kind: &str, id: &str) -> Failure {
    Failure::not_found(format!("There is no {kind} with the id '{}'.", text::one_line(id, 100)))
}
