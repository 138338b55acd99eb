//! Opening the database, and bringing it to the current format.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use secrecy::{ExposeSecret, SecretString};
use sqlx::any::AnyConnectOptions;
use sqlx::{AnyConnection, AssertSqlSafe, ConnectOptions, Connection};

use super::pool::{connect_options, pool_options};
use super::postgres::{self, Pools};
use super::sqlite_file::SqliteFile;
use super::{Error, Result, Store, commit};

/// Format N is reached by running the Nth of these. A released one is never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("format-1.sql"),
    include_str!("format-2.sql"),
    include_str!("format-3.sql"),
    include_str!("format-4.sql"),
    include_str!("format-5.sql"),
    include_str!("format-6.sql"),
];
/// With `FULL`, a commit outlives a power cut. On macOS, that takes `fullfsync` too.
const SQLITE_SETUP: &str =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216";

#[derive(Clone, Debug)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(SecretString),
}

impl Store {
    pub async fn open(location: &Location) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let (Pools { writer, readers, has_transaction_pooler }, file) = match location {
            Location::Sqlite(path) => {
                let file = Arc::new(SqliteFile::open(path)?);
                (sqlite_pools(path, &file).await?, Some(file))
            }
            Location::Postgres(url) => (postgres::open(url.expose_secret()).await?, None),
        };
        let queue = file.clone().map(|file| commit::start(writer.clone(), file));
        let store = Self {
            writer,
            readers,
            has_transaction_pooler,
            queue,
            file,
            has_failed_to_write: Arc::default(),
            unsaved_spending: Arc::default(),
            owner_queues: Arc::default(),
        };
        store.migrate().await?;
        Ok(store)
    }

    /// If SQLite's file was deleted, starts an empty one. If it was replaced, as by a backup, uses that.
    pub(super) async fn reopen_if_gone(&self) -> Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let mut is_set_up = file.is_set_up.lock().await;
        if !file.is_at_path(file.id()) {
            tracing::error!("the database's file was deleted or replaced, so what it held is gone. It is opened anew");
            *is_set_up = false;
            file.reopen()?;
        }
        if !*is_set_up {
            self.migrate().await?;
            *is_set_up = true;
        }
        Ok(())
    }

    async fn migrate(&self) -> Result<()> {
        if self.format(&mut *self.readers.acquire().await?).await? == MIGRATIONS.len() {
            return Ok(());
        }
        if self.is_sqlite() {
            self.use_write_ahead_log().await?;
        }
        // Replicas that start together take turns, and the later ones find the work done.
        let begin = if self.is_sqlite() { "BEGIN IMMEDIATE" } else { postgres::BEGIN_WITH_SETUP };
        let mut transaction = self.writer.begin_with(begin).await?;
        if !self.is_sqlite() {
            sqlx::raw_sql("DO $$ BEGIN PERFORM pg_advisory_xact_lock(26232); END $$")
                .execute(&mut *transaction)
                .await?;
        }
        let done = self.format(&mut transaction).await?;
        sqlx::raw_sql("CREATE TABLE IF NOT EXISTS fx_format (version BIGINT NOT NULL); DELETE FROM fx_format")
            .execute(&mut *transaction)
            .await?;
        for migration in &MIGRATIONS[done..] {
            let sql = if self.is_sqlite() { migration.replace("BYTEA", "BLOB") } else { (*migration).to_owned() };
            sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *transaction).await?;
        }
        sqlx::query("INSERT INTO fx_format (version) VALUES ($1)")
            .bind(MIGRATIONS.len() as i64)
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        self.truncate_wal().await;
        Ok(())
    }

    /// The switch does not wait for another process's lock by itself.
    async fn use_write_ahead_log(&self) -> Result<()> {
        let switch = || sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&self.writer);
        for _ in 0..50 {
            if switch().await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(rand::random_range(10..100))).await;
        }
        Ok(switch().await.map(drop)?)
    }

    async fn format(&self, connection: &mut AnyConnection) -> Result<usize> {
        let exists = match self.is_sqlite() {
            true => "SELECT 1 FROM sqlite_master WHERE name = 'fx_format'",
            false => {
                "SELECT 1 FROM pg_catalog.pg_tables WHERE tablename = 'fx_format' AND schemaname = current_schema()"
            }
        };
        if sqlx::query(exists).fetch_optional(&mut *connection).await?.is_none() {
            return Ok(0);
        }
        let version: i64 = sqlx::query_scalar("SELECT version FROM fx_format").fetch_one(connection).await?;
        usize::try_from(version).ok().filter(|version| *version <= MIGRATIONS.len()).ok_or(Error::TooNew(version))
    }
}

pub(super) fn sqlite_options(path: &Path) -> Result<AnyConnectOptions> {
    connect_options(&format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)))
}

async fn sqlite_pools(path: &Path, file: &Arc<SqliteFile>) -> Result<Pools> {
    let options = sqlite_options(path)?;
    // A pool hides why it cannot connect, and reports only that it timed out.
    let mut connection = options.connect().await?;
    sqlx::raw_sql(SQLITE_SETUP).execute(&mut connection).await?;
    connection.close().await?;
    let pool = |connections| {
        let file = file.clone();
        pool_options(connections)
            .test_before_acquire(false)
            .before_acquire(move |_, facts| Box::pin(std::future::ready(Ok(file.serves(facts.age)))))
            .after_connect(|connection, _| {
                Box::pin(async move { sqlx::raw_sql(SQLITE_SETUP).execute(connection).await.map(drop) })
            })
            .connect_lazy_with(options.clone())
    };
    Ok(Pools { writer: pool(1), readers: pool(4), has_transaction_pooler: false })
}
