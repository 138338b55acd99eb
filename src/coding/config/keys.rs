//! The agent's key, from a variable or `auth.json`, and the secrets that it keeps from commands and the model.

use std::path::{Path, PathBuf};

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::coding::state::{self, Version};
use crate::coding::{Workspace, secrets};
use crate::config::section::Section;
use crate::config::{ConfigError, GATEWAY, default_upstream, environment, set_variables, unquoted};

const KEY_VARIABLES: [&str; 2] = ["FX_API_KEY", "AI_GATEWAY_API_KEY"];
const AUTH_FILE: &str = "auth.json";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Auth {
    version: Version<2>,
    api_key: String,
    /// The service that the key is for. Version 1 has none, and means the gateway.
    origin: Option<String>,
}

pub struct Keys {
    /// With the name of the variable or the file that held it.
    pub in_use: Option<(SecretString, &'static str)>,
    pub saved_key_is_for: Option<String>,
    pub secrets: Vec<SecretString>,
    pub hidden_variables: Vec<String>,
}

impl Keys {
    pub fn read(top: &Section, workspace: &Workspace, upstream: &Url) -> Result<Self, ConfigError> {
        let mut in_use = None;
        for name in KEY_VARIABLES {
            in_use = in_use.or(top.secret(name)?.map(|key| (key, name)));
        }
        let auth = match state::read_secret::<Auth>(&workspace.state.join(AUTH_FILE)) {
            Err(error) if in_use.is_none() => return Err(ConfigError(error)),
            auth => auth.unwrap_or_default(),
        };
        let saved = (!auth.api_key.trim().is_empty()).then(|| checked_key(&auth.api_key)).transpose()?;
        let origin = crate::net::parse_web_url(auth.origin.as_deref().unwrap_or(GATEWAY))
            .map_err(|why| ConfigError(format!("{AUTH_FILE}: origin: {why}")))?
            .origin();
        let in_use = in_use.or(saved.filter(|_| origin == upstream.origin()).map(|key| (key.into(), AUTH_FILE)));

        let variables = || top.variables.iter();
        let ours = variables().filter(|(name, _)| is_ours(name)).map(|(_, value)| value.as_str()).chain(saved);
        let ours: Vec<_> = ours.filter(|key| secrets::is_worth_masking(key)).collect();
        let hidden = variables().filter(|(name, value)| is_ours(name) || ours.iter().any(|key| value.contains(key)));
        // The user's other secrets are only masked, as their builds may need them.
        let others = variables().flat_map(|(name, value)| secrets::in_variable(name, value));
        let mut all: Vec<_> = others.filter(|secret| secrets::is_worth_masking(secret)).chain(ours.clone()).collect();
        all.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Ok(Self {
            saved_key_is_for: (saved.is_some() && in_use.is_none()).then(|| origin.ascii_serialization()),
            in_use,
            secrets: all.into_iter().map(SecretString::from).collect(),
            hidden_variables: hidden.map(|(name, _)| name.clone()).collect(),
        })
    }
}

/// Whether the variable holds a secret of fx-agent's or fx-proxy's.
fn is_ours(name: &str) -> bool {
    name.starts_with("FX_") && (name.ends_with("_KEY") || name.ends_with("_TOKEN"))
        || matches!(
            name,
            "AI_GATEWAY_API_KEY" | "PROXY_API_KEY" | "SEARCH_API_KEY" | "VERCEL_OIDC_TOKEN" | "FX_DATABASE_URL"
        )
}

fn checked_key(typed: &str) -> Result<&str, ConfigError> {
    let key = unquoted(typed.trim_start_matches('\u{feff}'));
    let is_fit = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
    is_fit.then_some(key).ok_or_else(|| ConfigError(format!("{AUTH_FILE}: a key is one word of printable ASCII")))
}

pub struct SavedKey {
    pub path: PathBuf,
    /// That of the upstream that is set now. The key goes nowhere else.
    pub origin: String,
    /// The variable that wins over it.
    pub winner: Option<&'static str>,
}

pub fn save_key(typed: &str) -> Result<SavedKey, ConfigError> {
    let (path, key) = (super::workspace()?.state.join(AUTH_FILE), checked_key(typed)?);
    let (variables, no_file) = (set_variables(environment()), toml::Table::new());
    let origin =
        default_upstream(&Section::top(&variables, &no_file, Path::new("")))?.base_url.origin().ascii_serialization();
    state::read_secret::<Auth>(&path).map_err(ConfigError)?;
    let save = |auth: &mut Auth| {
        (auth.api_key, auth.origin) = (key.to_owned(), Some(origin.clone()));
        Ok(())
    };
    state::update(&path, save).map_err(ConfigError)?;
    Ok(SavedKey { path, origin, winner: KEY_VARIABLES.into_iter().find(|name| variables.contains_key(*name)) })
}
