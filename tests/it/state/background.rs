//! Background runs, on two servers that share a database.

use std::sync::Arc;

use http::Method;
use tokio::sync::Notify;

use super::*;
use crate::assert_has;

on_each_database!(
    a_live_run_survives_a_lease_that_seems_to_have_lapsed,
    a_background_stream_is_resumed_on_another_replica,
    a_background_run_is_cancelled_from_another_replica,
    the_run_of_a_dead_process_fails_with_what_it_had,
    deleting_a_running_response_fails_its_stream
);

/// They start together, so they also race to make the tables.
async fn replicas(database: &Database, script: impl Into<Vec<Step>>) -> (MockServer, Proxy, Proxy) {
    let (mock, settings) = (MockServer::start().await, database.settings());
    mock.script(script);
    let (one, other) = tokio::join!(Proxy::start(&mock, &settings), Proxy::start(&mock, &settings));
    (mock, one, other)
}

/// Starts a background stream, and drops it after its first text.
async fn start_and_leave(proxy: &Proxy) -> Vec<Value> {
    let mut events = proxy.open_stream(json!({"background": true})).await;
    events.until("response.output_text.delta").await;
    events.seen
}

async fn resume(proxy: &Proxy, head: Vec<Value>) -> Value {
    let url = format!("{}?stream=true&starting_after={}", path(&head[0]["response"]), head.len() - 1);
    check_stream(
        &[head, EventStream::new(proxy.request(Method::GET, &url).send().await.unwrap()).read_to_end().await].concat(),
    )
}

async fn a_background_stream_is_resumed_on_another_replica(database: Database) {
    let go_on = Arc::new(Notify::new());
    let (mock, one, other) = replicas(
        &database,
        [search("a"), Step::Stream(vec![text("a"), text("b"), Frame::Wait(go_on.clone()), text("c"), finish("stop")])],
    )
    .await;
    let head = start_and_leave(&one).await;
    assert_eq!(other.get(&path(&head[0]["response"])).await.ok()["status"], "in_progress");
    go_on.notify_one();
    let response = resume(&other, head).await;
    assert_eq!((&response["output_text"], mock.model_requests().len()), (&json!("abc"), 2));
    assert_eq!(one.get(&path(&response)).await.ok(), response);
}

async fn a_background_run_is_cancelled_from_another_replica(database: Database) {
    let (mock, one, other) = replicas(&database, [hang()]).await;
    let head = start_and_leave(&one).await;
    let cancelled = other.post(&format!("{}/cancel", path(&head[0]["response"])), json!({})).await.ok();
    assert_eq!([&cancelled["status"], &cancelled["output_text"]], ["cancelled", "half"]);
    assert_eq!(resume(&other, head).await, cancelled);
    eventually(async || mock.open_streams() == 0).await;
}

async fn the_run_of_a_dead_process_fails_with_what_it_had(database: Database) {
    let (_mock, mut one, other) = replicas(&database, [hang()]).await;
    let head = start_and_leave(&one).await;
    one.process.kill().await.unwrap();
    database.execute("UPDATE fx_turns SET lease_until = 1").await;
    let response = resume(&other, head).await;
    assert_eq!([&response["status"], &response["output"][0]["content"][0]["text"]], ["failed", "half"]);
}

async fn deleting_a_running_response_fails_its_stream(database: Database) {
    let (mock, proxy) = start_with([hang()], &database.settings()).await;
    let mut events = proxy.open_stream(json!({"background": true})).await;
    proxy.delete(&path(&events.until("response.created").await["response"])).await.ok();
    assert_has!(events.until("response.failed").await["response"]["error"], "deleted");
    eventually(async || mock.open_streams() == 0).await;
}

async fn a_live_run_survives_a_lease_that_seems_to_have_lapsed(database: Database) {
    let (_mock, one, other) = replicas(&database, [hang()]).await;
    let head = start_and_leave(&one).await;
    // This is how the lease looks after the clock has jumped ahead.
    database.execute("UPDATE fx_turns SET lease_until = 1").await;
    assert_eq!(other.get(&path(&head[0]["response"])).await.ok()["status"], "in_progress");
}
