//! What an operator does to the database as a whole, and reading any caller's run.

use std::path::Path;
use std::time::Duration;

use sqlx::{ConnectOptions, Connection};

use super::connect::sqlite_options;
use super::erasure::try_truncating_wal;
use super::questions::Feedback;
use super::{Error, Result, Store};
use crate::transcript::Records;

/// A file of this size is rewritten well within the 5 s for which a server's writes wait.
const MAX_QUICK_REWRITE_BYTES: i64 = 64 << 20;

pub struct StoredRun {
    pub owner: String,
    pub response: serde_json::Value,
    pub records: Records,
    pub feedback: Option<Feedback>,
}

/// Copies a SQLite database as it is at one moment, without holding up its writers or changing its format.
pub async fn back_up(database: &Path, copy: &Path) -> Result<()> {
    sqlx::any::install_default_drivers();
    let folder = copy.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Only its owner can read it, and a copy that is cut off never has the name of a whole one.
    let draft = tempfile::Builder::new().prefix(".fx-").tempfile_in(folder)?;
    let mut source = sqlite_options(database)?.connect().await?;
    sqlx::query("VACUUM INTO $1").bind(draft.path().to_string_lossy().into_owned()).execute(&mut source).await?;
    source.close().await?;
    let mut written = sqlite_options(draft.path())?.connect().await?;
    sqlx::raw_sql("PRAGMA journal_mode = WAL").execute(&mut written).await?;
    written.close().await?;
    draft.as_file().sync_all()?;
    Ok(draft.persist_noclobber(copy).map(drop).map_err(|refusal| refusal.error)?)
}

impl Store {
    /// A response of any owner, also one that has expired but is still there.
    pub async fn stored_run(&self, id: &str) -> Result<Option<StoredRun>> {
        let sql = "SELECT owner, response, records, feedback FROM fx_turns WHERE id = $1 AND response IS NOT NULL";
        type Row = (String, Vec<u8>, Vec<u8>, Option<Vec<u8>>);
        let row: Option<Row> = sqlx::query_as(sql).bind(id).fetch_optional(&self.readers).await?;
        let Some((owner, response, records, feedback)) = row else { return Ok(None) };
        Ok(Some(StoredRun {
            owner,
            response: serde_json::from_slice(&response)?,
            records: serde_json::from_slice(&records)?,
            feedback: feedback.as_deref().map(serde_json::from_slice).transpose()?,
        }))
    }

    /// Takes erased text out of SQLite's files. False if the file was not rewritten, since it is large and `at_any_size` is not set.
    ///
    /// SQLite overwrites a row that is deleted, but not the copies that it left behind when it moved that row between pages.
    pub async fn scrub(&self, at_any_size: bool) -> Result<bool> {
        if !self.is_sqlite() {
            return Ok(true);
        }
        let used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        let bytes: i64 = sqlx::query_scalar(used).fetch_one(&self.readers).await?;
        let rewrites = at_any_size || bytes <= MAX_QUICK_REWRITE_BYTES;
        if rewrites {
            sqlx::raw_sql("VACUUM").execute(&self.writer).await?;
        }
        for _ in 0..60 {
            if try_truncating_wal(&self.writer).await? {
                return Ok(rewrites);
            }
            tokio::time::sleep(Duration::from_millis(300)).await;
        }
        Err(Error::Commit("another program keeps reading it, so the erased text is still in its log. Run this again once that has ended".into()))
    }
}
