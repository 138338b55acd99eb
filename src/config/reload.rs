//! Which settings a running server can take over.

use super::{Config, ConfigError, keys};

/// How the names of those in the file begin that are read only at the start.
const NEEDS_RESTART: &[&str] = &[
    "aem_origin",
    "data_dir",
    "database_url",
    "drain_seconds",
    "egress_proxy",
    "embedding_",
    "fetch_allow",
    "helper_program",
    "kb_",
    "listen",
    "log",
    "max_body_bytes",
    "max_concurrent_runs",
    "max_file_bytes",
    "max_stored_bytes",
    "port",
    "rerank_",
    "retention_",
    "state_key",
];
/// An embedder or a reranker may have been set up with these.
const SHARED_WITH_SEARCH: &[&str] = &["ai_gateway_api_key", "gateway_base_url"];

#[derive(Clone)]
pub(super) struct Digests(pub std::collections::HashMap<String, String>);

impl std::fmt::Debug for Digests {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("..")
    }
}

impl Config {
    /// These settings for a server that was started with `first`, and the names of those that have to wait for a restart.
    pub(crate) fn for_reload_of(self, first: &Self) -> Result<(Self, Vec<String>), ConfigError> {
        let has_search_models = first.meaning.embedder.is_some() || first.meaning.reranker.is_some();
        let needs_restart = |name: &&String| {
            NEEDS_RESTART.iter().any(|start| name.starts_with(start))
                || has_search_models && SHARED_WITH_SEARCH.contains(&name.as_str())
        };
        let names = std::collections::BTreeSet::from_iter(
            self.file_digests.0.keys().chain(first.file_digests.0.keys()).filter(needs_restart),
        );
        let waiting = names
            .into_iter()
            .filter(|name| self.file_digests.0.get(*name) != first.file_digests.0.get(*name))
            .cloned()
            .collect();
        if first.store.location.is_none() {
            keys::check_without_database(&self.access)?;
        }
        Ok((Self { listen: first.listen, store: first.store.clone(), ..self }, waiting))
    }
}
