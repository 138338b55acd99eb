//! Reads the body of `POST /v1/chat/completions`.

use std::collections::HashSet;

use serde_json::Value;

use super::signed;
use crate::knowledge::BaseChoice;
use crate::transcript::ToolDeclaration;
use crate::transcript::{Assistant, ClientTool, ClientToolKind, Entry, ToolCall};
use crate::util::failure::Failure;
use crate::wire::content::{only_text, parts};
use crate::wire::field::Field;
use crate::wire::input::{InputItem, ItemKind, Listing, MAX_ITEMS, TurnInput};
use crate::wire::options::{common_fields, function_parameters, json_format, web_options};
use crate::wire::request::{Delivery, Request, RunRequest, ToolChoice, ToolName};
use crate::wire::sampling::refuse_unless_default;

/// What the completion's writer needs to know of its request.
pub struct CompletionOptions {
    pub(super) stream: bool,
    pub(super) streams_usage: bool,
}

/// `base` is the knowledge base that the request's headers name.
pub fn parse(body: &Value, base: BaseChoice) -> Result<Request<CompletionOptions>, Failure> {
    let body = Field::root(body);
    let items = body.list("messages", MAX_ITEMS)?.iter().map(message).collect::<Result<Vec<_>, _>>()?;
    if items.is_empty() {
        return Err(body.missing("messages"));
    }
    refuse_unless_default(&body, &["input", "instructions", "previous_response_id", "conversation", "background"])?;
    if let Some(text) = body.get("text") {
        refuse_unless_default(&text, &["format"])?;
    }
    let stream = body.flag("stream")?.unwrap_or(false);
    let format = body
        .object("response_format")?
        .map(|format| json_format(&format, &format.get("json_schema").unwrap_or(format.clone())));
    let mut run = RunRequest {
        web: body.object("web_search_options")?.as_ref().map(web_options).transpose()?,
        base,
        format: format.transpose()?.flatten(),
        store: Some(false),
        delivery: if stream { Delivery::Stream } else { Delivery::Json },
        allows_overtime: stream,
        ..common_fields(&body)?
    };
    tools(&body, &mut run)?;
    let include_usage = body.object("stream_options")?.map(|options| options.flag("include_usage")).transpose()?;
    let input = TurnInput { items, param: "messages", previous_response_id: None, conversation: None };
    let writer_options = CompletionOptions { stream, streams_usage: include_usage == Some(Some(true)) };
    Ok(Request { run, input, writer_options })
}

fn function<'v>(holder: &Field<'v>) -> Result<(Field<'v>, &'v str), Failure> {
    if let Some(kind) = holder.get("type").filter(|kind| kind.value != "function") {
        return Err(kind.unsupported(&format!("the type {}", kind.value)));
    }
    let function = holder.object("function")?.ok_or_else(|| holder.missing("function"))?;
    let name = function.name("name")?.ok_or_else(|| function.missing("name"))?;
    Ok((function, name))
}

fn tools(body: &Field, run: &mut RunRequest) -> Result<(), Failure> {
    let mut names = HashSet::new();
    for tool in body.list("tools", 2000)? {
        let (function, own_name) = function(&tool)?;
        let description = function.text("description")?.unwrap_or_default().to_owned();
        let tool = ClientTool {
            is_strict: function.flag("strict")?.unwrap_or(false),
            ..ClientTool::new(ClientToolKind::Function, None, own_name, description, function_parameters(&function)?)
        };
        run.client_tools.extend(names.insert(tool.flat_name().to_owned()).then(|| tool.into()));
    }
    run.declares_tools = !names.is_empty() || run.web.is_some();
    run.tool_choice = match body.get("tool_choice").filter(|choice| choice.value.is_object()) {
        Some(choice) => ToolChoice::Named(ToolName::Client(ToolDeclaration::flat_name(None, function(&choice)?.1))),
        None => ToolChoice::from_word(body.word("tool_choice", ToolChoice::WORDS)?),
    };
    Ok(())
}

fn message(message: &Field) -> Result<InputItem, Failure> {
    let content = || if message.get("content").is_some() { parts(message, "content") } else { Ok(Vec::new()) };
    let kind = match message
        .word("role", &["user", "assistant", "system", "developer", "tool"])?
        .ok_or_else(|| message.missing("role"))?
    {
        "user" => ItemKind::User(parts(message, "content")?),
        "tool" => ItemKind::Output {
            call_id: message.name("tool_call_id")?.ok_or_else(|| message.missing("tool_call_id"))?.to_owned(),
            parts: content()?,
        },
        "assistant" => {
            let mut calls = message.list("tool_calls", 128)?.iter().map(call).collect::<Result<Vec<_>, _>>()?;
            let thought = message.text("reasoning_content")?.filter(|_| message.get("tool_calls").is_some());
            let details = message.list("reasoning_details", 1000)?.into_iter().map(|detail| detail.value.clone());
            let signed_reasoning = signed::read(thought, details.collect(), &mut calls);
            ItemKind::Entry(Entry::Assistant(Assistant {
                reply_id: None,
                text: only_text(message, content()?)?,
                calls,
                signed_reasoning,
            }))
        }
        _ => ItemKind::Entry(Entry::Instruction(only_text(message, content()?)?)),
    };
    Ok(InputItem { listing: Listing::default(), id: None, kind, tools: Vec::new(), param: message.path.clone() })
}

fn call(call: &Field) -> Result<ToolCall, Failure> {
    let (function, name) = function(call)?;
    Ok(ToolCall {
        id: call.name("id")?.ok_or_else(|| call.missing("id"))?.to_owned(),
        name: ToolDeclaration::flat_name(None, name),
        arguments: function.text("arguments")?.unwrap_or("{}").to_owned(),
        extra_content: call.get("extra_content").map(|extra| extra.value.clone()),
    })
}
