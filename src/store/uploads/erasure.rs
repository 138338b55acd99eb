//! Erasing files and stores, with their text and their vectors.

use std::collections::{BTreeSet, HashMap, HashSet};

use sqlx::{AnyConnection, AssertSqlSafe};

use super::members::{self, renew_edition};
use super::{Account, Leaving};
use crate::store::{Result, Store, now, number_list};

const PARTS_AT_ONCE: i64 = 4;
const VECTORS_AT_ONCE: usize = 1000;

impl Account {
    /// Gives the stores that had it.
    pub async fn delete_file(&self, id: &str) -> Result<BTreeSet<String>> {
        self.erase_file(self.file(id).await?.id).await
    }

    /// The file expires first. Its parts then go a few at a time, so that other writes get their turn, and a sweep
    /// finishes the work if this is cut off.
    pub(in crate::store) async fn erase_file(&self, id: String) -> Result<BTreeSet<String>> {
        let (expire, file) = (sqlx::query("UPDATE fx_files SET expires_at = 0 WHERE id = $1").bind(&id), id.clone());
        let hiding = self.change(move |connection, account| {
            Box::pin(async move {
                expire.execute(&mut *connection).await?;
                account.detach_all(connection, Leaving::FileFromAll(&file)).await
            })
        });
        let stores = hiding.await?;
        let parts = "DELETE FROM fx_file_parts WHERE file = $1 AND part IN (SELECT part FROM fx_file_parts WHERE file = $1 LIMIT $2)";
        while self.store.execute(sqlx::query(parts).bind(&id).bind(PARTS_AT_ONCE)).await?
            == PARTS_AT_ONCE.unsigned_abs()
        {}
        let delete = sqlx::query_scalar("DELETE FROM fx_files WHERE id = $1 RETURNING bytes").bind(id);
        self.change(move |connection, account| {
            Box::pin(async move {
                let bytes: Vec<i64> = delete.fetch_all(&mut *connection).await?;
                account.charge(connection, -bytes.iter().sum::<i64>()).await
            })
        })
        .await?;
        self.store.truncate_wal().await;
        Ok(stores)
    }

    /// The file itself stays.
    pub async fn detach(&self, store: &str, file: &str) -> Result<()> {
        let (store, file) = (store.to_owned(), file.to_owned());
        self.change(move |connection, account| {
            Box::pin(async move {
                account.find_live_store(connection, &store).await?;
                members::find(connection, &store, &file).await?;
                account.detach_all(connection, Leaving::Member { store: &store, file: &file }).await.map(drop)
            })
        })
        .await
    }

    /// Its files themselves stay.
    pub async fn delete_store(&self, id: &str) -> Result<()> {
        let (delete, id) = (sqlx::query("DELETE FROM fx_stores WHERE id = $1").bind(id), id.to_owned());
        self.change(move |connection, account| {
            Box::pin(async move {
                account.find_store(connection, &id).await?;
                account.detach_all(connection, Leaving::AllOfStore(&id)).await?;
                Ok(delete.execute(connection).await.map(drop)?)
            })
        })
        .await
    }

    /// Gives the stores that lost a file.
    pub(super) async fn detach_all(
        &self,
        connection: &mut AnyConnection,
        leaving: Leaving<'_>,
    ) -> Result<BTreeSet<String>> {
        type Row = (String, i64, Vec<u8>, Option<Vec<u8>>);
        let (these, store, file) = match leaving {
            Leaving::Member { store, file } => ("store = $1 AND file = $2", store, file),
            Leaving::AllOfStore(store) => ("store = $1 AND $2 = ''", store, ""),
            Leaving::FileFromAll(file) => ("$1 = '' AND file = $2", "", file),
        };
        let delete =
            AssertSqlSafe(format!("DELETE FROM fx_store_files WHERE {these} RETURNING store, bytes, name, contents"));
        let rows: Vec<Row> = sqlx::query_as(delete).bind(store).bind(file).fetch_all(&mut *connection).await?;
        let stores = BTreeSet::from_iter(rows.iter().map(|(store, ..)| store.clone()));
        if stores.is_empty() {
            return Ok(stores);
        }
        for store in &stores {
            renew_edition(connection, store, true).await?;
        }
        self.charge(connection, -rows.iter().map(|(_, bytes, ..)| bytes).sum::<i64>()).await?;
        erase_vectors(
            connection,
            rows.into_iter().filter_map(|(.., name, contents)| Some((name, contents?))).collect(),
        )
        .await?;
        Ok(stores)
    }
}

/// `files` are names with their packed contents. A passage is embedded under its file's name, so only a file of the same
/// name can still need its vector.
pub(super) async fn erase_vectors(connection: &mut AnyConnection, files: Vec<(Vec<u8>, Vec<u8>)>) -> Result<()> {
    if sqlx::query("SELECT id FROM fx_vector_spaces LIMIT 1").fetch_optional(&mut *connection).await?.is_none() {
        return Ok(());
    }
    let (mut by_name, mut unused) = (HashMap::<_, HashSet<_>>::new(), Vec::new());
    files.into_iter().for_each(|(name, packed)| by_name.entry(name).or_default().extend(unpack(&packed)));
    for (name, mut contents) in by_name {
        let namesakes =
            sqlx::query_scalar("SELECT contents FROM fx_store_files WHERE name = $1 AND contents IS NOT NULL");
        let namesakes: Vec<Vec<u8>> = namesakes.bind(name).fetch_all(&mut *connection).await?;
        for content in namesakes.iter().flat_map(|packed| unpack(packed)) {
            contents.remove(&content);
        }
        unused.extend(contents);
    }
    for contents in unused.chunks(VECTORS_AT_ONCE) {
        let these = format!("space IN (SELECT id FROM fx_vector_spaces) AND content IN ({})", number_list(contents));
        let delete = sqlx::query(AssertSqlSafe(format!("DELETE FROM fx_vectors WHERE {these}")));
        delete.persistent(false).execute(&mut *connection).await?;
    }
    Ok(())
}

pub(super) fn pack(contents: &[u64]) -> Vec<u8> {
    contents.iter().flat_map(|content| content.to_be_bytes()).collect()
}

fn unpack(packed: &[u8]) -> impl Iterator<Item = u64> {
    packed.as_chunks().0.iter().copied().map(u64::from_be_bytes)
}

impl Store {
    /// A store that has expired stays, with no files, until its owner deletes it.
    pub(in crate::store) async fn erase_expired_uploads(&self) -> Result<()> {
        let expired = async |sql| -> Result<Vec<(Account, String)>> {
            let rows: Vec<(String, String)> = sqlx::query_as(sql).bind(now()).fetch_all(&self.readers).await?;
            Ok(rows.into_iter().map(|(owner, id)| (Account { store: self.clone(), owner, max_bytes: 0 }, id)).collect())
        };
        for (account, file) in expired("SELECT owner, id FROM fx_files WHERE expires_at <= $1").await? {
            account.erase_file(file).await?;
        }
        let stores = "SELECT owner, id FROM fx_stores s WHERE expires_at <= $1 AND EXISTS (SELECT 1 FROM fx_store_files WHERE store = s.id)";
        for (account, store) in expired(stores).await? {
            account
                .change(move |connection, account| {
                    Box::pin(async move { account.detach_all(connection, Leaving::AllOfStore(&store)).await })
                })
                .await?;
        }
        Ok(())
    }
}
