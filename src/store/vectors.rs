//! Passages' vectors, by model and content, so that no restart, refresh or replica pays for one again.

use async_trait::async_trait;
use sqlx::AssertSqlSafe;
use tokio::sync::OnceCell;

use super::{Error, Location, Result, Store, today};
use crate::knowledge::{Vector, VectorStore};
use crate::util::text;

/// A vector that no base has used for this long is erased.
const KEPT_DAYS: i64 = 90;
/// A use is written down only if the last is older than this, so that a restart rewrites nothing.
const USE_LAG_DAYS: i64 = 7;
const SWEEP_BATCH: i64 = 5000;

/// The database that has the vectors. Unless it is the server's own, it is opened on first use.
pub struct VectorDatabase {
    location: Location,
    store: OnceCell<Store>,
}

impl VectorDatabase {
    pub fn new(location: Location, open: Option<Store>) -> Self {
        Self { location, store: OnceCell::new_with(open) }
    }

    async fn store(&self) -> std::result::Result<&Store, String> {
        self.store.get_or_try_init(|| Store::open(&self.location)).await.map_err(unusable)
    }
}

fn unusable(error: Error) -> String {
    format!("The database that keeps the vectors failed ({}).", text::root_cause(&error))
}

#[async_trait]
impl VectorStore for VectorDatabase {
    async fn space(&self, model: &str, landmark: &Vector) -> std::result::Result<i64, String> {
        self.store().await?.vector_space(model, landmark).await.map_err(unusable)
    }

    async fn load(&self, space: i64, contents: &[u64]) -> std::result::Result<Vec<(u64, Vector)>, String> {
        self.store().await?.load_vectors(space, contents).await.map_err(unusable)
    }

    async fn save(&self, space: i64, vectors: &[(u64, Vector)]) -> std::result::Result<(), String> {
        self.store().await?.save_vectors(space, vectors).await.map_err(unusable)
    }

    async fn sweep(&self) -> std::result::Result<(), String> {
        self.store().await?.forget_unused_vectors().await.map_err(unusable)
    }
}

impl Store {
    async fn vector_space(&self, model: &str, landmark: &Vector) -> Result<i64> {
        let find = async || {
            let sql = "SELECT id, landmark FROM fx_vector_spaces WHERE model = $1 ORDER BY id";
            let known: Vec<(i64, Vec<u8>)> = sqlx::query_as(sql).bind(model).fetch_all(&self.readers).await?;
            let is_same = |bytes: &[u8]| Vector::from_bytes(bytes).is_some_and(|stored| stored.is_same_as(landmark));
            Result::Ok(known.into_iter().find(|(_, bytes)| is_same(bytes)).map(|(id, _)| id))
        };
        if let Some(id) = find().await? {
            return Ok(id);
        }
        // Ids follow the time, so replicas that each add the same model agree on the first.
        let id = super::now() * 1000 + rand::random_range(0..1000);
        let sql = "INSERT INTO fx_vector_spaces (id, model, landmark) VALUES ($1, $2, $3)";
        self.execute(sqlx::query(sql).bind(id).bind(model).bind(landmark.to_bytes())).await?;
        Ok(find().await?.unwrap_or(id))
    }

    async fn load_vectors(&self, space: i64, contents: &[u64]) -> Result<Vec<(u64, Vector)>> {
        let wanted = Vec::from_iter(contents.iter().map(|content| content.cast_signed().to_string())).join(",");
        let these = format!("space = $1 AND content IN ({wanted})");
        let select = AssertSqlSafe(format!("SELECT content, used_day, vector FROM fx_vectors WHERE {these}"));
        let rows: Vec<(i64, i64, Vec<u8>)> =
            sqlx::query_as(select).persistent(false).bind(space).fetch_all(&self.readers).await?;
        if rows.iter().any(|(_, used_day, _)| *used_day < today() - USE_LAG_DAYS) {
            let update = AssertSqlSafe(format!("UPDATE fx_vectors SET used_day = $2 WHERE {these}"));
            // A database that is full can still give its vectors.
            let _ = self.execute(sqlx::query(update).persistent(false).bind(space).bind(today())).await;
        }
        let read =
            |(content, _, bytes): (i64, i64, Vec<u8>)| Some((content.cast_unsigned(), Vector::from_bytes(&bytes)?));
        Ok(rows.into_iter().filter_map(read).collect())
    }

    async fn save_vectors(&self, space: i64, vectors: &[(u64, Vector)]) -> Result<()> {
        let mut rows: Vec<_> =
            vectors.iter().map(|(content, vector)| (content.cast_signed(), vector.to_bytes())).collect();
        // Replicas that write the same rows in the same order cannot deadlock.
        rows.sort();
        let values =
            Vec::from_iter((1..=rows.len()).map(|row| format!("($1, $2, ${}, ${})", 2 * row + 1, 2 * row + 2)));
        let sql = format!(
            "INSERT INTO fx_vectors (space, used_day, content, vector) VALUES {}
             ON CONFLICT (space, content) DO UPDATE SET used_day = excluded.used_day, vector = excluded.vector",
            values.join(",")
        );
        let insert = sqlx::query(AssertSqlSafe(sql)).persistent(false).bind(space).bind(today());
        self.execute(rows.into_iter().fold(insert, |insert, (content, bytes)| insert.bind(content).bind(bytes)))
            .await
            .map(drop)
    }

    pub(super) async fn forget_unused_vectors(&self) -> Result<()> {
        let vectors = "DELETE FROM fx_vectors WHERE (space, content) IN (
                           SELECT space, content FROM fx_vectors WHERE used_day < $1 LIMIT $2)";
        while self.execute(sqlx::query(vectors).bind(today() - KEPT_DAYS).bind(SWEEP_BATCH)).await? > 0 {}
        Ok(())
    }
}
