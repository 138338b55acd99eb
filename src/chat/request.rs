//! The body of `POST /v1/chat/completions`.

use std::collections::HashMap;

use serde_json::Value;

use crate::failure::Failure;
use crate::knowledge::Binding;
use crate::model::{Declaration, Options};
use crate::responses::shared::{
    EFFORTS, function_parameters, json_format, only_text, options, pieces, strategy, web_options,
};
use crate::responses::{Field, Input, InputItem};
use crate::runs::{RunRequest, ToolChoice, ToolName};
use crate::transcript::{Assistant, Entry, Replay, ToolCall};

pub struct Request {
    pub run: RunRequest,
    pub messages: Vec<InputItem>,
    pub shape: Shape,
}

/// What the reply needs to know of the request.
pub struct Shape {
    pub stream: bool,
    pub(super) streams_usage: bool,
    /// The client's names for its tools, by the names that the model is given.
    pub(super) tool_names: HashMap<String, String>,
}

impl Request {
    pub fn parse(body: &Value, base: Binding) -> Result<Self, Failure> {
        let body = Field::root(body);
        refuse_what_we_lack(&body)?;
        let messages = body.list("messages", 50_000)?.iter().map(message).collect::<Result<Vec<_>, _>>()?;
        if messages.is_empty() {
            return Err(body.missing("messages"));
        }
        let stream = body.flag("stream")?.unwrap_or(false);
        let format = body
            .object("response_format")?
            .map(|format| json_format(&format, &format.get("json_schema").unwrap_or(format.clone())));
        let stop = match body.get("stop").filter(|stop| stop.value.is_string()) {
            Some(one) => vec![one],
            None => body.list("stop", 16)?,
        };
        let mut run = RunRequest {
            model: body.name("model")?.map(str::to_owned),
            web: body.object("web_search_options")?.as_ref().map(web_options).transpose()?,
            strategy: strategy(&body)?,
            base,
            format: format.transpose()?.flatten(),
            options: Options {
                effort: body.word("reasoning_effort", EFFORTS)?.map(str::to_owned),
                stop: stop.iter().map(|word| word.as_text().map(str::to_owned)).collect::<Result<_, _>>()?,
                seed: body
                    .get("seed")
                    .map(|seed| seed.value.as_i64().ok_or_else(|| seed.refuse("must be a whole number")))
                    .transpose()?,
                ..options(&body)?
            },
            max_output_tokens: body
                .count("max_completion_tokens", 1..=u32::MAX)?
                .or(body.count("max_tokens", 1..=u32::MAX)?),
            is_patient: stream,
            ..RunRequest::default()
        };
        let tool_names = tools(&body, &mut run)?;
        let streams_usage = body.object("stream_options")?.map(|options| options.flag("include_usage")).transpose()?
            == Some(Some(true));
        Ok(Self { run, messages, shape: Shape { stream, streams_usage, tool_names } })
    }
}

/// Apps send many of these with their default values, which change nothing.
fn refuse_what_we_lack(body: &Field) -> Result<(), Failure> {
    let is_default = |value: &Value| match value {
        Value::Array(items) => items.iter().all(|item| item == "text"),
        Value::Object(fields) => fields.is_empty(),
        other => *other == false || *other == 1 || *other == "none" || *other == "auto",
    };
    let mut fields = ["n", "logprobs", "logit_bias", "modalities", "audio", "functions", "function_call"]
        .iter()
        .filter_map(|name| body.get(name));
    fields.find(|field| !is_default(field.value)).map_or(Ok(()), |field| Err(field.unsupported("this field")))
}

fn function<'v>(holder: &Field<'v>) -> Result<(Field<'v>, &'v str), Failure> {
    if let Some(kind) = holder.get("type").filter(|kind| kind.value != "function") {
        return Err(kind.unsupported(&format!("the type {}", kind.value)));
    }
    let function = holder.object("function")?.ok_or_else(|| holder.missing("function"))?;
    let name = function.name("name")?.ok_or_else(|| function.missing("name"))?;
    Ok((function, name))
}

fn tools(body: &Field, run: &mut RunRequest) -> Result<HashMap<String, String>, Failure> {
    let mut names = HashMap::new();
    for tool in body.list("tools", 2000)? {
        let (function, own_name) = function(&tool)?;
        let (name, description) =
            (Declaration::flat_name(None, own_name), function.text("description")?.unwrap_or_default().to_owned());
        if names.insert(name.clone(), own_name.to_owned()).is_none() {
            run.client_tools.push(Declaration { name, description, parameters: function_parameters(&function)? });
        }
    }
    run.declares_tools = !names.is_empty() || run.web.is_some();
    run.tool_choice = match body.get("tool_choice").filter(|choice| choice.value.is_object()) {
        Some(choice) => ToolChoice::Named(ToolName::Client(Declaration::flat_name(None, function(&choice)?.1))),
        None => ToolChoice::from_word(body.word("tool_choice", ToolChoice::WORDS)?),
    };
    Ok(names)
}

fn message(message: &Field) -> Result<InputItem, Failure> {
    let content = || if message.get("content").is_some() { pieces(message, "content") } else { Ok(Vec::new()) };
    let meaning = match message
        .word("role", &["user", "assistant", "system", "developer", "tool"])?
        .ok_or_else(|| message.missing("role"))?
    {
        "user" => Input::User(pieces(message, "content")?),
        "tool" => Input::Output {
            call_id: message.name("tool_call_id")?.ok_or_else(|| message.missing("tool_call_id"))?.to_owned(),
            pieces: content()?,
        },
        "assistant" => {
            let replay = Replay {
                reasoning_content: message
                    .text("reasoning_content")?
                    .filter(|_| message.get("tool_calls").is_some())
                    .map(str::to_owned),
                reasoning_details: message
                    .list("reasoning_details", 1000)?
                    .into_iter()
                    .map(|detail| detail.value.clone())
                    .collect(),
            };
            let calls = message.list("tool_calls", 128)?.iter().map(call).collect::<Result<_, _>>()?;
            Input::Entry(Entry::Assistant(Assistant {
                step: None,
                text: only_text(message, content()?)?,
                calls,
                replay,
            }))
        }
        _ => Input::Entry(Entry::Instruction(only_text(message, content()?)?)),
    };
    Ok(InputItem { wire: Value::Null, id: None, meaning, param: message.path.clone() })
}

fn call(call: &Field) -> Result<ToolCall, Failure> {
    let (function, name) = function(call)?;
    Ok(ToolCall {
        id: call.name("id")?.ok_or_else(|| call.missing("id"))?.to_owned(),
        name: Declaration::flat_name(None, name),
        arguments: function.text("arguments")?.unwrap_or("{}").to_owned(),
        extra_content: call.get("extra_content").map(|extra| extra.value.clone()),
    })
}
