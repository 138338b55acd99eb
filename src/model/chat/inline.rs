//! Reasoning and tool calls that a model wrote into its text, because its server did not parse them.

use serde_json::{Map, Value};

use crate::ids;
use crate::model::{Declaration, Delta, Sink};
use crate::text::Code;
use crate::transcript::ToolCall;

const THINK: (&str, &str) = ("<think>", "</think>");
const CALL: (&str, &str) = ("<tool_call>", "</tool_call>");
/// Qwen often leaves out the `<tool_call>` before it.
const FUNCTION: (&str, &str) = ("<function=", "</function>");

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Nothing but space so far.
    Start,
    Thinking,
    Text,
    Call,
}

pub struct Splitter<'a> {
    tools: &'a [&'a Declaration],
    place: Place,
    held: String,
    /// How much of `held` is known not to hold the closing tag.
    searched: usize,
    code: Code,
    calls: Vec<ToolCall>,
}

impl<'a> Splitter<'a> {
    pub fn new(tools: &'a [&'a Declaration]) -> Self {
        Self { tools, place: Place::Start, held: String::new(), searched: 0, code: Code::default(), calls: Vec::new() }
    }

    pub fn push(&mut self, text: &str, sink: &mut Sink) {
        if self.place == Place::Text && self.held.is_empty() && !text.contains('<') {
            return self.show(text, sink);
        }
        let mut held = std::mem::take(&mut self.held);
        held.push_str(text);
        let mut used = 0;
        while let Some(more) = self.advance(&held[used..], sink) {
            used += more;
        }
        held.drain(..used);
        self.held = held;
    }

    /// The calls that were found. `complete` is false if the reply was cut.
    pub fn finish(mut self, complete: bool, sink: &mut Sink) -> Vec<ToolCall> {
        let held = std::mem::take(&mut self.held);
        match self.place {
            Place::Thinking => sink(Delta::Reasoning(&held)),
            // Models often stop before the closing tag.
            Place::Call if complete => self.call_or_text(&held, sink),
            Place::Start if held.trim().is_empty() => {}
            Place::Start | Place::Text => self.show(&held, sink),
            Place::Call => {}
        }
        self.calls
    }

    /// Uses up the start of `rest` and says how much, or waits for more.
    fn advance(&mut self, rest: &str, sink: &mut Sink) -> Option<usize> {
        match self.place {
            Place::Start => {
                let text = rest.trim_start();
                if text.starts_with(THINK.0) {
                    self.place = Place::Thinking;
                    return Some(rest.len() - text.len() + THINK.0.len());
                }
                if !self.calls.is_empty() && text.starts_with(CALL.1) {
                    return Some(rest.len() - text.len() + CALL.1.len());
                }
                if [THINK.0, CALL.0, CALL.1, FUNCTION.0]
                    .iter()
                    .any(|tag| tag.len() > text.len() && tag.starts_with(text))
                {
                    return None;
                }
                self.place = Place::Text;
                if opens_call(text) {
                    return Some(rest.len() - text.len());
                }
                // Blank lines go; the indent of the first line stays.
                Some(rest[..rest.len() - text.len()].rfind('\n').map_or(0, |at| at + 1))
            }
            Place::Thinking => {
                if rest.starts_with(THINK.1) {
                    self.place = Place::Start;
                    return Some(THINK.1.len());
                }
                let thought = before_tag(rest, &[THINK.1])?;
                sink(Delta::Reasoning(thought));
                Some(thought.len())
            }
            Place::Text => {
                let may_call = !self.tools.is_empty() && !self.code.is_open();
                if may_call && opens_call(rest) {
                    (self.place, self.searched) = (Place::Call, 0);
                    return Some(0);
                }
                let text = match rest.strip_prefix('<') {
                    Some(_) if !may_call => "<",
                    _ => before_tag(rest, &[CALL.0, FUNCTION.0])?,
                };
                self.show(text, sink);
                Some(text.len())
            }
            Place::Call => {
                let closer = if rest.starts_with(CALL.0) { CALL.1 } else { FUNCTION.1 };
                let from = self.searched.saturating_sub(closer.len());
                self.searched = rest.len();
                let body = rest.strip_prefix(CALL.0).unwrap_or(rest).trim_start();
                if !body.is_empty() && !body.starts_with(['{', '<', '[', '`']) {
                    // The model is talking about the tag.
                    self.place = Place::Text;
                    self.show(CALL.0, sink);
                    return Some(CALL.0.len());
                }
                let end = from + memchr::memmem::find(&rest.as_bytes()[from..], closer.as_bytes())? + closer.len();
                self.place = Place::Text;
                self.call_or_text(&rest[..end], sink);
                Some(end)
            }
        }
    }

    fn show(&mut self, text: &str, sink: &mut Sink) {
        self.code.read(text);
        sink(Delta::Text(text));
    }

    fn call_or_text(&mut self, tagged: &str, sink: &mut Sink) {
        let body = tagged.trim_start_matches(CALL.0).trim_end_matches(CALL.1).trim();
        let body = body.trim_matches('`').trim_start_matches("json").trim();
        let found: Vec<_> = match serde_json::from_str::<Vec<Value>>(body) {
            Ok(several) => several.iter().filter_map(|call| json_call(&call.to_string())).collect(),
            Err(_) => json_call(body).or_else(|| self.xml_call(body)).into_iter().collect(),
        };
        if found.is_empty() {
            return self.show(tagged, sink);
        }
        self.calls.extend(found.into_iter().map(|(name, arguments)| ToolCall {
            id: ids::tool_call(),
            name,
            arguments,
            extra_content: None,
        }));
        self.place = Place::Start;
    }

    /// Qwen's form: `<function=name><parameter=key>value</parameter></function>`.
    fn xml_call(&self, body: &str) -> Option<(String, String)> {
        let (name, rest) = body.strip_prefix("<function=")?.split_once('>')?;
        let name = name.trim();
        let schema = self.tools.iter().find(|tool| tool.name == name).map(|tool| &tool.parameters["properties"]);
        let mut arguments = Map::new();
        for parameter in rest.trim_end_matches("</function>").split("<parameter=").skip(1) {
            let (key, value) = parameter.split_once('>')?;
            let value = value.rsplit_once("</parameter>").map_or(value, |(value, _)| value);
            let value = value.strip_prefix('\n').unwrap_or(value);
            let value = value.strip_suffix('\n').unwrap_or(value);
            let is_string = schema.is_some_and(|properties| properties[key.trim()]["type"] == "string");
            let typed = serde_json::from_str(value).ok().filter(|_| !is_string);
            arguments.insert(key.trim().to_owned(), typed.unwrap_or_else(|| value.into()));
        }
        Some((name.to_owned(), Value::Object(arguments).to_string()))
    }
}

fn opens_call(text: &str) -> bool {
    text.starts_with(CALL.0) || text.starts_with(FUNCTION.0)
}

/// The text before the next place where one of `tags` may start; `None` if that is the start.
fn before_tag<'t>(text: &'t str, tags: &[&str]) -> Option<&'t str> {
    let may_start = |at: &usize| tags.iter().any(|tag| text[*at..].starts_with(tag) || tag.starts_with(&text[*at..]));
    let end = text.match_indices('<').map(|(at, _)| at).find(may_start).unwrap_or(text.len());
    (end > 0).then(|| &text[..end])
}

fn json_call(body: &str) -> Option<(String, String)> {
    let Ok(call) = serde_json::from_str::<Value>(body) else {
        // A broken call is still a call: the model is told what was wrong with it.
        let name = body.strip_prefix('{')?.split_once("\"name\"")?.1.split('"').nth(1)?;
        return Some((name.to_owned(), body.to_owned()));
    };
    let arguments = match call.get("arguments").or(call.get("parameters")) {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Null) | None => "{}".to_owned(),
        Some(other) => other.to_string(),
    };
    Some((call["name"].as_str()?.to_owned(), arguments))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use serde_json::json;

    fn split(reply: &str, size: usize) -> (String, String, Vec<String>) {
        let parameters = json!({"properties": {"q": {"type": "string"}}});
        let tools = [&Declaration { name: "f".into(), description: String::new(), parameters }];
        let (mut text, mut reasoning) = (String::new(), String::new());
        let mut sink = |delta: Delta| match delta {
            Delta::Text(more) => text.push_str(more),
            Delta::Reasoning(more) => reasoning.push_str(more),
            _ => {}
        };
        let mut splitter = Splitter::new(&tools);
        for piece in reply.chars().collect::<Vec<_>>().chunks(size) {
            splitter.push(&String::from_iter(piece), &mut sink);
        }
        let calls = splitter.finish(true, &mut sink);
        (text, reasoning, calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect())
    }

    #[test]
    fn both_forms_of_call_are_read() {
        let json = r#"<think>Hm < 2</think> <tool_call>{"name": "f", "arguments": {"q": "x"}}</tool_call>"#;
        assert_eq!(split(json, 1), (String::new(), "Hm < 2".into(), vec![r#"f {"q":"x"}"#.into()]));
        let xml = "Wait.\n<tool_call>\n<function=f>\n<parameter=q>\n12\n</parameter>\n<parameter=n>\n3\n</parameter>\n</function>";
        assert_eq!(split(xml, 3), ("Wait.\n".into(), String::new(), vec![r#"f {"q":"12","n":3}"#.into()]));
    }

    #[test]
    fn sloppy_calls_are_read_too() {
        for call in [
            "<function=f></function>\n</tool_call>",
            r#"<tool_call>[{"name":"f"}]</tool_call>"#,
            "<tool_call>```json\n{\"name\":\"f\"}\n```</tool_call>",
        ] {
            assert_eq!(split(call, 1), (String::new(), String::new(), vec!["f {}".into()]));
        }
    }

    #[test]
    fn tags_that_are_talked_about_stay_text() {
        let call = r#"<tool_call>{"name": "f"}</tool_call>"#;
        for text in
            [format!("```\n{call}\n```"), format!("Write `{call}`"), "A <tool_call> tag, <think>".into(), "<".into()]
        {
            assert_eq!(split(&text, 1), (text.clone(), String::new(), vec![]));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_split_gives_the_same_reply(
            reply in r#"(<think>|</think>|<function=f>|</function>|<tool_call>|</tool_call>|\{"name":"f"\}|```|`|<|é| |\n){0,14}"#,
            size in 1..7usize,
        ) {
            prop_assert_eq!(split(&reply, size), split(&reply, 1000));
        }
    }
}
