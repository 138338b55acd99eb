//! The Chat Completions door.

use http::Method;

use crate::support::*;
use crate::{assert_has, assert_lacks};

const PATH: &str = "/v1/chat/completions";

async fn stream(proxy: &Proxy) -> (Vec<Value>, String) {
    let body = json!({"messages": [{"role": "user", "content": "?"}], "stream": true, "stream_options": {"include_usage": true}});
    let text = proxy.request(Method::POST, PATH).json(&body).send().await.unwrap().text().await.unwrap();
    (text.lines().filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()).collect(), text)
}

/// The model comments, searches and cites the hit. The text is its answer as a client gets it.
async fn start_with_commentary() -> (MockServer, Proxy, String) {
    let searching = Step::Stream(vec![text("Hm é."), tool_call("web_search", json!({"query": "a"})), finish("stop")]);
    let (mock, proxy) = start([searching, say("Six [S1].")]).await;
    let answer = format!("Six ([127.0.0.1]({})).", mock.url_of("/tides"));
    (mock, proxy, answer)
}

#[tokio::test]
async fn a_completion_is_the_cited_answer_without_commentary() {
    let (_mock, proxy, answer) = start_with_commentary().await;
    let whole = proxy.post(PATH, json!({"messages": [{"role": "user", "content": "?"}]})).await.ok();
    let message = &whole["choices"][0]["message"];
    assert_eq!(message["content"], answer);
    assert_eq!(message["annotations"][0]["url_citation"]["start_index"], 4);
}

#[tokio::test]
async fn a_streamed_citation_counts_the_commentary_before_it() {
    let (_mock, proxy, answer) = start_with_commentary().await;
    let (chunks, _) = stream(&proxy).await;
    let content: String = pluck(&chunks, "/choices/0/delta/content").iter().filter_map(Value::as_str).collect();
    assert_eq!(content, format!("Hm é.\n\n{answer}"));
    assert!(pluck(&chunks, "/choices/0/delta/annotations/0/url_citation/start_index").contains(&json!(11)));
}

#[tokio::test]
async fn a_stream_ends_with_the_usage_of_all_steps_as_a_completion_gives_it() {
    let (mock, proxy) = start([search("a"), say(".")]).await;
    let whole = proxy.post(PATH, json!({"messages": [{"role": "user", "content": "?"}]})).await.ok();
    assert_eq!(whole["usage"]["total_tokens"], 220);
    mock.script([search("a"), say(".")]);
    let (chunks, text) = stream(&proxy).await;
    assert_eq!(chunks.last().unwrap()["usage"], whole["usage"]);
    assert!(text.ends_with("[DONE]\n\n"), "{text}");
}

#[tokio::test]
async fn a_stop_sequence_reaches_the_model_as_a_list() {
    let (mock, proxy) = start([search("a"), say(".")]).await;
    proxy.post(PATH, json!({"messages": [{"role": "user", "content": "?"}], "n": 1, "stop": "END"})).await.ok();
    assert_eq!(mock.last_model_request()["stop"], json!(["END"]));
}

#[tokio::test]
async fn a_clients_tool_makes_the_round_trip() {
    let (mock, proxy) = start([call("weather", json!({"city": "Oban"})), say("Wet.")]).await;
    let (user, tools) = (
        json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}),
        json!([{"type": "function", "function": {"name": "weather"}}]),
    );
    let choice =
        proxy.post(PATH, json!({"messages": [user], "tools": tools, "web_search_options": {}})).await.ok()["choices"]
            [0]
        .take();
    assert_eq!((&choice["finish_reason"], mock.offered_tools().len()), (&json!("tool_calls"), 3));
    let result = json!({"role": "tool", "tool_call_id": choice["message"]["tool_calls"][0]["id"], "content": "rain"});
    proxy.post(PATH, json!({"messages": [user, choice["message"], result], "tools": tools})).await.ok();
    assert_eq!(mock.tool_results(), ["rain"]);
}

#[tokio::test]
async fn more_than_one_choice_is_refused() {
    let (_mock, proxy) = start([]).await;
    let user = json!({"role": "user", "content": "?"});
    assert_eq!(proxy.post(PATH, json!({"messages": [user], "n": 2})).await.error(400)["param"], "n");
}

#[tokio::test]
async fn a_broken_stream_ends_with_its_error() {
    let (_mock, proxy) = start([Step::Stream(vec![text("half")])]).await;
    let (chunks, text) = stream(&proxy).await;
    assert_has!(chunks.last().unwrap()["error"]["message"], "before the reply was finished");
    assert_lacks!(text, "[DONE]", "\"stop\"");
}
