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

use std::collections::HashMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use futures_util::future::BoxFuture;
use sqlx::AnyConnection;
use tokio::sync::Semaphore;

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

/// Which files leave which stores.
#[derive(Clone, Copy)]
enum Leaving<'a> {
    Member { store: &'a str, file: &'a str },
    AllOfStore(&'a str),
    FileFromAll(&'a str),
}

/// On PostgreSQL, a change that waits for its owner's row holds a connection. So most of an owner's wait here.
#[derive(Default)]
pub(super) struct OwnerQueues(Mutex<HashMap<String, Weak<Semaphore>>>);

impl OwnerQueues {
    fn of(&self, owner: &str) -> Arc<Semaphore> {
        let mut queues = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queues.get(owner).and_then(Weak::upgrade).unwrap_or_else(|| {
            let queue = Arc::new(Semaphore::new(2));
            queues.retain(|_, other| other.strong_count() > 0);
            queues.insert(owner.to_owned(), Arc::downgrade(&queue));
            queue
        })
    }
}

impl Account {
    /// Changes something of the owner's, all or nothing.
    async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut AnyConnection, Account) -> BoxFuture<Result<T>> + Send + 'static,
    ) -> Result<T> {
        let lock = "INSERT INTO fx_owners (owner, stored_bytes) VALUES ($1, 0)
                    ON CONFLICT (owner) DO UPDATE SET stored_bytes = fx_owners.stored_bytes";
        let (account, queue) = (self.clone(), self.store.owner_queues.of(&self.owner));
        let _turn = if self.store.is_sqlite() { None } else { queue.acquire().await.ok() };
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
        let add = sqlx::query("UPDATE fx_owners SET stored_bytes = stored_bytes + $2 WHERE owner = $1");
        add.bind(&self.owner).bind(bytes).execute(&mut *connection).await?;
        if bytes > 0 { self.check_room(connection, 0).await } else { Ok(()) }
    }

    async fn check_room(&self, connection: &mut AnyConnection, more_bytes: u64) -> Result<()> {
        let mut bytes = async |sql| -> Result<u64> {
            let select = sqlx::query_scalar(sql).bind(&self.owner).bind(now());
            Ok(select.fetch_optional(&mut *connection).await?.map_or(0, i64::unsigned_abs))
        };
        let total =
            bytes("SELECT stored_bytes FROM fx_owners WHERE owner = $1 AND $2 > 0").await?.saturating_add(more_bytes);
        // Its owner can no longer see these, though they are charged until the sweep.
        let expired = "SELECT CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM (
                           SELECT bytes FROM fx_files WHERE owner = $1 AND expires_at <= $2 UNION ALL
                           SELECT bytes FROM fx_store_files member JOIN fx_stores store ON store.id = member.store
                           WHERE owner = $1 AND (member.expires_at <= $2 OR store.expires_at <= $2)) AS expired";
        if total <= self.max_bytes || total.saturating_sub(bytes(expired).await?) <= self.max_bytes {
            return Ok(());
        }
        let message = format!(
            "This key may store {} bytes, and this would pass that. Delete files or stores, or have the operator raise \
             the key's stored_bytes or FX_MAX_STORED_BYTES.",
            self.max_bytes
        );
        Err(Failure::too_large(message).code("storage_limit_exceeded").into())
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
