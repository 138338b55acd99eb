use secrecy::ExposeSecret;

use super::ConfigError;
use super::section::Section;
use crate::tools::mcp::{Filter, ServerSettings};

/// The operator chose these servers, so their calls need no approval.
pub fn read(top: &Section) -> Result<Vec<ServerSettings>, ConfigError> {
    let server = |(label, table): (String, Section)| {
        let (url, token, names) = (table.url("url")?, table.secret_or_variable("token")?, table.list("allowed_tools")?);
        let header = table.text("token_header")?;
        table.finish()?;
        let url = url.ok_or_else(|| table.error("url", "every MCP server needs one"))?;
        let mut server = ServerSettings {
            allowed: Filter { names, read_only: None, excludes_destructive: true },
            trusted: Filter::default(),
            ..ServerSettings::new(&label, url)
        };
        let added = match (token.as_ref().map(ExposeSecret::expose_secret), header) {
            (Some(token), Some(header)) => server.add_header(&header, token),
            (Some(token), None) => server.add_header("authorization", &format!("Bearer {token}")),
            (None, _) => Ok(()),
        };
        added.map(|()| server).map_err(|why| table.error("token_header", format_args!("it {why}")))
    };
    top.tables("mcp")?.into_iter().map(server).collect()
}
