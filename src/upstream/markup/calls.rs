//! The syntaxes in which models write calls. Any of them can stand inside any tag.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::literal;
use crate::transcript::ToolCall;
use crate::transcript::ToolDeclaration;
use crate::util::{ids, json, text};

/// What starts a call, with its name as the one group. A new syntax is one row.
static HEADS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    [
        r"<function=\s*([^\s>{(]+)\s*>?",                             // Qwen, Llama
        r#"<(?:｜DSML｜)?invoke name="([^"]+)"\s*>"#,                 // DeepSeek, MiniMax, Claude
        r"<｜tool▁call▁begin｜>(?:function<｜tool▁sep｜>)?([^\s<]+)", // DeepSeek V3
        r"<\|tool_call_begin\|>\s*([^\s<]+)",                         // Kimi
        r"^<\|[a-z|>]+ to=([^\s<]+)",                                 // gpt-oss
        r"\[TOOL_CALLS\]\s*([^\s\[{(]+)",                             // Mistral
    ]
    .map(text::pattern)
});

/// What starts an argument that has tags of its own, with its key as the one group, and what ends it.
static ARGUMENTS: LazyLock<[(Regex, &str); 4]> = LazyLock::new(|| {
    [
        (r"<parameter=([^>]+)>", "</parameter>"),                               // Qwen
        (r#"<parameter name="([^"]+)"[^>]*>"#, "</parameter>"),                 // MiniMax, Claude
        (r#"<｜DSML｜parameter name="([^"]+)"[^>]*>"#, "</｜DSML｜parameter>"), // DeepSeek
        (r"<arg_key>([^<]+)</arg_key>\s*<arg_value>", "</arg_value>"),          // GLM
    ]
    .map(|(start, end)| (text::pattern(start), end))
});

const NAME_KEYS: &[&str] = &["name", "tool_name", "tool", "function"];
const ARGUMENT_KEYS: &[&str] = &["arguments", "parameters", "args", "input"];
const WRAPPER_KEYS: &[&str] = &["function", "function_call", "tool_call", "tool_calls"];
/// Words that chat templates put around a tool's name.
const NAME_PREFIXES: &[&str] = &["functions", "function", "tools", "tool", "default_api", "call", "assistant", "to"];
const NAME_SUFFIXES: &[&str] = &["", "commentary", "analysis", "json"];
/// How much of a reply decides whether it starts like a call.
const START_BYTES: usize = 200;

type Tools<'t> = &'t [&'t ToolDeclaration];

/// The calls in a tag. `tagged` starts with the tag, and `body` is what follows that.
///
/// There is always one: if it is broken, the loop tells the model so.
pub fn in_tag(tagged: &str, body: &str, tools: Tools) -> Vec<ToolCall> {
    let body = body.trim().trim_start_matches("```json").trim_matches('`').trim();
    let is_json = body.trim_start_matches(is_separator).starts_with('{');
    let head = HEADS.iter().filter_map(|head| Some((head.find(tagged)?.start(), head))).min_by_key(|(at, _)| *at);
    if let Some((_, head)) = head.filter(|_| !is_json) {
        return split_at_each(head, tagged).map(|(name, rest)| named_call(name, rest, tools)).collect();
    }
    match in_sequence(body, tools) {
        (calls, rest) if !calls.is_empty() && !rest.starts_with('{') => calls,
        (mut calls, rest) => {
            calls.push(broken_json_call(rest, tools).unwrap_or_else(|| {
                let (name, rest) = split_name(rest);
                named_call(name, rest, tools)
            }));
            calls
        }
    }
}

/// The calls of a reply that has no tags. It must be nothing but calls of tools that exist.
pub fn bare(reply: &str, tools: Tools) -> Option<Vec<ToolCall>> {
    let (mut calls, rest) = in_sequence(reply, tools);
    if !rest.is_empty() {
        calls.push(broken_json_call(rest, tools)?);
    }
    // JSON that has a tool's name beside other fields is data about that tool.
    let has_arguments = !reply.trim_start_matches(is_separator).starts_with('{')
        || ARGUMENT_KEYS.iter().any(|key| reply.split(['"', '\'']).any(|quoted| quoted == *key));
    let is_call = |call: &ToolCall| exists(&call.name, tools) && (has_arguments || call.arguments == "{}");
    Some(calls).filter(|calls| !calls.is_empty() && calls.iter().all(is_call))
}

/// Whether a reply that starts so may be nothing but calls; `None` if it is too short to say.
pub fn starts_bare(reply: &str, tools: Tools) -> Option<bool> {
    if tools.is_empty() || !reply.starts_with(['{', '[']) {
        return Some(false);
    }
    let start = reply[..reply.floor_char_boundary(START_BYTES)].replace(char::is_whitespace, "");
    let inside = start.strip_prefix('[').unwrap_or(&start);
    let verdict = match inside.split(['"', '\'']).collect::<Vec<_>>()[..] {
        ["{"] | ["{", _] | ["{", _, ""] | ["{", _, ":"] | ["{", _, ":", _] => None,
        ["{", "type", ":", kind, ..] => Some(kind == "function"),
        ["{", key, ":", name, ..] if NAME_KEYS.contains(&key) => Some(means_tool(name, tools)),
        ["{", key, ..] => Some(ARGUMENT_KEYS.contains(&key) || WRAPPER_KEYS.contains(&key)),
        _ => match split_name(inside) {
            (name, "") if tools.iter().any(|tool| tool.name.starts_with(name)) => None,
            (name, rest) => Some(rest.starts_with('(') && exists(name, tools)),
        },
    };
    verdict.or((reply.len() >= START_BYTES).then_some(false))
}

/// The tool that a name means, without what the chat template left around it.
pub fn tool_name(written: &str, tools: Tools) -> String {
    if exists(written, tools) {
        return written.to_owned();
    }
    let is_meant = |word: &str, tool: &ToolDeclaration| {
        word.split_at_checked(tool.name.len())
            .is_some_and(|(name, rest)| name.eq_ignore_ascii_case(&tool.name) && NAME_SUFFIXES.contains(&rest))
    };
    let mut words = written.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    let word = words.find(|word| !word.is_empty() && !NAME_PREFIXES.contains(word)).unwrap_or("unnamed");
    // Even a wrong name goes back upstream with the history, so it must be one that is accepted there.
    let meant = tools.iter().find(|tool| is_meant(word, tool));
    meant.map_or_else(|| ToolDeclaration::flat_name(None, word), |tool| tool.name.clone())
}

pub fn means_tool(written: &str, tools: Tools) -> bool {
    exists(&tool_name(written, tools), tools)
}

pub fn exists(name: &str, tools: Tools) -> bool {
    tools.iter().any(|tool| tool.name == name)
}

/// A name at the start of the text, with any namespace, and what follows it.
pub fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && !"_-.:".contains(c)).unwrap_or(text.len()))
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || "[],;".contains(c)
}

fn call(name: &str, arguments: String, tools: Tools) -> ToolCall {
    ToolCall { id: ids::tool_call(), name: tool_name(name, tools), arguments, extra_content: None }
}

/// Calls as JSON objects or as `name(key=value)`, and the text from where there are no more.
fn in_sequence<'t>(mut text: &'t str, tools: Tools) -> (Vec<ToolCall>, &'t str) {
    let mut calls = Vec::new();
    loop {
        text = text.trim_start_matches(is_separator);
        let (name, rest) = split_name(text);
        let Some((value, rest)) = literal::read(rest).filter(|(value, _)| value.is_object()) else {
            return (calls, text);
        };
        match name {
            "" => calls.extend(json_calls(value, tools)),
            _ => calls.push(call(name, value.to_string(), tools)),
        }
        text = rest;
    }
}

fn json_calls(value: Value, tools: Tools) -> Vec<ToolCall> {
    let mut fields = match value {
        Value::Array(items) => return items.into_iter().flat_map(|item| json_calls(item, tools)).collect(),
        Value::Object(fields) => fields,
        _ => Map::new(),
    };
    let mut take = |keys: &[&str], fits: fn(&Value) -> bool| {
        let key = keys.iter().find(|key| fields.get(**key).is_some_and(fits))?;
        fields.shift_remove(*key)
    };
    if let Some(inner) = take(WRAPPER_KEYS, |value| value.is_object() || value.is_array()) {
        return json_calls(inner, tools);
    }
    let name = take(NAME_KEYS, Value::is_string).unwrap_or_default();
    let arguments = match take(ARGUMENT_KEYS, |_| true) {
        Some(Value::String(text)) => text,
        Some(Value::Null) => "{}".to_owned(),
        Some(other) => other.to_string(),
        // The arguments stand beside the name.
        None => Value::Object(fields).to_string(),
    };
    vec![call(name.as_str().unwrap_or_default(), arguments, tools)]
}

fn broken_json_call(text: &str, tools: Tools) -> Option<ToolCall> {
    let name = text.strip_prefix('{')?.split_once("\"name\"")?.1.split('"').nth(1)?;
    Some(call(name, text.to_owned(), tools))
}

/// A call whose arguments are in `text`, in tags or in brackets.
fn named_call(name: &str, text: &str, tools: Tools) -> ToolCall {
    let (name, bracket) = (tool_name(name, tools), text.find(['{', '(']));
    let mut tagged = ARGUMENTS.iter().filter(|(start, _)| start.is_match(&text[..bracket.unwrap_or(text.len())]));
    let arguments = match (tagged.next(), bracket.map(|at| &text[at..])) {
        (Some((start, end)), _) => {
            let schema = tools.iter().find(|tool| tool.name == name).map(|tool| &tool.parameters["properties"]);
            let argument = |(key, rest): (&str, &str)| {
                let is_string = schema.is_some_and(|properties| properties[key.trim()]["type"] == "string");
                (key.trim().to_owned(), tagged_value(rest, end, is_string))
            };
            Value::Object(split_at_each(start, text).map(argument).collect()).to_string()
        }
        (None, Some(rest)) => literal::read(rest).map_or_else(|| rest.to_owned(), |(value, _)| value.to_string()),
        (None, None) => "{}".to_owned(),
    };
    call(&name, arguments, tools)
}

/// Between tags, only the schema tells the string `12` from the number.
fn tagged_value(text: &str, end: &str, is_string: bool) -> Value {
    let text = text.rsplit_once(end).or_else(|| text.rsplit_once("</function>")).map_or(text, |(value, _)| value);
    let text = text.strip_prefix('\n').unwrap_or(text);
    let text = text.strip_suffix('\n').unwrap_or(text);
    json::parse(text).ok().filter(|_| !is_string).unwrap_or_else(|| text.into())
}

/// The group of each match, with the text from there to the next match.
fn split_at_each<'t>(start: &Regex, text: &'t str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let groups = start.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()));
    groups.zip(start.split(text).skip(1))
}
