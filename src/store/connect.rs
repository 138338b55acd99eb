//! Opening the database, and bringing it to the current format.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use secrecy::{ExposeSecret, SecretString};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyConnection, AssertSqlSafe, ConnectOptions, Connection};

use super::sqlite_file::SqliteFile;
use super::{Error, Result, Store, commit};

/// Format N is reached by running the Nth of these. A released one is never edited.
const MIGRATIONS: &[&str] = &[
    include_str!("format-1.sql"),
    include_str!("format-2.sql"),
    include_str!("format-3.sql"),
    include_str!("format-4.sql"),
    include_str!("format-5.sql"),
];
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
/// With `FULL`, a commit outlives a power cut. On macOS, that takes `fullfsync` too.
const SQLITE_SETUP: &str =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216";
/// A replica that is frozen or cut off amid a transaction would otherwise hold its locks for hours.
const POSTGRES_SETUP: &str =
    "SET statement_timeout = '30s'; SET idle_in_transaction_session_timeout = '10s'; SET client_min_messages = warning";

#[derive(Clone, Debug)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(SecretString),
}

impl Store {
    pub async fn open(location: &Location) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let (writer, readers, file) = match location {
            Location::Sqlite(path) => {
                let file = Arc::new(SqliteFile::open(path)?);
                let url = format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
                try_connecting(&url, SQLITE_SETUP).await?;
                (pool(&url, 1, Some(&file))?, pool(&url, 4, Some(&file))?, Some(file))
            }
            Location::Postgres(url) => {
                try_connecting(url.expose_secret(), POSTGRES_SETUP).await?;
                let pool = pool(url.expose_secret(), 16, None)?;
                (pool.clone(), pool, None)
            }
        };
        let queue = file.clone().map(|file| commit::start(writer.clone(), file));
        let store = Self {
            writer,
            readers,
            queue,
            file,
            has_failed_to_write: Arc::default(),
            unsaved_tokens: Arc::default(),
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
        if self.format(&mut *self.writer.acquire().await?).await? == MIGRATIONS.len() {
            return Ok(());
        }
        if self.is_sqlite() {
            self.use_write_ahead_log().await?;
        }
        // Replicas that start together take turns, and the later ones find the work done.
        let mut transaction =
            self.writer.begin_with(if self.is_sqlite() { "BEGIN IMMEDIATE" } else { "BEGIN" }).await?;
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

/// A pool hides why it cannot connect, and reports only that it timed out.
async fn try_connecting(url: &str, setup: &'static str) -> Result<()> {
    let mut connection = url.parse::<AnyConnectOptions>()?.disable_statement_logging().connect().await?;
    sqlx::raw_sql(setup).execute(&mut connection).await?;
    Ok(connection.close().await?)
}

/// `file` is `None` for PostgreSQL.
fn pool(url: &str, connections: u32, file: Option<&Arc<SqliteFile>>) -> Result<sqlx::AnyPool> {
    let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
    let (setup, file) = (if file.is_some() { SQLITE_SETUP } else { POSTGRES_SETUP }, file.cloned());
    let pool = AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(file.is_none())
        .before_acquire(move |_, facts| {
            Box::pin(std::future::ready(Ok(file.as_ref().is_none_or(|file| file.serves(facts.age)))))
        })
        .after_connect(move |connection, _| {
            Box::pin(async move { sqlx::raw_sql(setup).execute(connection).await.map(drop) })
        });
    Ok(pool.connect_lazy_with(options))
}
