//! Settings: the only reader of the environment and the config file.

mod keys;
mod knowledge;
mod mcp;
pub(crate) mod meaning;
mod reload;
pub(crate) mod search;
pub(crate) mod section;
pub(crate) mod traces;
mod upstreams;

use std::collections::HashMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use secrecy::SecretString;
use url::Url;

pub(crate) use self::keys::is_key_name;
use self::section::Section;
pub(crate) use self::upstreams::default_upstream;
use crate::run::{self, FetchPolicy, HostedTools};
use crate::tools::web;
use crate::util::strategy::Strategy;
use crate::{access, net, store, upstream};

pub(crate) const GATEWAY: &str = "https://ai-gateway.vercel.sh/v1";
const GATEWAY_MODEL: &str = "alibaba/qwen3.7-flash";
const DAY: u64 = 86_400;

/// All settings, checked.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) listen: SocketAddr,
    pub(crate) max_body_bytes: usize,
    pub(crate) drain_time: Duration,
    pub(crate) log_level: tracing::Level,
    /// The program that is started to parse a PDF or check a schema.
    pub(crate) helper: PathBuf,
    pub(crate) state_key: Option<SecretString>,
    pub(crate) access: access::Settings,
    pub(crate) upstream: upstream::Settings,
    pub(crate) routing: upstream::RoutingSettings,
    pub(crate) runs: run::Settings,
    pub(crate) net: net::Settings,
    pub(crate) search: web::Settings,
    pub(crate) knowledge: crate::knowledge::Settings,
    pub(crate) meaning: meaning::Settings,
    pub(crate) store: store::Settings,
    pub(crate) uploads: crate::uploads::Settings,
    pub(crate) traces: Option<traces::Settings>,
    /// A digest of each setting at the top of the file, to tell which have changed. Some are of secrets.
    file_digests: reload::Digests,
}

/// A setting is wrong. The message names it, and never holds a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub(crate) String);

impl Config {
    /// Reads the process's environment, and the file that `FX_CONFIG` names.
    pub fn from_env() -> Result<Self, ConfigError> {
        Self::from_variables(environment())
    }

    /// The same from the given variables alone. Of two with one name, the later wins.
    pub fn from_variables<K: Into<String>, V: AsRef<str>>(
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Result<Self, ConfigError> {
        // A program that embeds us takes no jobs itself, so it needs an installed fx-proxy.
        Self::with_usual_helper(variables, "fx-proxy".into())
    }

    pub(crate) fn with_usual_helper<K: Into<String>, V: AsRef<str>>(
        variables: impl IntoIterator<Item = (K, V)>,
        usual_helper: PathBuf,
    ) -> Result<Self, ConfigError> {
        let variables = set_variables(variables);
        let file = variables.get("FX_CONFIG").map(Path::new);
        let table = file.map(read_file).transpose()?.unwrap_or_default();
        let top = Section::top(&variables, &table, file.and_then(Path::parent).unwrap_or(Path::new("")));
        let config = Self::read(&top, usual_helper)?;
        top.finish()?;
        Ok(config)
    }

    fn read(top: &Section, usual_helper: PathBuf) -> Result<Self, ConfigError> {
        let (listen, access, upstream) = (listen(top)?, keys::read(top)?, default_upstream(top)?);
        let data_folder = top.path("FX_DATA_DIR")?.or_else(|| Some(dirs::data_local_dir()?.join("fx-proxy")));
        let store = store(top, data_folder.as_deref(), listen.ip().is_loopback() || !access.keys.is_empty())?;
        if store.location.is_none() {
            keys::check_without_database(&access)?;
        }
        let knowledge = knowledge::read(top, data_folder.as_deref())?;
        keys::check_bases(&access, &knowledge)?;
        let defaults = meaning::Defaults {
            upstream: &upstream,
            upstream_key: access.upstream_key.as_ref(),
            database: store.location.as_ref(),
            data_folder: data_folder.as_deref(),
        };
        Ok(Self {
            listen,
            max_body_bytes: top.size("FX_MAX_BODY_BYTES", 1024..=1 << 30)?.unwrap_or(20 << 20),
            drain_time: Duration::from_secs(top.number("FX_DRAIN_SECONDS", 0..=DAY)?.unwrap_or(60)),
            log_level: top.parse("FX_LOG")?.unwrap_or(tracing::Level::INFO),
            helper: helper(top, usual_helper)?,
            state_key: top.secret("FX_STATE_KEY")?,
            runs: runs(top, &upstream.base_url)?,
            routing: upstreams::routing(top, &upstream)?,
            net: net(top)?,
            traces: traces::read(top.variables)?,
            file_digests: reload::Digests(top.digests()),
            search: search::read(top, &upstream.base_url)?,
            meaning: meaning::read(top, &defaults)?,
            uploads: crate::uploads::Settings {
                max_file_bytes: top.number("FX_MAX_FILE_BYTES", 1..=1 << 40)?.unwrap_or(512 << 20),
                max_stored_bytes: top.number("FX_MAX_STORED_BYTES", 0..=1 << 60)?.unwrap_or(10 << 30),
            },
            access,
            upstream,
            knowledge,
            store,
        })
    }
}

pub(crate) fn environment() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()))
}

/// An empty variable counts as unset. The one that guards the server stays, to be refused.
pub(crate) fn set_variables<K: Into<String>, V: AsRef<str>>(
    all: impl IntoIterator<Item = (K, V)>,
) -> HashMap<String, String> {
    let mut variables: HashMap<_, _> =
        all.into_iter().map(|(name, value)| (name.into(), unquoted(value.as_ref()).to_owned())).collect();
    variables.retain(|name, value| !value.is_empty() || name == "PROXY_API_KEY");
    variables
}

/// `docker run --env-file` passes quotes and a file's carriage returns on.
pub(crate) fn unquoted(value: &str) -> &str {
    let value = value.trim();
    ['"', '\'']
        .iter()
        .find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote).filter(|inner| !inner.contains(*quote)))
        .unwrap_or(value)
}

fn read_file(path: &Path) -> Result<toml::Table, ConfigError> {
    let error = |why: &dyn std::fmt::Display| ConfigError(format!("the config file {}: {why}", path.display()));
    let bytes = std::fs::read(path).map_err(|cause| error(&cause))?;
    let text = crate::document::typed_text(&bytes).map_err(|cause| error(&cause))?;
    // The parser's own report quotes the line, which may hold a key.
    text.parse().map_err(|fault: toml::de::Error| {
        let line =
            fault.span().map_or(0, |span| text.bytes().take(span.start).filter(|byte| *byte == b'\n').count()) + 1;
        error(&format_args!("line {line}: {}", fault.message()))
    })
}

pub(crate) fn net(top: &Section) -> Result<net::Settings, ConfigError> {
    Ok(net::Settings {
        allow: top.list("FX_FETCH_ALLOW")?.unwrap_or_default(),
        egress_proxy: top.url("FX_EGRESS_PROXY")?,
        certificate_file: top.variables.get("SSL_CERT_FILE").map(PathBuf::from),
    })
}

pub(crate) fn default_model(upstream: &Url) -> Option<String> {
    (upstream.as_str() == GATEWAY).then(|| GATEWAY_MODEL.into())
}

pub(crate) fn helper(top: &Section, usual: PathBuf) -> Result<PathBuf, ConfigError> {
    Ok(top.path("FX_HELPER_PROGRAM")?.unwrap_or(usual))
}

fn listen(top: &Section) -> Result<SocketAddr, ConfigError> {
    let port = top.number("PORT", 0..=65535)?.map(|port| SocketAddr::from(([0, 0, 0, 0], port as u16)));
    let Some(text) = top.text("FX_LISTEN")? else { return Ok(port.unwrap_or(([127, 0, 0, 1], 8787).into())) };
    let address = match text.strip_prefix(':') {
        Some(port) if !port.contains(':') => format!("0.0.0.0:{port}"),
        _ if text.parse::<u16>().is_ok() => format!("127.0.0.1:{text}"),
        _ => text.trim_start_matches("http://").trim_end_matches('/').to_owned(),
    };
    let found = address.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| top.error("FX_LISTEN", "expected an address and a port, such as 127.0.0.1:8787"))
}

fn runs(top: &Section, upstream: &Url) -> Result<run::Settings, ConfigError> {
    let hosted = [("auto", HostedTools::Auto), ("always", HostedTools::Always), ("requested", HostedTools::Requested)];
    let policies = [
        ("auto", FetchPolicy::Auto),
        ("any", FetchPolicy::Any),
        ("seen", FetchPolicy::Seen),
        ("off", FetchPolicy::Off),
    ];
    Ok(run::Settings {
        default_model: top.text("DEFAULT_MODEL")?.or_else(|| default_model(upstream)),
        instructions: top.text("FX_INSTRUCTIONS")?,
        strategy: top.choice("FX_STRATEGY", &Strategy::CHOICES)?.unwrap_or_default(),
        cites_unmarked: top.flag("FX_CITE_UNMARKED")?.unwrap_or(true),
        max_steps: top.number("MAX_AGENT_STEPS", 1..=1000)?.unwrap_or(24) as u32,
        max_tokens: top.number("FX_MAX_RUN_TOKENS", 1..=1 << 40)?.unwrap_or(200_000),
        max_time: Duration::from_secs(top.number("FX_MAX_RUN_SECONDS", 1..=DAY)?.unwrap_or(280)),
        max_concurrent: top.size("FX_MAX_CONCURRENT_RUNS", 1..=10_000_000)?.unwrap_or(10_000),
        hosted_tools: top.choice("FX_HOSTED_TOOLS", &hosted)?.unwrap_or(HostedTools::Auto),
        mcp_servers: mcp::read(top)?,
        fetch_policy: top.choice("FX_FETCH_POLICY", &policies)?.unwrap_or(FetchPolicy::Auto),
    })
}

/// A public pass-through server keeps strangers' prompts only if it is told to.
fn store(top: &Section, data_folder: Option<&Path>, stores_by_default: bool) -> Result<store::Settings, ConfigError> {
    let name = "FX_DATABASE_URL";
    let text = top.text(name)?.unwrap_or_else(|| if stores_by_default { "sqlite" } else { "none" }.into());
    let (scheme, rest) = text.split_once(':').unwrap_or((&text, ""));
    let location = match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//").unwrap_or(rest)) {
        ("none", "") => None,
        ("sqlite", "") => {
            let folder =
                data_folder.ok_or_else(|| top.error("FX_DATA_DIR", "this user has no data folder, so name one"))?;
            Some(store::Location::Sqlite(folder.join("fx.sqlite")))
        }
        ("sqlite", path) => Some(store::Location::Sqlite(top.resolve(name, path))),
        ("postgres" | "postgresql", _) => Some(store::Location::Postgres(text.as_str().into())),
        _ => return Err(top.error(name, "expected sqlite, sqlite:PATH, postgres://… or none")),
    };
    Ok(store::Settings { location, retention: retention(top, "FX_RETENTION_DAYS", "FX_RETENTION_SECONDS")? })
}

fn retention(section: &Section, in_days: &str, in_seconds: &str) -> section::Read<Duration> {
    let days = section.number(in_days, 1..=36_500)?.map(|days| days * DAY);
    Ok(section.number(in_seconds, 1..=36_500 * DAY)?.or(days).map(Duration::from_secs))
}
