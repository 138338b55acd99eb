//! What clients and the upstream are sent, whole, as snapshots in `snapshots/`.
//!
//! A changed snapshot is a changed contract. To accept one, run `INSTA_UPDATE=always cargo test --test it wire`
//! and read the diff.

use std::sync::Arc;

use http::Method;
use insta::assert_snapshot;
use tokio::sync::Notify;

use crate::support::*;

const RESPONSES: &str = "/v1/responses";
const CHAT: &str = "/v1/chat/completions";
const HANDBOOK: [(&str, &str); 1] = [("leave.md", "# Leave\n\nEveryone has 28 days of holiday.")];

/// The status, the headers that depend on the reply, and the body. JSON is indented, and a stream is as it was sent.
async fn transcript(response: reqwest::Response) -> String {
    let mut text = format!("{}\n", response.status());
    for name in ["content-type", "cache-control", "x-accel-buffering", "x-should-retry", "retry-after"] {
        if let Some(value) = response.headers().get(name) {
            text += &format!("{name}: {}\n", value.to_str().unwrap());
        }
    }
    let body = response.text().await.unwrap();
    redact(&format!("{text}\n{}", serde_json::from_str::<Value>(&body).map_or(body, |json| format!("{json:#}"))))
}

async fn get(proxy: &Proxy, path: &str) -> String {
    transcript(proxy.request(Method::GET, path).send().await.unwrap()).await
}

async fn post(proxy: &Proxy, path: &str, body: Value) -> String {
    transcript(proxy.request(Method::POST, path).json(&body).send().await.unwrap()).await
}

/// The transcript of a streamed Response to `body`, which need not have an input.
async fn streamed(proxy: &Proxy, mut body: Value) -> String {
    body.as_object_mut().unwrap().entry("input").or_insert("When?".into());
    body["stream"] = true.into();
    post(proxy, RESPONSES, body).await
}

fn sent_upstream(mock: &MockServer) -> String {
    redact(&format!("{:#}", mock.last_model_request()))
}

/// In one piece, where `say` would make an event of each letter.
fn answer(whole: &str) -> Step {
    Step::Stream(vec![text(whole), finish("stop")])
}

/// The hit's URL has no port, whose length would move the spans of citations.
fn serve_one_hit(mock: &MockServer) {
    let hit = json!({"url": "https://tides.test/oban", "title": "Tides", "content": "High water is at 06:42."});
    mock.serve("/search", Page::json(json!({"results": [hit]})));
}

/// The model searches, and then cites the hit.
async fn start_cited_search() -> (MockServer, Proxy) {
    let (mock, proxy) = start([search("tides"), answer("High water is at 06:42 [S1].")]).await;
    serve_one_hit(&mock);
    (mock, proxy)
}

fn weather_tool() -> Value {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    json!({"type": "function", "name": "weather", "description": "The forecast.", "parameters": parameters})
}

fn with_many_fields() -> Value {
    let schema = json!({"type": "object", "properties": {"time": {"type": "string"}}});
    json!({
        "model": "chosen", "input": "When?", "instructions": "Be brief.", "metadata": {"z": "1", "a": "2"},
        "tools": [weather_tool()], "tool_choice": "none", "parallel_tool_calls": false,
        "temperature": 0.5, "top_p": 0.25, "presence_penalty": 0.125, "frequency_penalty": 0.75,
        "max_output_tokens": 500, "max_tool_calls": 3, "reasoning": {"effort": "low", "summary": "auto"},
        "text": {"format": {"type": "json_schema", "name": "tide", "schema": schema}, "verbosity": "low"},
        "truncation": "auto", "store": false, "user": "ann", "safety_identifier": "safe",
        "prompt_cache_key": "cache", "prompt_cache_retention": "24h",
    })
}

// Response objects.

#[tokio::test]
async fn response_with_a_search_and_a_citation() {
    let (_mock, proxy) = start_cited_search().await;
    let body = json!({"input": "When?", "include": ["web_search_call.action.sources"]});
    assert_snapshot!(post(&proxy, RESPONSES, body).await);
}

#[tokio::test]
async fn response_that_failed() {
    let (_mock, proxy) = start([Step::Stream(vec![text("half")])]).await;
    let id = proxy.stream(json!({})).await["id"].take();
    assert_snapshot!(get(&proxy, &format!("{RESPONSES}/{}", id.as_str().unwrap())).await);
}

#[tokio::test]
async fn response_that_is_incomplete() {
    let (_mock, proxy) = start([Step::Stream(vec![text("cut"), finish("length")])]).await;
    assert_snapshot!(post(&proxy, RESPONSES, json!({"input": "When?", "max_output_tokens": 50})).await);
}

#[tokio::test]
async fn response_that_echoes_many_fields() {
    let (_mock, proxy) = start([answer(r#"{"time": "06:42"}"#)]).await;
    assert_snapshot!(post(&proxy, RESPONSES, with_many_fields()).await);
}

#[tokio::test]
async fn response_that_was_cancelled() {
    let (_mock, proxy) = start([hang()]).await;
    let mut events = proxy.open_stream(json!({"background": true})).await;
    let id = events.until("response.created").await["response"]["id"].take();
    events.until("response.output_text.delta").await;
    assert_snapshot!(post(&proxy, &format!("{RESPONSES}/{}/cancel", id.as_str().unwrap()), json!({})).await);
}

// Streams of Responses.

#[tokio::test]
async fn stream_of_a_search_and_cited_text() {
    let (_mock, proxy) = start_cited_search().await;
    assert_snapshot!(streamed(&proxy, json!({})).await);
}

#[tokio::test]
async fn stream_of_commentary_and_a_page_fetch() {
    let (mock, proxy) = start([]).await;
    let fetching = tool_call("web_fetch", json!({"url": mock.url_of("/tides")}));
    mock.script([
        Step::Stream(vec![text("Looking."), fetching, finish("tool_calls")]),
        answer("The ferry carries 120 cars."),
    ]);
    assert_snapshot!(streamed(&proxy, json!({})).await);
}

#[tokio::test]
async fn stream_of_a_file_search() {
    let (mock, proxy) = serve_folder(&HANDBOOK).await;
    proxy.wait_for_index().await;
    mock.script([call("knowledgebase_search", json!({"query": "holiday"})), answer("28 days [S1].")]);
    let tools = json!([{"type": "file_search", "vector_store_ids": ["default"]}]);
    assert_snapshot!(streamed(&proxy, json!({"tools": tools, "include": ["file_search_call.results"]})).await);
}

#[tokio::test]
async fn stream_of_reasoning() {
    let thought = delta(json!({"reasoning": "Hm."}));
    let (_mock, proxy) = start([Step::Stream(vec![thought, text("Six."), finish("stop")])]).await;
    assert_snapshot!(streamed(&proxy, json!({"store": false})).await);
}

#[tokio::test]
async fn stream_of_sealed_state_before_a_function_call() {
    let signature = delta(json!({"reasoning_details": [{"type": "reasoning.encrypted", "data": "signature"}]}));
    let step = Step::Stream(vec![signature, tool_call("weather", json!({"city": "Oban"})), finish("tool_calls")]);
    let (_mock, proxy) = start([step]).await;
    let body = json!({"tools": [weather_tool()], "store": false, "include": ["reasoning.encrypted_content"]});
    assert_snapshot!(streamed(&proxy, body).await);
}

#[tokio::test]
async fn stream_of_a_function_call() {
    let (_mock, proxy) = start([call("weather", json!({"city": "Oban"}))]).await;
    assert_snapshot!(streamed(&proxy, json!({"tools": [weather_tool()]})).await);
}

#[tokio::test]
async fn stream_of_a_custom_tool_call() {
    let (_mock, proxy) = start([call("patch", json!({"input": "+a\n"}))]).await;
    assert_snapshot!(streamed(&proxy, json!({"tools": [{"type": "custom", "name": "patch"}]})).await);
}

#[tokio::test]
async fn stream_of_a_models_refusal() {
    let (_mock, proxy) = start([Step::Stream(vec![delta(json!({"refusal": "I cannot."})), finish("stop")])]).await;
    assert_snapshot!(streamed(&proxy, json!({})).await);
}

#[tokio::test]
async fn stream_that_fails_midway() {
    let error = Frame::Data(json!({"error": {"message": "overloaded"}}));
    let (_mock, proxy) = start([Step::Stream(vec![text("half"), error])]).await;
    assert_snapshot!(streamed(&proxy, json!({})).await);
}

/// The mock, a second fx-proxy as the MCP server, the server under test, and the request's tools.
async fn start_with_mcp_server() -> (MockServer, Proxy, Proxy, Value) {
    let (mock, server) = start([call("mcp__sea__web_search", json!({"query": "tides"})), answer("Six.")]).await;
    serve_one_hit(&mock);
    let proxy = Proxy::start(&mock, &[("FX_FETCH_ALLOW", server.url.trim_start_matches("http://"))]).await;
    let url = format!("{}/mcp", server.url);
    let tool = json!({"type": "mcp", "server_label": "sea", "server_url": url, "authorization": "secret", "allowed_tools": ["web_search"]});
    (mock, server, proxy, json!([tool]))
}

#[tokio::test]
async fn stream_of_an_mcp_listing_and_approval_request() {
    let (_mock, _server, proxy, tools) = start_with_mcp_server().await;
    assert_snapshot!(streamed(&proxy, json!({"tools": tools})).await);
}

#[tokio::test]
async fn stream_of_an_approved_mcp_call() {
    let (_mock, _server, proxy, tools) = start_with_mcp_server().await;
    let first = proxy.ask(json!({"tools": tools})).await;
    let request = &output_items(&first, "mcp_approval_request")[0]["id"];
    let input = json!([{"type": "mcp_approval_response", "approval_request_id": request, "approve": true}]);
    assert_snapshot!(
        streamed(&proxy, json!({"tools": tools, "previous_response_id": first["id"], "input": input})).await
    );
}

#[tokio::test]
async fn stream_of_a_background_run() {
    let (_mock, proxy) = start([answer("Six.")]).await;
    assert_snapshot!(streamed(&proxy, json!({"background": true})).await);
}

#[tokio::test]
async fn stream_of_a_background_run_that_is_resumed() {
    let go_on = Arc::new(Notify::new());
    let step = Step::Stream(vec![text("Half"), Frame::Wait(go_on.clone()), text(" six."), finish("stop")]);
    let (_mock, proxy) = start([step]).await;
    let mut events = proxy.open_stream(json!({"background": true})).await;
    let id = events.until("response.created").await["response"]["id"].take();
    let last_seen = events.until("response.output_text.delta").await["sequence_number"].take();
    drop(events);
    let path = format!("{RESPONSES}/{}?stream=true&starting_after={last_seen}", id.as_str().unwrap());
    let resumed = proxy.request(Method::GET, &path).send().await.unwrap();
    go_on.notify_one();
    assert_snapshot!(transcript(resumed).await);
}

// Chat Completions.

fn chat(mut body: Value) -> Value {
    body["messages"] = json!([{"role": "user", "content": "When?"}]);
    body
}

#[tokio::test]
async fn chat_completion_with_a_citation() {
    let (_mock, proxy) = start_cited_search().await;
    assert_snapshot!(post(&proxy, CHAT, chat(json!({}))).await);
}

#[tokio::test]
async fn chat_chunks_with_a_citation_and_usage() {
    let (_mock, proxy) = start_cited_search().await;
    let body = chat(json!({"stream": true, "stream_options": {"include_usage": true}}));
    assert_snapshot!(post(&proxy, CHAT, body).await);
}

#[tokio::test]
async fn chat_chunks_with_a_tool_call() {
    let (_mock, proxy) = start([call("weather", json!({"city": "Oban"}))]).await;
    let body = chat(json!({"stream": true, "tools": [{"type": "function", "function": {"name": "weather"}}]}));
    assert_snapshot!(post(&proxy, CHAT, body).await);
}

#[tokio::test]
async fn chat_chunks_that_fail_midway() {
    let (_mock, proxy) = start([Step::Stream(vec![text("half")])]).await;
    assert_snapshot!(post(&proxy, CHAT, chat(json!({"stream": true}))).await);
}

// Errors.

#[tokio::test]
async fn error_for_a_bad_field() {
    let (_mock, proxy) = start([]).await;
    assert_snapshot!(post(&proxy, RESPONSES, json!({"input": "When?", "temperature": 3})).await);
}

#[tokio::test]
async fn error_for_a_wrong_key() {
    let (_mock, proxy) = start_with([], &[("PROXY_API_KEY", "another-key")]).await;
    assert_snapshot!(post(&proxy, RESPONSES, json!({"input": "When?"})).await);
}

#[tokio::test]
async fn error_from_the_upstream() {
    let (_mock, proxy) = start([http_error(404, "No such model")]).await;
    assert_snapshot!(post(&proxy, RESPONSES, json!({"input": "When?"})).await);
}

// Lists and vector stores.

#[tokio::test]
async fn list_of_input_items() {
    let (_mock, proxy) = start([answer("Wet.")]).await;
    let input = json!([
        {"role": "user", "content": "Left for the next page."},
        {"role": "user", "content": "Is it wet?"},
        {"type": "function_call", "call_id": "c", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "rain"},
    ]);
    let id = proxy.ask(json!({"input": input})).await["id"].take();
    assert_snapshot!(get(&proxy, &format!("{RESPONSES}/{}/input_items?limit=3", id.as_str().unwrap())).await);
}

#[tokio::test]
async fn conversation_that_is_new() {
    let (_mock, proxy) = start([]).await;
    assert_snapshot!(post(&proxy, "/v1/conversations", json!({"metadata": {"topic": "tides"}})).await);
}

#[tokio::test]
async fn list_of_conversation_items() {
    let (_mock, proxy) = start([answer("Six.")]).await;
    let seeded = json!({"items": [{"role": "user", "content": "I sail from Oban."}]});
    let id = proxy.post("/v1/conversations", seeded).await.ok()["id"].take();
    proxy.ask(json!({"conversation": id, "input": "When?"})).await;
    assert_snapshot!(get(&proxy, &format!("/v1/conversations/{}/items?order=asc", id.as_str().unwrap())).await);
}

#[tokio::test]
async fn list_of_vector_stores() {
    let (_mock, proxy) = serve_folder(&HANDBOOK).await;
    proxy.wait_for_index().await;
    assert_snapshot!(get(&proxy, "/v1/vector_stores").await);
}

#[tokio::test]
async fn vector_store_search() {
    let (_mock, proxy) = serve_folder(&HANDBOOK).await;
    proxy.wait_for_index().await;
    assert_snapshot!(post(&proxy, "/v1/vector_stores/default/search", json!({"query": "holiday"})).await);
}

// Requests to the upstream.

#[tokio::test]
async fn upstream_request_with_the_web_tools_and_their_results() {
    let (mock, proxy) = start([]).await;
    mock.script([search("tides"), fetch(&mock.url_of("/tides")), answer("Six.")]);
    proxy.ask(json!({})).await;
    assert_snapshot!(sent_upstream(&mock));
}

#[tokio::test]
async fn upstream_request_with_the_knowledge_tools_and_a_result() {
    let (mock, proxy) = serve_folder(&HANDBOOK).await;
    proxy.wait_for_index().await;
    mock.script([call("knowledgebase_search", json!({"query": "holiday"})), answer("28 days.")]);
    proxy.ask(json!({"input": "How much holiday?"})).await;
    assert_snapshot!(sent_upstream(&mock));
}

#[tokio::test]
async fn upstream_request_with_a_clients_tools() {
    let (mock, proxy) = start([answer("Six.")]).await;
    proxy.ask(json!({"tools": [weather_tool(), {"type": "custom", "name": "patch"}]})).await;
    assert_snapshot!(sent_upstream(&mock));
}

#[tokio::test]
async fn upstream_request_with_many_fields() {
    let (mock, proxy) = start([answer(r#"{"time": "06:42"}"#)]).await;
    proxy.ask(with_many_fields()).await;
    assert_snapshot!(sent_upstream(&mock));
}
