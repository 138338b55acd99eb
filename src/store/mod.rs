//! SQLite and PostgreSQL behind one interface, and one set of statements.
//!
//! A conversation is a chain of turns, each holding only what it added. A turn that has expired
//! stays as long as a later turn or a conversation points to it. One that was deleted stays only as a link.

mod approvals;
mod background;
mod chains;
mod commit;
mod connect;
mod conversations;
mod erasure;
mod lazy;
mod lease;
mod owners;
mod pool;
mod postgres;
pub mod questions;
mod sites;
pub mod spending;
mod sqlite_file;
mod turns;
mod upkeep;
pub mod uploads;
mod vectors;
mod work_lease;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use background::{EventBatch, Renewal};
pub use chains::{StoredTurn, Via};
pub use connect::Location;
pub use conversations::Conversation;
use http::StatusCode;
pub use lazy::LazyStore;
pub use lease::{LEASE, RENEWAL_INTERVAL};
pub use owners::Holdings;
use sqlx::AnyPool;
pub use turns::{NewTurn, Saved, StoredResponse};
pub use upkeep::{StoredRun, back_up};

use self::sqlite_file::SqliteFile;
use crate::util::failure::Failure;

/// How long a response is kept if no retention is set. A conversation is then kept until it is deleted.
const USUAL_RETENTION: Duration = Duration::from_secs(30 * 86_400);
/// The `expires_at` of a conversation that has no retention.
const NEVER: i64 = i64::MAX;
/// The `expires_at` of a response that was deleted.
const DELETED: i64 = -1;

#[derive(Clone, Debug)]
pub struct Settings {
    pub location: Option<Location>,
    /// `None` if the operator has set none.
    pub retention: Option<Duration>,
}

#[derive(Clone)]
pub struct Store {
    /// For SQLite, one connection: writers queue here rather than poll the file's lock.
    writer: AnyPool,
    readers: AnyPool,
    has_transaction_pooler: bool,
    /// Only SQLite has these two.
    queue: Option<commit::Queue>,
    file: Option<Arc<SqliteFile>>,
    /// Only `check_ready` clears it, since a write that changes nothing succeeds on a full disk too.
    has_failed_to_write: Arc<AtomicBool>,
    unsaved_spending: Arc<spending::Unsaved>,
    owner_queues: Arc<uploads::OwnerQueues>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Database(#[from] sqlx::Error),
    #[error("a stored record cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("{0}")]
    Commit(String),
    #[error("its file was deleted or replaced while the server ran")]
    FileIsGone,
    #[error(transparent)]
    File(#[from] std::io::Error),
    #[error("the database has format {0}, which is newer than this version of fx-proxy. It was not touched")]
    TooNew(i64),
    #[error("its pooler refuses a parameter. Add `ignore_startup_parameters = extra_float_digits` to pgbouncer.ini")]
    PoolerRefusesParameter,
    /// The caller asked for something that cannot be done. The database is sound.
    #[error("{0}")]
    Refused(Box<Failure>),
}

pub type Result<T> = std::result::Result<T, Error>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        if let Error::Refused(failure) = error {
            return *failure;
        }
        tracing::error!("the store failed: {error}");
        Self::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "The server's database (FX_DATABASE_URL) failed, so nothing was stored or read. Its log has the cause.",
        )
        .code("store_unavailable")
    }
}

impl From<Failure> for Error {
    fn from(refusal: Failure) -> Self {
        Self::Refused(refusal.into())
    }
}

impl Store {
    fn is_sqlite(&self) -> bool {
        self.queue.is_some()
    }

    /// Writes about as much as a long turn has, and leaves nothing.
    pub async fn try_writing(&self) -> Result<()> {
        let name = crate::util::ids::random("probe");
        let insert =
            sqlx::query("INSERT INTO fx_secrets (name, value) VALUES ($1, $2)").bind(&name).bind(name.repeat(1000));
        let delete = sqlx::query("DELETE FROM fx_secrets WHERE name = $1").bind(&name);
        self.write(|connection| {
            Box::pin(async move {
                insert.execute(&mut *connection).await?;
                Ok(delete.execute(connection).await.map(drop)?)
            })
        })
        .await
    }

    /// Whether responses can be stored. Anyone may ask, so it writes only if there is a reason to doubt that.
    pub async fn check_ready(&self) -> Result<()> {
        self.reopen_if_gone().await?;
        if self.has_failed_to_write.load(Ordering::Relaxed) {
            self.try_writing().await?;
            self.has_failed_to_write.store(false, Ordering::Relaxed);
        }
        sqlx::query("SELECT version FROM fx_format").fetch_one(&self.readers).await?;
        Ok(())
    }

    pub async fn close(&self) {
        self.save_spending().await;
        // It comes after every write that is still waiting.
        let _ = self.write(|_| Box::pin(async { Ok(()) })).await;
        self.readers.close().await;
        self.writer.close().await;
    }

    /// A random secret that all replicas share, made on first use.
    pub async fn shared_secret(&self, name: &str) -> Result<String> {
        let read = || sqlx::query_scalar("SELECT value FROM fx_secrets WHERE name = $1").bind(name);
        if let Some(secret) = read().fetch_optional(&self.readers).await? {
            return Ok(secret);
        }
        let secret = crate::util::ids::random(&crate::util::ids::random(name));
        self.execute(
            sqlx::query("INSERT INTO fx_secrets (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING")
                .bind(name)
                .bind(secret),
        )
        .await?;
        Ok(read().fetch_one(&self.readers).await?)
    }
}

/// What the `sender` columns hold for a request's `user` and `safety_identifier`.
pub fn sender_of(end_users: &[String]) -> Option<String> {
    let digests = end_users.iter().map(|id| crate::util::ids::digest(id.trim()));
    (!end_users.is_empty()).then(|| Vec::from_iter(digests).join(" "))
}

/// Times are stored as Unix milliseconds.
fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// In days since 1970, by UTC.
fn today() -> i64 {
    now() / crate::util::dates::DAY_MS
}

fn after(duration: Duration) -> i64 {
    now().saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX))
}

/// For `IN (…)`, since a list cannot be bound. It must not be empty.
fn number_list(numbers: &[u64]) -> String {
    Vec::from_iter(numbers.iter().map(|number| number.cast_signed().to_string())).join(",")
}
