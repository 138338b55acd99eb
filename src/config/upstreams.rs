//! The default upstream, `[upstreams.NAME]` and `[models.NAME]`.

use std::time::Duration;

use http::HeaderMap;
use secrecy::ExposeSecret;
use url::Url;

use super::section::{Read, Section};
use super::{ConfigError, DAY, GATEWAY};
use crate::net;
use crate::run::EXTRACTIVE;
use crate::upstream::{Dialect, ModelSettings, Prices, ProtocolName, RoutingSettings, Settings};
use crate::util::strategy::Strategy;

const MAX_TRIES: usize = 16;

pub fn default_upstream(top: &Section) -> Result<Settings, ConfigError> {
    let name = "FX_GATEWAY_BASE_URL";
    let url = top.url(name)?.map_or_else(|| Url::parse(GATEWAY), Ok).map_err(|why| top.error(name, why))?;
    Ok(Settings {
        context_tokens: window(top, "FX_CONTEXT_TOKENS")?,
        ..server(top, url, "FX_UPSTREAM_", Duration::from_secs(240))?
    })
}

/// What any upstream has. Its settings begin with `prefix`.
fn server(section: &Section, url: Url, prefix: &str, usual_timeout: Duration) -> Result<Settings, ConfigError> {
    let name =
        |key: &str| if prefix.is_empty() { key.to_owned() } else { format!("{prefix}{}", key.to_ascii_uppercase()) };
    let protocol = section.choice(&name("protocol"), &ProtocolName::CHOICES)?.unwrap_or_default();
    let dialect = section.text(&name("dialect"))?.map(|text| Dialect::named(&text));
    let dialect = dialect.transpose().map_err(|why| section.error(&name("dialect"), why))?;
    Ok(Settings {
        name: None,
        base_url: models_base_url(url, protocol, dialect),
        protocol,
        key: None,
        headers: HeaderMap::new(),
        models: Vec::new(),
        dialect,
        context_tokens: None,
        idle_timeout: section.number(&name("idle_seconds"), 1..=DAY)?.map_or(usual_timeout, Duration::from_secs),
    })
}

fn models_base_url(url: Url, protocol: ProtocolName, dialect: Option<&Dialect>) -> Url {
    let route = format!("/{}", protocol.protocol().path());
    let is_whole = url.path().trim_end_matches('/').ends_with(&route);
    // Another address for a vendor is a proxy with paths of its own, unless the vendor gives each customer a host.
    let dialect = dialect.filter(|named| named.has_host_per_customer()).unwrap_or_else(|| Dialect::of(&url));
    let base = below(url, &route, dialect.base_path);
    // Anthropic's SDKs add the version themselves, so other servers of that protocol are documented without it.
    let lacks_version = protocol == ProtocolName::Anthropic && !is_whole && !base.path().ends_with("/v1");
    if lacks_version { net::append_path(&base, "v1") } else { base }
}

/// People also give a server's bare origin, or the whole URL of the `route` that they want.
pub fn base_url(url: Url, route: &str) -> Url {
    let usual_path = Dialect::of(&url).base_path;
    below(url, route, usual_path)
}

fn below(mut url: Url, route: &str, usual_path: &str) -> Url {
    let path = url.path().trim_end_matches('/');
    let lacks_only_version = usual_path.strip_suffix("/v1") == Some(path);
    let path = if path.is_empty() || lacks_only_version { usual_path } else { path.trim_end_matches(route) }.to_owned();
    url.set_path(&path);
    url
}

fn window(section: &Section, name: &str) -> Read<u64> {
    section.number(name, 256..=100_000_000)
}

pub fn routing(top: &Section, default: &Settings) -> Result<RoutingSettings, ConfigError> {
    let mut routing = RoutingSettings::default();
    for (name, table) in top.named_tables("upstreams")? {
        let upstream = named_upstream(name, &table, default.idle_timeout)?;
        for other in &routing.upstreams {
            let is_taken = |pattern: &&String| other.models.iter().any(|own| own.eq_ignore_ascii_case(pattern));
            if let Some(pattern) = upstream.models.iter().find(is_taken) {
                return Err(
                    table.error("models", format_args!("'{pattern}' is in {} too", other.setting("", "models")))
                );
            }
        }
        routing.upstreams.push(upstream);
    }
    let tables = top.named_tables("models")?;
    routing.models = tables.iter().map(|(name, table)| model(name, table)).collect::<Result<_, _>>()?;
    for ((_, table), model) in tables.iter().zip(&routing.models) {
        let is_alias = |name: &&String| {
            routing.models.iter().any(|other| other.name.eq_ignore_ascii_case(name) && other.is_alias())
        };
        if let Some(alias) = model.tries.iter().find(is_alias) {
            return Err(table.error("try", format_args!("'{alias}' is itself a list of models, so list those")));
        }
    }
    Ok(routing)
}

fn named_upstream(name: String, table: &Section, usual_timeout: Duration) -> Result<Settings, ConfigError> {
    let (url, key, models) = (table.url("url")?, table.secret_or_variable("key")?, table.list::<String>("models")?);
    let (headers, context_tokens) = (headers(table)?, window(table, "context_tokens")?);
    let server = url.map(|url| server(table, url, "", usual_timeout)).transpose()?;
    ["protocol", "dialect", "idle_seconds"].into_iter().try_for_each(|key| table.text(key).map(drop))?;
    table.finish()?;
    let server = server.ok_or_else(|| table.error("url", "every upstream needs one"))?;
    let models = models.filter(|models| !models.is_empty());
    let models =
        models.ok_or_else(|| table.error("models", "list the models that it serves, such as [\"claude-*\"]"))?;
    if let Some(service) = Dialect::public_service_at(&server.base_url) {
        if key.is_none() && headers.is_empty() {
            return Err(table.error(
                "key",
                format_args!("{} needs one, or key_env. No caller's token is sent there", service.name),
            ));
        }
        if let Some(vendor) =
            key.as_ref().and_then(|key| Dialect::of_key(key.expose_secret())).filter(|vendor| *vendor != service)
        {
            return Err(table
                .error("key", format_args!("it is for {}, and url would send it to {}", vendor.name, service.name)));
        }
    }
    Ok(Settings { name: Some(name), key, headers, models, context_tokens, ..server })
}

fn headers(table: &Section) -> Result<HeaderMap, ConfigError> {
    let header = |(name, value): (String, String)| {
        net::extra_header(&name, &value)
            .map_err(|why| table.error("headers", format_args!("'{}' {why}", name.escape_debug())))
    };
    table.pairs("headers")?.into_iter().map(header).collect()
}

fn model(name: &str, table: &Section) -> Result<ModelSettings, ConfigError> {
    let model = ModelSettings {
        name: name.to_owned(),
        tries: table.list("try")?.unwrap_or_else(|| vec![name.to_owned()]),
        strategy: table.choice("strategy", &Strategy::CHOICES)?,
        context_tokens: window(table, "context_tokens")?,
        prices: prices(table)?,
    };
    table.finish()?;
    if !(1..=MAX_TRIES).contains(&model.tries.len()) {
        return Err(table.error("try", format_args!("expected from 1 to {MAX_TRIES} models")));
    }
    if model.tries.iter().chain([&model.name]).any(|name| name == EXTRACTIVE) {
        return Err(table.error("try", format_args!("{EXTRACTIVE} is built in, and no upstream's model")));
    }
    Ok(model)
}

fn prices(table: &Section) -> Read<Prices> {
    let (cached, written) = (table.dollars("cached_price")?, table.dollars("cache_write_price")?);
    match (table.dollars("input_price")?, table.dollars("output_price")?, cached.or(written)) {
        (Some(input), Some(output), _) => Ok(Some(Prices {
            input,
            output,
            cached_input: cached.unwrap_or(input),
            cache_write: written.unwrap_or(input),
        })),
        (None, None, None) => Ok(None),
        (input, ..) => Err(table.error(
            if input.is_none() { "input_price" } else { "output_price" },
            "a model with prices needs both input_price and output_price",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_works_as_its_vendor_shows_it() {
        let cases = [
            (ProtocolName::Chat, "http://127.0.0.1:8000", "/v1"),
            (ProtocolName::Chat, "https://openrouter.ai", "/api/v1"),
            (ProtocolName::Chat, "https://acme.openai.azure.com/", "/openai/v1"),
            (ProtocolName::Responses, "https://acme.services.ai.azure.com/openai", "/openai/v1"),
            (ProtocolName::Responses, "https://api.openai.com/v1/responses", "/v1"),
            (ProtocolName::Anthropic, "https://api.anthropic.com", "/v1"),
            (ProtocolName::Anthropic, "https://api.deepseek.com/anthropic/", "/anthropic/v1"),
            (ProtocolName::Anthropic, "https://a.test/claude/messages", "/claude"),
        ];
        for (protocol, url, path) in cases {
            assert_eq!(models_base_url(url.parse().unwrap(), protocol, None).path(), path, "{url}");
        }
    }
}
