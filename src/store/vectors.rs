//! Passages' vectors, by model and content, so that no restart, refresh or replica pays for one again.

use async_trait::async_trait;
use sqlx::AssertSqlSafe;

use super::{LazyStore, Result, Store, number_list, today};
use crate::knowledge::{Vector, VectorStore};

/// A vector that no base has used for this long is erased.
const KEPT_DAYS: i64 = 90;
/// A use is written down only if the last is older than this, so that a restart rewrites nothing.
const USE_LAG_DAYS: i64 = 7;
const SWEEP_BATCH: i64 = 5000;

#[async_trait]
impl VectorStore for LazyStore {
    async fn space(&self, model: &str, landmark: &Vector) -> std::result::Result<i64, String> {
        self.with(|store| store.vector_space(model, landmark)).await
    }

    async fn load(&self, space: i64, contents: &[u64]) -> std::result::Result<Vec<(u64, Vector)>, String> {
        self.with(|store| store.load_vectors(space, contents)).await
    }

    async fn save(&self, space: i64, vectors: &[(u64, Vector)]) -> std::result::Result<(), String> {
        self.with(|store| store.save_vectors(space, vectors)).await
    }

    async fn sweep(&self) -> std::result::Result<(), String> {
        self.with(Store::forget_unused_vectors).await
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
        let these = format!("space = $1 AND content IN ({})", number_list(contents));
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
