//! Overload, silence, shutdown, and seeing what happens.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn a_run_holds_its_place_until_its_stream_ends() {
    let (_mock, proxy) = start_with([hang(), say(".")], &[("FX_MAX_CONCURRENT_RUNS", "1")]).await;
    let open = proxy.open_stream(json!({})).await;
    assert_eq!(proxy.create(json!({})).await.error(503)["code"], "server_overloaded");
    proxy.get("/health").await.ok();
    drop(open);
    eventually(async || proxy.create(json!({})).await.status == 200).await;
}

#[tokio::test]
async fn a_body_over_the_limit_is_refused_by_the_settings_name() {
    let (_mock, proxy) = start_with([], &[("FX_MAX_BODY_BYTES", "2000")]).await;
    assert_has!(proxy.create(json!({"input": "x".repeat(300_000)})).await.error(413)["message"], "FX_MAX_BODY_BYTES");
}

#[tokio::test]
async fn a_heartbeat_holds_the_output_so_far() {
    let (_mock, client) = start_in_process([hang()], &[]).await;
    let mut events = client.open_stream(json!({})).await;
    events.until("response.output_text.delta").await;
    skip_seconds(10).await;
    assert_eq!(events.until("response.in_progress").await["response"]["output"][0]["content"][0]["text"], "half");
}

#[cfg(unix)]
#[tokio::test]
async fn a_shutdown_lets_runs_finish_and_ends_the_rest() {
    let go_on = Arc::new(Notify::new());
    let slow = Step::Stream(vec![text("a"), Frame::Wait(go_on.clone()), finish("stop")]);
    let (_mock, mut proxy) = start_with([slow, hang()], &[("FX_DRAIN_SECONDS", "4")]).await;
    let (finishing, endless) = (proxy.open_stream(json!({})).await, proxy.open_stream(json!({})).await);
    proxy.get("/ready").await.ok();
    proxy.terminate();
    eventually(async || proxy.get("/ready").await.status == 503).await;
    proxy.create(json!({})).await.error(503);
    go_on.notify_one();
    assert_eq!(
        [&finishing.final_response().await["status"], &endless.final_response().await["status"]],
        ["completed", "failed"]
    );
    assert!(proxy.process.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_run_is_logged_in_one_line_of_json() {
    let (_mock, proxy) = start([search("a"), say(".")]).await;
    let reply = proxy.create(json!({"model": "odd\u{202e}\"name"})).await;
    let id = reply.headers["x-request-id"].to_str().unwrap();
    eventually(async || proxy.log().contains(id)).await;
    let lines: Vec<Value> =
        proxy.log().lines().filter(|line| line.contains(id)).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        (pluck(&lines, "/stop_reason"), pluck(&lines, "/input_tokens")),
        (vec![json!("end_turn")], vec![json!(200)])
    );
}

#[tokio::test]
async fn a_run_and_its_search_are_counted_in_the_metrics() {
    let (_mock, proxy) = start([search("a"), say(".")]).await;
    proxy.ask(json!({"model": "odd\u{202e}\"name"})).await;
    eventually(async || proxy.log().contains("end_turn")).await;
    let metrics = proxy.get("/metrics").await.ok();
    assert_has!(
        metrics.as_str().unwrap(),
        r#"fx_runs_total{key="",stop_reason="end_turn"} 1"#,
        r#"provider="searxng",outcome="ok"} 1"#,
        "fx_open_runs 0"
    );
}

#[tokio::test]
async fn the_log_holds_no_token_question_or_query() {
    let (mock, proxy) = start([]).await;
    mock.script([search("herons"), fetch(&mock.url_of("/tides")), say(".")]);
    proxy.ask(json!({})).await;
    eventually(async || proxy.log().contains("end_turn")).await;
    assert_lacks!(proxy.log(), KEY, "herons", "high water");
}

#[tokio::test]
async fn a_request_can_ask_for_its_steps_to_be_logged() {
    let (_mock, proxy) = start([search("herons"), say(".")]).await;
    proxy.ask(json!({"include": ["fx.debug"]})).await;
    assert_has!(proxy.log(), "herons", "model call");
}
