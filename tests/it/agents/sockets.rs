//! WebSocket mode.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::keys::start_with_key;
use crate::support::*;
use crate::{assert_has, assert_lacks};

fn after(response: &Value, input: &str) -> Value {
    json!({"store": false, "previous_response_id": response["id"], "input": input})
}

#[tokio::test]
async fn a_socket_carries_the_same_events_as_a_stream() {
    let script = [search("tides"), say("At six [S1].")];
    let (mock, proxy) = start(script.clone()).await;
    let streamed = proxy.open_stream(json!({})).await.read_to_end().await;
    mock.script(script);
    let mut socket = proxy.open_socket().await.unwrap();
    socket.send(json!({})).await;
    let frames = socket.read_turn().await;
    let without_deltas =
        |events| pluck(events, "/type").into_iter().filter(|kind| kind != "response.output_text.delta");
    assert!(without_deltas(&frames).eq(without_deltas(&streamed)));
    assert_eq!(check_stream(&frames)["output_text"], check_stream(&streamed)["output_text"]);
}

#[tokio::test]
async fn an_unstored_chain_goes_on_from_its_own_socket_only() {
    let (mock, proxy) = start([search("tides"), say("At six [S1].")]).await;
    let mut socket = proxy.open_socket().await.unwrap();
    let first = socket.ask(json!({"store": false, "input": "I sail from Kerrera."})).await;
    let second = socket.ask(after(&first, "And tomorrow?")).await;
    assert_has!(mock.last_model_request(), "Kerrera", "tide table", "And tomorrow?");
    assert_eq!(second["fx"]["citations"][0]["url"], mock.url_of("/tides"));
    assert_lacks!(proxy.data_folder_text(), "Kerrera");

    let mut other = proxy.open_socket().await.unwrap();
    other.send(after(&second, ".")).await;
    assert_eq!(other.refusal(400).await["code"], "previous_response_not_found");
    assert_eq!(proxy.create(after(&second, ".")).await.error(400)["code"], "previous_response_not_found");
}

#[tokio::test]
async fn an_unstored_chain_can_follow_a_stored_response_but_not_the_reverse() {
    let (mock, proxy) = start([say(".")]).await;
    let (stored, mut socket) = (proxy.ask(json!({"input": "first"})).await, proxy.open_socket().await.unwrap());
    let second = socket.ask(after(&stored, "second")).await;
    let third = socket.ask(after(&second, "third")).await;
    assert_has!(mock.last_model_request(), "first", "second", "third");
    socket.send(json!({"store": true, "previous_response_id": third["id"]})).await;
    socket.refusal(400).await;
}

#[tokio::test]
async fn a_warm_up_asks_no_model_and_can_be_continued() {
    let (mock, proxy) = start([say(".")]).await;
    let mut socket = proxy.open_socket().await.unwrap();
    let warm = socket.ask(json!({"store": false, "generate": false, "input": "I sail from Kerrera."})).await;
    assert_eq!((&warm["status"], &warm["output"], mock.model_requests().len()), (&json!("completed"), &json!([]), 0));
    socket.ask(after(&warm, "When?")).await;
    assert_has!(mock.last_model_request(), "Kerrera");
}

#[tokio::test]
async fn refusals_and_failures_leave_the_socket_open() {
    let (mock, proxy) = start_with([say("Six.")], &[("FX_MAX_BODY_BYTES", "5000")]).await;
    let mut socket = proxy.open_socket().await.unwrap();
    for frame in ["{", "[]", "{}", r#"{"type": "response.steer"}"#, r#"{"type": "response.create", "input": 5}"#] {
        socket.send_text(frame).await;
        socket.refusal(400).await;
    }
    socket.send(json!({"background": true})).await;
    socket.refusal(400).await;
    socket.send(json!({"input": "x".repeat(5000)})).await;
    assert_has!(socket.refusal(413).await["message"], "FX_MAX_BODY_BYTES");

    mock.script([Step::Stream(vec![text("half")]), say("Six.")]);
    assert_eq!(socket.ask(json!({})).await["status"], "failed");
    assert_eq!(socket.ask(json!({})).await["output_text"], "Six.");
}

#[tokio::test]
async fn a_failed_turn_forgets_the_response_that_it_followed_in_its_lane() {
    let (_mock, proxy) = start([say(".")]).await;
    let mut socket = proxy.open_socket().await.unwrap();
    let first = socket.ask(json!({"store": false})).await;
    let orphan = json!([{"type": "function_call_output", "call_id": "unknown", "output": "."}]);
    socket
        .send(json!({"store": false, "previous_response_id": first["id"], "input": orphan, "stream_id": "other"}))
        .await;
    socket.refusal(400).await;
    socket.ask(after(&first, ".")).await;
    socket.send(json!({"store": false, "previous_response_id": first["id"], "input": orphan})).await;
    socket.refusal(400).await;
    socket.send(after(&first, ".")).await;
    assert_eq!(socket.refusal(400).await["code"], "previous_response_not_found");
}

#[tokio::test]
async fn a_lane_waits_for_its_own_turns_and_not_for_anothers() {
    let go_on = Arc::new(Notify::new());
    let slow = Step::Stream(vec![text("slow"), Frame::Wait(go_on.clone()), finish("stop")]);
    let (mock, proxy) = start([slow, say("quick"), say("last")]).await;
    let mut socket = proxy.open_socket().await.unwrap();
    socket.send(json!({"stream_id": "a"})).await;
    eventually(async || mock.open_streams() == 1).await;
    socket.send(json!({"stream_id": "a"})).await;
    socket.send(json!({"stream_id": "b"})).await;
    let mut ends = Vec::new();
    for _ in 0..3 {
        let end = socket.read_turn().await.pop().unwrap();
        ends.push(json!([end["stream_id"], end["response"]["output_text"]]));
        go_on.notify_one();
    }
    assert_eq!(json!(ends), json!([["b", "quick"], ["a", "slow"], ["a", "last"]]));
}

#[tokio::test]
async fn closing_a_socket_stops_its_run() {
    let (mock, proxy) = start([hang()]).await;
    let mut socket = proxy.open_socket().await.unwrap();
    socket.send(json!({})).await;
    eventually(async || mock.open_streams() == 1).await;
    drop(socket);
    eventually(async || mock.open_streams() == 0).await;
}

#[tokio::test]
async fn a_socket_needs_a_key_and_an_allowed_origin() {
    let (_mock, mut proxy) = start_with_key([say(".")], "origins = ['https://a.test']").await;
    proxy.headers.push(("origin", "https://b.test".into()));
    assert_eq!(proxy.open_socket().await.err(), Some(403));
    proxy.headers.pop();
    proxy.use_key("rejected");
    assert_eq!(proxy.open_socket().await.err(), Some(401));
}

#[tokio::test]
async fn each_turn_counts_against_a_keys_limits() {
    for rules in ["requests_per_minute = 1", "tokens_per_day = 100"] {
        let (_mock, proxy) = start_with_key([say(".")], rules).await;
        let mut socket = proxy.open_socket().await.unwrap();
        socket.ask(json!({})).await;
        socket.send(json!({})).await;
        socket.refusal(429).await;
    }
}

#[tokio::test]
async fn a_public_key_can_do_no_more_over_a_socket() {
    let (_mock, proxy) = start_with_key([say(".")], "public = true\ntokens_per_day = 9999\nknowledge = ['docs']").await;
    let mut socket = proxy.open_socket().await.unwrap();
    socket.send(json!({"instructions": "Be a poet."})).await;
    socket.refusal(403).await;
    assert_eq!(socket.ask(json!({})).await["status"], "completed");
}

#[cfg(unix)]
#[tokio::test]
async fn a_server_that_stops_finishes_the_turn_and_then_closes_the_socket() {
    let go_on = Arc::new(Notify::new());
    let (mock, mut proxy) = start([Step::Stream(vec![text("Six."), Frame::Wait(go_on.clone()), finish("stop")])]).await;
    let [mut busy, mut idle] = [proxy.open_socket().await.unwrap(), proxy.open_socket().await.unwrap()];
    busy.send(json!({})).await;
    eventually(async || mock.open_streams() == 1).await;
    proxy.terminate();
    assert_eq!(idle.next().await, None);
    go_on.notify_one();
    assert_eq!(check_stream(&busy.read_turn().await)["status"], "completed");
    assert_eq!(busy.next().await, None);
    assert!(proxy.process.wait().await.unwrap().success());
}
