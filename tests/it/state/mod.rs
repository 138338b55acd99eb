//! Stored responses, conversations and background runs, on each database.

use sqlx::{AssertSqlSafe, Connection};

use crate::support::*;

/// A database that no other test uses.
struct Database(String);

impl Database {
    async fn postgres() -> Self {
        let server = std::env::var("FX_TEST_POSTGRES")
            .expect("FX_TEST_POSTGRES is the URL of a PostgreSQL whose user can create databases");
        let (name, mut url) = (format!("fx_test_{:x}", rand::random::<u64>()), url::Url::parse(&server).unwrap());
        Self(server).execute(&format!("CREATE DATABASE {name}")).await;
        url.set_path(&name);
        Self(url.into())
    }

    fn sqlite(folder: &tempfile::TempDir) -> Self {
        Self(format!("sqlite://{}/fx.sqlite", folder.path().display()))
    }

    fn settings(&self) -> [(&str, &str); 1] {
        [("FX_DATABASE_URL", &self.0)]
    }

    /// Gives the number of rows that the statement returns.
    async fn execute(&self, sql: &str) -> u64 {
        sqlx::any::install_default_drivers();
        let mut connection = sqlx::AnyConnection::connect(&self.0).await.unwrap();
        let rows = sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows.len() as u64
    }

    /// Whether a stored turn contains this text.
    async fn holds(&self, text: &str) -> bool {
        let records = if self.0.starts_with("sqlite") { "CAST(records AS TEXT)" } else { "encode(records, 'escape')" };
        self.execute(&format!("SELECT id FROM fx_turns WHERE {records} LIKE '%{text}%'")).await > 0
    }

    async fn turns(&self) -> u64 {
        self.execute("SELECT id FROM fx_turns").await
    }
}

/// Makes two tests of each function that takes a `Database`: one on SQLite and one on PostgreSQL.
macro_rules! on_each_database {
    ($($name:ident),+) => {
        mod sqlite {
            $(#[tokio::test] async fn $name() {
                let folder = tempfile::tempdir().unwrap();
                super::$name(super::Database::sqlite(&folder)).await;
            })+
        }
        mod postgres {
            $(#[tokio::test] #[ignore = "needs PostgreSQL: .ci/run starts one and sets FX_TEST_POSTGRES"] async fn $name() {
                super::$name(super::Database::postgres().await).await;
            })+
        }
    };
}

// After the macro, which they use.
mod background;
mod conversations;
mod formats;
mod questions;
mod responses;
mod retention;
mod sites;
mod stores;
mod upkeep;
mod vectors;
mod writes;

fn path(response: &Value) -> String {
    format!("/v1/responses/{}", response["id"].as_str().unwrap())
}
