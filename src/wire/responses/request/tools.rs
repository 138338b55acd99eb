//! A request's `tools` and `tool_choice`.

use std::collections::HashMap;

use serde_json::Value;

use super::client_tools::{self, MAX_TOOLS};
use crate::knowledge::BaseChoice;
use crate::tools::mcp;
use crate::tools::tool_search::{self, ToolGroup};
use crate::transcript::ClientTool;
use crate::transcript::ToolDeclaration;
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::field::Field;
use crate::wire::options::web_options;
use crate::wire::request::{FileSearch, RunRequest, ToolChoice, ToolName};
use crate::wire::stores;

const MAX_MCP_SERVERS: usize = 16;
const MAX_STORES: usize = 20;

#[derive(Default)]
pub struct Tools {
    /// The position of each client tool in the run's list, by the name that the model is given.
    positions: HashMap<String, usize>,
    pub echo: Vec<Value>,
    pub has_file_search: bool,
}

pub fn read(body: &Field, run: &mut RunRequest) -> Result<Tools, Failure> {
    let mut tools = Tools::default();
    for tool in body.list("tools", MAX_TOOLS)? {
        let echo = tools.add(&tool, None, run)?;
        tools.echo.push(echo);
    }
    let items = body.value["input"].as_array().into_iter().flatten().enumerate();
    for (at, value) in items.filter(|(_, item)| item["type"] == "additional_tools") {
        for tool in (Field { value, path: format!("input[{at}]") }).list("tools", MAX_TOOLS)? {
            tools.add(&tool, None, run)?;
        }
    }
    tools.read_choice(body, run)?;
    Ok(tools)
}

impl Tools {
    /// Gives the tool as the Response repeats it.
    fn add(&mut self, tool: &Field, namespace: Option<&str>, run: &mut RunRequest) -> Result<Value, Failure> {
        let kind = tool.required_text("type")?;
        let mut echo = without_nulls(tool.value);
        run.declares_tools = true;
        if let Some(own) = client_tools::read(tool, namespace)? {
            self.add_client_tool(own, run).map_err(|why| tool.refuse(why))?;
            if kind == "function" {
                for name in ["description", "parameters", "strict"] {
                    echo[name] = tool.value[name].clone();
                }
            }
            return Ok(echo);
        }
        match kind {
            "namespace" if namespace.is_none() => {
                let name = tool.name("name")?.ok_or_else(|| tool.missing("name"))?;
                for inner in tool.list("tools", MAX_TOOLS)? {
                    self.add(&inner, Some(name), run)?;
                }
                let description = tool.text("description")?.unwrap_or_default();
                echo["description"] = description.into();
                run.tool_groups.push(ToolGroup { name: name.to_owned(), description: description.to_owned() });
            }
            "mcp" => {
                let server = super::mcp::server(tool)?;
                if run.mcp_servers.len() == MAX_MCP_SERVERS
                    || run.mcp_servers.iter().any(|other| other.label == server.label)
                {
                    return Err(tool.refuse(format_args!(
                        "must have a server_label of its own, among at most {MAX_MCP_SERVERS} servers"
                    )));
                }
                if tool.flag("defer_loading")? == Some(true) {
                    let description = tool.text("server_description")?.unwrap_or_default().to_owned();
                    run.tool_groups.push(ToolGroup { name: mcp::namespace(&server.label), description });
                }
                echo = super::mcp::echo(echo, &server);
                run.mcp_servers.push(server);
            }
            "file_search" => {
                self.has_file_search = true;
                file_search(tool, run)?;
            }
            "tool_search" => run.hosts_tool_search = true,
            _ if kind.starts_with("web_search") => {
                run.web = Some(web_options(tool)?);
                echo["type"] =
                    if kind.starts_with("web_search_preview") { "web_search_preview" } else { "web_search" }.into();
                if echo["user_location"].is_object() {
                    echo["user_location"]["type"] = "approximate".into();
                }
            }
            _ => return Err(tool.get("type").unwrap_or(tool.clone()).unsupported(&format!("the tool type '{kind}'"))),
        }
        Ok(echo)
    }

    /// Of two with one name, the later wins.
    fn add_client_tool(&mut self, tool: ClientTool, run: &mut RunRequest) -> Result<(), String> {
        match self.positions.get(tool.flat_name()) {
            Some(at) => run.client_tools[*at] = tool.into(),
            None if run.client_tools.len() == MAX_TOOLS => {
                return Err(format!("is past the limit of {MAX_TOOLS} tools"));
            }
            None => {
                self.positions.insert(tool.flat_name().to_owned(), run.client_tools.len());
                run.client_tools.push(tool.into());
            }
        }
        Ok(())
    }

    fn read_choice(&self, body: &Field, run: &mut RunRequest) -> Result<(), Failure> {
        run.tool_choice = match body.get("tool_choice").filter(|choice| choice.value.is_object()) {
            None => ToolChoice::from_word(body.word("tool_choice", ToolChoice::WORDS)?),
            Some(choice) if choice.value["type"] == "allowed_tools" => {
                let listed = choice
                    .list("tools", MAX_TOOLS)?
                    .iter()
                    .map(|tool| self.names(tool, run))
                    .collect::<Result<Vec<_>, _>>()?;
                run.only_tools = Some(listed.concat());
                ToolChoice::from_word(choice.word("mode", &["auto", "required"])?)
            }
            Some(choice) => self.names(&choice, run)?.pop().map_or(ToolChoice::Required, ToolChoice::Named),
        };
        Ok(())
    }

    /// The tools that a reference means.
    fn names(&self, reference: &Field, run: &RunRequest) -> Result<Vec<ToolName>, Failure> {
        let kind = reference.required_text("type")?;
        match kind {
            "file_search" => return Ok(vec![ToolName::Knowledge]),
            "mcp" => {
                let (server, name) =
                    (reference.required_text("server_label")?.to_owned(), reference.name("name")?.map(str::to_owned));
                return Ok(vec![ToolName::Remote { server, name }]);
            }
            "shell" | "local_shell" | "apply_patch" | tool_search::NAME => {
                return Ok(vec![ToolName::Client(kind.into())]);
            }
            "function" | "custom" | "namespace" => {}
            _ if kind.starts_with("web_search") => return Ok(vec![ToolName::Web]),
            _ => return Err(reference.unsupported(&format!("the tool type '{kind}'"))),
        }
        let (name, namespace) = (reference.required_text("name")?, reference.name("namespace")?);
        let flat = ToolDeclaration::flat_name(namespace, name);
        let is_meant = |tool: &&std::sync::Arc<ClientTool>| match kind {
            "namespace" => tool.namespace.as_deref() == Some(name),
            _ if self.positions.contains_key(&flat) => tool.flat_name() == flat,
            _ => tool.name == name,
        };
        let meant: Vec<_> =
            run.client_tools.iter().filter(is_meant).map(|tool| ToolName::Client(tool.flat_name().into())).collect();
        if meant.is_empty() && run.has_tool_search() {
            // An earlier search may have loaded it.
            Ok(vec![ToolName::Client(flat)])
        } else if meant.is_empty() {
            Err(reference
                .refuse(format_args!("names '{}', which is not among the request's tools", text::one_line(name, 100))))
        } else {
            Ok(meant)
        }
    }
}

/// Schemas keep theirs, where null is a value.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(_, value)| !value.is_null());
            kept.map(|(name, value)| {
                (name.clone(), if name == "parameters" { value.clone() } else { without_nulls(value) })
            })
            .collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

fn file_search(tool: &Field, run: &mut RunRequest) -> Result<(), Failure> {
    let ids = tool.list("vector_store_ids", MAX_STORES)?;
    let first = ids.first().ok_or_else(|| tool.missing("vector_store_ids"))?;
    let options = stores::search_options(tool)?;
    let search = run.file_search.get_or_insert_with(|| FileSearch { stores: Vec::new(), options: options.clone() });
    for id in &ids {
        search.stores.push(id.as_text()?.trim().to_owned());
    }
    if search.options != options || search.stores.len() > MAX_STORES {
        let why = format_args!(
            "must have the filters and ranking_options of the other file_search, and {MAX_STORES} stores between them"
        );
        return Err(tool.refuse(why));
    }
    let is_listed = |name: &String| search.stores.iter().any(|id| id.eq_ignore_ascii_case(name));
    if run.base != BaseChoice::Default && !matches!(&run.base, BaseChoice::Named(name) if is_listed(name)) {
        return Err(
            first.refuse("names another knowledge base than the headers do. List all of them in vector_store_ids")
        );
    }
    run.max_passages = tool.count("max_num_results", 1..=50)?.map(|count| count as usize);
    Ok(())
}
