//! Reads the `input` items of a request, and the items that are added to a conversation.

use serde_json::{Value, json};

use super::client_tools;
use crate::agent::{Activity, RemoteCall};
use crate::tools::tool_search;
use crate::transcript::ToolDeclaration;
use crate::transcript::{Assistant, ClientToolKind, Content, Entry, ToolCall};
use crate::util::failure::Failure;
use crate::wire::content::{only_text, parts};
use crate::wire::field::Field;
use crate::wire::input::{InputItem, InputPart, ItemKind, Listing, MAX_ITEMS};
use crate::wire::responses::{custom_tool, native_tools};

/// The items under `name`, where a string is one user message.
pub fn input_items(body: &Field, name: &str) -> Result<Vec<InputItem>, Failure> {
    match body.get(name) {
        Some(Field { value: Value::String(text), path }) if text.trim().is_empty() => {
            Err(Failure::invalid(&path, format!("'{path}' is empty.")))
        }
        Some(Field { value: text @ Value::String(_), path }) => {
            Ok(vec![read_item(&Field { value: &json!({"role": "user", "content": text}), path })?])
        }
        Some(other) if !other.value.is_array() => Err(other.refuse("must be a string or a list of items")),
        _ => body.list(name, MAX_ITEMS)?.iter().map(read_item).collect(),
    }
}

fn read_item(item: &Field) -> Result<InputItem, Failure> {
    if !item.value.is_object() {
        return Err(item.refuse("must be an object"));
    }
    let id = item.name("id")?;
    let is_reference = id.is_some() && item.get("role").is_none() && item.get("content").is_none();
    let item_type = item.text("type")?.unwrap_or(if is_reference { "item_reference" } else { "message" });
    let mut wire = item.value.clone();
    wire["type"] = item_type.into();
    let text_at = |pointer| item.value.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let mut tools = Vec::new();
    let kind = match item_type {
        "message" => message(item, &mut wire)?,
        "agent_message" => agent_message(item)?,
        "function_call" => named_call(item, item.text("arguments")?.unwrap_or("{}").to_owned())?,
        "custom_tool_call" => named_call(item, custom_tool::arguments(item.required_text("input")?))?,
        "function_call_output" | "custom_tool_call_output" => {
            ItemKind::Output { call_id: item.required_text("call_id")?.to_owned(), parts: parts(item, "output")? }
        }
        "shell_call" => native_call(item, ClientToolKind::Shell, "action")?,
        "local_shell_call" => native_call(item, ClientToolKind::LocalShell, "action")?,
        "apply_patch_call" => native_call(item, ClientToolKind::ApplyPatch, "operation")?,
        "shell_call_output" => output(item, native_tools::shell_output(item)?)?,
        "local_shell_call_output" => output(item, item.required_text("output")?.to_owned())?,
        "apply_patch_call_output" => output(item, native_tools::patch_output(item)?)?,
        "tool_search_call" if client_tools::is_run_by_client(item)? => {
            call(item, tool_search::NAME.into(), item.value["arguments"].to_string())?
        }
        "tool_search_output" => {
            tools = client_tools::in_item(item, true)?;
            match client_tools::is_run_by_client(item)? {
                true => output(item, tool_search::found_note(tools.iter().map(|tool| tool.flat_name())))?,
                // The request itself declares what our search finds.
                false => ItemKind::FoundTools(tools.drain(..).map(|tool| tool.flat_name().to_owned()).collect()),
            }
        }
        "additional_tools" => {
            tools = client_tools::in_item(item, false)?;
            ItemKind::Nothing
        }
        // One that has no content was never finished.
        "compaction" => match item.required_text("encrypted_content")? {
            "" => ItemKind::Nothing,
            sealed => ItemKind::Compaction(sealed.to_owned()),
        },
        "web_search_call" => ItemKind::Hosted(match (text_at("/action/url"), text_at("/action/pattern")) {
            (Some(url), Some(pattern)) => Activity::FindInPage { url, pattern },
            (Some(url), None) => Activity::OpenPage { url },
            (None, _) => Activity::Search {
                query: text_at("/action/query").or(text_at("/action/queries/0")).unwrap_or_default(),
            },
        }),
        "file_search_call" => {
            ItemKind::Hosted(Activity::PassageSearch { query: text_at("/queries/0").unwrap_or_default() })
        }
        "reasoning" => text_at("/encrypted_content").map_or(ItemKind::Nothing, ItemKind::Sealed),
        "item_reference" => id.map(|_| ItemKind::Reference).ok_or_else(|| item.missing("id"))?,
        "mcp_call" => ItemKind::McpCall {
            activity: Activity::Remote(RemoteCall {
                server: item.required_text("server_label")?.to_owned(),
                name: item.required_text("name")?.to_owned(),
                arguments: item.required_text("arguments")?.to_owned(),
                ..RemoteCall::default()
            }),
            result: text_at("/output").or_else(|| text_at("/error/content")),
            approval_id: text_at("/approval_request_id"),
        },
        "mcp_approval_request" => ItemKind::ApprovalRequest,
        "mcp_approval_response" => ItemKind::ApprovalAnswer {
            request_id: item
                .name("approval_request_id")?
                .ok_or_else(|| item.missing("approval_request_id"))?
                .to_owned(),
            approve: item.flag("approve")?.ok_or_else(|| item.missing("approve"))?,
            reason: item.text("reason")?.map(str::to_owned),
        },
        "mcp_list_tools" | "tool_search_call" | "compaction_trigger" => ItemKind::Nothing,
        _ => return Err(item.unsupported(&format!("the item type '{item_type}'"))),
    };
    if matches!(kind, ItemKind::Entry(_) | ItemKind::User(_) | ItemKind::Call(_) | ItemKind::Output { .. })
        && !wire["status"].is_string()
    {
        wire["status"] = "completed".into();
    }
    Ok(InputItem { listing: Listing::new(wire), id: id.map(str::to_owned), kind, tools, param: item.path.clone() })
}

fn message(item: &Field, wire: &mut Value) -> Result<ItemKind, Failure> {
    let role = item.word("role", &["user", "assistant", "system", "developer"])?.ok_or_else(|| item.missing("role"))?;
    let parts = if role == "assistant" && item.get("content").is_none() { Vec::new() } else { parts(item, "content")? };
    wire["role"] = role.into();
    if item.value["content"].is_string() {
        let mut part = match role {
            "assistant" => json!({"type": "output_text", "text": null, "annotations": [], "logprobs": []}),
            _ => json!({"type": "input_text"}),
        };
        // It is moved and not copied, as it can be megabytes.
        part["text"] = wire["content"].take();
        wire["content"] = vec![part].into();
    }
    if role == "user" {
        return Ok(ItemKind::User(parts));
    }
    let text = only_text(item, parts)?;
    Ok(ItemKind::Entry(if role == "assistant" {
        Entry::Assistant(Assistant { text, ..Assistant::default() })
    } else {
        Entry::Instruction(text)
    }))
}

/// What another agent of the client's wrote to this one. Only OpenAI encrypts it, so for us that field has plain text.
fn agent_message(item: &Field) -> Result<ItemKind, Failure> {
    let texts = match item.get("content").filter(|content| content.value.is_string()) {
        Some(whole) => vec![whole.as_text()?],
        None => {
            let parts = item.list("content", MAX_ITEMS)?.into_iter();
            let texts =
                parts.map(|part| part.text("encrypted_content")?.map_or_else(|| part.required_text("text"), Ok));
            texts.collect::<Result<_, _>>()?
        }
    };
    let sender = item.name("author")?.map(|author| format!("A message from the agent {author}:"));
    let text = sender.as_deref().into_iter().chain(texts).collect::<Vec<_>>().join("\n");
    Ok(ItemKind::User(vec![InputPart::Content(Content::Text(text))]))
}

fn named_call(item: &Field, arguments: String) -> Result<ItemKind, Failure> {
    let name = item.name("name")?.ok_or_else(|| item.missing("name"))?;
    call(item, ToolDeclaration::flat_name(item.name("namespace")?, name), arguments)
}

fn native_call(item: &Field, kind: ClientToolKind, field: &str) -> Result<ItemKind, Failure> {
    let action = item.object(field)?.ok_or_else(|| item.missing(field))?;
    call(item, native_tools::name(kind).into(), native_tools::arguments(kind, action.value))
}

fn call(item: &Field, name: String, arguments: String) -> Result<ItemKind, Failure> {
    let id = item.name("call_id")?.ok_or_else(|| item.missing("call_id"))?.to_owned();
    Ok(ItemKind::Call(ToolCall { id, name, arguments, extra_content: None }))
}

fn output(item: &Field, text: String) -> Result<ItemKind, Failure> {
    // `local_shell_call_output` has the call's id as its own.
    let call_id = item.name("call_id")?.or(item.name("id")?).ok_or_else(|| item.missing("call_id"))?.to_owned();
    Ok(ItemKind::Output { call_id, parts: vec![InputPart::Content(Content::Text(text))] })
}
