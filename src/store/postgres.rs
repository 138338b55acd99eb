//! Pools of PostgreSQL connections, also through a pooler such as PgBouncer.
//!
//! A pooler in transaction mode lends a server connection for one transaction at a time. A named statement or a `SET`
//! would then reach another client, and so would an unnamed statement between its parsing and its running. Behind
//! such a pooler, every statement therefore runs unnamed, within a transaction that has its own settings.

use sqlx::any::AnyConnectOptions;
use sqlx::{AnyConnection, AnyPool, ConnectOptions, Connection, Row};

use super::pool::{connect_options, pool_options};
use super::{Error, Result};

const CONNECTIONS: u32 = 16;
/// A replica that is frozen or cut off amid a transaction would otherwise hold its locks for hours.
const SETUP: &str =
    "SET statement_timeout = '30s'; SET idle_in_transaction_session_timeout = '10s'; SET client_min_messages = warning";
pub const BEGIN_WITH_SETUP: &str = "BEGIN; SET LOCAL statement_timeout = '30s'; \
    SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL client_min_messages = warning";

pub struct Pools {
    pub writer: AnyPool,
    pub readers: AnyPool,
    /// If so, all work on `writer` must start with `BEGIN_WITH_SETUP`. `readers` does that by itself.
    pub has_transaction_pooler: bool,
}

pub async fn open(url: &str) -> Result<Pools> {
    let mut options = connect_options(url)?;
    if !shares_server_connections(&options).await? {
        let pool = pool_options(CONNECTIONS).after_connect(|connection, _| Box::pin(run(connection, SETUP)));
        let pool = pool.connect_lazy_with(options);
        return Ok(Pools { writer: pool.clone(), readers: pool, has_transaction_pooler: false });
    }
    tracing::info!("PostgreSQL is behind a pooler in transaction mode, so every statement runs in a transaction");
    options.database_url.query_pairs_mut().append_pair("statement-cache-capacity", "0");
    let readers = pool_options(CONNECTIONS)
        .test_before_acquire(false)
        .after_connect(|connection, _| Box::pin(run(connection, BEGIN_WITH_SETUP)))
        .before_acquire(|connection, _| Box::pin(async { run(connection, BEGIN_WITH_SETUP).await.map(|()| true) }))
        .after_release(|connection, _| Box::pin(async { run(connection, "ROLLBACK").await.map(|()| true) }));
    Ok(Pools {
        writer: pool_options(CONNECTIONS).connect_lazy_with(options.clone()),
        readers: readers.connect_lazy_with(options),
        has_transaction_pooler: true,
    })
}

async fn run(connection: &mut AnyConnection, sql: &'static str) -> sqlx::Result<()> {
    sqlx::raw_sql(sql).execute(connection).await.map(drop)
}

/// Without such a pooler, each of two connections always has a server process of its own.
///
/// This also shows why no connection can be made, which a pool would report only as a timeout.
async fn shares_server_connections(options: &AnyConnectOptions) -> Result<bool> {
    let mut connections = [connect(options).await?, connect(options).await?];
    let mut processes = Vec::new();
    // The turns are uneven, as a pooler may hand out its connections in rotation.
    let turns = [0, 1, 1, 0, 0, 1, 0, 1, 1];
    for turn in turns {
        let row = sqlx::raw_sql("SELECT pg_backend_pid()::text").fetch_one(&mut connections[turn]).await?;
        processes.push(row.try_get::<String, _>(0)?);
    }
    for connection in connections {
        connection.close().await?;
    }
    let keeps_its_own = |(turn, process): (&usize, &String)| *process == processes[*turn];
    Ok(processes[0] == processes[1] || !turns.iter().zip(&processes).all(keeps_its_own))
}

async fn connect(options: &AnyConnectOptions) -> Result<AnyConnection> {
    options.connect().await.map_err(|error| match error.as_database_error() {
        // sqlx always sends this parameter. We store no floats.
        Some(refusal) if refusal.message().contains("extra_float_digits") => Error::PoolerRefusesParameter,
        _ => error.into(),
    })
}
