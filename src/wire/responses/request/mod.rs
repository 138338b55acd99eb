//! The body of `POST /v1/responses`.

mod echo;
mod input;
mod mcp;
mod sampling;
mod tools;

/// The parts of a request that Chat Completions has too.
pub mod shared {
    pub use super::input::{only_text, pieces};
    pub use super::sampling::{max_output_tokens, options, refuse_unless_default};
    pub use super::tools::{function_parameters, web_options};
    pub use super::{json_format, strategy};
}

pub use echo::metadata;
pub use input::{Input, InputItem, Piece};
use serde_json::Value;
pub use tools::{CUSTOM_ARGUMENT, ClientTool, ClientTools};

use super::Field;
use crate::knowledge::Binding;
use crate::runs::RunRequest;
use crate::upstream::JsonFormat;
use crate::util::failure::Failure;
use crate::util::strategy::Strategy;

pub struct Request {
    pub run: RunRequest,
    pub input: Vec<InputItem>,
    pub previous_response_id: Option<String>,
    pub conversation: Option<String>,
    /// `None` if the caller did not say.
    pub store: Option<bool>,
    pub background: bool,
    pub shape: Shape,
}

/// What the reply needs to know of the request.
#[derive(Default)]
pub struct Shape {
    pub stream: bool,
    /// The Response's fields that repeat the request, as the inside of a JSON object.
    pub(super) echo: String,
    pub(super) client_tools: ClientTools,
    pub(super) has_file_search: bool,
    pub(super) lists_sources: bool,
    pub(super) lists_passages: bool,
}

impl Request {
    /// `base` is what the request's headers bind.
    pub fn parse(body: &Value, base: Binding) -> Result<Self, Failure> {
        let body = Field::root(body);
        if let Some(field) = ["prompt", "moderation", "web_search_options"].iter().find_map(|name| body.get(name)) {
            return Err(field.unsupported("this field"));
        }

        let (previous_response_id, conversation) = (body.name("previous_response_id")?, conversation(&body)?);
        if previous_response_id.is_some() && conversation.is_some() {
            return Err(Failure::invalid(
                "conversation",
                "'conversation' and 'previous_response_id' cannot be used together.",
            ));
        }
        let input = InputItem::all(&body, "input")?;
        if input.is_empty() && previous_response_id.is_none() && conversation.is_none() {
            return Err(body.missing("input"));
        }
        sampling::refuse_unless_default(&body, &["messages", "response_format"])?;
        let (stream, background) = (body.flag("stream")?.unwrap_or(false), body.flag("background")?.unwrap_or(false));
        let include = body.list("include", 100)?.iter().map(Field::as_text).collect::<Result<Vec<_>, _>>()?;
        let mut run = RunRequest {
            model: body.name("model")?.map(str::to_owned),
            instructions: body.text("instructions")?.filter(|text| !text.trim().is_empty()).map(str::to_owned),
            strategy: strategy(&body)?,
            base,
            format: format(&body)?,
            options: sampling::options(&body)?,
            max_output_tokens: sampling::max_output_tokens(&body)?,
            max_tool_calls: body.count("max_tool_calls", 0..=u32::MAX)?,
            may_truncate: body.word("truncation", &["auto", "disabled"])? == Some("auto"),
            allows_overtime: stream || background,
            debug: include.contains(&"fx.debug"),
            ..RunRequest::default()
        };
        let tools = tools::read(&body, &mut run)?;
        let shape = Shape {
            stream,
            echo: echo::fields(&body, &run, tools.echo, conversation)?,
            client_tools: tools.client,
            has_file_search: tools.has_file_search,
            lists_sources: include.contains(&"web_search_call.action.sources"),
            lists_passages: include.contains(&"file_search_call.results"),
        };
        let (previous_response_id, conversation) =
            (previous_response_id.map(str::to_owned), conversation.map(str::to_owned));
        Ok(Self { run, input, previous_response_id, conversation, store: body.flag("store")?, background, shape })
    }
}

fn conversation<'v>(body: &Field<'v>) -> Result<Option<&'v str>, Failure> {
    match body.get("conversation").filter(|field| field.value.is_object()) {
        Some(conversation) => conversation.name("id")?.map(Some).ok_or_else(|| conversation.missing("id")),
        None => body.name("conversation"),
    }
}

pub fn strategy(body: &Field) -> Result<Option<Strategy>, Failure> {
    let Some(fx) = body.object("fx")? else { return Ok(None) };
    let word = fx.word("strategy", &Strategy::CHOICES.map(|(word, _)| word))?;
    Ok(Strategy::CHOICES.into_iter().find_map(|(name, strategy)| (Some(name) == word).then_some(strategy)))
}

fn format(body: &Field) -> Result<Option<JsonFormat>, Failure> {
    let Some(format) = body.object("text")?.map(|text| text.object("format")).transpose()?.flatten() else {
        return Ok(None);
    };
    json_format(&format, &format)
}

/// `details` holds the schema: the format itself here, and an object inside it in Chat Completions.
pub fn json_format(format: &Field, details: &Field) -> Result<Option<JsonFormat>, Failure> {
    Ok(match format.word("type", &["text", "json_object", "json_schema"])?.ok_or_else(|| format.missing("type"))? {
        "text" => None,
        "json_object" => Some(JsonFormat::default()),
        _ => Some(JsonFormat {
            name: details.name("name")?.unwrap_or("response").to_owned(),
            description: details.text("description")?.map(str::to_owned),
            schema: Some(details.object("schema")?.ok_or_else(|| details.missing("schema"))?.value.clone()),
            strict: details.flag("strict")?.unwrap_or(false),
        }),
    })
}
