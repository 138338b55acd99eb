//! An upstream that refuses, breaks or falls silent.

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn a_first_refusal_keeps_its_status_and_hides_the_key() {
    let (mock, proxy) = start([http_error(404, &format!("No such model for {KEY}"))]).await;
    for stream in [false, true] {
        let reply = proxy.create(json!({"stream": stream})).await;
        assert_eq!(reply.headers["x-should-retry"], "false");
        assert_eq!(reply.error(404)["message"], "No such model for (the key)");
    }
    assert_eq!(mock.model_requests().len(), 2);
}

#[tokio::test]
async fn the_log_has_our_own_account_of_a_failure_and_none_of_the_upstreams_words() {
    let quoting = Step::Stream(vec![text("half"), delta(json!("the heron prompt"))]);
    let (_mock, proxy) = start([Step::Stream(vec![text("half")]), quoting, http_error(400, "the heron prompt")]).await;
    for status in [502, 502, 400] {
        proxy.create(json!({})).await.error(status);
    }
    eventually(async || proxy.log().matches("request refused").count() == 3).await;
    assert_has!(proxy.log(), "ended its stream before the reply was finished", "are not logged");
    assert_lacks!(proxy.log(), "heron");
}

#[tokio::test]
async fn an_outage_after_the_first_step_is_not_for_a_load_balancer_to_replay() {
    let busy = || http_error(503, "busy");
    let (_mock, proxy) = start([busy(), busy(), busy(), busy(), search("ferry"), busy()]).await;
    for status in [503, 502] {
        assert_eq!(proxy.create(json!({})).await.error(status)["message"], "busy");
    }
}

#[tokio::test]
async fn a_retry_shows_no_reasoning_twice() {
    let thought = || delta(json!({"reasoning": "Hm."}));
    let (_mock, proxy) = start([
        http_error(503, "busy"),
        Step::Stream(vec![thought()]),
        Step::Stream(vec![thought(), text("Six."), finish("stop")]),
    ])
    .await;
    let response = proxy.stream(json!({})).await;
    assert_eq!([&response["output"][0]["summary"][0]["text"], &response["output_text"]], ["Hm.", "Six."]);
}

/// The run searched and said "half". It must then have failed for this cause, keeping its text and usage.
#[track_caller]
fn assert_failed_midway(events: &[Value], cause: &str) {
    let response = check_stream(events);
    assert_eq!(
        [&response["status"], &response["output_text"], &events[events.len() - 2]["type"]],
        ["failed", "half", "error"]
    );
    assert_eq!(response["usage"]["total_tokens"], 110);
    assert_has!(response["error"]["message"], cause);
}

#[tokio::test]
async fn a_stream_that_breaks_fails_with_what_it_had() {
    let error = Frame::Data(json!({"error": {"message": "overloaded"}}));
    let (mock, proxy) = start([]).await;
    for (frames, cause) in
        [(vec![text("half")], "before the reply was finished"), (vec![text("half"), error], "overloaded")]
    {
        mock.script([search("a"), Step::Stream(frames), say("Never asked for.")]);
        assert_failed_midway(&proxy.open_stream(json!({})).await.read_to_end().await, cause);
    }
}

#[tokio::test]
async fn a_stream_that_stalls_fails_with_what_it_had() {
    let script = [search("a"), hang(), say("Never asked for.")];
    let (_mock, client) = start_in_process(script, &[("FX_UPSTREAM_IDLE_SECONDS", "30")]).await;
    let mut events = client.open_stream(json!({})).await;
    events.until("response.output_text.delta").await;
    skip_seconds(30).await;
    assert_failed_midway(&events.read_to_end().await, "sent nothing for 30 s");
}

#[tokio::test]
async fn an_unreachable_upstream_names_itself_and_its_setting() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let (_mock, proxy) = start_with([], &[("FX_GATEWAY_BASE_URL", &format!("http://user:secret@{closed}"))]).await;
    let error = proxy.create(json!({})).await.error(502);
    assert_has!(error, closed, "FX_GATEWAY_BASE_URL");
    assert_lacks!(error, "secret");
}

#[tokio::test]
async fn a_field_that_is_refused_is_given_up_and_remembered() {
    let picky = Step::Decide(|request| {
        if request.get("max_tokens").is_some() {
            http_error(400, "Unsupported parameter: 'max_tokens'")
        } else {
            say(".")
        }
    });
    let (mock, proxy) = start([picky]).await;
    for _ in 0..2 {
        proxy.ask(json!({"max_output_tokens": 50})).await;
    }
    assert_eq!(pluck(&mock.model_requests(), "/max_completion_tokens"), [Value::Null, json!(50), json!(50)]);
}

#[tokio::test]
async fn with_no_default_model_a_request_must_name_one_until_the_upstream_lists_some() {
    let (mock, proxy) = start_with([say(".")], &[("DEFAULT_MODEL", "")]).await;
    assert_eq!(proxy.create(json!({})).await.error(400)["param"], "model");
    mock.serve("/v1/models", Page::json(json!({"data": [{"id": "first"}, {"id": "second"}]})));
    assert_eq!(proxy.ask(json!({})).await["model"], "first");
}

#[tokio::test]
async fn the_list_of_models_is_the_upstreams_and_then_ours() {
    let (mock, proxy) = start_with([], &[("DEFAULT_MODEL", "")]).await;
    mock.serve("/v1/models", Page::json(json!({"data": [{"id": "first"}, {"id": "second"}]})));
    assert_eq!(
        pluck(as_list(&proxy.get("/v1/models").await.ok()["data"]), "/id"),
        ["first", "second", "fx/extractive"]
    );
}
