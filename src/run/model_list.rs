//! The models that a caller may ask for.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;

use super::models::{EXTRACTIVE, Models};
use crate::access::Caller;
use crate::upstream::Upstream;

pub struct OfferedModel {
    pub id: String,
    pub created: u64,
    pub owner: String,
}

impl Models {
    /// The default model comes first. An upstream that cannot be asked adds only the models that the config file names.
    pub async fn offered_to(&self, caller: &Caller) -> Vec<OfferedModel> {
        let ours = |id: &str| OfferedModel { id: id.to_owned(), created: 0, owner: "fx-proxy".into() };
        let aliases = self.router.configured.iter().filter(|model| model.is_alias()).map(|model| ours(&model.name));
        let listed = join_all(self.router.upstreams().map(|upstream| self.served_by(upstream, caller))).await;
        let tried = self.router.configured.iter().flat_map(|model| &model.tries).chain(&self.configured_default);
        let mut all: Vec<_> = aliases.chain(listed.into_iter().flatten()).collect();
        all.extend(tried.filter(|id| *id != EXTRACTIVE).map(|id| self.unlisted(id)));
        all.push(ours(EXTRACTIVE));
        let own = caller.key_settings().and_then(|key| key.model.as_ref());
        all.extend(own.map(|id| self.unlisted(id)));
        all.sort_by_key(|model| Some(&model.id) != own.or(self.configured_default.as_ref()));

        let mut ids = HashSet::new();
        all.retain(|OfferedModel { id, .. }| {
            let is_reachable = match id.as_str() {
                EXTRACTIVE => caller.is_trusted(),
                // A caller with no key yet is still told what the default is.
                _ => Some(id) == self.configured_default.as_ref() || self.usable_models(caller, id).is_ok(),
            };
            is_reachable && caller.key_settings().is_none_or(|key| key.allows_model(id)) && ids.insert(id.clone())
        });
        all
    }

    async fn served_by(&self, upstream: &Arc<Upstream>, caller: &Caller) -> Vec<OfferedModel> {
        if self.check_access(caller, upstream).is_err() {
            return Vec::new();
        }
        let listed = upstream.catalog.models(upstream.key(caller.upstream_key.as_ref())).await.unwrap_or_default();
        let own =
            listed.iter().filter(|model| Arc::ptr_eq(self.router.upstream_of(&model.id), upstream)).map(|model| {
                let unlisted = self.unlisted(&model.id);
                OfferedModel {
                    created: model.created,
                    owner: model.owned_by.clone().unwrap_or(unlisted.owner),
                    ..unlisted
                }
            });
        own.chain(upstream.settings().named_models().map(|id| self.unlisted(id))).collect()
    }

    fn unlisted(&self, id: &str) -> OfferedModel {
        let owner = self.router.upstream_of(id).settings().name.as_deref().unwrap_or("upstream");
        OfferedModel { id: id.to_owned(), created: 0, owner: owner.to_owned() }
    }
}
