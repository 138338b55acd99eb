//! The optional models that embed, rerank and judge.

use std::path::Path;
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use super::ConfigError;
use super::section::{Read, Section};
use super::upstreams::base_url;
use crate::knowledge::EmbeddingSettings;
use crate::upstream::{self, Dialect, EndpointSettings};
use crate::{net, store};

#[derive(Clone, Debug)]
pub struct Settings {
    pub embedder: Option<Embedder>,
    pub reranker: Option<Reranker>,
    pub judge: Option<Judge>,
}

#[derive(Clone, Debug)]
pub struct Embedder {
    pub endpoint: EndpointSettings,
    pub settings: EmbeddingSettings,
    pub database: store::Location,
}

#[derive(Clone, Debug)]
pub struct Reranker {
    pub endpoint: EndpointSettings,
    pub model: Option<String>,
    pub patience: Duration,
}

#[derive(Clone, Debug)]
pub enum Judge {
    Classifier { endpoint: EndpointSettings, patience: Duration },
    Chat { model: String, patience: Duration },
}

/// The other settings that an embedder's fall back on.
pub struct Defaults<'d> {
    pub upstream: &'d upstream::Settings,
    pub upstream_key: Option<&'d SecretString>,
    pub database: Option<&'d store::Location>,
    pub data_folder: Option<&'d Path>,
}

pub fn read(top: &Section, defaults: &Defaults) -> Result<Settings, ConfigError> {
    Ok(Settings { embedder: embedder(top, defaults)?, reranker: reranker(top)?, judge: judge(top)? })
}

fn embedder(top: &Section, defaults: &Defaults) -> Read<Embedder> {
    let prefix = |name| top.text(name).map(|prefix| prefix.map(|prefix| prefix.trim().to_owned()));
    let (query_prefix, passage_prefix) = (prefix("FX_EMBEDDING_QUERY_PREFIX")?, prefix("FX_EMBEDDING_PASSAGE_PREFIX")?);
    let (url, key) = (top.url("FX_EMBEDDING_URL")?, top.secret("FX_EMBEDDING_KEY")?);
    let patience = seconds(top, "FX_EMBEDDING_SECONDS", 3)?;
    let Some(model) = top.text("FX_EMBEDDING_MODEL")? else {
        return needed_by(top, "FX_EMBEDDING_MODEL", &["FX_EMBEDDING_URL", "FX_EMBEDDING_KEY"]);
    };
    let upstream = &defaults.upstream.base_url;
    let base = url.map_or_else(|| upstream.clone(), |url| base_url(url, "/embeddings"));
    let key = key.or_else(|| defaults.upstream_key.filter(|_| base == *upstream).cloned());
    if let Some(service) = Dialect::public_service_at(&base) {
        let Some(key) = &key else {
            let why =
                format_args!("{} needs a key of yours, as no caller's token is spent on embeddings", service.name);
            return Err(top.error("FX_EMBEDDING_KEY", why));
        };
        if let Some(vendor) = Dialect::of_key(key.expose_secret()).filter(|vendor| *vendor != service) {
            let why =
                format_args!("the key is for {}, and FX_EMBEDDING_URL would send it to {}", vendor.name, service.name);
            return Err(top.error("FX_EMBEDDING_KEY", why));
        }
    }
    let own_file = || Some(store::Location::Sqlite(defaults.data_folder?.join("knowledge/vectors.sqlite")));
    let database = defaults.database.cloned().or_else(own_file);
    Ok(Some(Embedder {
        endpoint: EndpointSettings { url: net::append_path(&base, "embeddings"), key },
        settings: EmbeddingSettings { model, query_prefix, passage_prefix, patience },
        database: database
            .ok_or_else(|| top.error("FX_DATA_DIR", "this user has no data folder for the vectors, so name one"))?,
    }))
}

fn reranker(top: &Section) -> Read<Reranker> {
    let (model, key) = (top.text("FX_RERANK_MODEL")?, top.secret("FX_RERANK_KEY")?);
    let patience = seconds(top, "FX_RERANK_SECONDS", 5)?;
    match top.url("FX_RERANK_URL")? {
        Some(url) => Ok(Some(Reranker { endpoint: EndpointSettings { url, key }, model, patience })),
        None => needed_by(top, "FX_RERANK_URL", &["FX_RERANK_MODEL", "FX_RERANK_KEY"]),
    }
}

fn judge(top: &Section) -> Read<Judge> {
    let (key, patience) = (top.secret("FX_JUDGE_KEY")?, seconds(top, "FX_JUDGE_SECONDS", 10)?);
    match (top.url("FX_JUDGE_URL")?, top.text("FX_JUDGE_MODEL")?) {
        (Some(_), Some(_)) => Err(top.error("FX_JUDGE_MODEL", "it cannot be set together with FX_JUDGE_URL")),
        (Some(url), None) => Ok(Some(Judge::Classifier { endpoint: EndpointSettings { url, key }, patience })),
        (None, Some(model)) if key.is_none() => Ok(Some(Judge::Chat { model, patience })),
        (None, _) => needed_by(top, "FX_JUDGE_URL", &["FX_JUDGE_KEY"]),
    }
}

fn seconds(top: &Section, name: &str, default: u64) -> Result<Duration, ConfigError> {
    Ok(Duration::from_secs(top.number(name, 1..=600)?.unwrap_or(default)))
}

/// Nothing, unless a setting is there that would have no effect without the one that is `missing`.
fn needed_by<T>(top: &Section, missing: &str, names: &[&str]) -> Read<T> {
    match names.iter().find(|name| top.text(name).is_ok_and(|text| text.is_some())) {
        Some(name) => Err(top.error(name, format_args!("it has no effect without {missing}"))),
        None => Ok(None),
    }
}
