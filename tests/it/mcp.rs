//! MCP both ways. One fx-proxy is the other's MCP server.

use crate::support::*;
use crate::{assert_has, assert_lacks};

const SECRET: &str = "mcp-servers-key";

fn remote_search() -> Step {
    call("mcp__sea__web_search", json!({"query": "tides"}))
}

/// The mock, the MCP server, the server under test, and the request's tools.
async fn pair() -> (MockServer, Proxy, Proxy, Value) {
    let (mock, server) = start_with([], &[("PROXY_API_KEY", SECRET)]).await;
    let proxy = Proxy::start(&mock, &[("FX_FETCH_ALLOW", server.url.trim_start_matches("http://"))]).await;
    let tool = json!({"type": "mcp", "server_label": "sea", "server_url": format!("{}/mcp", server.url), "authorization": SECRET, "allowed_tools": ["web_search"]});
    (mock, server, proxy, json!([tool]))
}

fn answer(response: &Value, approve: bool) -> Value {
    json!({"type": "mcp_approval_response", "approval_request_id": output_items(response, "mcp_approval_request")[0]["id"], "approve": approve})
}

/// Runs until the model's call waits for approval. Gives that Response, and the request that would approve it.
async fn wait_for_approval(mock: &MockServer, proxy: &Proxy, tools: &Value) -> (Value, Value) {
    mock.script([remote_search(), say("Six.")]);
    let first = proxy.stream(json!({"tools": tools})).await;
    let approval = json!({"tools": tools, "previous_response_id": first["id"], "input": [answer(&first, true)]});
    (first, approval)
}

#[tokio::test]
async fn a_remote_call_waits_for_approval() {
    let (mock, _server, proxy, tools) = pair().await;
    let (first, _) = wait_for_approval(&mock, &proxy, &tools).await;
    assert_eq!(pluck(as_list(&first["output"]), "/type"), ["mcp_list_tools", "mcp_approval_request"]);
    assert_eq!((mock.offered_tools(), mock.requests_to("/search").len()), (vec![json!("mcp__sea__web_search")], 0));
}

#[tokio::test]
async fn an_approval_is_bound_to_its_server() {
    let (mock, server, proxy, tools) = pair().await;
    let (_, approval) = wait_for_approval(&mock, &proxy, &tools).await;
    let mut elsewhere = approval.clone();
    elsewhere["tools"][0]["server_url"] = format!("{}/v1/mcp", server.url).into();
    proxy.create(elsewhere).await.error(400);
    assert_has!(output_items(&proxy.stream(approval).await, "mcp_call")[0]["output"], "tide table");
}

#[tokio::test]
async fn an_approved_call_runs_once_and_later_turns_see_its_result() {
    let (mock, _server, proxy, tools) = pair().await;
    let (_, approval) = wait_for_approval(&mock, &proxy, &tools).await;
    let second = proxy.stream(approval.clone()).await;
    assert_has!(proxy.create(approval).await.error(400)["message"], "does not run again");
    proxy.ask(json!({"previous_response_id": second["id"]})).await;
    assert_eq!((mock.tool_results().len(), mock.requests_to("/search").len()), (1, 1));
    assert_has!(mock.tool_results()[0], "tide table");
}

#[tokio::test]
async fn a_servers_key_is_in_no_response_file_or_log() {
    let (mock, _server, proxy, tools) = pair().await;
    let (first, approval) = wait_for_approval(&mock, &proxy, &tools).await;
    let second = proxy.stream(approval.clone()).await;
    proxy.create(approval).await.error(400);
    assert_lacks!(format!("{first}{second}{}{}", proxy.data_folder_text(), proxy.log()), SECRET);
}

#[tokio::test]
async fn an_approval_that_is_answered_twice_is_refused_and_can_still_be_given() {
    let (mock, _server, proxy, tools) = pair().await;
    let (first, approval) = wait_for_approval(&mock, &proxy, &tools).await;
    let mut twice = approval.clone();
    twice["input"] = json!([answer(&first, false), answer(&first, true)]);
    assert_has!(proxy.create(twice).await.error(400), "answered twice");
    assert_has!(output_items(&proxy.ask(approval).await, "mcp_call")[0]["output"], "tide table");
}

#[tokio::test]
async fn a_model_that_fails_after_an_approved_call_does_not_lose_its_result() {
    let (mock, _server, proxy, tools) = pair().await;
    let (_, approval) = wait_for_approval(&mock, &proxy, &tools).await;
    mock.script([http_error(400, "no"), say("Six.")]);
    let error = proxy.create(approval).await.error(400);
    let stored_id = error["message"].as_str().unwrap().split('\'').nth(1);
    proxy.ask(json!({"previous_response_id": stored_id})).await;
    assert_has!(mock.tool_results()[0], "tide table");
}

#[tokio::test]
async fn a_servers_key_is_hidden_in_what_it_returns() {
    let (mock, _server, proxy, tools) = pair().await;
    let hit = json!({"url": "https://a.test/", "content": format!("A tide table, for {SECRET}")});
    mock.serve("/search", Page::json(json!({"results": [hit]})));
    let (_, approval) = wait_for_approval(&mock, &proxy, &tools).await;
    let second = proxy.ask(approval).await;
    assert_has!(mock.tool_results()[0], "A tide table, for (hidden)");
    proxy.ask(json!({"previous_response_id": second["id"]})).await;
    assert_has!(mock.tool_results()[0], "A tide table, for (hidden)");
}

#[tokio::test]
async fn a_stateless_client_can_approve_but_not_change_a_call() {
    let (mock, _server, proxy, tools) = pair().await;
    for approve in [false, true] {
        mock.script([remote_search(), say(".")]);
        let first = proxy.ask(json!({"tools": tools, "store": false})).await;
        let mut input =
            [&[json!({"role": "user", "content": "?"})], as_list(&first["output"]), &[answer(&first, approve)]]
                .concat();
        input[3]["arguments"] = r#"{"query":"changed"}"#.into();
        let second = proxy.ask(json!({"tools": tools, "store": false, "input": input})).await;
        assert_has!(mock.tool_results()[0], if approve { "tide table" } else { "did not approve" });

        proxy
            .ask(json!({"tools": tools, "store": false, "input": ([&input, as_list(&second["output"])].concat())}))
            .await;
        assert_eq!((mock.tool_results().len(), mock.requests_to("/search").len()), (1, usize::from(approve)));
    }
    assert_has!(mock.requests_to("/search")[0].query, "q=tides");
}

#[tokio::test]
async fn a_server_that_is_private_or_broken_costs_only_its_own_tools() {
    let (mock, server, proxy, mut tools) = pair().await;
    tools[0]["require_approval"] = "never".into();
    let private = json!({"type": "mcp", "server_label": "private", "server_url": mock.url_of("/mcp")});
    let locked = json!({"type": "mcp", "server_label": "locked", "server_url": format!("{}/mcp", server.url)});
    mock.script([call("mcp__sea__web_search", json!({})), remote_search(), say(".")]);
    let response = proxy.stream(json!({"tools": [tools[0], private, locked]})).await;
    assert_eq!(
        pluck(as_list(&response["output"]), "/status"),
        ["completed", "failed", "failed", "failed", "completed", "completed"]
    );
    assert_has!(response["output"][1]["error"], "not public");
    assert!(mock.requests_to("/mcp").is_empty());
}

#[tokio::test]
async fn the_operators_servers_give_every_run_their_tools() {
    let (mock, server, ..) = pair().await;
    let proxy =
        Proxy::start(&mock, &[("FX_CONFIG", &format!("[mcp.sea]\nurl = '{}/mcp'\ntoken = '{SECRET}'", server.url))])
            .await;
    assert_has!(proxy.tool_result(&mock, "mcp__sea__web_fetch", json!({"url": mock.url_of("/tides")})).await, "06:42");
    assert_has!(
        proxy.tool_result(&mock, "web_fetch", json!({"url": mock.url_of("/unseen")})).await,
        "Only a URL that the user wrote"
    );
}

#[tokio::test]
async fn a_failure_after_a_remote_call_is_not_one_to_replay() {
    let (mock, _server, proxy, mut tools) = pair().await;
    tools[0]["require_approval"] = "never".into();
    mock.script([remote_search(), http_error(503, "busy")]);
    let reply = proxy.create(json!({"tools": tools})).await;
    assert_eq!(reply.headers["x-should-retry"], "false");
    assert_has!(reply.error(502)["message"], "may have had effects");
}

#[tokio::test]
async fn an_mcp_tool_can_be_chosen_in_a_conversation_that_has_a_file() {
    let (mock, _server, proxy, tools) = pair().await;
    mock.script([remote_search()]);
    let file = json!({"type": "input_file", "filename": "a.txt", "file_data": "data:text/plain,Tides"});
    let choice = json!({"type": "mcp", "server_label": "sea", "name": "web_search"});
    let body = json!({"tools": tools, "tool_choice": choice, "input": [{"role": "user", "content": [file]}]});
    assert_eq!(output_items(&proxy.ask(body).await, "mcp_approval_request").len(), 1);
}

#[tokio::test]
async fn an_approval_is_not_spent_beside_one_that_was_used() {
    let (mock, _server, proxy, tools) = pair().await;
    let calls = ["a", "b"].map(|query| tool_call("mcp__sea__web_search", json!({"query": query})));
    mock.script([Step::Stream([&calls[..], &[finish("tool_calls")]].concat()), say(".")]);
    let first = proxy.ask(json!({"tools": tools})).await;
    let requests = output_items(&first, "mcp_approval_request");
    for (positions, status) in [(&[1][..], 200), (&[0, 1], 400), (&[0], 200)] {
        let answer = |at: &usize| json!({"type": "mcp_approval_response", "approval_request_id": requests[*at]["id"], "approve": true});
        let input = Vec::from_iter(positions.iter().map(answer));
        assert_eq!(
            proxy.create(json!({"tools": tools, "previous_response_id": first["id"], "input": input})).await.status,
            status
        );
    }
}
