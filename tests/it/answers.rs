//! The loop, from a question to its answer.

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn a_question_is_researched_the_same_way_as_json_and_as_a_stream() {
    let (mock, proxy) = start([]).await;
    for streams in [false, true] {
        mock.script([search("tides"), fetch(&mock.url_of("/tides")), say("At 06:42.")]);
        let response = if streams { proxy.stream(json!({})).await } else { proxy.ask(json!({})).await };
        assert_eq!(
            pluck(as_list(&response["output"]), "/action/type"),
            [json!("search"), json!("open_page"), Value::Null]
        );
        assert_eq!((&response["output_text"], &response["usage"]["total_tokens"]), (&json!("At 06:42."), &json!(330)));
        assert_eq!(pluck([&response["fx"]], "/stop_reason"), ["end_turn"]);
        assert_has!(mock.tool_results()[1], "Untrusted", "[S1] Tides", "06:42");
        assert_lacks!(mock.tool_results()[1], "Navigation", "Small print");
    }
}

#[tokio::test]
async fn each_request_extends_the_one_before() {
    let (mock, proxy) = start([search("a"), search("b"), say(".")]).await;
    proxy.ask(json!({"instructions": "Be brief."})).await;
    let requests = mock.model_requests();
    assert_eq!(requests.len(), 3);
    for pair in requests.windows(2) {
        assert!(
            as_list(&pair[1]["messages"]).starts_with(as_list(&pair[0]["messages"]))
                && pair[0]["tools"] == pair[1]["tools"]
        );
    }
}

#[tokio::test]
async fn commentary_is_streamed_but_is_never_the_answer() {
    let script = [
        Step::Stream(vec![text("Looking."), tool_call("web_search", json!({"query": "a"})), finish("stop")]),
        say("Six."),
    ];
    let (mock, proxy) = start(script.clone()).await;
    assert_eq!(pluck(output_items(&proxy.ask(json!({})).await, "message"), "/content/0/text"), ["Six."]);
    mock.script(script);
    let streamed = proxy.stream(json!({})).await;
    assert_eq!(pluck(output_items(&streamed, "message"), "/content/0/text"), ["Looking.\n\n", "Six."]);
    assert_eq!((&streamed["output"][0]["phase"], &streamed["output_text"]), (&json!("commentary"), &json!("Six.")));
}

#[tokio::test]
async fn a_bad_call_is_explained_and_not_run() {
    let (mock, proxy) = start([]).await;
    assert_has!(proxy.tool_result(&mock, "web_search", json!({"count": 2})).await, "Invalid", "query");
    assert_has!(proxy.tool_result(&mock, "rm", json!({})).await, "no tool named 'rm'", "web_search");
    assert!(mock.requests_to("/search").is_empty());
}

#[tokio::test]
async fn a_small_slip_in_a_calls_arguments_is_mended() {
    let (mock, proxy) = start([]).await;
    assert_has!(
        proxy.tool_result(&mock, "web_search", json!({"query": "a", "count": "99", "site": null})).await,
        "tide table"
    );
}

#[tokio::test]
async fn an_empty_reply_is_asked_for_once_more() {
    let (_mock, proxy) = start([say(" \n"), say("Here.")]).await;
    assert_eq!(proxy.stream(json!({})).await["output_text"], "Here.");
}

#[tokio::test]
async fn a_second_empty_reply_is_an_error() {
    let (_mock, proxy) = start([say("")]).await;
    assert_eq!(proxy.create(json!({})).await.error(502)["code"], "empty_reply");
}

#[tokio::test]
async fn a_client_that_leaves_a_stream_stops_the_model() {
    let (mock, proxy) = start([hang()]).await;
    let mut events = proxy.open_stream(json!({})).await;
    events.until("response.output_text.delta").await;
    assert_eq!(mock.open_streams(), 1);
    drop(events);
    eventually(async || mock.open_streams() == 0 && proxy.log().matches("cancelled").count() == 1).await;
}

#[tokio::test]
async fn a_client_that_stops_waiting_for_json_stops_the_model() {
    let (mock, proxy) = start([hang()]).await;
    tokio::select! {
        _ = proxy.create(json!({})) => panic!("the model never ends"),
        () = eventually(async || mock.open_streams() == 1) => {}
    }
    eventually(async || mock.open_streams() == 0 && proxy.log().matches("cancelled").count() == 1).await;
}
