//! The client's own kinds of tool and item.

use super::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn shells_and_patches_are_functions_to_the_model_and_their_own_items_to_the_client() {
    let (mock, proxy) = start([]).await;
    let patch = json!({"type": "update_file", "path": "a.txt", "diff": "@@\n-a\n+b"});
    let ran = json!([{"stdout": "it-worked", "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]);
    for (tool, arguments, pointer, mut output) in [
        ("shell", json!({"commands": ["ls"]}), "/action/commands", json!({"output": ran})),
        ("local_shell", json!({"command": ["ls"]}), "/action/command", json!({"output": "it-worked"})),
        ("apply_patch", patch, "/operation/diff", json!({"status": "completed", "output": "it-worked"})),
    ] {
        mock.script([call(tool, arguments.clone()), say(".")]);
        let (tools, field) = (json!([{"type": tool}]), pointer.rsplit('/').next().unwrap());
        let item = proxy.stream(json!({"tools": tools})).await["output"][0].take();
        assert_eq!((&item["type"], item.pointer(pointer)), (&json!(format!("{tool}_call")), Some(&arguments[field])));

        (output["type"], output["call_id"]) = (format!("{tool}_call_output").into(), item["call_id"].clone());
        proxy.ask(json!({"tools": tools, "input": [user("Go."), item, output]})).await;
        let request = mock.last_model_request();
        assert!(
            pluck(as_list(&request["messages"]), "/tool_calls/0/function/arguments")
                .contains(&arguments.to_string().into())
        );
        assert_has!(mock.tool_results()[0], "it-worked");
    }
}

#[tokio::test]
async fn a_hosted_shell_is_refused() {
    let (_mock, proxy) = start([]).await;
    proxy.create(json!({"tools": [{"type": "shell", "environment": {"type": "container_auto"}}]})).await.error(400);
}

#[tokio::test]
async fn a_strict_call_is_corrected_before_the_client_sees_it() {
    let wrong = call("weather", json!({"town": "Oban"}));
    let (mock, proxy) = start([wrong.clone(), call("weather", json!({"city": "Oban"}))]).await;
    let mut tool = function("weather", "Rain");
    tool["strict"] = true.into();
    let events = proxy.open_stream(json!({"tools": [tool]})).await.read_to_end().await;
    assert_eq!(pluck(as_list(&check_stream(&events)["output"]), "/arguments"), [r#"{"city":"Oban"}"#]);
    assert_lacks!(json!(events), "town");
    assert_has!(mock.tool_results()[0], "invalid");

    mock.script([wrong]);
    assert_eq!(proxy.create(json!({"tools": [tool]})).await.error(502)["code"], "invalid_function_arguments");
    assert_has!(proxy.ask(json!({"tools": [function("weather", "Rain")]})).await["output"], "town");
}

#[tokio::test]
async fn another_agents_message_reaches_the_model() {
    let (mock, proxy) = start([say(".")]).await;
    let message = json!({"type": "agent_message", "author": "/root/helper", "recipient": "/root",
        "content": [{"type": "input_text", "text": "It is in tides.rs."}]});
    proxy.ask(json!({"input": [user("Find it."), message]})).await;
    assert_has!(mock.last_model_request(), "It is in tides.rs.");
}

#[tokio::test]
async fn a_reference_finds_an_item_of_the_callers_conversation_while_that_exists() {
    let (mock, mut proxy) = start([say(".")]).await;
    let path =
        format!("/v1/conversations/{}", proxy.post("/v1/conversations", json!({})).await.ok()["id"].as_str().unwrap());
    let added = proxy.post(&format!("{path}/items"), json!({"items": [user("I sail from Kerrera.")]})).await.ok();
    let body = json!({"input": [{"type": "item_reference", "id": added["first_id"]}]});
    proxy.ask(body.clone()).await;
    assert_has!(mock.last_model_request(), "Kerrera");
    proxy.use_key("another-callers-key");
    proxy.create(body.clone()).await.error(404);
    proxy.use_key(KEY);
    proxy.delete(&path).await.ok();
    proxy.create(body).await.error(404);
}

#[tokio::test]
async fn a_model_is_found_by_an_id_with_a_slash() {
    let (mock, proxy) = start([]).await;
    mock.serve("/v1/models", Page::json(json!({"data": [{"id": "acme/large"}]})));
    for path in ["/v1/models/acme/large", "/v1/models/acme%2Flarge"] {
        assert_eq!(proxy.get(path).await.ok()["id"], "acme/large");
    }
    assert_eq!(proxy.get("/v1/models/acme/small").await.error(404)["code"], "model_not_found");
}

#[tokio::test]
async fn mcp_serves_a_client_that_accepts_only_json() {
    let (_mock, mut proxy) = start([]).await;
    for accept in ["application/json", "*/*", "Application/JSON; q=0.9"] {
        proxy.headers.truncate(1);
        proxy.headers.push(("accept", accept.into()));
        assert_has!(
            proxy.post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})).await.ok(),
            "web_search"
        );
    }
}
