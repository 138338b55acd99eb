//! The store that a path names, for a caller who may use it.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use http::request::Parts;

use crate::knowledge::{Base, Library};
use crate::server::extract::{PrivateCaller, path_ids};
use crate::server::state::AppState;
use crate::store::uploads::Account;
use crate::uploads::Uploads;
use crate::util::failure::Failure;

pub const WHAT: &str = "Direct use of a knowledge base";

pub enum Target {
    Named(Arc<Base>),
    Own(OwnStore),
}

/// The account will find no store with this id if that is another's.
pub struct OwnStore {
    pub uploads: Arc<Uploads>,
    pub account: Account,
    pub id: String,
}

impl FromRequestParts<AppState> for Target {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Failure> {
        let PrivateCaller(caller) = PrivateCaller::from_request_parts(parts, state).await?;
        caller.require_trusted(WHAT)?;
        let (id, uploads) =
            (path_ids(parts, state).await?.into_iter().next().unwrap_or_default(), state.services.uploads.clone());
        if uploads.library.find_named(&id).is_some() {
            return state.services.tools.vector_store(&caller, &id).await.map(Self::Named);
        }
        let account = uploads.account(&caller).map_err(|_| Library::not_found(&id))?;
        Ok(Self::Own(OwnStore { uploads, account, id }))
    }
}

impl FromRequestParts<AppState> for OwnStore {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, state: &AppState) -> Result<Self, Failure> {
        match Target::from_request_parts(parts, state).await? {
            Target::Own(store) => Ok(store),
            Target::Named(base) => Err(Failure::forbidden(format!(
                "'{}' is a knowledge base of the operator's, which can only be listed and searched. Create a vector store for your own files.",
                base.name
            ))),
        }
    }
}
