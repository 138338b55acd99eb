//! `/v1/vector_stores/{id}/file_batches`.

use super::target::OwnStore;
use super::{Reply, reply};
use crate::server::body::JsonBody;
use crate::server::extract::{PathIds, Query};
use crate::store::uploads::{Batch, State};
use crate::wire::{Field, stores};

/// Whoever asks after unfinished files also makes sure that they are being worked on.
fn describe(store: &OwnStore, batch: &Batch) -> Reply {
    if batch.counts.of(State::InProgress) > 0 {
        store.uploads.start_indexing(&store.id);
    }
    reply(stores::batch(&store.id, batch))
}

pub async fn create(store: OwnStore, JsonBody(body, _budget): JsonBody) -> Reply {
    let files = stores::batch_files(&Field::root(&body))?;
    describe(&store, &store.account.create_batch(&store.id, files).await?)
}

pub async fn read(store: OwnStore, PathIds([_, id]): PathIds<2>) -> Reply {
    describe(&store, &store.account.batch(&store.id, &id).await?)
}

pub async fn cancel(store: OwnStore, PathIds([_, id]): PathIds<2>) -> Reply {
    let batch = store.account.cancel_batch(&store.id, &id).await?;
    store.uploads.start_erasing([store.id.clone()]);
    describe(&store, &batch)
}

pub async fn files(store: OwnStore, PathIds([_, id]): PathIds<2>, query: Query) -> Reply {
    store.account.batch(&store.id, &id).await?;
    store.list_files(Some(&id), query).await
}
