//! `/v1/vector_stores`: a caller's own stores, and the operator's named bases, which can only be read.

pub mod batches;
pub mod files;
mod target;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::response::{IntoResponse, Response};

use self::target::{OwnStore, Target, WHAT};
use crate::knowledge::{Base, RefreshRequest};
use crate::run::ToolRegistry;
use crate::server::body::JsonBody;
use crate::server::extract::{PathIds, PrivateCaller, Query};
use crate::server::reply::POLL_AFTER;
use crate::store::uploads::{self, Account, VectorStore, number_in};
use crate::uploads::Uploads;
use crate::util::failure::Failure;
use crate::wire::Deleted;
use crate::wire::stores::shapes::StoreObject;
use crate::wire::stores::{self, Search, named};
use crate::wire::{Field, Paging};

/// An SDK would otherwise wait a second, which is far longer than most files take.
const POLL_MILLISECONDS: &str = "100";

type Reply = Result<Response, Failure>;

fn reply(body: impl serde::Serialize) -> Reply {
    Ok(([(POLL_AFTER, POLL_MILLISECONDS)], Json(body)).into_response())
}

/// Whoever asks after unfinished files also makes sure that they are being worked on.
async fn describe(uploads: &Arc<Uploads>, account: &Account, store: &VectorStore) -> Result<StoreObject, Failure> {
    let counts = account.counts_of(store).await?;
    if counts.of(uploads::State::InProgress) > 0 {
        uploads.start_indexing(&store.id);
    }
    Ok(stores::store(store, &counts, uploads.library.model_fault_of_store(&store.id)))
}

pub async fn create(
    State(uploads): State<Arc<Uploads>>,
    PrivateCaller(caller): PrivateCaller,
    JsonBody(body, _budget): JsonBody,
) -> Reply {
    let (account, (details, files)) = (uploads.account(&caller)?, stores::new_store(&Field::root(&body))?);
    reply(describe(&uploads, &account, &account.create_store(details, files).await?).await?)
}

/// The named bases count as older than any store, and as newer the earlier they are configured.
pub async fn list(
    State(uploads): State<Arc<Uploads>>,
    PrivateCaller(caller): PrivateCaller,
    Query(query): Query,
) -> Reply {
    caller.require_trusted(WHAT)?;
    let allowed = uploads
        .library
        .named()
        .into_iter()
        .filter(|base| caller.key_settings().is_none_or(|key| key.allows_base(&base.name)));
    let bases: Vec<_> = (0..).zip(Vec::from_iter(allowed).into_iter().rev()).collect();
    let number_of =
        |id: &str| bases.iter().find(|(_, base)| base.name == id).map(|(number, _)| *number).or_else(|| number_in(id));
    let cursor = stores::cursor(&query, &Paging::from_query(&query)?, number_of)?;
    let mut all: Vec<_> = bases.iter().map(|(number, base)| (*number, named::store(base))).collect();
    if let Ok(account) = uploads.account(&caller) {
        for store in account.vector_stores(cursor).await? {
            all.push((store.number, describe(&uploads, &account, &store).await?));
        }
    }
    reply(stores::list(cursor.page(all), |store| &store.id))
}

pub async fn read(target: Target) -> Reply {
    match target {
        Target::Named(base) => {
            base.keep_fresh().await;
            reply(named::store(&base))
        }
        Target::Own(OwnStore { uploads, account, id }) => {
            reply(describe(&uploads, &account, &account.vector_store(&id).await?).await?)
        }
    }
}

pub async fn update(OwnStore { uploads, account, id }: OwnStore, JsonBody(body, _budget): JsonBody) -> Reply {
    let edit = stores::store_edit(&Field::root(&body))?;
    reply(describe(&uploads, &account, &account.update_store(&id, edit).await?).await?)
}

pub async fn delete(OwnStore { uploads, account, id }: OwnStore) -> Reply {
    account.delete_store(&id).await?;
    uploads.start_erasing([id.clone()]);
    reply(Deleted::new("vector_store.deleted", id))
}

pub async fn search(
    State(tools): State<Arc<ToolRegistry>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    JsonBody(body, _budget): JsonBody,
) -> Reply {
    caller.require_trusted(WHAT)?;
    let (base, search) = (tools.vector_store(&caller, &id).await?, Search::read(&Field::root(&body))?);
    let base = Base::clone(&base).with_options(search.options.clone());
    let unreadable = |cause| Failure::bad_gateway(format!("The knowledge base could not be read: {cause}."));
    let (hits, status) = base.search_each(&search.queries, search.prefix, search.limit).await.map_err(unreadable)?;
    reply(search.results(&hits, &status))
}

pub async fn refresh(
    State(tools): State<Arc<ToolRegistry>>,
    PrivateCaller(caller): PrivateCaller,
    PathIds([id]): PathIds<1>,
    JsonBody(body, _budget): JsonBody,
) -> Reply {
    caller.require_admin("Refreshing a knowledge base")?;
    let base = tools.vector_store(&caller, &id).await?;
    if tools.library.find_named(&id).is_none() {
        return Err(Failure::invalid(
            "vector_store_id",
            "A store of uploaded files is always up to date, and has nothing to refresh.",
        ));
    }
    base.request_refresh(RefreshRequest { accepts_loss: Field::root(&body).flag("force")?.unwrap_or(false) }).await;
    reply(named::store(&base))
}
