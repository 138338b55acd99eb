//! The right to a piece of work that only one process should do, such as a crawl.
//!
//! It needs no clock. The holder counts a number up, and one who sees that stand still takes over. Both may then do the
//! work for a while, so the work must be safe to repeat.

use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::lease::{RENEWAL_INTERVAL, WATCH_INTERVAL, WATCH_TIME};
use super::{Result, Store};
use crate::knowledge::Lease;
use crate::util::ids;

/// It is given up when it is dropped.
struct WorkLease {
    store: Store,
    name: String,
    holder: String,
    _renewal: AbortOnDropHandle<()>,
}

impl Store {
    /// `name` is a site's key or a store's id. `None`, after a moment, if a live process has it.
    pub async fn work_lease(&self, name: &str) -> Result<Option<Lease>> {
        let read = || sqlx::query_as("SELECT holder, beat FROM fx_leases WHERE name = $1").bind(name);
        let (first, began): (Option<(String, i64)>, _) = (read().fetch_optional(&self.readers).await?, Instant::now());
        let mut seen = first.clone();
        while seen.is_some() && began.elapsed() < WATCH_TIME {
            sleep(WATCH_INTERVAL).await;
            seen = read().fetch_optional(&self.readers).await?;
            if seen.is_some() && seen != first {
                return Ok(None);
            }
        }
        let take = "INSERT INTO fx_leases (name, holder, beat) VALUES ($1, $2, 0) ON CONFLICT (name)
                    DO UPDATE SET holder = excluded.holder, beat = 0 WHERE fx_leases.holder = $3 AND fx_leases.beat = $4";
        let (holder, (dead, beat)) = (ids::random("holder"), seen.unwrap_or_default());
        let taken = self.execute(sqlx::query(take).bind(name).bind(&holder).bind(dead).bind(beat)).await?;
        Ok((taken > 0).then(|| Box::new(WorkLease::new(self.clone(), name.to_owned(), holder)) as Lease))
    }
}

impl WorkLease {
    fn new(store: Store, name: String, holder: String) -> Self {
        let own = (store.clone(), name.clone(), holder.clone());
        let renewal = tokio::spawn(async move {
            let (store, name, holder) = own;
            loop {
                sleep(RENEWAL_INTERVAL).await;
                let renew = sqlx::query("UPDATE fx_leases SET beat = beat + 1 WHERE name = $1 AND holder = $2");
                let _ = store.execute(renew.bind(&name).bind(&holder)).await;
            }
        });
        Self { store, name, holder, _renewal: AbortOnDropHandle::new(renewal) }
    }
}

impl Drop for WorkLease {
    fn drop(&mut self) {
        let release = sqlx::query("DELETE FROM fx_leases WHERE name = $1 AND holder = $2");
        let (store, release) = (self.store.clone(), release.bind(&self.name).bind(&self.holder));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move { store.execute(release).await });
        }
    }
}
