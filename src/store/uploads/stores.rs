//! Vector stores.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{Account, Counts, Cursor, NewMember, created_at, id_with, members, next_number};
use crate::knowledge::Library;
use crate::store::{NEVER, Result, now};
use crate::util::dates::DAY_MS;
use crate::util::failure::Failure;
use crate::util::json;

/// A search is written down as a use only if the last is older than this.
const USE_LAG_MILLISECONDS: i64 = 60_000;
const SELECT: &str = "SELECT id, number, details, active_at, expires_at FROM fx_stores WHERE owner = $1";

/// What its owner can set. It is stored as JSON.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    pub name: String,
    pub description: Option<String>,
    pub metadata: Value,
    /// It expires after this many days without use.
    pub idle_days: Option<u64>,
}

pub struct VectorStore {
    pub id: String,
    pub number: i64,
    pub details: Details,
    /// These two are in Unix milliseconds.
    active_at: i64,
    expires_at: i64,
}

type Row = (String, i64, Vec<u8>, i64, i64);

impl VectorStore {
    fn of((id, number, details, active_at, expires_at): Row) -> Result<Self> {
        Ok(Self { id, number, details: serde_json::from_slice(&details)?, active_at, expires_at })
    }

    /// When it was made, when it was last used, and when it expires, in Unix seconds.
    pub fn times(&self) -> (i64, i64, Option<i64>) {
        (created_at(self.number), self.active_at / 1000, (self.expires_at != NEVER).then_some(self.expires_at / 1000))
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at <= now()
    }

    fn unless_expired(self) -> Result<Self> {
        if self.has_expired() {
            let message = format!("The vector store '{}' has expired, and its files have left it.", self.id);
            Err(Failure::invalid("vector_store_id", message).code("expired").into())
        } else {
            Ok(self)
        }
    }

    /// Saves its details, as a use.
    pub(super) async fn save(&mut self, connection: &mut AnyConnection) -> Result<()> {
        self.active_at = now();
        self.expires_at = self.details.idle_days.map_or(NEVER, |days| self.active_at + days.cast_signed() * DAY_MS);
        let update = sqlx::query("UPDATE fx_stores SET details = $2, active_at = $3, expires_at = $4 WHERE id = $1");
        let update = update.bind(&self.id).bind(json::to_vec(&self.details)).bind(self.active_at).bind(self.expires_at);
        Ok(update.execute(connection).await.map(drop)?)
    }
}

impl Account {
    pub async fn create_store(&self, details: Details, files: Vec<NewMember>) -> Result<VectorStore> {
        let number = next_number();
        let mut store = VectorStore { id: id_with("vs_", number), number, details, active_at: 0, expires_at: 0 };
        let insert =
            "INSERT INTO fx_stores (id, owner, number, details, active_at, expires_at) VALUES ($1, $2, $3, $4, 0, 0)";
        let insert = sqlx::query(insert).bind(&store.id).bind(&self.owner).bind(number).bind(Vec::<u8>::new());
        self.change(move |connection, account| {
            Box::pin(async move {
                insert.execute(&mut *connection).await?;
                store.save(connection).await?;
                account.attach_all(connection, &store.id, None, files).await.map(|()| store)
            })
        })
        .await
    }

    pub async fn vector_store(&self, id: &str) -> Result<VectorStore> {
        self.find_store(&mut *self.store.readers.acquire().await?, id).await
    }

    pub(super) async fn find_store(&self, connection: &mut AnyConnection, id: &str) -> Result<VectorStore> {
        let select = sqlx::query_as(AssertSqlSafe(format!("{SELECT} AND id = $2"))).bind(&self.owner).bind(id);
        VectorStore::of(select.fetch_optional(connection).await?.ok_or_else(|| Library::not_found(id))?)
    }

    pub(super) async fn find_live_store(&self, connection: &mut AnyConnection, id: &str) -> Result<VectorStore> {
        self.find_store(connection, id).await?.unless_expired()
    }

    /// Enough of them for the cursor's page.
    pub async fn vector_stores(&self, cursor: Cursor) -> Result<Vec<VectorStore>> {
        let select = sqlx::query_as(AssertSqlSafe(format!("{SELECT} {}", cursor.sql()))).persistent(false);
        select.bind(&self.owner).fetch_all(&self.store.readers).await?.into_iter().map(VectorStore::of).collect()
    }

    pub async fn update_store(
        &self,
        id: &str,
        edit: impl FnOnce(&mut Details) + Send + 'static,
    ) -> Result<VectorStore> {
        let id = id.to_owned();
        self.change(move |connection, account| {
            Box::pin(async move {
                let mut store = account.find_live_store(connection, &id).await?;
                edit(&mut store.details);
                store.save(connection).await.map(|()| store)
            })
        })
        .await
    }

    /// Checks that the store may be searched, and puts its expiry off.
    pub async fn use_store(&self, id: &str) -> Result<()> {
        if self.vector_store(id).await?.unless_expired()?.active_at < now() - USE_LAG_MILLISECONDS {
            // A database that is full can still be searched.
            let _ = self.update_store(id, |_| {}).await;
        }
        Ok(())
    }

    pub async fn counts_of(&self, store: &VectorStore) -> Result<Counts> {
        if store.has_expired() { Ok(Counts::default()) } else { members::count(&self.store, "store", &store.id).await }
    }
}
