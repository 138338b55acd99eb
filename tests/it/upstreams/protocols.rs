//! One table of tests, which every protocol passes.

use super::speakers::Piece::{Call, Text, Thought};
use super::speakers::{End, Piece, Protocol, Setup};
use super::*;
use crate::{assert_has, assert_lacks};

macro_rules! by_each_protocol {
    ($($name:ident),+) => {
        mod chat { $(#[tokio::test] async fn $name() { super::$name(super::Protocol::Chat).await })+ }
        mod responses { $(#[tokio::test] async fn $name() { super::$name(super::Protocol::Responses).await })+ }
        mod anthropic { $(#[tokio::test] async fn $name() { super::$name(super::Protocol::Anthropic).await })+ }
    };
}

by_each_protocol!(
    a_search_is_run_cited_and_counted,
    the_key_goes_in_the_protocols_own_header,
    a_clients_call_comes_back_with_its_reasoning_though_nothing_is_stored,
    a_chat_client_carries_the_reasoning_of_its_call,
    images_reach_the_model_from_the_user_and_from_a_tool,
    a_schema_is_sent_and_still_holds_if_it_is_refused,
    a_forced_call_is_asked_for_and_still_made_if_forcing_is_refused,
    a_busy_upstream_is_asked_again,
    a_spent_quota_is_not_asked_again,
    a_reply_that_stops_short_is_never_completed,
    a_page_is_shortened_when_the_window_overflows,
    refused_reasoning_is_dropped_for_good_and_new_reasoning_is_kept,
    reasoning_goes_to_no_other_protocol_or_address,
    a_chain_of_the_first_format_goes_on,
    the_terminal_agent_speaks_it_too,
    a_setting_is_sent_or_refused_by_name
);

async fn setup(protocol: Protocol) -> Setup {
    Setup::start(protocol, &[]).await
}

fn search_call() -> Piece {
    Call("call_1", "web_search", json!({"query": "tides"}))
}

fn weather_call() -> Piece {
    Call("call_2", "weather", json!({"city": "Oban"}))
}

async fn a_search_is_run_cited_and_counted(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([protocol.reply(&[Thought("sig-1"), search_call()]), protocol.say("At six 🌊 [S1].")]);
    let response = it.proxy.stream(json!({"instructions": "Be brief."})).await;
    assert_eq!(pluck(as_list(&response["output"]), "/type"), ["reasoning", "web_search_call", "message"]);
    assert_eq!(response["output"][0]["summary"][0]["text"], "Hm.");
    assert_eq!(response["output"][2]["content"][0]["annotations"][0]["url"], it.mock.url_of("/tides"));
    let counts = [
        "/input_tokens",
        "/input_tokens_details/cached_tokens",
        "/output_tokens",
        "/output_tokens_details/reasoning_tokens",
    ];
    assert_eq!(counts.map(|count| response["usage"].pointer(count).unwrap()), [200, 120, 20, 8]);
    assert_has!(it.last_request(), "Be brief.", "tide table", "sig-1");
}

async fn the_key_goes_in_the_protocols_own_header(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([protocol.say(".")]);
    it.mock.serve("/p/v1/models", Page::json(json!({"data": [{"id": "listed"}]})));
    it.proxy.ask(json!({})).await;
    assert_has!(it.proxy.get("/v1/models").await.ok(), "listed");
    let bearer = format!("Bearer {KEY}");
    for request in it.mock.requests_to("/p/v1") {
        let sent =
            ["authorization", "x-api-key"].map(|name| request.headers.get(name).map(|key| key.to_str().unwrap()));
        assert_eq!(sent, protocol.pick([[Some(&*bearer), None], [Some(&bearer), None], [None, Some(KEY)]]));
    }
}

async fn a_clients_call_comes_back_with_its_reasoning_though_nothing_is_stored(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([protocol.reply(&[Thought("sig-1"), weather_call()]), protocol.say("Wet.")]);
    let first = it.proxy.ask(json!({"tools": weather_tool(), "store": false})).await;
    assert_eq!(output_items(&first, "function_call")[0]["arguments"], r#"{"city":"Oban"}"#);
    let output = json!({"type": "function_call_output", "call_id": "call_2", "output": "drizzle"});
    let input = [&[user("When is high water?")], as_list(&first["output"]), &[output]].concat();
    assert_eq!(
        it.proxy.ask(json!({"tools": weather_tool(), "store": false, "input": input})).await["output_text"],
        "Wet."
    );
    assert_has!(it.last_request(), "sig-1", "drizzle", "call_2");
}

async fn a_chat_client_carries_the_reasoning_of_its_call(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([protocol.reply(&[Thought("sig-1"), weather_call()]), protocol.say("Wet.")]);
    let mut body =
        json!({"messages": [user("Is it wet?")], "tools": [{"type": "function", "function": {"name": "weather"}}]});
    let said = it.proxy.post("/v1/chat/completions", body.clone()).await.ok()["choices"][0]["message"].take();
    body["messages"] =
        json!([user("Is it wet?"), said, {"role": "tool", "tool_call_id": "call_2", "content": "drizzle"}]);
    it.proxy.post("/v1/chat/completions", body).await.ok();
    assert_has!(it.last_request(), "sig-1", "drizzle");
    assert_lacks!(it.last_request(), "fx-proxy");
}

fn history_with_images() -> Vec<Value> {
    let mut input = after_call(
        "call_1",
        json!([{"type": "input_text", "text": "a chart"}, {"type": "input_image", "image_url": PIXEL}]),
    );
    input[0] =
        user(json!([{"type": "input_text", "text": "What is this?"}, {"type": "input_image", "image_url": PIXEL}]));
    input
}

async fn images_reach_the_model_from_the_user_and_from_a_tool(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([protocol.say(".")]);
    it.proxy.ask(json!({"tools": weather_tool(), "input": history_with_images()})).await;
    let places = protocol.pick([
        ["/messages/0/content/1/image_url/url", "/messages/3/content/0/image_url/url"],
        ["/input/0/content/1/image_url", "/input/2/output/1/image_url"],
        ["/messages/0/content/1/source/data", "/messages/2/content/0/content/1/source/data"],
    ]);
    let image = protocol.pick([PIXEL, PIXEL, PIXEL.split_once(',').unwrap().1]);
    assert_eq!(places.map(|place| it.last_request().pointer(place).cloned().unwrap_or_default()), [image, image]);
}

fn wants_json() -> Value {
    let schema = json!({"type": "object", "properties": {"hour": {"type": "integer"}}, "required": ["hour"]});
    json!({"tool_choice": "none", "text": {"format": {"type": "json_schema", "name": "tide", "schema": schema}}})
}

async fn a_schema_is_sent_and_still_holds_if_it_is_refused(protocol: Protocol) {
    let it = setup(protocol).await;
    let refused = refusal(
        400,
        &format!("Invalid schema in {}", protocol.pick(["response_format", "text.format", "output_config.format"])),
    );
    it.serve([refused, protocol.say("Six."), protocol.say(r#"{"hour": 6}"#)]);
    assert_eq!(it.proxy.ask(wants_json()).await["output_text"], r#"{"hour": 6}"#);
    let place =
        protocol.pick(["/response_format/json_schema/schema", "/text/format/schema", "/output_config/format/schema"]);
    assert_eq!(pluck(&it.requests(), place)[..2], [wants_json()["text"]["format"]["schema"].take(), Value::Null]);
}

async fn a_forced_call_is_asked_for_and_still_made_if_forcing_is_refused(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([refusal(400, "tool_choice cannot force a call while thinking"), protocol.reply(&[weather_call()])]);
    let response =
        it.proxy.ask(json!({"tools": weather_tool(), "tool_choice": {"type": "function", "name": "weather"}})).await;
    assert_eq!(output_items(&response, "function_call").len(), 1);
    let place = protocol.pick(["/tool_choice/function/name", "/tool_choice/name", "/tool_choice/name"]);
    assert_eq!(pluck(&it.requests(), place), [json!("weather"), Value::Null]);
}

async fn a_busy_upstream_is_asked_again(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([refusal(529, "Overloaded"), protocol.stream(&[], End::Error), protocol.say("Six.")]);
    assert_eq!(it.proxy.stream(json!({})).await["output_text"], "Six.");
}

async fn a_spent_quota_is_not_asked_again(protocol: Protocol) {
    let it = setup(protocol).await;
    let error = json!({"message": "No credit", "type": "insufficient_quota", "code": "credit_balance_exhausted"});
    it.serve([Page::json(json!({"error": error})).status(429)]);
    assert_eq!(it.proxy.create(json!({})).await.error(429)["code"], "credit_balance_exhausted");
    assert_eq!(it.requests().len(), 1);
}

async fn a_reply_that_stops_short_is_never_completed(protocol: Protocol) {
    let it = setup(protocol).await;
    for (end, status) in [(End::Cut, "failed"), (End::Error, "failed"), (End::TokenLimit, "incomplete")] {
        it.serve([protocol.stream(&[Text("half"), search_call()], end), protocol.say("Never asked for.")]);
        let response = it.proxy.stream(json!({})).await;
        assert_eq!([&response["status"], &response["output_text"]], [status, "half"]);
    }
    assert!(it.mock.requests_to("/search").is_empty());
}

async fn a_page_is_shortened_when_the_window_overflows(protocol: Protocol) {
    let it = setup(protocol).await;
    let url = it.mock.serve("/long", Page::markdown(&"The tide turns twice a day.\n\n".repeat(400)));
    let overflow = protocol.pick([
        "Range of input length should be [1, 3000]",
        "Your input exceeds the context window",
        "prompt is too long",
    ]);
    it.serve([
        protocol.reply(&[Call("call_1", "web_fetch", json!({"url": url}))]),
        refusal(400, overflow),
        protocol.say("Twice."),
    ]);
    assert_eq!(it.proxy.ask(json!({})).await["fx"]["truncation"]["shortened_calls"], json!(["call_1"]));
    let sizes: Vec<_> = it.requests().iter().map(|request| request.to_string().len()).collect();
    assert!(sizes[2] < sizes[1], "{sizes:?}");
}

async fn refused_reasoning_is_dropped_for_good_and_new_reasoning_is_kept(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([
        protocol.reply(&[Thought("sig-old"), Text("One.")]),
        refusal(400, "Some words that no table has"),
        protocol.reply(&[Thought("sig-new"), Text("Two.")]),
        protocol.say("Three."),
    ]);
    let mut response = it.proxy.ask(json!({})).await;
    for _ in 0..2 {
        response = it.proxy.ask(json!({"previous_response_id": response["id"], "instructions": "New rules."})).await;
    }
    let signatures = |request: &Value| ["sig-old", "sig-new"].map(|signature| request.to_string().contains(signature));
    let sent: Vec<_> = it.requests()[1..].iter().map(signatures).collect();
    assert_eq!(sent, [[true, false], [false, false], [false, true]]);
}

async fn reasoning_goes_to_no_other_protocol_or_address(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([protocol.reply(&[Thought("sig-1"), search_call()]), protocol.reply(&[Thought("sig-2"), Text("Six.")])]);
    let follow_up = json!({"previous_response_id": it.proxy.ask(json!({})).await["id"]});

    let other = protocol.pick([Protocol::Responses, Protocol::Anthropic, Protocol::Chat]);
    let it = it.switch_to(other).await;
    it.serve([other.say(".")]);
    it.proxy.ask(follow_up.clone()).await;
    let elsewhere = MockServer::start().await;
    elsewhere.serve(&protocol.path(), protocol.say("."));
    let sent_by_other = it.last_request();
    it.proxy.restart(&it.mock, &protocol.settings(&elsewhere.url_of("/p/v1"))).await.ask(follow_up).await;
    for request in [&sent_by_other, &elsewhere.bodies_to(&protocol.path())[0]] {
        assert_has!(request, "tide table", "Six.");
        assert_lacks!(request, "sig-");
    }
}

async fn a_chain_of_the_first_format_goes_on(protocol: Protocol) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("fx.sqlite"), include_bytes!("../../fixtures/format-1.sqlite")).unwrap();
    let database = format!("sqlite://{}/fx.sqlite", folder.path().display());
    let it = Setup::start(protocol, &[("FX_DATABASE_URL", &database)]).await;
    it.serve([protocol.say("On.")]);
    let stored: Value = serde_json::from_str(include_str!("../../fixtures/format-1.json")).unwrap();
    assert_eq!(it.proxy.ask(json!({"previous_response_id": stored["second"]["id"]})).await["output_text"], "On.");
    assert_has!(it.last_request(), "tide table", "rain");
    assert_eq!(it.last_request().to_string().contains("signature"), protocol == Protocol::Chat);
}

async fn the_terminal_agent_speaks_it_too(protocol: Protocol) {
    let (mock, home) = (MockServer::start().await, tempfile::tempdir().unwrap());
    std::fs::write(home.path().join("tide.txt"), "High at 06:42").unwrap();
    let reading = protocol.reply(&[Thought("sig-1"), Call("call_1", "read_file", json!({"path": "tide.txt"}))]);
    mock.serve_in_order(&protocol.path(), [reading, protocol.say("Six.")]);
    let mut agent = tokio::process::Command::new(env!("CARGO_BIN_EXE_fx-agent"));
    agent.env_clear().envs(protocol.settings(&mock.url_of("/p/v1"))).env("FX_MODEL", "m").env("HOME", home.path());
    let output =
        agent.current_dir(&home).stdin(std::process::Stdio::null()).args(["ask", "When?"]).output().await.unwrap();
    assert_eq!(output.stdout, b"Six.\n", "{output:?}");
    assert_has!(mock.bodies_to(&protocol.path())[1], "High at 06:42", "sig-1");
}

async fn a_setting_is_sent_or_refused_by_name(protocol: Protocol) {
    let it = setup(protocol).await;
    it.serve([protocol.say(".")]);
    for (field, value, places) in [
        ("stop", json!(["END"]), ["/stop", "", "/stop_sequences"]),
        ("seed", json!(7), ["/seed", "", ""]),
        ("presence_penalty", json!(0.5), ["/presence_penalty", "", ""]),
        ("temperature", json!(0.5), ["/temperature"; 3]),
        ("max_output_tokens", json!(500), ["/max_tokens", "/max_output_tokens", "/max_tokens"]),
        ("reasoning_effort", json!("high"), ["/reasoning_effort", "/reasoning/effort", "/output_config/effort"]),
    ] {
        let reply = it.proxy.create(json!({field: value, "frequency_penalty": 0})).await;
        match protocol.pick(places) {
            "" => assert_eq!(reply.error(400)["param"], field),
            place => assert_eq!(it.last_request().pointer(place), Some(&value), "{field}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs the SDKs of OpenAI and Anthropic: .ci/run installs them"]
async fn what_we_send_and_what_our_mocks_answer_have_the_types_of_the_official_sdks() {
    for protocol in [Protocol::Chat, Protocol::Responses, Protocol::Anthropic] {
        let it =
            Setup::start(protocol, &[("FX_UPSTREAM_DIALECT", protocol.pick(["openai", "openai", "anthropic"]))]).await;
        // OpenAI's own Chat Completions sends no reasoning.
        let pieces = &[Thought("sig-1"), Text("Looking."), search_call()][usize::from(protocol == Protocol::Chat)..];
        it.serve([
            protocol.reply(pieces),
            protocol.say(r#"{"hour": 6}"#),
            protocol.say(r#"{"hour": 6}"#),
            protocol.reply(&[weather_call()]),
        ]);
        it.proxy
            .ask(json!({"reasoning": {"effort": "low"}, "max_output_tokens": 5000, "parallel_tool_calls": false}))
            .await;
        it.proxy.ask(wants_json()).await;
        for choice in [json!("required"), json!({"type": "function", "name": "weather"})] {
            it.proxy.ask(json!({"tools": weather_tool(), "tool_choice": choice, "input": history_with_images()})).await;
        }
        let events = [End::Complete, End::TokenLimit].map(|end| protocol.events(pieces, end)).concat();
        let file = it.proxy.folder.path().join("sent.json");
        std::fs::write(&file, json!({"requests": it.requests(), "events": events}).to_string()).unwrap();
        crate::real_clients::run_script("python3", "sdk_types.py", &[protocol.name(), file.to_str().unwrap()]).await;
    }
}
