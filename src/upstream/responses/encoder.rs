//! The body of a Responses request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use crate::transcript::Content;
use crate::upstream::dialect::CallIds;
use crate::upstream::history::{self, Piece, Turn};
use crate::upstream::model::{Choice, JsonFormat, ModelInput};
use crate::upstream::protocol::{Target, set_fields};

/// OpenAI refuses a lower limit.
const MIN_OUTPUT_TOKENS: u64 = 16;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    stream: bool,
    store: bool,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<Item<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Function<'a>>,
    #[serde(flatten)]
    options: serde_json::Map<String, Value>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// Left out, it may be taken as true, and most schemas would then be refused.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Text<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'a str>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: &'a str,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Text<'a>,
    },
    #[serde(untagged)]
    Reasoning(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Text<'a> {
    Plain(Cow<'a, str>),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText { text: Cow<'a, str> },
    InputImage { image_url: &'a str, detail: &'a str },
}

pub fn body(target: &Target, input: &ModelInput) -> serde_json::Result<Vec<u8>> {
    let (tools, choice) = target.tools(input);
    let options = options(target, input, choice, !tools.is_empty());
    let tools = tools.into_iter().map(|tool| Function {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    serde_json::to_vec(&Body {
        model: target.model,
        stream: true,
        store: false,
        instructions: input.system,
        input: history::turns(input, target.issuer, CallIds::Plain(64)).into_iter().flat_map(items).collect(),
        tools: tools.collect(),
        options,
    })
}

fn options(target: &Target, input: &ModelInput, choice: Choice, has_tools: bool) -> serde_json::Map<String, Value> {
    let asked = input.options;
    let reasoning = asked.effort.as_deref().map(|effort| match effort != "none" && target.accepts("summary") {
        true => json!({"effort": effort, "summary": "auto"}),
        false => json!({"effort": effort}),
    });
    let tool_choice = match choice {
        Choice::Auto | Choice::Hidden => None,
        Choice::None => Some("none".into()),
        Choice::Required => Some("required".into()),
        Choice::Named(name) => Some(json!({"type": "function", "name": name})),
    };
    let parallel = asked.parallel_tool_calls.filter(|_| has_tools && target.accepts("parallel_tool_calls"));
    let format = target.format(input).filter(|_| target.accepts("format"));
    let fields = [
        ("include", target.accepts("include").then(|| json!(["reasoning.encrypted_content"]))),
        ("max_output_tokens", input.max_tokens.map(|tokens| tokens.max(MIN_OUTPUT_TOKENS).into())),
        ("temperature", asked.temperature.map(Value::from)),
        ("top_p", asked.top_p.map(Value::from)),
        ("reasoning", reasoning),
        ("tool_choice", tool_choice),
        ("parallel_tool_calls", parallel.map(Value::from)),
        ("text", format.map(|format| json!({"format": text_format(format, target.dialect.takes_json_schema)}))),
    ];
    set_fields(fields, input)
}

fn text_format(format: &JsonFormat, takes_json_schema: bool) -> Value {
    match &format.schema {
        Some(schema) if takes_json_schema => {
            json!({"type": "json_schema", "name": format.name, "schema": schema, "strict": format.strict})
        }
        _ => json!({"type": "json_object"}),
    }
}

fn items(turn: Turn) -> Vec<Item> {
    match turn {
        Turn::User(content) => {
            let content = Content::only_text(content)
                .map_or_else(|| Text::Parts(content.iter().map(part).collect()), Text::Plain);
            vec![Item::Message { role: "user", content, phase: None }]
        }
        Turn::Summary(text) => vec![Item::Message { role: "user", content: Text::Plain(text.into()), phase: None }],
        Turn::Assistant(reply) => reply.pieces().into_iter().map(item).collect(),
        Turn::ToolResult { call_id, text, images: [] } => {
            vec![Item::FunctionCallOutput { call_id, output: Text::Plain(text.into()) }]
        }
        Turn::ToolResult { call_id, text, images } => {
            let parts = [Part::InputText { text: text.into() }].into_iter().chain(images.iter().map(part));
            vec![Item::FunctionCallOutput { call_id, output: Text::Parts(parts.collect()) }]
        }
    }
}

fn item(piece: Piece) -> Item {
    match piece {
        Piece::Reasoning(item) => Item::Reasoning(item),
        Piece::Text { text, phase } => Item::Message { role: "assistant", content: Text::Plain(text.into()), phase },
        Piece::Call(call) => Item::FunctionCall { call_id: call.id, name: call.name, arguments: call.arguments.get() },
    }
}

fn part(content: &Content) -> Part<'_> {
    match content {
        Content::Text(text) => Part::InputText { text: text.into() },
        Content::Image { url, detail } => {
            Part::InputImage { image_url: url, detail: detail.as_deref().unwrap_or("auto") }
        }
    }
}
