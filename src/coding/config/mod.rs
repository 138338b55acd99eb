//! The settings of `fx-agent`: defaults, `settings.json`, its block for this workspace, then variables.

mod keys;
mod layer;

use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use self::keys::Keys;
pub use self::keys::save_key;
use self::layer::Layer;
use crate::coding::{Settings, Workspace, resolve, state};
use crate::config::section::Section;
use crate::config::{ConfigError, default_model, default_upstream, environment, helper, net, search, set_variables};

const DEFAULT_STEPS: u32 = 100;
/// Those that the agent reads, besides its key, the search providers' and what `settings.json` can set.
const OWN_VARIABLES: &str = "FX_GATEWAY_BASE_URL FX_UPSTREAM_PROTOCOL FX_UPSTREAM_DIALECT FX_UPSTREAM_IDLE_SECONDS \
    FX_CONTEXT_TOKENS SEARCH_PROVIDER SEARCH_API_KEY SEARCH_BASE_URL FX_SEARCH_GATEWAY_MODEL FX_FETCH_ALLOW \
    FX_EGRESS_PROXY NO_COLOR";

pub fn load() -> Result<Settings, ConfigError> {
    let (variables, no_file) = (set_variables(environment()), toml::Table::new());
    let (top, workspace) = (Section::top(&variables, &no_file, Path::new("")), workspace()?);
    let layers = state::read::<Layer>(&workspace.state.join("settings.json")).map_err(ConfigError)?;
    let is_here =
        |path: &str| workspace.absolute(path).is_ok_and(|path| resolve(&path).is_ok_and(|path| path == workspace.root));
    let file = layers.for_workspace(is_here);
    let steps = |name| top.number(name, 0..=u32::MAX.into()).map(|steps| steps.map(|steps| steps as u32));
    let upstream = default_upstream(&top)?;
    let (keys, mode) =
        (Keys::read(&top, &workspace, &upstream.base_url)?, top.parse("FX_PERMISSION_MODE")?.or(file.mode));
    let search = search::read(&top, &upstream.base_url)?;
    Ok(Settings {
        model: top.text("FX_MODEL")?.or(file.model).or_else(|| default_model(&upstream.base_url)),
        mode: mode.unwrap_or_default(),
        is_mode_chosen: mode.is_some(),
        max_steps: steps("FX_MAX_STEPS")?.or(steps("FX_MAX_AGENT_STEPS")?).or(file.max_steps).unwrap_or(DEFAULT_STEPS),
        hidden_variables: keys.hidden_variables,
        own_variables: own_variables(&variables, &search),
        has_colour: std::io::stderr().is_terminal() && !variables.contains_key("NO_COLOR"),
        net: net(&top)?,
        helper: helper(&top, crate::util::isolate::own_program())?,
        workspace,
        key: keys.in_use,
        saved_key_is_for: keys.saved_key_is_for,
        secrets: keys.secrets,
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

/// The variables to pass into a sandbox. The keys of search providers that are not in use are left out.
fn own_variables(variables: &HashMap<String, String>, search: &crate::tools::web::Settings) -> Vec<String> {
    let providers = search.providers.iter().map(|configured| configured.provider.name);
    let of_providers = providers.flat_map(|name| ["KEY", "URL"].map(|part| search::variable(name, part)));
    let names = OWN_VARIABLES.split_whitespace().map(str::to_owned).chain(of_providers);
    names.filter(|name| variables.contains_key(name)).collect()
}
