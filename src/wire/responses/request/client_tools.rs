//! The tools that a client runs, wherever a request declares them.

use std::sync::Arc;

use crate::tools::tool_search;
use crate::transcript::{ClientTool, ClientToolKind};
use crate::util::failure::Failure;
use crate::wire::field::Field;
use crate::wire::options::function_parameters;
use crate::wire::responses::{custom_tool, native_tools};

pub const MAX_TOOLS: usize = 2000;

/// `None` for a tool that we run, and for a namespace.
pub fn read(tool: &Field, namespace: Option<&str>) -> Result<Option<ClientTool>, Failure> {
    let named = |kind, description, parameters| {
        let name = tool.name("name")?.ok_or_else(|| tool.missing("name"))?;
        let is_deferred = tool.flag("defer_loading")?.unwrap_or(false);
        Ok::<_, Failure>(ClientTool { is_deferred, ..ClientTool::new(kind, namespace, name, description, parameters) })
    };
    let description = || tool.text("description").map(|text| text.map(str::to_owned));
    Ok(Some(match tool.required_text("type")? {
        "function" => ClientTool {
            is_strict: tool.flag("strict")?.unwrap_or(false),
            ..named(ClientToolKind::Function, description()?.unwrap_or_default(), function_parameters(tool)?)?
        },
        "custom" => named(
            ClientToolKind::Custom,
            description()?.unwrap_or_default() + &grammar(tool)?,
            custom_tool::parameters(),
        )?,
        "shell" => native_tools::declare(ClientToolKind::Shell, tool)?,
        "local_shell" => native_tools::declare(ClientToolKind::LocalShell, tool)?,
        "apply_patch" => native_tools::declare(ClientToolKind::ApplyPatch, tool)?,
        "tool_search" if is_run_by_client(tool)? => {
            let usual = tool_search::usual_declaration();
            let parameters = tool.object("parameters")?.map_or(usual.parameters, |schema| schema.value.clone());
            ClientTool::new(
                ClientToolKind::ToolSearch,
                None,
                &usual.name,
                description()?.unwrap_or(usual.description),
                parameters,
            )
        }
        _ => return Ok(None),
    }))
}

/// For a tool search, its calls and its outputs.
pub fn is_run_by_client(holder: &Field) -> Result<bool, Failure> {
    Ok(holder
        .word("execution", &["server", "client"])?
        .map_or(holder.get("call_id").is_some(), |side| side == "client"))
}

fn grammar(tool: &Field) -> Result<String, Failure> {
    let Some(grammar) = tool.object("format")?.filter(|format| format.value["type"] == "grammar") else {
        return Ok(String::new());
    };
    let (syntax, definition) = (grammar.required_text("syntax")?, grammar.required_text("definition")?);
    Ok(format!("\n\nThe input must follow this {syntax} grammar:\n{definition}"))
}

/// Those among an input item's `tools`. If `are_found`, none of them is deferred any longer.
pub fn in_item(item: &Field, are_found: bool) -> Result<Vec<Arc<ClientTool>>, Failure> {
    let mut tools = Vec::new();
    for tool in item.list("tools", MAX_TOOLS)? {
        if tool.value["type"] == "namespace" {
            let name = tool.name("name")?.ok_or_else(|| tool.missing("name"))?;
            for inner in tool.list("tools", MAX_TOOLS)? {
                tools.extend(read(&inner, Some(name))?);
            }
        } else {
            tools.extend(read(&tool, None)?);
        }
    }
    Ok(tools
        .into_iter()
        .map(|tool| ClientTool { is_deferred: tool.is_deferred && !are_found, ..tool }.into())
        .collect())
}
