//! Reads the body of `POST /v1/responses`.

mod client_tools;
mod echo;
mod input;
mod mcp;
mod tools;

use serde_json::Value;

pub use self::echo::{Echo, metadata};
pub use self::input::input_items;
use crate::agent::Goal;
use crate::knowledge::BaseChoice;
use crate::upstream::JsonFormat;
use crate::util::failure::Failure;
use crate::wire::field::Field;
use crate::wire::input::TurnInput;
use crate::wire::request::{Delivery, Request, RunRequest};
use crate::wire::{options, sampling};

/// A run also compacts sooner if the model's context window is smaller.
const USUAL_COMPACT_THRESHOLD: u64 = 200_000;

/// What the Response's writer needs to know of its request.
pub struct ResponseOptions {
    pub(super) stream: bool,
    /// A failed stream has an `error` event before its terminal one.
    pub(super) sends_error_event: bool,
    pub(super) echo: Echo,
    /// A knowledge base's searches are then `file_search_call` items, and otherwise `web_search_call` items.
    pub(super) has_file_search: bool,
    /// These two come from `include`.
    pub(super) lists_sources: bool,
    pub(super) lists_passages: bool,
}

/// `base` is the knowledge base that the request's headers name.
pub fn parse(body: &Value, base: BaseChoice) -> Result<Request<ResponseOptions>, Failure> {
    let body = Field::root(body);
    let is_trigger = body.value["input"]
        .as_array()
        .and_then(|items| items.last())
        .is_some_and(|last| last["type"] == "compaction_trigger");
    let only_takes_input =
        body.flag("generate")? == Some(false) || body.value["prompt_cache_options"]["prewarm"] == true;
    parse_for(
        if only_takes_input {
            Goal::TakeInput
        } else if is_trigger {
            Goal::Compact
        } else {
            Goal::Answer
        },
        body,
        base,
    )
}

/// The body of `POST /v1/responses/compact` or `/input_tokens`. Neither streams or stores anything.
pub fn parse_prompt(goal: Goal, body: &Value, base: BaseChoice) -> Result<Request<()>, Failure> {
    let body = Field::root(body);
    if goal == Goal::Compact && body.name("model")?.is_none() {
        return Err(body.missing("model"));
    }
    if let Some(field) = body.get("conversation").filter(|_| goal == Goal::Compact) {
        return Err(field.unsupported("this field (send a response with a compaction_trigger to the conversation)"));
    }
    let Request { run, input, .. } = parse_for(goal, body, base)?;
    let run = RunRequest { store: Some(false), delivery: Delivery::Json, allows_overtime: false, ..run };
    Ok(Request { run, input, writer_options: () })
}

fn parse_for(goal: Goal, body: Field, base: BaseChoice) -> Result<Request<ResponseOptions>, Failure> {
    if let Some(field) = ["prompt", "moderation", "web_search_options"].iter().find_map(|name| body.get(name)) {
        return Err(field.unsupported("this field"));
    }
    let input = turn_input(&body, goal)?;
    sampling::refuse_unless_default(&body, &["messages", "response_format"])?;
    let (stream, background) = (body.flag("stream")?.unwrap_or(false), body.flag("background")?.unwrap_or(false));
    let include = body.list("include", 100)?.iter().map(Field::as_text).collect::<Result<Vec<_>, _>>()?;
    let mut run = RunRequest {
        goal,
        compact_threshold: compact_threshold(&body)?,
        instructions: body.text("instructions")?.filter(|text| !text.trim().is_empty()).map(str::to_owned),
        base,
        format: format(&body)?,
        store: body.flag("store")?,
        delivery: match (background, stream) {
            (true, _) => Delivery::Background { stream },
            (false, true) => Delivery::Stream,
            (false, false) => Delivery::Json,
        },
        allows_overtime: stream || background,
        debug: include.contains(&"fx.debug"),
        ..options::common_fields(&body)?
    };
    let tools = tools::read(&body, &mut run)?;
    let options = ResponseOptions {
        stream,
        echo: Echo::new(&body, &run, &input, &tools.echo)?,
        sends_error_event: true,
        has_file_search: tools.has_file_search,
        lists_sources: include.contains(&"web_search_call.action.sources"),
        lists_passages: include.contains(&"file_search_call.results"),
    };
    Ok(Request { run, input, writer_options: options })
}

fn turn_input(body: &Field, goal: Goal) -> Result<TurnInput, Failure> {
    let previous_response_id = body.name("previous_response_id")?.map(str::to_owned);
    let conversation = conversation(body)?.map(str::to_owned);
    if previous_response_id.is_some() && conversation.is_some() {
        let message = "'conversation' and 'previous_response_id' cannot be used together.";
        return Err(Failure::invalid("conversation", message));
    }
    let items = input_items(body, "input")?;
    if items.is_empty()
        && matches!(goal, Goal::Answer | Goal::Compact)
        && previous_response_id.is_none()
        && conversation.is_none()
    {
        return Err(body.missing("input"));
    }
    Ok(TurnInput { items, param: "input", previous_response_id, conversation })
}

fn compact_threshold(body: &Field) -> Result<Option<u64>, Failure> {
    let threshold = |rule: &Field| {
        rule.word("type", &["compaction"])?.ok_or_else(|| rule.missing("type"))?;
        Ok(rule.count("compact_threshold", 1..=u32::MAX)?.unwrap_or(USUAL_COMPACT_THRESHOLD))
    };
    Ok(body
        .list("context_management", 16)?
        .iter()
        .map(threshold)
        .collect::<Result<Vec<_>, Failure>>()?
        .into_iter()
        .min())
}

fn conversation<'v>(body: &Field<'v>) -> Result<Option<&'v str>, Failure> {
    match body.get("conversation").filter(|field| field.value.is_object()) {
        Some(conversation) => conversation.name("id")?.map(Some).ok_or_else(|| conversation.missing("id")),
        None => body.name("conversation"),
    }
}

fn format(body: &Field) -> Result<Option<JsonFormat>, Failure> {
    let Some(format) = body.object("text")?.map(|text| text.object("format")).transpose()?.flatten() else {
        return Ok(None);
    };
    options::json_format(&format, &format)
}
