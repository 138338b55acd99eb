//! What single vendors and chat templates insist on.

use super::*;
use crate::{assert_has, assert_lacks};

async fn start_as(dialect: &str, script: impl Into<Vec<Step>>) -> (MockServer, Proxy) {
    start_with(script, &[("FX_UPSTREAM_DIALECT", dialect)]).await
}

fn roles(request: &Value) -> String {
    as_list(&request["messages"]).iter().map(|message| &message["role"].as_str().unwrap()[..1]).collect()
}

fn untidy_history() -> Value {
    let greeting = json!({"role": "assistant", "content": "Hello."});
    let input =
        [vec![greeting, user("In Oban.")], after_call("call_0123456789", json!("cancelled")), vec![user("Guess.")]];
    json!({"tools": weather_tool(), "input": input.concat()})
}

#[tokio::test]
async fn each_dialect_gets_an_order_of_roles_and_call_ids_that_it_accepts() {
    for (dialect, expected, id_length) in [("generic", "auuatu", 15), ("vllm", "auatu", 15), ("mistral", "uauatau", 9)]
    {
        let (mock, proxy) = start_as(dialect, [say(".")]).await;
        proxy.ask(untidy_history()).await;
        let request = mock.last_model_request();
        let result = as_list(&request["messages"]).iter().find_map(|message| message["tool_call_id"].as_str());
        assert_eq!((&*roles(&request), result.unwrap().len()), (expected, id_length), "{dialect}");
        assert_has!(request, "Hello.", "In Oban.", "Is it wet?", "Guess.");
    }
}

#[tokio::test]
async fn a_strict_template_on_any_server_is_learnt_from_its_refusals() {
    let strict = Step::Decide(|request| match roles(request).as_str() {
        "uauatau" if !request.to_string().contains("call_0123456789") => say("."),
        "uauatau" => http_error(400, "Tool call IDs should be alphanumeric strings with length 9!"),
        _ => http_error(500, "Conversation roles must alternate user/assistant/user/assistant/..."),
    });
    let (mock, proxy) = start([strict]).await;
    for requests in [3, 5, 6] {
        proxy.ask(untidy_history()).await;
        assert_eq!(mock.model_requests().len(), requests);
    }
}

#[tokio::test]
async fn plain_reasoning_goes_back_only_to_those_who_want_it() {
    let parts = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]);
    let plain = json!({"reasoning": "Hm."});
    for (dialect, sent, field, expected) in [
        ("ollama", &plain, "reasoning", json!("Hm.")),
        ("vllm", &plain, "reasoning", json!("Hm.")),
        ("generic", &plain, "reasoning", Value::Null),
        ("groq", &plain, "reasoning", Value::Null),
        ("mistral", &json!({"content": parts}), "content", parts.clone()),
    ] {
        let step =
            Step::Stream(vec![delta(sent.clone()), tool_call("web_search", json!({"query": "tides"})), finish("stop")]);
        let (mock, proxy) = start_as(dialect, [step, say(".")]).await;
        proxy.ask(json!({})).await;
        assert_eq!(mock.last_model_request()["messages"][2][field], expected, "{dialect}");
    }
}

#[tokio::test]
async fn deepseek_gets_reasoning_on_every_reply_if_there_are_tools() {
    let (mock, proxy) = start_as("deepseek", [say(".")]).await;
    proxy.ask(untidy_history()).await;
    assert_eq!(mock.last_model_request()["messages"][0]["reasoning_content"], "");
}

#[tokio::test]
async fn the_gateways_search_works_through_a_model_that_cannot_be_forced() {
    let mock = MockServer::start().await;
    mock.serve_with("/v3/ai/language-model", |request| match request["toolChoice"]["type"].as_str() {
        Some("auto") => {
            let result = json!({"results": [{"url": "https://a.test/", "title": "Tides", "snippet": "High at six"}]});
            Page::new("text/event-stream", format!("data: {}\n\n", json!({"type": "tool-result", "result": result})))
        }
        _ => refusal(400, "The tool_choice parameter does not support being set to required in thinking mode"),
    });
    let proxy = Proxy::start(&mock, &[("SEARCH_PROVIDER", "perplexity")]).await;
    for query in ["tides", "ferries"] {
        assert_has!(proxy.tool_result(&mock, "web_search", json!({"query": query})).await, "High at six");
    }
    assert_eq!(pluck(&mock.bodies_to("/v3"), "/toolChoice/type"), ["required", "auto", "auto"]);
}

#[tokio::test]
async fn doctor_says_when_another_protocol_suits_the_host() {
    let mock = MockServer::start().await;
    mock.script([say(".")]);
    let report = async |dialect| run_command(&mock, &[("FX_UPSTREAM_DIALECT", dialect)], &["doctor"]).await.stdout;
    assert_has!(report("openai").await, "Set FX_UPSTREAM_PROTOCOL to responses");
    assert_has!(report("anthropic").await, "Set FX_UPSTREAM_PROTOCOL to anthropic");
    assert_lacks!(report("generic").await, "FX_UPSTREAM_PROTOCOL");
}

#[tokio::test]
async fn azure_works_from_its_origin_and_needs_a_deployments_name() {
    let (mock, proxy) = start_with([], &[("FX_UPSTREAM_DIALECT", "azure"), ("DEFAULT_MODEL", "")]).await;
    mock.serve("/openai/v1/models", Page::json(json!({"data": [{"id": "in-the-catalogue"}]})));
    mock.serve("/openai/v1/chat/completions", speakers::Protocol::Chat.say("Six."));
    assert_has!(proxy.create(json!({})).await.error(400)["message"], "DEFAULT_MODEL");
    assert_eq!(proxy.ask(json!({"model": "deployed"})).await["output_text"], "Six.");
}
