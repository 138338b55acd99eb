//! Files, which are written and read in parts so that none is ever whole in memory.

use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use sqlx::AssertSqlSafe;

use super::{Account, Cursor, Page, created_at, id_with, next_number, no_such};
use crate::store::{NEVER, Result, Store, after, now};

const PART_BYTES: usize = 1 << 20;
/// An upload whose process has died is erased this long after its last part.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);
const SELECT: &str = "SELECT id, number, name, purpose, bytes, expires_at FROM fx_files
                      WHERE owner = $1 AND purpose IS NOT NULL AND expires_at > $2";

pub struct File {
    pub id: String,
    pub name: String,
    pub purpose: String,
    pub bytes: u64,
    /// These two are in Unix seconds.
    pub created_at: i64,
    pub expires_at: Option<i64>,
}

type Row = (String, i64, Vec<u8>, String, i64, i64);

fn file((id, number, name, purpose, bytes, expires_at): Row) -> (i64, File) {
    let (name, bytes, created_at) = (String::from_utf8_lossy(&name).into(), bytes.unsigned_abs(), created_at(number));
    (
        number,
        File { id, name, purpose, bytes, created_at, expires_at: (expires_at != NEVER).then_some(expires_at / 1000) },
    )
}

/// An upload under way. If it is dropped before it is finished, its parts are erased.
pub struct NewFile {
    account: Account,
    id: String,
    number: i64,
    pub name: String,
    pub bytes: u64,
    waiting: Vec<u8>,
    parts: i64,
    is_finished: bool,
}

impl Account {
    /// `least_bytes` is what the upload is known to have, so that one that cannot fit is refused before it is sent.
    pub async fn new_file(&self, least_bytes: u64) -> Result<NewFile> {
        self.check_room(&mut *self.store.readers.acquire().await?, least_bytes).await?;
        let (account, number) = (self.clone(), next_number());
        let (id, name, waiting) = (id_with("file-", number), String::new(), Vec::new());
        Ok(NewFile { account, id, number, name, bytes: 0, waiting, parts: 0, is_finished: false })
    }

    pub async fn file(&self, id: &str) -> Result<File> {
        let select = sqlx::query_as(AssertSqlSafe(format!("{SELECT} AND id = $3"))).bind(&self.owner).bind(now());
        let row = select.bind(id).fetch_optional(&self.store.readers).await?;
        Ok(file(row.ok_or_else(|| no_such("file", id))?).1)
    }

    pub async fn files(&self, purpose: Option<&str>, cursor: Cursor) -> Result<Page<File>> {
        let sql = AssertSqlSafe(format!("{SELECT} AND ($3 = '' OR purpose = $3) {}", cursor.sql()));
        let select = sqlx::query_as(sql).persistent(false).bind(&self.owner).bind(now()).bind(purpose.unwrap_or(""));
        Ok(cursor.page(select.fetch_all(&self.store.readers).await?.into_iter().map(file)))
    }
}

impl NewFile {
    pub async fn push(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.bytes += bytes.len() as u64;
        while self.waiting.len() + bytes.len() > PART_BYTES {
            let (fitting, rest) = bytes.split_at(PART_BYTES - self.waiting.len());
            self.waiting.extend_from_slice(fitting);
            self.save_part(None, after(ABANDONED_AFTER)).await?;
            bytes = rest;
        }
        self.waiting.extend_from_slice(bytes);
        Ok(())
    }

    /// It is on the disk when this returns.
    pub async fn finish(mut self, purpose: &'static str, lifetime: Option<Duration>) -> Result<File> {
        let expires_at =
            lifetime.map_or(NEVER, |lifetime| 1000 * created_at(self.number) + lifetime.as_millis() as i64);
        self.save_part(Some(purpose), expires_at).await?;
        self.is_finished = true;
        let (id, name) = (self.id.clone(), self.name.clone().into_bytes());
        Ok(file((id, self.number, name, purpose.to_owned(), self.bytes.cast_signed(), expires_at)).1)
    }

    async fn save_part(&mut self, purpose: Option<&'static str>, expires_at: i64) -> Result<()> {
        let (part, is_first) = (std::mem::take(&mut self.waiting), self.parts == 0);
        let size = part.len() as i64;
        let create = "INSERT INTO fx_files (id, owner, number, name, bytes, expires_at) VALUES ($1, $2, $3, $4, 0, 0)";
        let create =
            sqlx::query(create).bind(&self.id).bind(&self.account.owner).bind(self.number).bind(self.name.as_bytes());
        let grow = sqlx::query("UPDATE fx_files SET bytes = bytes + $2, purpose = $3, expires_at = $4 WHERE id = $1");
        let grow = grow.bind(&self.id).bind(size).bind(purpose).bind(expires_at);
        let add = sqlx::query("INSERT INTO fx_file_parts (file, part, bytes) VALUES ($1, $2, $3)");
        let (add, id) = (add.bind(&self.id).bind(self.parts).bind(part), self.id.clone());
        self.parts += 1;
        self.account
            .change(move |connection, account| {
                Box::pin(async move {
                    account.charge(connection, size).await?;
                    if is_first {
                        create.execute(&mut *connection).await?;
                    }
                    if grow.execute(&mut *connection).await?.rows_affected() == 0 {
                        return Err(no_such("upload", &id).into());
                    }
                    Ok(add.execute(connection).await.map(drop)?)
                })
            })
            .await
    }
}

impl Drop for NewFile {
    fn drop(&mut self) {
        if let Some(runtime) =
            tokio::runtime::Handle::try_current().ok().filter(|_| self.parts > 0 && !self.is_finished)
        {
            let (account, id) = (self.account.clone(), self.id.clone());
            runtime.spawn(async move { account.erase_file(id).await });
        }
    }
}

impl Store {
    /// It ends in an error if the file is deleted meanwhile.
    pub fn file_parts(&self, id: &str, bytes: u64) -> impl Stream<Item = Result<Vec<u8>>> + Send + use<> {
        let (readers, id) = (self.readers.clone(), id.to_owned());
        stream::iter(0..bytes.div_ceil(PART_BYTES as u64).cast_signed()).then(move |part| {
            let select = sqlx::query_scalar("SELECT bytes FROM fx_file_parts WHERE file = $1 AND part = $2");
            let (readers, id) = (readers.clone(), id.clone());
            async move {
                let found = select.bind(&id).bind(part).fetch_optional(&readers).await?;
                Ok(found.ok_or_else(|| no_such("file", &id))?)
            }
        })
    }

    pub async fn file_content(&self, id: &str, bytes: u64) -> Result<Vec<u8>> {
        self.file_parts(id, bytes).try_concat().await
    }
}
