//! A request's `tools` and `tool_choice`.

use std::collections::HashMap;

use serde_json::Value;

use crate::knowledge::BaseChoice;
use crate::upstream::ToolDeclaration;
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::field::Field;
use crate::wire::options::{function_parameters, web_options};
use crate::wire::request::{FileSearch, RunRequest, ToolChoice, ToolName};
use crate::wire::responses::custom_tool;
use crate::wire::stores;

const MAX_TOOLS: usize = 2000;
const MAX_MCP_SERVERS: usize = 16;
const MAX_STORES: usize = 20;

/// By the name that the model is given.
pub type ClientTools = HashMap<String, ClientTool>;

pub struct ClientTool {
    pub name: String,
    pub namespace: Option<String>,
    pub is_custom: bool,
}

#[derive(Default)]
pub struct Tools {
    pub client: ClientTools,
    pub echo: Vec<Value>,
    pub has_file_search: bool,
}

pub fn read(body: &Field, run: &mut RunRequest) -> Result<Tools, Failure> {
    let mut tools = Tools::default();
    for tool in body.list("tools", MAX_TOOLS)? {
        let echo = tools.add(&tool, None, run)?;
        tools.echo.extend(echo);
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
    fn add(&mut self, tool: &Field, namespace: Option<&Field>, run: &mut RunRequest) -> Result<Option<Value>, Failure> {
        let kind = tool.required_text("type")?;
        let mut echo = without_nulls(tool.value);
        run.declares_tools = true;
        match kind {
            "function" | "custom" => {
                self.add_client_tool(tool, namespace, run)?;
                if kind == "function" {
                    for name in ["description", "parameters", "strict"] {
                        echo[name] = tool.value[name].clone();
                    }
                }
            }
            "namespace" if namespace.is_none() => {
                for inner in tool.list("tools", MAX_TOOLS)? {
                    self.add(&inner, Some(tool), run)?;
                }
                echo["description"] = tool.text("description")?.unwrap_or_default().into();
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
                echo = super::mcp::echo(echo, &server);
                run.mcp_servers.push(server);
            }
            "file_search" => {
                self.has_file_search = true;
                file_search(tool, run)?;
            }
            // Every tool is loaded from the start, so there is nothing to search for.
            "tool_search" => return Ok(None),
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
        Ok(Some(echo))
    }

    fn add_client_tool(
        &mut self,
        tool: &Field,
        namespace: Option<&Field>,
        run: &mut RunRequest,
    ) -> Result<(), Failure> {
        let named = |field: &Field| field.name("name")?.map(str::to_owned).ok_or_else(|| field.missing("name"));
        let own = ClientTool {
            name: named(tool)?,
            namespace: namespace.map(named).transpose()?,
            is_custom: tool.value["type"] == "custom",
        };
        let mut description = tool.text("description")?.unwrap_or_default().to_owned();
        let parameters = if own.is_custom {
            if let Some(grammar) = tool.object("format")?.filter(|format| format.value["type"] == "grammar") {
                description += &format!(
                    "\n\nThe input must follow this {} grammar:\n{}",
                    grammar.required_text("syntax")?,
                    grammar.required_text("definition")?
                );
            }
            custom_tool::parameters()
        } else {
            function_parameters(tool)?
        };
        let name = ToolDeclaration::flat_name(own.namespace.as_deref(), &own.name);
        if self.client.insert(name.clone(), own).is_some() {
            run.client_tools.retain(|earlier| earlier.name != name);
        }
        if self.client.len() > MAX_TOOLS {
            return Err(tool.refuse(format_args!("is past the limit of {MAX_TOOLS} tools")));
        }
        run.client_tools.push(ToolDeclaration { name, description, parameters });
        Ok(())
    }

    fn read_choice(&self, body: &Field, run: &mut RunRequest) -> Result<(), Failure> {
        run.tool_choice = match body.get("tool_choice").filter(|choice| choice.value.is_object()) {
            None => ToolChoice::from_word(body.word("tool_choice", ToolChoice::WORDS)?),
            Some(choice) if choice.value["type"] == "allowed_tools" => {
                let listed = choice
                    .list("tools", MAX_TOOLS)?
                    .iter()
                    .map(|tool| self.names(tool))
                    .collect::<Result<Vec<_>, _>>()?;
                run.only_tools = Some(listed.concat());
                ToolChoice::from_word(choice.word("mode", &["auto", "required"])?)
            }
            Some(choice) => self.names(&choice)?.pop().map_or(ToolChoice::Required, ToolChoice::Named),
        };
        Ok(())
    }

    /// The tools that a reference means.
    fn names(&self, reference: &Field) -> Result<Vec<ToolName>, Failure> {
        let kind = reference.required_text("type")?;
        match kind {
            "file_search" => return Ok(vec![ToolName::Knowledge]),
            "mcp" => {
                let (server, name) =
                    (reference.required_text("server_label")?.to_owned(), reference.name("name")?.map(str::to_owned));
                return Ok(vec![ToolName::Remote { server, name }]);
            }
            "function" | "custom" | "namespace" => {}
            _ if kind.starts_with("web_search") => return Ok(vec![ToolName::Web]),
            _ => return Err(reference.unsupported(&format!("the tool type '{kind}'"))),
        }
        let (name, namespace) = (reference.required_text("name")?, reference.name("namespace")?);
        let flat = ToolDeclaration::flat_name(namespace, name);
        let is_meant = |(given, tool): &(&String, &ClientTool)| match kind {
            "namespace" => tool.namespace.as_deref() == Some(name),
            _ if self.client.contains_key(&flat) => **given == flat,
            _ => tool.name == name,
        };
        let meant: Vec<_> =
            self.client.iter().filter(is_meant).map(|(given, _)| ToolName::Client(given.clone())).collect();
        if meant.is_empty() {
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
