//! Which models a name stands for, and which upstream serves each.

use std::collections::HashMap;
use std::sync::Arc;

use secrecy::SecretString;
use wildmatch::WildMatch;

use super::connection::Settings;
use super::driver::{Upstream, UpstreamModel};
use super::health::Health;
use crate::net::Net;
use crate::transcript::Usage;
use crate::util::strategy::Strategy;

#[derive(Clone, Debug, Default)]
pub struct RoutingSettings {
    /// Those beside the default one.
    pub upstreams: Vec<Settings>,
    pub models: Vec<ModelSettings>,
}

/// One `[models.NAME]`.
#[derive(Clone, Debug)]
pub struct ModelSettings {
    pub name: String,
    /// The upstreams' own names, in order. Without `try`, it is the name itself.
    pub tries: Vec<String>,
    pub strategy: Option<Strategy>,
    pub context_tokens: Option<u64>,
    pub prices: Option<Prices>,
}

/// In dollars for a million tokens.
#[derive(Clone, Copy, Debug)]
pub struct Prices {
    pub input: f64,
    pub cached_input: f64,
    pub cache_write: f64,
    pub output: f64,
}

impl Prices {
    pub fn cost_of(&self, usage: &Usage) -> f64 {
        let plain = usage.input.saturating_sub(usage.cached_input).saturating_sub(usage.cache_write);
        let parts = [
            (plain, self.input),
            (usage.cached_input, self.cached_input),
            (usage.cache_write, self.cache_write),
            (usage.output, self.output),
        ];
        parts.iter().map(|(tokens, price)| *tokens as f64 * price).sum::<f64>() / 1e6
    }
}

impl ModelSettings {
    /// Whether no upstream is ever asked for this name.
    pub fn is_alias(&self) -> bool {
        !self.tries.iter().any(|model| model.eq_ignore_ascii_case(&self.name))
    }
}

pub struct Router {
    pub default: Arc<Upstream>,
    pub named: Vec<Arc<Upstream>>,
    pub configured: Vec<ModelSettings>,
    /// For each model that a `try` lists.
    health: HashMap<String, Arc<Health>>,
}

impl Router {
    pub fn new(default: Settings, settings: RoutingSettings, net: &Net) -> Self {
        let open = |settings| Arc::new(Upstream::new(settings, net));
        let tried = settings.models.iter().flat_map(|model| &model.tries);
        Self {
            default: open(default),
            named: settings.upstreams.into_iter().map(open).collect(),
            health: tried.map(|name| (name.clone(), Arc::default())).collect(),
            configured: settings.models,
        }
    }

    pub fn upstreams(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        [&self.default].into_iter().chain(&self.named)
    }

    pub fn settings_of(&self, name: &str) -> Option<&ModelSettings> {
        self.configured.iter().find(|model| model.name.eq_ignore_ascii_case(name))
    }

    /// Of several patterns that match, the one that spells out most of the name wins.
    pub fn upstream_of(&self, model: &str) -> &Arc<Upstream> {
        let claims = self.named.iter().flat_map(|upstream| {
            let patterns = upstream.settings().models.iter();
            let matching = patterns.filter(|pattern| WildMatch::new_case_insensitive(pattern).matches(model));
            matching.map(move |pattern| ((pattern.replace('*', "").len(), !pattern.contains('*')), upstream))
        });
        claims.max_by_key(|(exactness, _)| *exactness).map_or(&self.default, |(_, upstream)| upstream)
    }

    /// The models to try for a name, in order. `default_key` goes to the default upstream only.
    pub fn models(&self, name: &str, default_key: Option<&SecretString>) -> Vec<UpstreamModel> {
        let settings = self.settings_of(name);
        let alias = settings.filter(|settings| settings.is_alias());
        let open = |model: &str| UpstreamModel {
            context_tokens: self
                .settings_of(model)
                .and_then(|own| own.context_tokens)
                .or(alias.and_then(|alias| alias.context_tokens)),
            prices: self.settings_of(model).and_then(|own| own.prices).or(alias.and_then(|alias| alias.prices)),
            health: self.health.get(model).cloned(),
            ..self.upstream_of(model).model(model, default_key)
        };
        match settings {
            Some(settings) => settings.tries.iter().map(|model| open(model)).collect(),
            None => vec![open(name)],
        }
    }
}
