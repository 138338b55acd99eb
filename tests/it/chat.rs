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

#[tokio::test]
async fn an_answer_is_cited_at_the_right_place_with_and_without_commentary() {
    let script = [
        Step::Stream(vec![text("Hm é."), tool_call("web_search", json!({"query": "a"})), finish("stop")]),
        say("Six [S1]."),
    ];
    let (world, proxy) = start(script.clone()).await;
    let whole =
        proxy.post(PATH, json!({"messages": [{"role": "user", "content": "?"}], "n": 1, "stop": "END"})).await.ok();
    let (message, answer) = (&whole["choices"][0]["message"], format!("Six ([127.0.0.1]({})).", world.at("/tides")));
    assert_eq!(
        (&message["content"], &message["annotations"][0]["url_citation"]["start_index"]),
        (&json!(answer), &json!(4))
    );
    assert_eq!((&whole["usage"]["total_tokens"], &world.last_request()["stop"]), (&json!(220), &json!(["END"])));

    world.script(script);
    let (chunks, text) = stream(&proxy).await;
    let content: String = pluck(&chunks, "/choices/0/delta/content").iter().filter_map(Value::as_str).collect();
    assert_eq!(content, format!("Hm é.\n\n{answer}"));
    assert!(pluck(&chunks, "/choices/0/delta/annotations/0/url_citation/start_index").contains(&json!(11)));
    assert!(chunks.last().unwrap()["usage"] == whole["usage"] && text.ends_with("[DONE]\n\n"));
}

#[tokio::test]
async fn a_clients_tool_makes_the_round_trip() {
    let (world, proxy) = start([call("weather", json!({"city": "Oban"})), say("Wet.")]).await;
    let (user, tools) = (
        json!({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}),
        json!([{"type": "function", "function": {"name": "weather"}}]),
    );
    let choice =
        proxy.post(PATH, json!({"messages": [user], "tools": tools, "web_search_options": {}})).await.ok()["choices"]
            [0]
        .take();
    assert_eq!((&choice["finish_reason"], world.offered().len()), (&json!("tool_calls"), 3));
    let result = json!({"role": "tool", "tool_call_id": choice["message"]["tool_calls"][0]["id"], "content": "rain"});
    proxy.post(PATH, json!({"messages": [user, choice["message"], result], "tools": tools})).await.ok();
    assert_eq!(world.results(), ["rain"]);
    assert_eq!(proxy.post(PATH, json!({"messages": [user], "n": 2})).await.error(400)["param"], "n");
}

#[tokio::test]
async fn a_broken_stream_ends_with_its_error() {
    let (_world, proxy) = start([Step::Stream(vec![text("half")])]).await;
    let (chunks, text) = stream(&proxy).await;
    assert_has!(chunks.last().unwrap()["error"]["message"], "before the reply was finished");
    assert_lacks!(text, "[DONE]", "\"stop\"");
}
