//! One reply of a model, as each protocol streams it.

use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Chat,
    Responses,
    Anthropic,
}

#[derive(Clone)]
pub enum Piece {
    /// Thinking that reads "Hm.", with this signature.
    Thought(&'static str),
    Text(&'static str),
    /// An id, a name and arguments.
    Call(&'static str, &'static str, Value),
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Complete,
    TokenLimit,
    /// The stream just stops.
    Cut,
    /// An error event says "Overloaded".
    Error,
}

/// A mock that speaks one protocol at `/p/v1`, and a server that uses it.
pub struct Setup {
    pub protocol: Protocol,
    pub mock: MockServer,
    pub proxy: Proxy,
}

impl Setup {
    pub async fn start(protocol: Protocol, more: &[(&str, &str)]) -> Self {
        let mock = MockServer::start().await;
        let proxy = Proxy::start(&mock, &[&protocol.settings(&mock.url_of("/p/v1")), more].concat()).await;
        Self { protocol, mock, proxy }
    }

    /// The same data and mock, with a server that speaks another protocol to it.
    pub async fn switch_to(self, protocol: Protocol) -> Self {
        let proxy = self.proxy.restart(&self.mock, &protocol.settings(&self.mock.url_of("/p/v1"))).await;
        Self { protocol, proxy, mock: self.mock }
    }

    /// The last one repeats.
    pub fn serve<const N: usize>(&self, replies: [Page; N]) {
        self.mock.serve_in_order(&self.protocol.path(), replies);
    }

    pub fn requests(&self) -> Vec<Value> {
        self.mock.bodies_to(&self.protocol.path())
    }

    pub fn last_request(&self) -> Value {
        self.requests().pop().unwrap()
    }
}

impl Protocol {
    /// The value for this protocol, of one for each.
    pub fn pick<T>(self, for_each: [T; 3]) -> T {
        for_each.into_iter().nth(self as usize).unwrap()
    }

    pub fn name(self) -> &'static str {
        self.pick(["chat", "responses", "anthropic"])
    }

    pub fn path(self) -> String {
        format!("/p/v1/{}", self.pick(["chat/completions", "responses", "messages"]))
    }

    pub fn settings(self, url: &str) -> [(&str, &str); 2] {
        [("FX_GATEWAY_BASE_URL", url), ("FX_UPSTREAM_PROTOCOL", self.name())]
    }

    pub fn say(self, text: &'static str) -> Page {
        self.reply(&[Piece::Text(text)])
    }

    pub fn reply(self, pieces: &[Piece]) -> Page {
        self.stream(pieces, End::Complete)
    }

    pub fn stream(self, pieces: &[Piece], end: End) -> Page {
        let frames = self.events(pieces, end).into_iter().map(|event| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        });
        Page::new("text/event-stream", frames.collect::<String>())
    }

    /// Each reply costs 100 tokens in, of which 60 were cached, and 10 out, of which 4 were thinking.
    pub fn events(self, pieces: &[Piece], end: End) -> Vec<Value> {
        self.pick([chat, responses, anthropic])(pieces, end)
    }
}

fn halves(text: &str) -> [String; 2] {
    <[&str; 2]>::from(text.split_at(text.floor_char_boundary(text.len() / 2))).map(str::to_owned)
}

fn chat(pieces: &[Piece], end: End) -> Vec<Value> {
    let deltas = pieces.iter().enumerate().flat_map(|(index, piece)| match piece {
        Piece::Thought(signature) => [json!({"text": "Hm."}), json!({"signature": signature})].map(|mut detail| {
            (detail["type"], detail["index"]) = ("reasoning.text".into(), index.into());
            json!({"reasoning_details": [detail]})
        }),
        Piece::Text(text) => halves(text).map(|half| json!({"content": half})),
        Piece::Call(id, name, arguments) => halves(&arguments.to_string()).map(
            |half| json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": half}}]}),
        ),
    });
    let usage = json!({"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60},
        "completion_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 4}});
    let last = match end {
        End::Complete => Some(json!({"choices": [{"finish_reason": "stop"}], "usage": usage})),
        End::TokenLimit => Some(json!({"choices": [{"finish_reason": "length"}], "usage": usage})),
        End::Cut => None,
        End::Error => Some(json!({"error": {"message": "Overloaded"}})),
    };
    deltas.map(|delta| json!({"choices": [{"delta": delta}]})).chain(last).collect()
}

fn responses(pieces: &[Piece], end: End) -> Vec<Value> {
    let (mut events, mut output) = (Vec::new(), Vec::new());
    for (at, piece) in pieces.iter().enumerate() {
        let id = format!("item_{at}");
        let (text, mut delta, item) = match piece {
            Piece::Thought(signature) => (
                "Hm.".to_owned(),
                json!({"type": "response.reasoning_summary_text.delta", "summary_index": 0}),
                json!({"type": "reasoning", "id": id, "summary": [{"type": "summary_text", "text": "Hm."}], "encrypted_content": signature}),
            ),
            Piece::Text(text) => (
                text.to_string(),
                json!({"type": "response.output_text.delta", "content_index": 0, "logprobs": []}),
                json!({"type": "message", "id": id, "role": "assistant", "status": "completed", "phase": "commentary",
                    "content": [{"type": "output_text", "text": text, "annotations": []}]}),
            ),
            Piece::Call(call_id, name, arguments) => (
                arguments.to_string(),
                json!({"type": "response.function_call_arguments.delta"}),
                json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments.to_string()}),
            ),
        };
        (delta["item_id"], delta["output_index"]) = (id.into(), at.into());
        for half in halves(&text) {
            delta["delta"] = half.into();
            events.push(delta.clone());
        }
        events.push(json!({"type": "response.output_item.done", "output_index": at, "item": item}));
        output.push(item);
    }
    let mut response = json!({"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": output,
        "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "usage": {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 0},
            "output_tokens": 10, "output_tokens_details": {"reasoning_tokens": 4}, "total_tokens": 110}});
    let status = match end {
        End::Complete => Some("completed"),
        End::TokenLimit => {
            response["incomplete_details"] = json!({"reason": "max_output_tokens"});
            Some("incomplete")
        }
        End::Cut => None,
        End::Error => {
            (response["error"], response["usage"]) =
                (json!({"code": "server_error", "message": "Overloaded"}), Value::Null);
            Some("failed")
        }
    };
    response["status"] = status.into();
    events.extend(status.map(|status| json!({"type": format!("response.{status}"), "response": response})));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
    events
}

fn anthropic(pieces: &[Piece], end: End) -> Vec<Value> {
    let usage = json!({"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 1});
    let message =
        json!({"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage});
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, piece) in pieces.iter().enumerate() {
        let (block, deltas) = match piece {
            Piece::Thought(signature) => (
                json!({"type": "thinking", "thinking": "", "signature": ""}),
                [
                    json!({"type": "thinking_delta", "thinking": "Hm."}),
                    json!({"type": "signature_delta", "signature": signature}),
                ],
            ),
            Piece::Text(text) => (
                json!({"type": "text", "text": ""}),
                halves(text).map(|half| json!({"type": "text_delta", "text": half})),
            ),
            Piece::Call(id, name, arguments) => (
                json!({"type": "tool_use", "id": id, "name": name, "input": {}}),
                halves(&arguments.to_string()).map(|half| json!({"type": "input_json_delta", "partial_json": half})),
            ),
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(deltas.map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"input_tokens": null, "output_tokens": 10, "output_tokens_details": {"thinking_tokens": 4}});
    let stop = |reason| {
        [
            json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}),
            json!({"type": "message_stop"}),
        ]
    };
    match end {
        End::Complete => events.extend(stop("end_turn")),
        End::TokenLimit => events.extend(stop("max_tokens")),
        End::Cut => {}
        End::Error => {
            events.push(json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}))
        }
    }
    events
}
