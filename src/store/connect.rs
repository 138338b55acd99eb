//! Opening the database, and bringing it to the current format.

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use secrecy::{ExposeSecret, SecretString};
use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::{AnyConnection, AssertSqlSafe, ConnectOptions};

use super::{Error, Result, Store, commit};
use crate::util::files;

/// Format N is reached by running the Nth of these. A released one is never edited.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql"), include_str!("format-2.sql"), include_str!("format-3.sql")];
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
/// With `FULL`, a commit outlives a power cut. On macOS, that takes `fullfsync` too.
const SQLITE_SETUP: &str =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216";
const POSTGRES_SETUP: &str = "SET statement_timeout = '30s'; SET client_min_messages = warning";

#[derive(Clone, Debug)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(SecretString),
}

impl Store {
    pub async fn open(location: &Location) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let store = match location {
            Location::Sqlite(path) => {
                let url = sqlite_url(path)?;
                let (writer, readers) = (pool(&url, 1, SQLITE_SETUP, false)?, pool(&url, 4, SQLITE_SETUP, false)?);
                Self { queue: Some(commit::start(writer.clone())), writer, readers }
            }
            Location::Postgres(url) => {
                // A pool hides why it cannot connect.
                url.expose_secret().parse::<AnyConnectOptions>()?.connect().await?;
                let pool = pool(url.expose_secret(), 16, POSTGRES_SETUP, true)?;
                Self { writer: pool.clone(), readers: pool, queue: None }
            }
        };
        store.migrate().await?;
        Ok(store)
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

/// SQLite gives its log and index files the permissions of the database.
fn sqlite_url(path: &Path) -> Result<String> {
    // Closing any handle of a file drops the process's locks on it, so one in use is left alone.
    if !path.exists() {
        files::open_private_file(path)?;
    }
    Ok(format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)))
}

fn pool(url: &str, connections: u32, setup: &'static str, may_go_away: bool) -> Result<sqlx::AnyPool> {
    let options = url.parse::<AnyConnectOptions>()?.disable_statement_logging();
    let pool = AnyPoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(may_go_away);
    Ok(pool
        .after_connect(move |connection, _| {
            Box::pin(async move { sqlx::raw_sql(setup).execute(connection).await.map(drop) })
        })
        .connect_lazy_with(options))
}
