//! Stores as those who read and index their files see them. Nothing here asks whose they are.

use async_trait::async_trait;
use sqlx::AssertSqlSafe;

use super::erasure::{erase_vectors, pack};
use super::members::renew_edition;
use super::{Account, Remark};
use crate::document::{Chunking, Document};
use crate::knowledge::{StoreFile, StoreReader, Upload};
use crate::store::{Error, Result, Store, now};
use crate::util::{json, text};

const SEARCHABLE: &str = "store = $1 AND state IN ('read', 'completed') AND expires_at > $2";
const STORES_AT_ONCE: usize = 500;

/// A file of a store that is not completed yet.
#[derive(Clone)]
pub struct Pending {
    pub file: String,
    pub name: String,
    pub bytes: u64,
    pub chunking: Option<Chunking>,
    pub version: i64,
    /// Packed. It has none until it is read.
    contents: Option<Vec<u8>>,
}

/// What was read of a file.
pub struct Reading {
    /// As JSON.
    pub document: Vec<u8>,
    /// What its vectors will be kept under, so that they can be erased with it.
    pub contents: Vec<u64>,
}

impl Store {
    pub async fn unfinished_stores(&self) -> Result<Vec<String>> {
        let select = sqlx::query_scalar("SELECT DISTINCT store FROM fx_store_files WHERE state IN ('queued', 'read')");
        Ok(select.fetch_all(&self.readers).await?)
    }

    /// Those whose text has yet to be read.
    pub async fn queued_files(&self, store: &str, limit: i64) -> Result<Vec<Pending>> {
        self.pending(store, "queued", limit).await
    }

    /// Those that wait for their index and their vectors.
    pub async fn read_files(&self, store: &str) -> Result<Vec<Pending>> {
        self.pending(store, "read", i64::MAX).await
    }

    async fn pending(&self, store: &str, state: &str, limit: i64) -> Result<Vec<Pending>> {
        type Row = (String, Vec<u8>, i64, Vec<u8>, i64, Option<Vec<u8>>);
        let sql = "SELECT file, name, bytes, chunking, version, contents FROM fx_store_files WHERE store = $1 AND state = $2 LIMIT $3";
        let pending = |(file, name, bytes, chunking, version, contents): Row| {
            let (name, chunking) = (String::from_utf8_lossy(&name).into(), serde_json::from_slice(&chunking)?);
            Ok(Pending { file, name, bytes: bytes.unsigned_abs(), chunking, version, contents })
        };
        sqlx::query_as(sql)
            .bind(store)
            .bind(state)
            .bind(limit)
            .fetch_all(&self.readers)
            .await?
            .into_iter()
            .map(pending)
            .collect()
    }

    /// The store's owner, whose row every change must lock first. `None` if the store is gone.
    pub async fn account_of(&self, store: &str) -> Result<Option<Account>> {
        let select = sqlx::query_scalar("SELECT owner FROM fx_stores WHERE id = $1").bind(store);
        let owner: Option<String> = select.fetch_optional(&self.readers).await?;
        Ok(owner.map(|owner| Account { store: self.clone(), owner, max_bytes: 0 }))
    }

    pub(super) async fn text_in_store(&self, store: &str, file: &str) -> Result<Option<Document>> {
        let sql = format!(
            "SELECT document FROM fx_file_texts WHERE file = $3 AND EXISTS (SELECT 1 FROM fx_store_files WHERE {SEARCHABLE} AND file = $3)"
        );
        let select = sqlx::query_scalar(AssertSqlSafe(sql)).bind(store).bind(now()).bind(file);
        let json: Option<Vec<u8>> = select.fetch_optional(&self.readers).await?;
        Ok(json.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    async fn searchable_files(&self, store: &str) -> Result<Vec<StoreFile>> {
        let sql =
            format!("SELECT file, version, bytes, name, attributes, chunking FROM fx_store_files WHERE {SEARCHABLE}");
        let rows = sqlx::query_as(AssertSqlSafe(sql)).bind(store).bind(now()).fetch_all(&self.readers).await?;
        let file = |(id, version, bytes, name, attributes, chunking): (String, i64, i64, Vec<u8>, Vec<u8>, Vec<u8>)| {
            let (attributes, chunking) = (serde_json::from_slice(&attributes)?, serde_json::from_slice(&chunking)?);
            let upload = Upload { id, name: String::from_utf8_lossy(&name).into(), attributes, chunking };
            Ok(StoreFile { upload, version: version.cast_unsigned(), bytes: bytes.unsigned_abs() })
        };
        rows.into_iter().map(file).collect()
    }
}

impl Account {
    /// With no `reading`, the file has failed. Nothing is saved if it has left the store meanwhile.
    pub async fn save_reading(
        &self,
        store: &str,
        file: &Pending,
        reading: Option<Reading>,
        remark: &Remark,
    ) -> Result<()> {
        let update = "UPDATE fx_store_files SET state = $4, remark = $5, contents = $6
                      WHERE store = $1 AND file = $2 AND version = $3 AND state = 'queued'";
        let update = sqlx::query(update).bind(store).bind(&file.file).bind(file.version);
        let update = update.bind(if reading.is_some() { "read" } else { "failed" }).bind(json::to_vec(remark));
        let update = update.bind(reading.as_ref().map(|reading| pack(&reading.contents)));
        let insert = "INSERT INTO fx_file_texts (file, document) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        let (insert, store) =
            (reading.map(|reading| sqlx::query(insert).bind(&file.file).bind(reading.document)), store.to_owned());
        self.change(move |connection, _| {
            Box::pin(async move {
                if update.execute(&mut *connection).await?.rows_affected() > 0
                    && let Some(insert) = insert
                {
                    insert.execute(&mut *connection).await?;
                    renew_edition(connection, &store, false).await?;
                }
                Ok(())
            })
        })
        .await
    }

    /// A file that has left the store meanwhile may have got vectors since, and those are erased.
    pub async fn complete(&self, store: &str, files: Vec<Pending>) -> Result<()> {
        let update = "UPDATE fx_store_files SET state = CASE state WHEN 'read' THEN 'completed' ELSE state END
                      WHERE store = $1 AND file = $2 AND version = $3";
        let store = store.to_owned();
        self.change(move |connection, _| {
            Box::pin(async move {
                let mut gone = Vec::new();
                for Pending { file, name, version, contents, .. } in files {
                    let update = sqlx::query(update).bind(&store).bind(file).bind(version);
                    if update.execute(&mut *connection).await?.rows_affected() == 0 {
                        gone.push((name.into_bytes(), contents.unwrap_or_default()));
                    }
                }
                erase_vectors(connection, gone).await
            })
        })
        .await
    }
}

type Outcome<T> = std::result::Result<T, String>;

/// The cause can name the database, so it goes to the log alone.
fn unreadable(error: impl Into<Error>) -> String {
    tracing::error!("the store failed: {}", text::root_cause(&error.into()));
    "the server's database failed".into()
}

#[async_trait]
impl StoreReader for Store {
    async fn edition(&self, store: &str) -> Outcome<Option<i64>> {
        // A file expires with no write, so those that wait for the sweep count too.
        let sql = "SELECT edition, (SELECT COUNT(*) FROM fx_store_files WHERE store = $1
                   AND state IN ('read', 'completed') AND expires_at <= $2) FROM fx_stores WHERE id = $1";
        let row =
            sqlx::query_as(sql).bind(store).bind(now()).fetch_optional(&self.readers).await.map_err(unreadable)?;
        Ok(row.map(|(edition, expired): (i64, i64)| edition.wrapping_add(expired)))
    }

    async fn files(&self, store: &str) -> Outcome<Vec<StoreFile>> {
        self.searchable_files(store).await.map_err(unreadable)
    }

    async fn text(&self, store: &str, file: &str) -> Outcome<Option<Document>> {
        self.text_in_store(store, file).await.map_err(unreadable)
    }

    async fn last_removals(&self, stores: &[String]) -> Outcome<Vec<(String, i64)>> {
        let mut removals = Vec::new();
        for ids in stores.chunks(STORES_AT_ONCE) {
            let places = Vec::from_iter((1..=ids.len()).map(|place| format!("${place}"))).join(",");
            let select =
                sqlx::query_as(AssertSqlSafe(format!("SELECT id, removed_at FROM fx_stores WHERE id IN ({places})")));
            let select = ids.iter().fold(select.persistent(false), |select, id| select.bind(id));
            removals.extend(select.fetch_all(&self.readers).await.map_err(unreadable)?);
        }
        Ok(removals)
    }
}
