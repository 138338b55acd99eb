//! The database as knowledge bases use it. A command that needs none of it never opens it.

use tokio::sync::OnceCell;

use super::{Location, Result, Store};
use crate::util::text;

pub struct LazyStore {
    location: Location,
    store: OnceCell<Store>,
}

impl LazyStore {
    /// `open` is the server's own.
    pub fn new(location: Location, open: Option<Store>) -> Self {
        Self { location, store: OnceCell::new_with(open) }
    }

    /// The error is a sentence for the operator.
    pub(super) async fn with<'s, T, F: Future<Output = Result<T>>>(
        &'s self,
        work: impl FnOnce(&'s Store) -> F,
    ) -> std::result::Result<T, String> {
        let outcome = async { work(self.store.get_or_try_init(|| Store::open(&self.location)).await?).await };
        outcome.await.map_err(|error| format!("The database failed ({}).", text::root_cause(&error)))
    }
}
