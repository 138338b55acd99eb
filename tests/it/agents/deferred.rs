//! Tools that the model is not told of until a search finds them.

use super::*;
use crate::{assert_has, assert_lacks};

fn deferred(name: &str, description: &str) -> Value {
    let mut tool = function(name, description);
    tool["defer_loading"] = true.into();
    tool
}

fn result_of(response: &Value) -> Value {
    json!({"type": "function_call_output", "call_id": output_items(response, "function_call")[0]["call_id"], "output": "wet"})
}

#[tokio::test]
async fn our_search_loads_only_what_it_finds_and_that_stays_loaded() {
    let find = call("tool_search", json!({"query": "rain forecast"}));
    let (mock, proxy) = start([find, call("weather", json!({"city": "Oban"})), say(".")]).await;
    let tools =
        json!([{"type": "tool_search"}, deferred("weather", "The forecast of rain"), deferred("pay", "Send money")]);
    let first = proxy.stream(json!({"tools": tools})).await;
    assert_eq!(types_of(&first), ["tool_search_call", "tool_search_output", "function_call"]);
    assert_eq!(pluck(as_list(&first["output"][1]["tools"]), "/name"), ["weather"]);
    assert_lacks!(mock.model_requests()[0], "forecast", "money");

    let replayed = [&[user("Wet?")], as_list(&first["output"]), &[result_of(&first)]].concat();
    for mut body in
        [json!({"previous_response_id": first["id"], "input": [result_of(&first)]}), json!({"input": replayed})]
    {
        body["tools"] = tools.clone();
        proxy.ask(body).await;
        assert_eq!(mock.offered_tools(), ["tool_search", "weather"]);
    }
}

#[tokio::test]
async fn a_clients_search_loads_tools_that_outlast_a_compaction() {
    let find = call("tool_search", json!({"query": "rain"}));
    let (mock, proxy) = start([find, call("sky__weather", json!({"city": "Oban"})), say("A summary.")]).await;
    let tools = json!([{"type": "tool_search", "execution": "client", "description": "Finds tools"}]);
    let first = proxy.stream(json!({"tools": tools})).await;
    let search = &first["output"][0];
    assert_eq!(
        json!([search["type"], search["execution"], search["arguments"]]),
        json!(["tool_search_call", "client", {"query": "rain"}])
    );

    let found =
        json!([{"type": "namespace", "name": "sky", "description": "", "tools": [deferred("weather", "Rain")]}]);
    let output =
        json!({"type": "tool_search_output", "execution": "client", "call_id": search["call_id"], "tools": found});
    let second = proxy.stream(json!({"tools": tools, "previous_response_id": first["id"], "input": [output]})).await;
    assert_eq!(json!([second["output"][0]["namespace"], second["output"][0]["name"]]), json!(["sky", "weather"]));

    let compact = json!({"model": "scripted", "previous_response_id": second["id"], "input": [result_of(&second)]});
    let compacted = proxy.post("/v1/responses/compact", compact).await.ok();
    proxy.ask(json!({"tools": tools, "input": compacted["output"]})).await;
    assert_eq!(mock.offered_tools(), ["tool_search", "sky__weather"]);
}

#[tokio::test]
async fn an_mcp_servers_tools_can_be_deferred() {
    let (mock, server) = start_with([], &[("PROXY_API_KEY", "secret")]).await;
    let proxy = Proxy::start(&mock, &[("FX_FETCH_ALLOW", server.url.trim_start_matches("http://"))]).await;
    let remote = json!({"type": "mcp", "server_label": "sea", "server_url": format!("{}/mcp", server.url),
        "authorization": "secret", "require_approval": "never", "defer_loading": true});
    let find = call("tool_search", json!({"query": "search the web"}));
    mock.script([find, call("mcp__sea__web_search", json!({"query": "tides"})), say("Six.")]);
    let response = proxy.stream(json!({"tools": [{"type": "tool_search"}, remote]})).await;
    assert_eq!(pluck(as_list(&mock.model_requests()[0]["tools"]), "/function/name"), ["tool_search"]);
    assert_has!(output_items(&response, "mcp_call")[0]["output"], "tide table");
}

#[tokio::test]
async fn with_no_search_a_deferred_tool_is_offered_at_once() {
    let (mock, proxy) = start([say(".")]).await;
    proxy.ask(json!({"tools": [deferred("weather", "Rain")]})).await;
    assert_eq!(mock.offered_tools(), ["weather"]);
}
