//! Input items.

use base64::Engine;
use serde_json::{Value, json};

use super::tools::CUSTOM_ARGUMENT;
use crate::agent::{Activity, RemoteCall};
use crate::net::parse_web_url;
use crate::runs::{File, FileSource};
use crate::transcript::{Assistant, Content, Entry, ToolCall};
use crate::upstream::ToolDeclaration;
use crate::util::failure::Failure;
use crate::wire::responses::Field;

const MAX_ITEMS: usize = 50_000;
const MAX_PARTS: usize = 2000;

pub struct InputItem {
    /// The item as `input_items` lists it, less its id.
    pub wire: Value,
    /// The id that the client sent.
    pub id: Option<String>,
    pub meaning: Input,
    pub param: String,
}

pub enum Input {
    Entry(Entry),
    User(Vec<Piece>),
    Call(ToolCall),
    Output {
        call_id: String,
        pieces: Vec<Piece>,
    },
    /// One of our own tool calls, replayed without its result.
    Hosted(Activity),
    /// An MCP call, whose item holds its result.
    McpCall(Activity),
    ApprovalRequest,
    ApprovalAnswer {
        request_id: String,
        approve: bool,
        reason: Option<String>,
    },
    /// An `encrypted_content`, which may be ours.
    Sealed(String),
    Reference,
    Nothing,
}

pub enum Piece {
    Content(Content),
    File(File),
}

impl InputItem {
    /// The items under `name`, where a string is one user message.
    pub fn all(body: &Field, name: &str) -> Result<Vec<Self>, Failure> {
        match body.get(name) {
            Some(Field { value: Value::String(text), path }) if text.trim().is_empty() => {
                Err(Failure::invalid(&path, format!("'{path}' is empty.")))
            }
            Some(Field { value: text @ Value::String(_), path }) => {
                Ok(vec![Self::read(&Field { value: &json!({"role": "user", "content": text}), path })?])
            }
            Some(other) if !other.value.is_array() => Err(other.refuse("must be a string or a list of items")),
            _ => body.list(name, MAX_ITEMS)?.iter().map(Self::read).collect(),
        }
    }

    fn read(item: &Field) -> Result<Self, Failure> {
        if !item.value.is_object() {
            return Err(item.refuse("must be an object"));
        }
        let id = item.name("id")?;
        let is_reference = id.is_some() && item.get("role").is_none() && item.get("content").is_none();
        let kind = item.text("type")?.unwrap_or(if is_reference { "item_reference" } else { "message" });
        let mut wire = item.value.clone();
        wire["type"] = kind.into();
        let text_at = |pointer| item.value.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        let meaning = match kind {
            "message" => message(item, &mut wire)?,
            "function_call" => call(item, item.text("arguments")?.unwrap_or("{}").to_owned())?,
            "custom_tool_call" => call(item, json!({CUSTOM_ARGUMENT: item.required_text("input")?}).to_string())?,
            "function_call_output" | "custom_tool_call_output" => {
                Input::Output { call_id: item.required_text("call_id")?.to_owned(), pieces: pieces(item, "output")? }
            }
            "web_search_call" => Input::Hosted(match (text_at("/action/url"), text_at("/action/pattern")) {
                (Some(url), Some(pattern)) => Activity::FindInPage { url, pattern },
                (Some(url), None) => Activity::OpenPage { url },
                (None, _) => Activity::Search {
                    query: text_at("/action/query").or(text_at("/action/queries/0")).unwrap_or_default(),
                },
            }),
            "file_search_call" => {
                Input::Hosted(Activity::PassageSearch { query: text_at("/queries/0").unwrap_or_default() })
            }
            "reasoning" => text_at("/encrypted_content").map_or(Input::Nothing, Input::Sealed),
            "item_reference" => id.map(|_| Input::Reference).ok_or_else(|| item.missing("id"))?,
            "mcp_call" => Input::McpCall(Activity::Remote(RemoteCall {
                server: item.required_text("server_label")?.to_owned(),
                name: item.required_text("name")?.to_owned(),
                arguments: item.required_text("arguments")?.to_owned(),
                ..RemoteCall::default()
            })),
            "mcp_approval_request" => Input::ApprovalRequest,
            "mcp_approval_response" => Input::ApprovalAnswer {
                request_id: item
                    .name("approval_request_id")?
                    .ok_or_else(|| item.missing("approval_request_id"))?
                    .to_owned(),
                approve: item.flag("approve")?.ok_or_else(|| item.missing("approve"))?,
                reason: item.text("reason")?.map(str::to_owned),
            },
            "additional_tools" | "mcp_list_tools" | "tool_search_call" | "tool_search_output" => Input::Nothing,
            _ => return Err(item.unsupported(&format!("the item type '{kind}'"))),
        };
        if matches!(meaning, Input::Entry(_) | Input::User(_) | Input::Call(_) | Input::Output { .. })
            && !wire["status"].is_string()
        {
            wire["status"] = "completed".into();
        }
        Ok(Self { wire, id: id.map(str::to_owned), meaning, param: item.path.clone() })
    }

    /// What OpenAI's ids for this kind of item start with.
    pub fn id_prefix(&self) -> &'static str {
        match self.wire["type"].as_str() {
            Some("message") => "msg",
            Some("function_call") => "fc",
            Some("function_call_output") => "fco",
            Some("reasoning") => "rs",
            Some("web_search_call") => "ws",
            _ => "item",
        }
    }
}

fn message(item: &Field, wire: &mut Value) -> Result<Input, Failure> {
    let role = item.word("role", &["user", "assistant", "system", "developer"])?.ok_or_else(|| item.missing("role"))?;
    let pieces =
        if role == "assistant" && item.get("content").is_none() { Vec::new() } else { pieces(item, "content")? };
    wire["role"] = role.into();
    if let Some(text) = item.value["content"].as_str() {
        wire["content"] = match role {
            "assistant" => json!([{"type": "output_text", "text": text, "annotations": [], "logprobs": []}]),
            _ => json!([{"type": "input_text", "text": text}]),
        };
    }
    if role == "user" {
        return Ok(Input::User(pieces));
    }
    let text = only_text(item, pieces)?;
    Ok(Input::Entry(if role == "assistant" {
        Entry::Assistant(Assistant { text, ..Assistant::default() })
    } else {
        Entry::Instruction(text)
    }))
}

pub fn only_text(message: &Field, pieces: Vec<Piece>) -> Result<String, Failure> {
    let texts = pieces.into_iter().map(|piece| match piece {
        Piece::Content(Content::Text(text)) => Ok(text),
        _ => Err(message.refuse("holds an image or a file, which only a user message can")),
    });
    Ok(texts.collect::<Result<Vec<_>, _>>()?.join("\n\n"))
}

fn call(item: &Field, arguments: String) -> Result<Input, Failure> {
    let id = item.name("call_id")?.ok_or_else(|| item.missing("call_id"))?.to_owned();
    let name =
        ToolDeclaration::flat_name(item.name("namespace")?, item.name("name")?.ok_or_else(|| item.missing("name"))?);
    Ok(Input::Call(ToolCall { id, name, arguments, extra_content: None }))
}

/// Content as a string or as parts. The parts of Chat Completions are understood as well.
pub fn pieces(holder: &Field, name: &str) -> Result<Vec<Piece>, Failure> {
    let text = |text: &str| Piece::Content(Content::Text(text.to_owned()));
    let content = holder.get(name).ok_or_else(|| holder.missing(name))?;
    match content.value {
        Value::String(whole) => return Ok(vec![text(whole)]),
        Value::Array(_) => {}
        _ => return Err(content.refuse("must be a string or a list of parts")),
    }
    let piece = |part: &Field| match part.required_text("type")? {
        "input_text" | "output_text" | "text" => part.required_text("text").map(text),
        "refusal" => part.required_text("refusal").map(text),
        "input_image" | "image_url" => image(part).map(Piece::Content),
        "input_file" => file(part).map(Piece::File),
        "file" => file(&part.object("file")?.ok_or_else(|| part.missing("file"))?).map(Piece::File),
        kind => Err(part.unsupported(&format!("the content type '{kind}'"))),
    };
    holder.list(name, MAX_PARTS)?.iter().map(piece).collect()
}

fn refuse_upload(part: &Field) -> Result<(), Failure> {
    part.get("file_id").map_or(Ok(()), |id| Err(id.unsupported("an uploaded file (send its data or URL)")))
}

fn image(part: &Field) -> Result<Content, Failure> {
    refuse_upload(part)?;
    let nested = part.get("image_url").filter(|image| image.value.is_object());
    let (holder, name) = nested.as_ref().map_or((part, "image_url"), |nested| (nested, "url"));
    let url = holder.required_text(name)?.trim();
    // Local servers would open a `file:` URL.
    if !["data:", "https://", "http://"]
        .iter()
        .any(|scheme| url.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
    {
        return Err(holder.get(name).unwrap_or(holder.clone()).refuse("must be a data, http or https URL"));
    }
    Ok(Content::Image {
        url: url.to_owned(),
        detail: holder.text("detail")?.filter(|detail| matches!(*detail, "low" | "high")).map(str::to_owned),
    })
}

fn file(part: &Field) -> Result<File, Failure> {
    refuse_upload(part)?;
    let (source, name) = match (part.get("file_data"), part.get("file_url")) {
        (Some(data), _) => {
            (decode(data.as_text()?).ok_or_else(|| data.refuse("must be base64, or a data URL"))?, "file".to_owned())
        }
        (None, Some(field)) => {
            let url = parse_web_url(field.as_text()?)
                .map_err(|fault| field.refuse(format_args!("cannot be fetched: {fault}")))?;
            let name = url.path().rsplit('/').next().unwrap_or_default().to_owned();
            (FileSource::Url(url), name)
        }
        (None, None) => return Err(part.missing("file_data")),
    };
    Ok(File { name: part.name("filename")?.map_or(name, str::to_owned), source, param: part.path.clone() })
}

fn decode(data: &str) -> Option<FileSource> {
    let (label, encoded) =
        data.trim().strip_prefix("data:").map_or(Some((";base64", data)), |rest| rest.split_once(','))?;
    let (media_type, bytes) = match label.strip_suffix(";base64") {
        Some(media_type) => {
            let plain = encoded.replace(['\r', '\n', ' ', '='], "").replace('-', "+").replace('_', "/");
            (media_type, base64::engine::general_purpose::STANDARD_NO_PAD.decode(plain).ok()?)
        }
        None => (label, percent_encoding::percent_decode_str(encoded).collect()),
    };
    Some(FileSource::Data { bytes, media_type: Some(media_type.to_owned()).filter(|label| !label.is_empty()) })
}
