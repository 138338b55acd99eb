//! The settings of `fx-agent`: defaults, `settings.json`, its block for this workspace, then variables.

mod layer;

use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use self::layer::Layer;
use super::section::Section;
use super::{ConfigError, default_model, environment, helper, net, search, set_variables, upstream};
use crate::terminal::state::{self, Version};
use crate::terminal::{Settings, Workspace, resolve};

const DEFAULT_STEPS: u32 = 100;
const KEY_VARIABLES: [&str; 2] = ["FX_API_KEY", "AI_GATEWAY_API_KEY"];
const AUTH_FILE: &str = "auth.json";
/// A shorter one is a stand-in such as `not-needed`, and masking it would spoil ordinary text.
const SHORTEST_SECRET: usize = 12;
/// Those that the agent reads, besides its key, the search providers' and what `settings.json` can set.
const OWN_VARIABLES: &str = "FX_GATEWAY_BASE_URL FX_UPSTREAM_DIALECT FX_UPSTREAM_IDLE_SECONDS FX_CONTEXT_TOKENS \
    SEARCH_PROVIDER SEARCH_API_KEY SEARCH_BASE_URL FX_SEARCH_GATEWAY_MODEL FX_FETCH_ALLOW FX_EGRESS_PROXY NO_COLOR";

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Auth {
    version: Version,
    api_key: String,
}

pub fn load() -> Result<Settings, ConfigError> {
    let (variables, no_file) = (set_variables(environment()), toml::Table::new());
    let (top, workspace) = (Section::top(&variables, &no_file, Path::new("")), workspace()?);
    let layers = state::read::<Layer>(&workspace.state.join("settings.json")).map_err(ConfigError)?;
    let is_here =
        |path: &str| workspace.absolute(path).is_ok_and(|path| resolve(&path).is_ok_and(|path| path == workspace.root));
    let file = layers.for_workspace(is_here);
    let steps = |name| top.number(name, 0..=u32::MAX.into()).map(|steps| steps.map(|steps| steps as u32));
    let upstream = upstream(&top)?;
    let (key, secrets) = keys(&top, &workspace)?;
    let holds_secret = |value: &str| secrets.iter().any(|secret| value.contains(secret.expose_secret()));
    let hidden = variables.iter().filter(|(name, value)| is_secret_name(name) || holds_secret(value));
    let search = search::read(&top, &upstream.base_url)?;
    Ok(Settings {
        model: top.text("FX_MODEL")?.or(file.model).or_else(|| default_model(&upstream.base_url)),
        mode: top.parse("FX_PERMISSION_MODE")?.or(file.mode).unwrap_or_default(),
        max_steps: steps("FX_MAX_STEPS")?.or(steps("FX_MAX_AGENT_STEPS")?).or(file.max_steps).unwrap_or(DEFAULT_STEPS),
        hidden_variables: hidden.map(|(name, _)| name.clone()).collect(),
        own_variables: own_variables(&variables, &search),
        has_colour: std::io::stderr().is_terminal() && !variables.contains_key("NO_COLOR"),
        net: net(&top)?,
        helper: helper(&top, crate::isolate::own_program())?,
        workspace,
        key,
        secrets,
        upstream,
        search,
    })
}

pub fn workspace() -> Result<Workspace, ConfigError> {
    let (user_home, named) = (dirs::home_dir(), set_variables(environment()).remove("FX_HOME").map(PathBuf::from));
    let state = named.unwrap_or_else(|| "~/.fx-agent".into());
    let state = match (state.strip_prefix("~"), &user_home) {
        (Ok(rest), Some(home)) => home.join(rest),
        (Ok(_), None) => return Err(ConfigError("FX_HOME: this user has no home folder, so name a folder".into())),
        (Err(_), _) => state,
    };
    let unusable = |error| ConfigError(format!("the current folder or FX_HOME cannot be used: {error}"));
    Workspace::new(Path::new("."), &state, user_home.as_deref()).map_err(unusable)
}

type Key = (SecretString, &'static str);

/// The one in use, and all that are worth hiding.
fn keys(top: &Section, workspace: &Workspace) -> Result<(Option<Key>, Vec<SecretString>), ConfigError> {
    let mut keys = Vec::new();
    for name in KEY_VARIABLES {
        keys.extend(top.secret(name)?.map(|key| (key, name)));
    }
    match state::read_secret::<Auth>(&workspace.state.join(AUTH_FILE)) {
        Ok(auth) if !auth.api_key.trim().is_empty() => keys.push((checked_key(&auth.api_key)?.into(), AUTH_FILE)),
        Err(error) if keys.is_empty() => return Err(ConfigError(error)),
        _ => {}
    }
    let others = top.variables.iter().filter(|(name, _)| is_secret_name(name)).map(|(_, value)| value.as_str().into());
    let mut secrets: Vec<SecretString> = keys.iter().map(|(key, _)| key.clone()).chain(others).collect();
    secrets.retain(|secret| secret.expose_secret().len() >= SHORTEST_SECRET);
    Ok((keys.into_iter().next(), secrets))
}

fn is_secret_name(name: &str) -> bool {
    name.starts_with("FX_") && (name.ends_with("_KEY") || name.ends_with("_TOKEN"))
        || matches!(
            name,
            "AI_GATEWAY_API_KEY" | "PROXY_API_KEY" | "SEARCH_API_KEY" | "VERCEL_OIDC_TOKEN" | "FX_DATABASE_URL"
        )
}

/// A provider that is not in use keeps its key at home.
fn own_variables(variables: &HashMap<String, String>, search: &crate::web::Settings) -> Vec<String> {
    let providers = search.providers.iter().map(|configured| configured.provider.name);
    let of_providers = providers.flat_map(|name| ["KEY", "URL"].map(|part| search::variable(name, part)));
    let names = OWN_VARIABLES.split_whitespace().map(str::to_owned).chain(of_providers);
    names.filter(|name| variables.contains_key(name)).collect()
}

fn checked_key(typed: &str) -> Result<&str, ConfigError> {
    let key = super::unquoted(typed.trim_start_matches('\u{feff}'));
    let is_fit = !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_graphic());
    is_fit.then_some(key).ok_or_else(|| ConfigError(format!("{AUTH_FILE}: a key is one word of printable ASCII")))
}

/// Gives the file's path, and the variable that would win over it.
pub fn save_key(typed: &str) -> Result<(PathBuf, Option<&'static str>), ConfigError> {
    let (path, key) = (workspace()?.state.join(AUTH_FILE), checked_key(typed)?);
    state::read_secret::<Auth>(&path).map_err(ConfigError)?;
    let save = |auth: &mut Auth| {
        auth.api_key = key.to_owned();
        Ok(())
    };
    state::update(&path, save).map_err(ConfigError)?;
    let variables = set_variables(environment());
    Ok((path, KEY_VARIABLES.into_iter().find(|name| variables.contains_key(*name))))
}
