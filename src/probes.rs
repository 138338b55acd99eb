//! Ways into the parsers, for the fuzz targets and the micro-benchmarks. This is no part of the API.
//!
//! Each `check_` function panics if its parser breaks a promise on that input.

use serde_json::{Value, json};

use crate::agent::{Event, Phase, ReplyEnded};
use crate::document::{self, Document, Format, Raw};
use crate::knowledge::BaseChoice;
use crate::transcript::Source;
use crate::transcript::ToolDeclaration;
use crate::transcript::citations::{Citable, Citer, Piece};
use crate::upstream::{Decoder, Delta, GENERIC, ProtocolName};
use crate::wire::responses::{self, ResponseWriter};
use crate::wire::{self, ResponseHead, WireWriter, chat, sse};

/// What a reply comes to. Calls lack their ids, which may be random.
#[derive(Debug, Default, PartialEq)]
pub struct Decoded {
    pub text: String,
    pub reasoning: String,
    pub calls: Option<Vec<(String, String)>>,
}

pub fn decode<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Decoded {
    decode_by(ProtocolName::Chat, pieces)
}

fn decode_by<'a>(protocol: ProtocolName, pieces: impl IntoIterator<Item = &'a [u8]>) -> Decoded {
    let parameters = json!({"properties": {"q": {"type": "string"}, "n": {"type": "integer"}}});
    let tool = ToolDeclaration { name: "f".into(), description: String::new(), parameters };
    let (tools, mut decoded) = ([&tool], Decoded::default());
    let mut sink = |delta: Delta| match delta {
        Delta::Text(text) => decoded.text.push_str(text),
        Delta::Reasoning(text) => decoded.reasoning.push_str(text),
        _ => {}
    };
    let mut decoder = Decoder::new(protocol.protocol().assembler(&GENERIC), &tools);
    let reading = pieces.into_iter().try_for_each(|piece| decoder.push(piece, &mut sink).map(drop));
    let reply = decoder.finish(reading, &mut sink).ok();
    let calls = reply.map(|reply| reply.calls.into_iter().map(|call| (call.name, call.arguments)).collect());
    Decoded { calls, ..decoded }
}

/// A Chat Completions stream with these pieces of text.
pub fn stream_of<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Vec<u8> {
    let choices = pieces.into_iter().map(|text| json!({"index": 0, "delta": {"content": text}, "finish_reason": null}));
    let chunk =
        |choice| json!({"id": "chatcmpl-0", "object": "chat.completion.chunk", "model": "m", "choices": [choice]});
    let events = choices.chain([json!({"finish_reason": "stop"})]).map(|choice| format!("data: {}\n\n", chunk(choice)));
    events.collect::<String>().into()
}

/// The text that is sent for these pieces, and how many citations it has.
pub fn cite<'a>(pieces: impl IntoIterator<Item = &'a str>) -> (String, usize) {
    let text = "The ferry leaves at 06:42. It carries 120 cars.";
    let source = |number, url: &str| Source { number, url: url.into(), text: text.into(), ..Source::default() };
    let sources = [source(1, "https://a.test/"), source(2, "https://b.test/x_(y)")];
    let citable = Citable::new(sources.iter().collect(), "", &[]);
    let is_seen = |url: &str| url == "https://a.test/i.png";
    let (mut citer, mut sent) = (Citer::new(&citable, Some(&is_seen), true), String::new());
    let mut emit = |piece| {
        if let Piece::Text(text) = piece {
            sent.push_str(&text);
        }
    };
    pieces.into_iter().for_each(|piece| citer.push(piece, &mut emit));
    let evidence = citer.finish(true, &mut emit);
    assert!(evidence.iter().all(|found| found.span.end <= sent.len()));
    (sent, evidence.len())
}

/// The events that a request gets for an answer of these pieces.
pub fn respond<'a>(body: &[u8], pieces: impl IntoIterator<Item = &'a str>) -> Option<(Vec<u8>, Vec<u8>)> {
    let request = responses::parse(&wire::parse_json(body).ok()?, BaseChoice::Default).ok()?;
    let head = ResponseHead {
        id: "resp_0",
        model: "m",
        is_stored: false,
        is_background: false,
        seal: Box::new(|_| String::new()),
    };
    let mut writer = ResponseWriter::new(head, request.writer_options);
    pieces.into_iter().for_each(|text| writer.push(Event::Text(text.into())));
    let ended = ReplyEnded { calls: Vec::new(), reply: Default::default(), phase: Phase::Answer, evidence: Vec::new() };
    writer.push(Event::ReplyEnded(Box::new(ended)));
    Some((writer.json(), sse::encode(&writer.take_events())))
}

pub fn read_html(html: &str) -> String {
    Document::from_text(&Raw { bytes: html.into(), ..Raw::default() }, &Format::Html).unwrap_or_default().markdown
}

pub fn check_request(body: &[u8]) {
    if let Ok(body) = wire::parse_json(body) {
        let _ = chat::parse(&body, BaseChoice::Default);
    }
    if let Some((response, _)) = respond(body, ["."]) {
        assert!(serde_json::from_slice::<serde::de::IgnoredAny>(&response).is_ok());
        assert!(serde_json::from_slice::<Value>(&response).ok().is_none_or(|response| response["id"] == "resp_0"));
    }
}

pub fn check_upstream_stream(bytes: &[u8]) {
    for (_, protocol) in ProtocolName::CHOICES {
        assert_eq!(decode_by(protocol, bytes.chunks(1 + bytes.len() % 7)), decode_by(protocol, [bytes]));
    }
}

pub fn check_citations(text: &str) {
    assert_eq!(cite(letters(text)), cite([text]));
}

pub fn check_text_calls(text: &str) {
    assert_eq!(decode([&stream_of(letters(text))[..]]), decode([&stream_of([text])[..]]));
}

pub fn check_sitemap(bytes: &[u8]) {
    let file = crate::knowledge::parse_sitemap(bytes.to_vec());
    assert!(file.pages.iter().chain(&file.children).all(|url| url.trim() == url));
}

pub fn check_aem_markdown(text: &str) {
    let page = document::aem::Page::parse(text).into_document();
    let passages: String = page.passages().into_iter().map(|passage| &page.markdown[passage.range]).collect();
    assert_eq!(passages.replace(char::is_whitespace, ""), page.markdown.replace(char::is_whitespace, ""));
}

fn letters(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive(|_| true)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The seeds hold every input on which a fuzz target has ever failed.
    #[test]
    fn the_fuzz_seeds_pass() {
        let seeds = |target: &str| {
            let folder =
                std::fs::read_dir(format!("{}/tests/fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
            folder.map(|entry| std::fs::read(entry.unwrap().path()).unwrap())
        };
        let texts = |target| seeds(target).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        seeds("request").for_each(|bytes| check_request(&bytes));
        seeds("upstream_stream").for_each(|bytes| check_upstream_stream(&bytes));
        seeds("sitemap").for_each(|bytes| check_sitemap(&bytes));
        texts("citations").for_each(|text| check_citations(&text));
        texts("text_calls").for_each(|text| check_text_calls(&text));
        texts("aem_markdown").for_each(|text| check_aem_markdown(&text));
    }

    #[test]
    fn a_whole_document_is_read_after_the_space_that_kept_its_connection_open() {
        let document = br#"{"choices": [{"message": {"content": "Six"}, "finish_reason": "stop"}]}"#;
        assert_eq!(decode([&b" \n"[..], document]).text, "Six");
    }

    /// Events of the Responses and Anthropic protocols. Each protocol passes over the other's.
    const EVENTS: &[&str] = &[
        r#"{"type":"response.output_text.delta","delta":"é"}"#,
        r#"{"type":"response.reasoning_summary_text.delta","delta":"hm"}"#,
        r#"{"type":"response.output_item.done","item":{"type":"message","content":[{"text":"whole"}]}}"#,
        r#"{"type":"response.output_item.done","item":{"type":"function_call","name":"f","arguments":"{}"}}"#,
        r#"{"type":"response.output_item.done","item":7}"#,
        r#"{"type":"response.completed","response":{"usage":7}}"#,
        r#"{"type":"content_block_start","index":0,"content_block":{"type":"thinking","signature":7}}"#,
        r#"{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","name":"f"}}"#,
        r#"{"type":"content_block_start","index":2,"content_block":7}"#,
        r#"{"type":"content_block_delta","index":0,"delta":{"thinking":"hm","signature":"s","text":"é"}}"#,
        r#"{"type":"content_block_delta","index":1,"delta":{"partial_json":"{"}}"#,
        r#"{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens_details":7}}"#,
    ];

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn events_in_any_order_and_split_give_one_reply_and_only_with_an_end(events in prop::collection::vec(prop::sample::select(EVENTS), 0..10)) {
            let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
            check_upstream_stream(stream.as_bytes());
            for (protocol, end) in [(ProtocolName::Responses, "response.completed"), (ProtocolName::Anthropic, "end_turn")] {
                prop_assert!(decode_by(protocol, [stream.as_bytes()]).calls.is_none() || stream.contains(end));
            }
        }

        #[test]
        fn any_split_of_the_upstreams_bytes_gives_the_same_reply(
            pieces in prop::collection::vec(r#"(<think>|</think>|<tool_call>|\{"name":"f"\}|</tool_call>|😀|\n|"|a){0,3}"#, 0..8),
            size in 1..200usize,
        ) {
            let stream = stream_of(pieces.iter().map(String::as_str));
            let whole = decode([&stream[..]]);
            prop_assert!(whole.calls.is_some());
            prop_assert_eq!(decode(stream.chunks(size)), whole);
        }
    }
}
