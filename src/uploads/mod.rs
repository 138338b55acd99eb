//! Who may keep files and vector stores, and the work that makes a store's files searchable. `store::uploads` has the SQL.

mod reading;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;

use self::reading::MAX_READ_BYTES;
use crate::access::Caller;
use crate::knowledge::Library;
use crate::store::Store;
use crate::store::uploads::Account;
use crate::util::failure::Failure;
use crate::util::isolate::Workers;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub max_file_bytes: u64,
    /// For each owner whose key has no limit of its own.
    pub max_stored_bytes: u64,
}

pub struct Uploads {
    pub settings: Settings,
    /// `None` with `FX_DATABASE_URL=none`.
    store: Option<Store>,
    pub library: Arc<Library>,
    workers: Workers,
    /// The stores that a task is at work on, and whether it must look again when it is done.
    busy: Mutex<HashMap<String, bool>>,
    store_slots: Semaphore,
    /// One permit for each byte of the files that are being read.
    memory: Semaphore,
}

impl Uploads {
    pub fn new(settings: Settings, store: Option<Store>, library: Arc<Library>, workers: Workers) -> Self {
        let (store_slots, memory) = (Semaphore::new(worker::STORES_AT_ONCE), Semaphore::new(MAX_READ_BYTES as usize));
        Self { settings, store, library, workers, busy: Mutex::default(), store_slots, memory }
    }

    /// The caller's files and stores, if it may have any.
    pub fn account(&self, caller: &Caller) -> Result<Account, Failure> {
        caller.reject_public_key("files")?;
        caller.require_trusted("The storage for files")?;
        let refuse = |why: &str| {
            let message = format!("Files and vector stores are kept in the database, but {why}.");
            Failure::new(http::StatusCode::BAD_REQUEST, message).code("store_disabled")
        };
        let key = caller.key_settings();
        if key.is_some_and(|key| key.stores_nothing) {
            return Err(refuse("this key has store = false"));
        }
        Ok(Account {
            store: self
                .store
                .clone()
                .ok_or_else(|| refuse("this server has none. Its operator can set FX_DATABASE_URL"))?,
            owner: caller.owner.clone(),
            max_bytes: key.and_then(|key| key.stored_bytes).unwrap_or(self.settings.max_stored_bytes),
        })
    }

    /// Takes up the stores whose indexing was cut off, here or on another replica.
    pub async fn resume(self: &Arc<Self>) {
        let Some(store) = &self.store else { return };
        match store.unfinished_stores().await {
            Ok(stores) => stores.iter().for_each(|id| self.start_indexing(id)),
            Err(error) => tracing::warn!("unfinished stores could not be looked for: {error}"),
        }
    }

    /// Starts to erase what this replica's indexes have of files that have left these stores.
    pub fn start_erasing(&self, stores: impl IntoIterator<Item = String>) {
        for id in stores {
            let library = self.library.clone();
            tokio::spawn(async move { library.erase_removed(&id).await });
        }
    }
}
