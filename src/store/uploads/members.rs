//! The files of a store.

use serde::{Deserialize, Serialize};
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{Account, Cursor, Leaving, Page, created_at, next_number, no_such};
use crate::document::{Chunking, Document};
use crate::knowledge::Attributes;
use crate::store::{Result, Store, now};
use crate::util::json;

const SELECT: &str =
    "SELECT file, number, version, state, bytes, name, attributes, chunking, remark FROM fx_store_files
                      WHERE store = $1 AND expires_at > $2";

/// As a caller sees it.
#[derive(Clone, Copy, PartialEq)]
pub enum State {
    InProgress,
    Completed,
    Failed,
    Cancelled,
}

impl State {
    pub const ALL: [Self; 4] = [Self::InProgress, Self::Completed, Self::Failed, Self::Cancelled];

    pub fn name(self) -> &'static str {
        match self {
            Self::InProgress => "in_progress",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    fn of_stored(word: &str) -> Self {
        Self::ALL.into_iter().find(|state| state.name() == word).unwrap_or(Self::InProgress)
    }

    fn sql(self) -> String {
        match self {
            Self::InProgress => "AND state IN ('queued', 'read')".into(),
            ended => format!("AND state = '{}'", ended.name()),
        }
    }
}

/// What its owner should know of a file's reading. It is stored as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remark {
    #[default]
    None,
    /// It was read, but perhaps not all of it.
    Notice(String),
    /// These two complete "… could not be read: ".
    Unsupported(String),
    Invalid(String),
}

pub struct NewMember {
    pub file: String,
    /// With `None`, a file that the store already has keeps its own.
    pub attributes: Option<Attributes>,
    pub chunking: Option<Chunking>,
    /// Its path in the request, for error messages.
    pub param: String,
}

pub struct Member {
    pub file: String,
    pub name: String,
    /// In Unix seconds.
    pub created_at: i64,
    pub state: State,
    pub bytes: u64,
    pub attributes: Attributes,
    pub chunking: Option<Chunking>,
    pub remark: Remark,
}

#[derive(Default)]
pub struct Counts {
    /// In the order of `State::ALL`.
    pub files: [u64; 4],
    pub bytes: u64,
}

impl Counts {
    pub fn of(&self, state: State) -> u64 {
        self.files[state as usize]
    }
}

type Row = (String, i64, i64, String, i64, Vec<u8>, Vec<u8>, Vec<u8>, Vec<u8>);

fn member((file, number, version, state, bytes, name, attributes, chunking, remark): Row) -> Result<(i64, Member)> {
    let member = Member {
        file,
        name: String::from_utf8_lossy(&name).into(),
        created_at: created_at(version),
        state: State::of_stored(&state),
        bytes: bytes.unsigned_abs(),
        attributes: serde_json::from_slice(&attributes)?,
        chunking: serde_json::from_slice(&chunking)?,
        remark: serde_json::from_slice(&remark)?,
    };
    Ok((number, member))
}

/// Those whose `column` is `id`.
pub(super) async fn count(store: &Store, column: &'static str, id: &str) -> Result<Counts> {
    let sql = format!(
        "SELECT state, COUNT(*), CAST(SUM(bytes) AS BIGINT) FROM fx_store_files WHERE {column} = $1 AND expires_at > $2 GROUP BY state"
    );
    let rows: Vec<(String, i64, i64)> =
        sqlx::query_as(AssertSqlSafe(sql)).bind(id).bind(now()).fetch_all(&store.readers).await?;
    let mut counts = Counts::default();
    for (state, files, bytes) in rows {
        counts.files[State::of_stored(&state) as usize] += files.unsigned_abs();
        counts.bytes += if State::of_stored(&state) == State::Completed { bytes.unsigned_abs() } else { 0 };
    }
    Ok(counts)
}

/// Tells every replica that its index of the store is out of date. A counter would repeat itself after a restore from a backup.
pub(super) async fn renew_edition(connection: &mut AnyConnection, store: &str, has_lost_file: bool) -> Result<()> {
    let renew = "UPDATE fx_stores SET edition = $3, removed_at = COALESCE($2, removed_at) WHERE id = $1";
    Ok(sqlx::query(renew)
        .bind(store)
        .bind(has_lost_file.then(now))
        .bind(rand::random::<i64>())
        .execute(connection)
        .await
        .map(drop)?)
}

impl Account {
    pub async fn attach(&self, store: &str, file: NewMember) -> Result<Member> {
        let store = store.to_owned();
        self.change(move |connection, account| {
            Box::pin(async move {
                let id = file.file.clone();
                account.find_live_store(connection, &store).await?.save(connection).await?;
                account.attach_all(connection, &store, None, vec![file]).await?;
                find(connection, &store, &id).await
            })
        })
        .await
    }

    /// A file that the store already has is read again only if that could change anything.
    pub(super) async fn attach_all(
        &self,
        connection: &mut AnyConnection,
        store: &str,
        batch: Option<&str>,
        files: Vec<NewMember>,
    ) -> Result<()> {
        let keep = "UPDATE fx_store_files SET attributes = $3, batch = COALESCE($5, batch)
                    WHERE store = $1 AND file = $2 AND chunking = $4 AND state IN ('queued', 'read', 'completed') AND expires_at > $6";
        let insert = "INSERT INTO fx_store_files (store, file, attributes, chunking, batch, version, remark, state, number, bytes, expires_at, name)
                      SELECT $1, id, $3, $4, $5, $7, $8, 'queued', number, bytes, expires_at, name FROM fx_files
                      WHERE id = $2 AND expires_at > $6 AND owner = $9 AND purpose IS NOT NULL RETURNING bytes";
        let mut added_bytes = 0;
        for NewMember { file, attributes, chunking, param } in files {
            let known = sqlx::query_scalar("SELECT attributes FROM fx_store_files WHERE store = $1 AND file = $2");
            let known: Option<Vec<u8>> = known.bind(store).bind(&file).fetch_optional(&mut *connection).await?;
            let is_member = known.is_some();
            let attributes = attributes.as_ref().map(json::to_vec).or(known).unwrap_or_else(|| b"{}".into());
            let chunking = json::to_vec(&chunking);
            let with = |sql| {
                sqlx::query(sql).bind(store).bind(&file).bind(&attributes).bind(&chunking).bind(batch).bind(now())
            };
            if is_member {
                if with(keep).execute(&mut *connection).await?.rows_affected() > 0 {
                    renew_edition(connection, store, false).await?;
                    continue;
                }
                self.detach_all(connection, Leaving::Member { store, file: &file }).await?;
            }
            let insert = with(insert).bind(next_number()).bind(json::to_vec(&Remark::None)).bind(&self.owner);
            let row =
                insert.fetch_all(&mut *connection).await?.pop().ok_or_else(|| no_such("file", &file).param(param))?;
            added_bytes += sqlx::Row::try_get::<i64, _>(&row, 0)?;
        }
        self.charge(connection, added_bytes).await
    }

    pub async fn member(&self, store: &str, file: &str) -> Result<Member> {
        let connection = &mut *self.store.readers.acquire().await?;
        self.find_live_store(connection, store).await?;
        find(connection, store, file).await
    }

    /// `None` if it has not been read.
    pub async fn member_text(&self, store: &str, file: &str) -> Result<(Member, Option<Document>)> {
        Ok((self.member(store, file).await?, self.store.text_in_store(store, file).await?))
    }

    pub async fn members(
        &self,
        store: &str,
        batch: Option<&str>,
        state: Option<State>,
        cursor: Cursor,
    ) -> Result<Page<Member>> {
        if self.vector_store(store).await?.has_expired() {
            return Ok(cursor.page([]));
        }
        let in_batch = if batch.is_some() { "AND batch = $3" } else { "AND $3 = ''" };
        let sql = format!("{SELECT} {in_batch} {} {}", state.map(State::sql).unwrap_or_default(), cursor.sql());
        let select =
            sqlx::query_as(AssertSqlSafe(sql)).persistent(false).bind(store).bind(now()).bind(batch.unwrap_or(""));
        Ok(cursor
            .page(select.fetch_all(&self.store.readers).await?.into_iter().map(member).collect::<Result<Vec<_>>>()?))
    }

    pub async fn set_attributes(&self, store: &str, file: &str, attributes: &Attributes) -> Result<Member> {
        let update = sqlx::query("UPDATE fx_store_files SET attributes = $3 WHERE store = $1 AND file = $2");
        let update = update.bind(store).bind(file).bind(json::to_vec(attributes));
        let (store, file) = (store.to_owned(), file.to_owned());
        self.change(move |connection, account| {
            Box::pin(async move {
                account.find_live_store(connection, &store).await?;
                renew_edition(connection, &store, false).await?;
                update.execute(&mut *connection).await?;
                find(connection, &store, &file).await
            })
        })
        .await
    }
}

pub(super) async fn find(connection: &mut AnyConnection, store: &str, file: &str) -> Result<Member> {
    let select = sqlx::query_as(AssertSqlSafe(format!("{SELECT} AND file = $3"))).bind(store).bind(now()).bind(file);
    Ok(member(select.fetch_optional(connection).await?.ok_or_else(|| no_such("file in this store", file))?)?.1)
}
