//! `/v1/vector_stores/{id}/files`.

use super::target::{OwnStore, Target};
use super::{Reply, reply};
use crate::knowledge::Base;
use crate::server::body::JsonBody;
use crate::server::extract::{PathIds, Query};
use crate::store::uploads::{Member, State, number_in};
use crate::util::failure::Failure;
use crate::wire::stores::{self, named};
use crate::wire::{Deleted, Field, Paging};

impl OwnStore {
    /// Whoever asks after an unfinished file also makes sure that it is being worked on.
    fn describe(&self, member: &Member) -> stores::shapes::StoreFile {
        if member.state == State::InProgress {
            self.uploads.start_indexing(&self.id);
        }
        stores::member(&self.id, member)
    }

    pub(super) async fn list_files(&self, batch: Option<&str>, Query(query): Query) -> Reply {
        let (cursor, state) =
            (stores::cursor(&query, &Paging::from_query(&query)?, number_in)?, stores::state_filter(&query)?);
        reply(stores::list(
            self.account.members(&self.id, batch, state, cursor).await?.map(|member| self.describe(member)),
            |file| &file.id,
        ))
    }
}

pub async fn create(store: OwnStore, JsonBody(body, _budget): JsonBody) -> Reply {
    let file = stores::new_member(&Field::root(&body))?;
    reply(store.describe(&store.account.attach(&store.id, file).await?))
}

pub async fn list(target: Target, query: Query) -> Reply {
    match target {
        Target::Named(base) => list_pages(&base, query).await,
        Target::Own(store) => store.list_files(None, query).await,
    }
}

async fn list_pages(base: &Base, Query(query): Query) -> Reply {
    let (paging, state) = (Paging::from_query(&query)?, stores::state_filter(&query)?);
    base.keep_fresh().await;
    let status = base.status();
    let files: Vec<_> =
        (0..).zip(status.files().filter(|file| state.is_none_or(|state| state == named::state_of(file)))).collect();
    let number_of =
        |id: &str| files.iter().find(|(_, file)| named::file_id(file.path) == id).map(|(number, _)| *number);
    let cursor = stores::cursor(&query, &paging, number_of)?;
    reply(stores::list(cursor.page(files).map(|file| named::file(base, &status, file)), |file| &file.id))
}

pub async fn read(target: Target, PathIds([_, id]): PathIds<2>) -> Reply {
    match target {
        Target::Named(base) => {
            let status = base.status();
            let file = status.files().find(|file| named::file_id(file.path) == id);
            reply(named::file(
                &base,
                &status,
                &file.ok_or_else(|| Failure::not_found("The knowledge base has no such file."))?,
            ))
        }
        Target::Own(store) => reply(store.describe(&store.account.member(&store.id, &id).await?)),
    }
}

pub async fn update(store: OwnStore, PathIds([_, id]): PathIds<2>, JsonBody(body, _budget): JsonBody) -> Reply {
    let body = Field::root(&body);
    // Here `null` clears the attributes, so only a missing field is refused.
    body.value.get("attributes").ok_or_else(|| body.missing("attributes"))?;
    let attributes = stores::attributes(&body)?.unwrap_or_default();
    reply(store.describe(&store.account.set_attributes(&store.id, &id, &attributes).await?))
}

pub async fn delete(store: OwnStore, PathIds([_, id]): PathIds<2>) -> Reply {
    store.account.detach(&store.id, &id).await?;
    store.uploads.start_erasing([store.id]);
    reply(Deleted::new("vector_store.file.deleted", id))
}

pub async fn content(store: OwnStore, PathIds([_, id]): PathIds<2>) -> Reply {
    let (member, document) = store.account.member_text(&store.id, &id).await?;
    reply(stores::member_text(&member, document))
}
