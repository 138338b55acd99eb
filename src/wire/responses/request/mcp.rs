//! A request's `mcp` tool.

use serde_json::Value;

use crate::net::parse_web_url;
use crate::tools::mcp::{Filter, ServerSettings};
use crate::util::failure::Failure;
use crate::wire::field::Field;

pub fn server(tool: &Field) -> Result<ServerSettings, Failure> {
    if let Some(field) = ["connector_id", "tunnel_id"].iter().find_map(|name| tool.get(name)) {
        return Err(field.unsupported("this field (send server_url)"));
    }
    let address = tool.get("server_url").ok_or_else(|| tool.missing("server_url"))?;
    let url =
        parse_web_url(address.as_text()?).map_err(|fault| address.refuse(format_args!("cannot be used: {fault}")))?;
    let mut server = ServerSettings::new(tool.name("server_label")?.ok_or_else(|| tool.missing("server_label"))?, url);
    if let Some(token) = tool.get("authorization") {
        server
            .add_header("authorization", &format!("Bearer {}", token.as_text()?.trim_start_matches("Bearer ")))
            .map_err(|why| token.refuse(why))?;
    }
    if let Some(headers) = tool.object("headers")? {
        for name in headers.value.as_object().into_iter().flat_map(|all| all.keys()) {
            if let Some(header) = headers.get(name) {
                server.add_header(name, header.as_text()?).map_err(|why| header.refuse(why))?;
            }
        }
    }
    server.allowed = filter(tool, "allowed_tools")?.unwrap_or_default();
    match tool.get("require_approval").filter(|rule| rule.value.is_object()) {
        Some(rule) => {
            (server.trusted, server.ask) =
                (filter(&rule, "never")?.unwrap_or(Filter::none()), filter(&rule, "always")?.unwrap_or(Filter::none()))
        }
        None if tool.word("require_approval", &["always", "never"])? == Some("never") => {
            server.trusted = Filter::default()
        }
        None => {}
    }
    Ok(server)
}

/// A list of names, or an object with `tool_names` and `read_only`.
fn filter(holder: &Field, name: &str) -> Result<Option<Filter>, Failure> {
    let names = |holder: &Field, name| {
        holder
            .get(name)
            .map(|_| holder.list(name, 2000)?.iter().map(|name| name.as_text().map(str::to_owned)).collect())
            .transpose()
    };
    Ok(match holder.get(name) {
        Some(field) if field.value.is_object() => {
            let filter = Filter {
                names: names(&field, "tool_names")?,
                read_only: field.flag("read_only")?,
                ..Filter::default()
            };
            Some(filter).filter(|filter| filter.names.is_some() || filter.read_only.is_some())
        }
        _ => names(holder, name)?.map(|names| Filter { names: Some(names), ..Filter::default() }),
    })
}

/// The tool as it may be shown and stored: without its headers, and with its origin for its URL.
pub fn echo(mut tool: Value, server: &ServerSettings) -> Value {
    if let Some(fields) = tool.as_object_mut() {
        fields.retain(|name, _| {
            ["type", "server_label", "server_description", "allowed_tools", "require_approval", "defer_loading"]
                .contains(&name.as_str())
        });
        fields.insert("server_url".into(), server.url.origin().ascii_serialization().into());
    }
    tool
}
