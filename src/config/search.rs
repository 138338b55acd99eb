use url::Url;

use super::section::Section;
use super::{ConfigError, GATEWAY_MODEL};
use crate::tools::web::{Billing, Provider, ProviderSettings, Settings};

pub fn variable(provider: &str, part: &str) -> String {
    format!("FX_SEARCH_{}_{part}", provider.to_ascii_uppercase())
}

pub fn read(top: &Section, upstream: &Url) -> Result<Settings, ConfigError> {
    // A provider may stay configured while it is not on the list.
    for name in Provider::names() {
        top.secret(&variable(name, "KEY"))?;
        top.url(&variable(name, "URL"))?;
    }
    let (mut first_key, mut first_url) = (top.secret("SEARCH_API_KEY")?, top.url("SEARCH_BASE_URL")?);
    let names: Vec<String> = top.list("SEARCH_PROVIDER")?.unwrap_or_else(|| vec!["ddg".into()]);
    let is_off = matches!(&names[..], [only] if only.eq_ignore_ascii_case("none"));

    let mut providers = Vec::new();
    for name in names.iter().filter(|_| !is_off) {
        let provider: Provider = name.parse().map_err(|why| top.error("SEARCH_PROVIDER", why))?;
        let lacks = |what: &str, part: &str, for_first: &str| {
            let or_first = if providers.is_empty() { format!("{for_first} or ") } else { String::new() };
            top.error(
                "SEARCH_PROVIDER",
                format_args!("{} needs {what}: set {or_first}{}", provider.name, variable(provider.name, part)),
            )
        };
        let [own_key, own_url] = ["KEY", "URL"].map(|part| variable(provider.name, part));
        let (key, url) = (top.secret(&own_key)?, top.url(&own_url)?);
        let key_variable = if providers.is_empty() && key.is_none() { "SEARCH_API_KEY".into() } else { own_key };
        let url_variable = if providers.is_empty() && url.is_none() { "SEARCH_BASE_URL".into() } else { own_url };
        let key = key.or(first_key.take()).filter(|_| provider.billing != Billing::Free);
        let url = url.or(first_url.take()).or_else(|| Url::parse(provider.origin?).ok());
        let base_url = url.ok_or_else(|| lacks("its address", "URL", "SEARCH_BASE_URL"))?;
        // The request's key is the upstream's, and goes nowhere else.
        let uses_requests_key = provider.billing == Billing::Gateway && base_url.origin() == upstream.origin();
        if key.is_none() && provider.billing != Billing::Free && !uses_requests_key {
            return Err(lacks("a key", "KEY", "SEARCH_API_KEY"));
        }
        providers.push(ProviderSettings { provider, base_url, key, url_variable, key_variable });
    }
    Ok(Settings {
        providers,
        gateway_model: top.text("FX_SEARCH_GATEWAY_MODEL")?.unwrap_or_else(|| GATEWAY_MODEL.into()),
    })
}
