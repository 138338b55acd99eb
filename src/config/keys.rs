use std::num::NonZeroU32;

use secrecy::ExposeSecret;
use unicode_normalization::UnicodeNormalization;

use super::ConfigError;
use super::section::{Read, Section};
use crate::access::{KeySettings, PublicKeyLimits, Settings};
use crate::knowledge::{self, DEFAULT_NAME};
use crate::util::strategy::Strategy;
use crate::util::{dates, ids};

const PUBLIC_KEY_SETTINGS: &[&str] = &["max_input_chars", "requests_per_minute_per_address"];
const DEFAULT_RATE_PER_ADDRESS: NonZeroU32 = NonZeroU32::new(10).expect("it is not 0");

pub fn read(top: &Section) -> Result<Settings, ConfigError> {
    if top.is_empty("PROXY_API_KEY") {
        return Err(top.error(
            "PROXY_API_KEY",
            "it is set but empty, which would leave the server with no key. Give it one, or unset it",
        ));
    }
    let plain = top.secret("PROXY_API_KEY")?.map(|key| KeySettings {
        name: "default".into(),
        digests: vec![ids::digest(key.expose_secret())],
        is_admin: true,
        ..KeySettings::default()
    });
    let mut keys = Vec::from_iter(plain);
    for (_, table) in top.tables("keys")? {
        let key = key(&table)?;
        if keys
            .iter()
            .any(|other| other.name == key.name || other.digests.iter().any(|digest| key.digests.contains(digest)))
        {
            return Err(table
                .error("name", "another key has the same name or the same secret (PROXY_API_KEY is named 'default')"));
        }
        keys.push(key);
    }
    let range = |text: &String| crate::net::parse_range(text);
    let proxies =
        top.list::<String>("FX_TRUSTED_PROXIES")?.unwrap_or_default().iter().map(range).collect::<Option<_>>();
    Ok(Settings {
        keys,
        upstream_key: top.secret("AI_GATEWAY_API_KEY")?,
        allow_open: top.flag("FX_ALLOW_OPEN")?.unwrap_or(false),
        allowed_hosts: top
            .list::<String>("FX_ALLOWED_HOSTS")?
            .unwrap_or_default()
            .iter()
            .map(|host| host_name(host))
            .collect(),
        trusted_proxies: proxies.ok_or_else(|| top.error("FX_TRUSTED_PROXIES", "expected addresses or CIDR ranges"))?,
    })
}

/// People also write a whole address, with its scheme and port.
fn host_name(written: &str) -> String {
    let url = crate::net::parse_web_url(written).ok();
    url.as_ref().and_then(url::Url::host_str).unwrap_or(written).trim_end_matches('.').to_owned()
}

fn key(table: &Section) -> Result<KeySettings, ConfigError> {
    let rate = |name| table.number(name, 1..=1_000_000).map(|rate| rate.and_then(|rate| NonZeroU32::new(rate as u32)));
    let (name, digests) = (table.text("name")?, digests(table)?);
    let public_limits = PublicKeyLimits {
        max_input_chars: table.size("max_input_chars", 1..=1 << 24)?.unwrap_or(8000),

        requests_per_minute_per_address: rate("requests_per_minute_per_address")?.unwrap_or(DEFAULT_RATE_PER_ADDRESS),
    };
    let mut key = KeySettings {
        requests_per_minute: rate("requests_per_minute")?,
        tokens_per_day: table.number("tokens_per_day", 1..=1 << 60)?,
        dollars_per_month: table.dollars("dollars_per_month")?,
        expires_at: expiry(table)?,
        model: table.text("model")?,
        base: table.text("kb")?,
        instructions: table.text("instructions")?,
        steps: table.number("steps", 2..=1000)?.map(|steps| steps as u32),
        max_output_tokens: table.number("max_output_tokens", 16..=1 << 24)?,
        stored_bytes: table.number("stored_bytes", 0..=1 << 60)?,
        concurrent_runs: table.size("concurrent_runs", 1..=1_000_000)?,
        models: table.list("models")?,
        tools: table.list("tools")?,
        origins: table
            .list::<String>("origins")?
            .map(|origins| origins.iter().map(|origin| origin.trim_end_matches('/').to_owned()).collect()),
        strategy: table.choice("strategy", &Strategy::CHOICES)?,
        is_admin: table.flag("admin")?.unwrap_or(false),
        stores_nothing: table.flag("store")? == Some(false),
        records_questions: table.flag("insights")?.unwrap_or(false),
        retention: super::retention(table, "retention_days", "retention_seconds")?,
        public: table.flag("public")?.unwrap_or(false).then_some(public_limits),
        knowledge: table.list("knowledge")?,
        digests,
        ..KeySettings::default()
    };
    // A misspelt key is the likelier cause of whatever else is missing.
    table.finish()?;

    // Stored responses follow the name, so it must not depend on how an editor wrote its accents.
    key.name = name.map(|name| name.nfc().collect::<String>()).filter(|name| is_key_name(name)).ok_or_else(|| {
        table.error("name", "every key needs a name, of letters, digits, spaces, '-', '_', '.' and '@'")
    })?;
    if key.digests.is_empty() {
        return Err(table.error("key", "set key, key_sha256 or key_env"));
    }
    check_public(table, &mut key)?;
    if key.public.is_none() && key.model.as_ref().is_some_and(|model| !key.allows_model(model)) {
        return Err(table.error("model", "it is not among the key's models"));
    }
    if key.base.as_ref().is_some_and(|base| !key.allows_base(base)) {
        return Err(table.error("kb", "it is not among the key's knowledge"));
    }
    Ok(key)
}

/// Of all its secrets, however each is given.
fn digests(table: &Section) -> Result<Vec<String>, ConfigError> {
    let mut digests = Vec::new();
    for secret in table.texts("key")? {
        digests.push(ids::digest(table.checked_secret("key", secret)?.expose_secret()));
    }
    for variable in table.texts("key_env")? {
        let unset = || table.error("key_env", "the variable that it names is not set");
        digests
            .push(ids::digest(table.variables.get(&variable).filter(|secret| !secret.is_empty()).ok_or_else(unset)?));
    }
    for digest in table.texts("key_sha256")? {
        if digest.len() != 64 || !digest.chars().all(|c| c.is_ascii_hexdigit()) {
            return Err(table.error("key_sha256", "expected 64 hexadecimal digits"));
        }
        digests.push(digest.to_ascii_lowercase());
    }
    Ok(digests)
}

fn expiry(table: &Section) -> Read<i64> {
    let expected =
        || table.error("expires", "expected a date such as 2027-03-01, or a time such as 2027-03-01T12:00:00Z");
    table.text("expires")?.map(|text| Ok(dates::parse(&text).ok_or_else(expected)?.start)).transpose()
}

pub fn is_key_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_alphanumeric() || " -_.@".contains(c))
}

fn check_public(table: &Section, key: &mut KeySettings) -> Result<(), ConfigError> {
    if key.public.is_none() {
        let misplaced = PUBLIC_KEY_SETTINGS.iter().find(|name| table.text(name).is_ok_and(|text| text.is_some()));
        return misplaced
            .map_or(Ok(()), |name| Err(table.error(name, "only a key with public = true has this setting")));
    }
    if key.is_admin {
        return Err(table.error("admin", "a public key cannot be an admin"));
    }
    if key.tokens_per_day.is_none() {
        return Err(table.error("tokens_per_day", "a public key must have it"));
    }
    if key.knowledge.as_ref().is_some_and(|names| names.len() != 1) {
        return Err(table.error("knowledge", "a public key has one knowledge base"));
    }
    match key.models.as_deref() {
        None => {}
        Some([only]) if !only.contains('*') => key.model = key.model.take().or_else(|| Some(only.clone())),
        Some(_) => return Err(table.error("models", "a public key has one model: set model")),
    }
    key.base = key.base.take().or_else(|| key.knowledge.as_ref()?.first().cloned()).or(Some(DEFAULT_NAME.into()));
    key.steps.get_or_insert(6);
    key.max_output_tokens.get_or_insert(8000);
    Ok(())
}

pub fn check_without_database(access: &Settings) -> Result<(), ConfigError> {
    for key in &access.keys {
        let needs = [
            ("tokens_per_day", key.tokens_per_day.is_some()),
            ("dollars_per_month", key.dollars_per_month.is_some()),
            ("insights", key.records_questions),
        ];
        if let Some((setting, _)) = needs.iter().find(|(_, is_set)| *is_set) {
            return Err(ConfigError(format!(
                "FX_DATABASE_URL: the key '{}' has {setting}, which needs a database",
                key.name
            )));
        }
    }
    Ok(())
}

pub fn check_bases(access: &Settings, knowledge: &knowledge::Settings) -> Result<(), ConfigError> {
    // A pattern, an AEM site's URL and an MCP tool cannot be checked yet.
    let is_plain = |name: &&String| !name.contains(['*', '/']) && !name.starts_with("mcp__");
    for key in &access.keys {
        let base = key
            .knowledge
            .iter()
            .flatten()
            .filter(is_plain)
            .find(|name| !knowledge.named.iter().any(|base| base.name.eq_ignore_ascii_case(name)));
        let tool = key
            .tools
            .iter()
            .flatten()
            .filter(is_plain)
            .find(|name| crate::run::hosted_tool_name(&name.to_lowercase()).is_none());
        if let Some(name) = base.or(tool) {
            return Err(ConfigError(format!(
                "the key '{}' allows '{name}', which is no knowledge base or tool of this server",
                key.name
            )));
        }
    }
    let lacks_base = |key: &&KeySettings| {
        key.base.as_ref().is_some_and(|name| !knowledge.named.iter().any(|base| base.name.eq_ignore_ascii_case(name)))
    };
    access.keys.iter().find(lacks_base).map_or(Ok(()), |key| {
        Err(ConfigError(match key.public {
            Some(_) => format!(
                "the public key '{}' has no knowledge base: set its knowledge to the name of one, or set FX_KB",
                key.name
            ),
            None => format!("the kb of the key '{}' is no knowledge base of this server", key.name),
        }))
    })
}
