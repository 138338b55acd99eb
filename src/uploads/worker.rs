//! Takes a store's files from `queued` to `completed`. Each step is saved, so any replica can go on after a crash.

use std::collections::HashMap;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};

use super::Uploads;
use crate::store::Store;
use crate::store::uploads::{Account, Pending};
use crate::util::failure::Failure;

pub const STORES_AT_ONCE: usize = 64;
/// Each round ends with a commit of the index, which costs as much as many files do.
const ROUND_FILES: i64 = 256;
/// A search indexes this much in a moment, so a store that nobody searches needs no index.
const SMALL_STORE_BYTES: u64 = 256 << 10;
const FILES_AT_ONCE: usize = 8;
/// How long it waits for vectors before it looks for new files again.
const VECTOR_WAIT: Duration = Duration::from_secs(1);
const RETRY_DELAY: Duration = Duration::from_secs(5);

/// The files that have been read and are not completed, by version.
type Waiting = HashMap<i64, Pending>;

impl Uploads {
    fn busy(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        self.busy.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes sure that somebody is at work on the store's unfinished files.
    pub fn start_indexing(self: &Arc<Self>, id: &str) {
        let Some(store) = self.store.clone() else { return };
        if self.busy().insert(id.to_owned(), true).is_some() {
            return;
        }
        let (this, id) = (self.clone(), id.to_owned());
        tokio::spawn(async move {
            while this.must_look(&id) {
                let outcome = std::panic::AssertUnwindSafe(this.index(&store, &id)).catch_unwind().await;
                if let Err(failure) = outcome.unwrap_or_else(|_| Err(Failure::internal("It crashed."))) {
                    tracing::warn!(store = id, "indexing has stopped, and will be taken up again: {failure}");
                    tokio::time::sleep(RETRY_DELAY).await;
                }
            }
        });
    }

    fn must_look(&self, id: &str) -> bool {
        let mut busy = self.busy();
        let is_wanted = busy.insert(id.to_owned(), false) == Some(true);
        if !is_wanted {
            busy.remove(id);
        }
        is_wanted
    }

    async fn index(&self, store: &Store, id: &str) -> Result<(), Failure> {
        let _slot = self.store_slots.acquire().await;
        let Some(account) = store.account_of(id).await? else { return Ok(()) };
        let mut waiting = Waiting::new();
        let outcome = self.index_all(&account, id, &mut waiting).await;
        if outcome.is_err() && store.account_of(id).await?.is_some() {
            return outcome;
        }
        if waiting.is_empty() {
            return Ok(());
        }
        // These files have left while they were being embedded, and may have got vectors since.
        let base = self.library.store(id)?;
        self.library.erase_removed(id).await;
        base.indexing_ended().await;
        Ok(account.complete(id, waiting.into_values().collect()).await?)
    }

    /// It leaves the store to another replica that is at work on it, but stays until that is done.
    async fn index_all(&self, account: &Account, id: &str, waiting: &mut Waiting) -> Result<(), Failure> {
        let (store, mut lease) = (&account.store, None);
        loop {
            let queued = store.queued_files(id, ROUND_FILES).await?;
            if queued.is_empty() && store.read_files(id).await?.is_empty() {
                return Ok(());
            }
            if lease.is_none() {
                lease = store.work_lease(id).await?;
                continue;
            }
            let patience = if queued.is_empty() { VECTOR_WAIT } else { Duration::ZERO };
            let readings = stream::iter(queued).map(|file| self.read(account, id, file));
            readings.buffer_unordered(FILES_AT_ONCE).try_collect::<()>().await?;
            waiting.extend(store.read_files(id).await?.into_iter().map(|file| (file.version, file)));
            if self.is_ready(account, id, waiting, patience).await? {
                account.complete(id, std::mem::take(waiting).into_values().collect()).await?;
            }
        }
    }

    /// Indexes the files that have been read, and says whether a search would now find them without delay.
    async fn is_ready(
        &self,
        account: &Account,
        id: &str,
        files: &Waiting,
        patience: Duration,
    ) -> Result<bool, Failure> {
        let earlier_bytes = account.counts_of(&account.vector_store(id).await?).await?.bytes;
        let is_small = earlier_bytes + files.values().map(|file| file.bytes).sum::<u64>() <= SMALL_STORE_BYTES;
        if is_small && self.library.models.embeddings.is_none() {
            return Ok(true);
        }
        let base = self.library.store(id)?;
        base.catch_up().await.map_err(Failure::internal)?;
        Ok(base.has_vectors_within(patience).await)
    }
}
