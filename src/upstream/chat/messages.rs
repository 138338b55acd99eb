//! The `messages` of a Chat Completions request, in an order of roles that the upstream accepts.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::{ANY_CALL_ID, ANY_ORDER_OF_ROLES};
use crate::transcript::Content;
use crate::upstream::dialect::{CallIds, Turns, WantsBack};
use crate::upstream::history::{self, AssistantTurn, Turn};
use crate::upstream::model::ModelInput;
use crate::upstream::protocol::Target;

/// What stands for a turn that the order of roles needs, and that nobody took.
const NO_MESSAGE: &str = "(no message)";

#[derive(Default, Serialize)]
pub struct Message<'a> {
    role: &'static str,
    content: Option<Text<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<Call<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "<[Value]>::is_empty")]
    reasoning_details: &'a [Value],
}

#[derive(Serialize)]
#[serde(untagged)]
enum Text<'a> {
    Plain(Cow<'a, str>),
    Parts(Vec<Value>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: Cow<'a, str>,
    function: Called<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Called<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub fn messages<'a>(target: &Target, input: &ModelInput<'a>, has_tools: bool) -> Vec<Message<'a>> {
    let call_ids = if target.accepts(ANY_CALL_ID) { target.dialect.call_ids } else { CallIds::NineAlphanumerics };
    let order = if target.accepts(ANY_ORDER_OF_ROLES) { target.dialect.turns } else { Turns::Strict };
    let mut messages = Vec::with_capacity(input.entries.len() + 1);
    messages.extend((!input.system.is_empty()).then(|| plain("system", input.system.into())));
    let (mut turns, mut returned_images) =
        (history::turns(input, target.issuer, call_ids).into_iter().peekable(), Vec::new());
    while let Some(turn) = turns.next() {
        match turn {
            Turn::User(content) => append(&mut messages, user(content), order),
            Turn::Summary(text) => append(&mut messages, plain("user", text.into()), order),
            Turn::Assistant(reply) => append(&mut messages, assistant(target, reply, has_tools), order),
            Turn::ToolResult { call_id, text, images } => {
                messages.push(Message { tool_call_id: Some(call_id), ..plain("tool", text.into()) });
                // Only a user message can hold images, and none may come between results.
                returned_images.extend(images.iter().map(part));
                if !returned_images.is_empty() && !matches!(turns.peek(), Some(Turn::ToolResult { .. })) {
                    let content = Some(Text::Parts(std::mem::take(&mut returned_images)));
                    append(&mut messages, Message { role: "user", content, ..Message::default() }, order);
                }
            }
        }
    }
    messages
}

/// Adds a message of the user's or the assistant's.
fn append<'a>(messages: &mut Vec<Message<'a>>, mut message: Message<'a>, order: Turns) {
    if let Some(earlier) = messages.pop_if(|last| order != Turns::Any && last.role == message.role) {
        message.content = joined(earlier.content, message.content);
    }
    match (order, messages.last().map_or("system", |last| last.role), message.role) {
        (Turns::Strict, "system", "assistant") => messages.push(plain("user", NO_MESSAGE.into())),
        (Turns::Strict, "tool", "user") => messages.push(plain("assistant", NO_MESSAGE.into())),
        _ => {}
    }
    messages.push(message);
}

fn joined<'a>(earlier: Option<Text<'a>>, later: Option<Text<'a>>) -> Option<Text<'a>> {
    let parts = |text| match text {
        Text::Plain(text) => vec![json!({"type": "text", "text": text})],
        Text::Parts(parts) => parts,
    };
    match (earlier, later) {
        (Some(Text::Plain(earlier)), Some(Text::Plain(later))) => {
            Some(Text::Plain((earlier.into_owned() + "\n\n" + &later).into()))
        }
        (Some(earlier), Some(later)) => {
            let mut all = parts(earlier);
            all.extend(parts(later));
            Some(Text::Parts(all))
        }
        (earlier, later) => earlier.or(later),
    }
}

fn plain<'a>(role: &'static str, text: Cow<'a, str>) -> Message<'a> {
    Message { role, content: Some(Text::Plain(text)), ..Message::default() }
}

fn assistant<'a>(
    target: &Target,
    AssistantTurn { text, calls, signed }: AssistantTurn<'a>,
    has_tools: bool,
) -> Message<'a> {
    let wants = |what| target.dialect.wants_back == what;
    let content = match signed.reasoning.as_deref().filter(|_| wants(WantsBack::ThinkingParts)) {
        Some(thought) => {
            let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": thought}]});
            let said = (!text.is_empty()).then(|| json!({"type": "text", "text": text}));
            Some(Text::Parts([thinking].into_iter().chain(said).collect()))
        }
        None => (!text.is_empty() || calls.is_empty()).then(|| Text::Plain(text.into())),
    };
    let lost_reasoning = (wants(WantsBack::ReasoningContent) && (has_tools || !calls.is_empty())).then_some("");
    let calls = calls.into_iter().enumerate().map(|(n, call)| {
        let stand_in = || json!({"google": {"thought_signature": "skip_thought_signature_validator"}});
        let lost = (n == 0 && wants(WantsBack::ThoughtSignature)).then(|| Cow::Owned(stand_in()));
        Call {
            id: call.id,
            function: Called { name: call.name, arguments: call.arguments.get() },
            extra_content: call.extra_content.map(Cow::Borrowed).or(lost),
        }
    });
    Message {
        role: "assistant",
        content,
        tool_calls: calls.collect(),
        tool_call_id: None,
        reasoning: signed.reasoning.as_deref().filter(|_| wants(WantsBack::Reasoning)),
        reasoning_content: signed
            .reasoning_content
            .as_deref()
            .or(lost_reasoning)
            .filter(|_| target.accepts("reasoning_content")),
        reasoning_details: &signed.reasoning_details,
    }
}

fn user(content: &[Content]) -> Message<'_> {
    let content =
        Content::only_text(content).map_or_else(|| Text::Parts(content.iter().map(part).collect()), Text::Plain);
    Message { role: "user", content: Some(content), ..Message::default() }
}

fn part(content: &Content) -> Value {
    match content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image { url, detail: None } => json!({"type": "image_url", "image_url": {"url": url}}),
        Content::Image { url, detail } => json!({"type": "image_url", "image_url": {"url": url, "detail": detail}}),
    }
}
