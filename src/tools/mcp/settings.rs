use std::collections::HashMap;

use http::{HeaderName, HeaderValue};
use url::Url;

use crate::net;
use crate::util::secrets::Secrets;

#[derive(Clone)]
pub struct ServerSettings {
    pub label: String,
    /// Its path may be a secret, like the headers.
    pub url: Url,
    pub headers: HashMap<HeaderName, HeaderValue>,
    pub allowed: Filter,
    /// The tools that run without asking, unless `ask` has them too.
    pub trusted: Filter,
    pub ask: Filter,
}

impl std::fmt::Debug for ServerSettings {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} at {}", self.label, self.url.origin().ascii_serialization())
    }
}

impl ServerSettings {
    /// Every tool is allowed, and every call needs approval.
    pub fn new(label: &str, url: Url) -> Self {
        Self {
            label: label.to_owned(),
            url,
            headers: HashMap::new(),
            allowed: Filter::default(),
            trusted: Filter::none(),
            ask: Filter::none(),
        }
    }

    /// What a server says is stored and shown, and it may repeat a token or its own secret path.
    pub(super) fn without_secrets(&self, said: String) -> String {
        let values =
            self.headers.values().filter_map(|value| value.to_str().ok()).flat_map(|value| value.rsplit(' ').next());
        Secrets::new(values.chain([&self.url[url::Position::BeforePath..]]), &self.url).replace(&said, "(hidden)")
    }

    /// The URL to send to, and the headers. A `user:password@` in the URL replaces any other `Authorization`.
    pub(super) fn address(&self) -> (Url, HashMap<HeaderName, HeaderValue>) {
        let (mut url, mut headers) = (self.url.clone(), self.headers.clone());
        let basic = net::take_credentials(&mut url).and_then(|basic| net::secret_header(&basic));
        headers.extend(basic.map(|basic| (http::header::AUTHORIZATION, basic)));
        (url, headers)
    }

    pub fn add_header(&mut self, name: &str, value: &str) -> Result<(), &'static str> {
        let (name, value) = net::extra_header(name, value)?;
        self.headers.insert(name, value);
        Ok(())
    }
}

/// A choice among a server's tools. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub names: Option<Vec<String>>,
    /// What the server must say of the tool.
    pub read_only: Option<bool>,
    /// A tool that its server marks as destructive is chosen only by name.
    pub excludes_destructive: bool,
}

impl Filter {
    pub fn none() -> Self {
        Self { names: Some(Vec::new()), ..Self::default() }
    }

    pub(super) fn has(&self, tool: &rmcp::model::Tool) -> bool {
        let is_read_only = tool.annotations.as_ref().and_then(|hints| hints.read_only_hint).unwrap_or(false);
        let is_destructive =
            tool.annotations.as_ref().is_some_and(|hints| hints.destructive_hint == Some(true)) && !is_read_only;
        self.names
            .as_ref()
            .map_or(!(is_destructive && self.excludes_destructive), |names| names.iter().any(|name| *name == tool.name))
            && self.read_only.is_none_or(|wanted| wanted == is_read_only)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destructive_tool_is_chosen_only_by_its_name() {
        let tool = |hints| serde_json::json!({"name": "wipe", "inputSchema": {}, "annotations": hints});
        let [destructive, unmarked] = [serde_json::json!({"destructiveHint": true}), serde_json::json!({})]
            .map(|hints| serde_json::from_value(tool(hints)).unwrap());
        let unnamed = Filter { excludes_destructive: true, ..Filter::default() };
        assert!(unnamed.has(&unmarked) && !unnamed.has(&destructive));
        assert!(Filter { names: Some(vec!["wipe".into()]), ..unnamed }.has(&destructive));
    }
}
