//! MCP both ways. One fx-proxy is the other's MCP server.

use crate::support::*;
use crate::{assert_has, assert_lacks};

const SECRET: &str = "mcp-servers-key";

fn remote_search() -> Step {
    call("mcp__sea__web_search", json!({"query": "tides"}))
}

/// The world, the MCP server, the server under test, and the request's tools.
async fn pair() -> (World, Proxy, Proxy, Value) {
    let (world, server) = start_with([], &[("PROXY_API_KEY", SECRET)]).await;
    let proxy = Proxy::start(&world, &[("FX_FETCH_ALLOW", server.url.trim_start_matches("http://"))]).await;
    let tool = json!({"type": "mcp", "server_label": "sea", "server_url": format!("{}/mcp", server.url), "authorization": SECRET, "allowed_tools": ["web_search"]});
    (world, server, proxy, json!([tool]))
}

fn answer(response: &Value, approve: bool) -> Value {
    json!({"type": "mcp_approval_response", "approval_request_id": items(response, "mcp_approval_request")[0]["id"], "approve": approve})
}

#[tokio::test]
async fn an_approval_is_bound_to_its_server_and_runs_once() {
    let (world, server, proxy, tools) = pair().await;
    world.script([remote_search(), say("Six.")]);
    let first = proxy.stream(json!({"tools": tools})).await;
    assert_eq!(pluck(all(&first["output"]), "/type"), ["mcp_list_tools", "mcp_approval_request"]);
    assert_eq!((world.offered(), world.hits("/search").len()), (vec![json!("mcp__sea__web_search")], 0));

    let mut next = json!({"tools": tools, "previous_response_id": first["id"], "input": [answer(&first, true)]});
    next["tools"][0]["server_url"] = format!("{}/v1/mcp", server.url).into();
    proxy.create(next.clone()).await.error(400);
    next["tools"] = tools;
    let second = proxy.stream(next.clone()).await;
    assert_has!(items(&second, "mcp_call")[0]["output"], "tide table");
    assert_has!(proxy.create(next).await.error(400)["message"], "does not run again");

    proxy.ask(json!({"previous_response_id": second["id"]})).await;
    assert_eq!((world.results().len(), world.hits("/search").len()), (1, 1));
    assert_has!(world.results()[0], "tide table");
    assert_lacks!(format!("{first}{second}{}{}", proxy.disk(), proxy.log()), SECRET);
}

#[tokio::test]
async fn neither_a_bad_answer_nor_a_failing_model_loses_an_approved_call() {
    let (world, _server, proxy, tools) = pair().await;
    world.serve(
        "/search",
        Page::json(json!({"results": [{"url": "https://a.test/", "content": format!("A tide table, for {SECRET}")}]})),
    );
    world.script([remote_search(), refuse(400, "no"), say("Six.")]);
    let first = proxy.ask(json!({"tools": tools})).await;
    let next = |input: Value| json!({"tools": tools, "previous_response_id": first["id"], "input": input});
    assert_has!(
        proxy.create(next(json!([answer(&first, false), answer(&first, true)]))).await.error(400),
        "answered twice"
    );
    let error = proxy.create(next(json!([answer(&first, true)]))).await.error(400);
    proxy.ask(json!({"previous_response_id": error["message"].as_str().unwrap().split('\'').nth(1)})).await;
    assert_has!(world.results()[0], "A tide table, for (hidden)");
}

#[tokio::test]
async fn a_stateless_client_can_approve_but_not_change_a_call() {
    let (world, _server, proxy, tools) = pair().await;
    for approve in [false, true] {
        world.script([remote_search(), say(".")]);
        let first = proxy.ask(json!({"tools": tools, "store": false})).await;
        let mut input =
            [&[json!({"role": "user", "content": "?"})], all(&first["output"]), &[answer(&first, approve)]].concat();
        input[3]["arguments"] = r#"{"query":"changed"}"#.into();
        let second = proxy.ask(json!({"tools": tools, "store": false, "input": input})).await;
        assert_has!(world.results()[0], if approve { "tide table" } else { "did not approve" });

        proxy.ask(json!({"tools": tools, "store": false, "input": ([&input, all(&second["output"])].concat())})).await;
        assert_eq!((world.results().len(), world.hits("/search").len()), (1, usize::from(approve)));
    }
    assert_has!(world.hits("/search")[0].query, "q=tides");
}

#[tokio::test]
async fn a_server_that_is_private_or_broken_costs_only_its_own_tools() {
    let (world, server, proxy, mut tools) = pair().await;
    tools[0]["require_approval"] = "never".into();
    let private = json!({"type": "mcp", "server_label": "private", "server_url": world.at("/mcp")});
    let locked = json!({"type": "mcp", "server_label": "locked", "server_url": format!("{}/mcp", server.url)});
    world.script([call("mcp__sea__web_search", json!({})), remote_search(), say(".")]);
    let response = proxy.stream(json!({"tools": [tools[0], private, locked]})).await;
    assert_eq!(
        pluck(all(&response["output"]), "/status"),
        ["completed", "failed", "failed", "failed", "completed", "completed"]
    );
    assert_has!(response["output"][1]["error"], "not public");
    assert!(world.hits("/mcp").is_empty());
}

#[tokio::test]
async fn the_operators_servers_give_every_run_their_tools() {
    let (world, server, ..) = pair().await;
    let proxy =
        Proxy::start(&world, &[("FX_CONFIG", &format!("[mcp.sea]\nurl = '{}/mcp'\ntoken = '{SECRET}'", server.url))])
            .await;
    assert_has!(proxy.tool_result(&world, "mcp__sea__web_fetch", json!({"url": world.at("/tides")})).await, "06:42");
    assert_has!(
        proxy.tool_result(&world, "web_fetch", json!({"url": world.at("/unseen")})).await,
        "Only a URL that the user wrote"
    );
}

#[tokio::test]
async fn a_failure_after_a_remote_call_is_not_one_to_replay() {
    let (world, _server, proxy, mut tools) = pair().await;
    tools[0]["require_approval"] = "never".into();
    world.script([remote_search(), refuse(503, "busy")]);
    let reply = proxy.create(json!({"tools": tools})).await;
    assert_eq!(reply.headers["x-should-retry"], "false");
    assert_has!(reply.error(502)["message"], "may have had effects");
}
