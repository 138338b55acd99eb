//! What a request or a reply may grow to, once it has been expanded.

use crate::support::*;
use crate::{assert_has, assert_lacks};

const MEGABYTE: usize = 1 << 20;

#[tokio::test]
async fn references_are_charged_for_what_they_name() {
    let (_mock, proxy) = start([say(".")]).await;
    let first = proxy.ask(json!({"input": "a".repeat(MEGABYTE / 4)})).await;
    let items = proxy.get(&format!("/v1/responses/{}/input_items", first["id"].as_str().unwrap())).await.ok();
    let references =
        |count| json!({"input": vec![json!({"type": "item_reference", "id": items["data"][0]["id"]}); count]});
    proxy.ask(references(2)).await;
    assert_has!(proxy.create(references(1000)).await.error(413)["message"], "36 MiB");
}

#[tokio::test]
async fn a_replayed_search_is_charged_for_its_result() {
    let (mock, proxy) = start([]).await;
    let url = mock.serve("/long", Page::markdown(&"Tides turn. ".repeat(1000)));
    mock.script([fetch(&url), say(".")]);
    let call = proxy.ask(json!({})).await["output"][0].take();
    assert_eq!(proxy.create(json!({"input": vec![call; 5000]})).await.error(413)["code"], "request_too_large");
}

#[tokio::test]
async fn a_body_of_too_many_values_is_refused_wherever_they_are() {
    let (_mock, proxy) = start([say(".")]).await;
    let nested = json!(vec![[[0]]; 110_000]);
    assert_has!(proxy.create(json!({"unknown": nested})).await.error(413)["message"], "150000 lists and objects");
    let call = json!({"type": "function_call", "call_id": "1", "name": "f", "arguments": nested.to_string()});
    proxy.create(json!({"input": [call, call, call]})).await.error(413);
}

#[tokio::test]
async fn a_stranger_is_refused_before_a_large_body_is_parsed() {
    let (_mock, mut proxy) = start([say(".")]).await;
    proxy.headers.push(("x-forwarded-for", "127.0.0.9".into()));
    let broken = proxy.request(http::Method::POST, "/v1/responses").body("{".repeat(MEGABYTE));
    assert_has!(HttpReply::send(broken).await.error(403)["message"], "private upstream");
}

#[tokio::test]
async fn files_are_read_within_the_runs_time() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap().to_string();
    let (_mock, client) =
        start_in_process([say(".")], &[("FX_MAX_RUN_SECONDS", "20"), ("FX_FETCH_ALLOW", &address)]).await;
    let file = json!({"type": "input_file", "file_url": format!("http://{address}/a.txt")});
    let waiting = async {
        let _connection = silent.accept().await.unwrap();
        skip_seconds(21).await;
        std::future::pending().await
    };
    let reply = tokio::select! {
        reply = client.create(json!({"input": [{"role": "user", "content": [file]}]})) => reply,
        never = waiting => never,
    };
    assert_has!(reply.error(504)["message"], "FX_MAX_RUN_SECONDS");
}

#[tokio::test]
async fn a_chunk_that_falls_into_many_pieces_makes_few_events() {
    let flood = "a<".repeat(20_000);
    let (_mock, proxy) = start([Step::Stream(vec![text(&flood), finish("stop")])]).await;
    let events = proxy.open_stream(json!({})).await.read_to_end().await;
    assert!(events.len() < 1100, "{} events", events.len());
    assert_eq!(check_stream(&events)["output_text"], flood);
}

#[tokio::test]
async fn a_call_that_never_ends_is_cut_off() {
    let piece =
        delta(json!({"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": "a".repeat(MEGABYTE)}}]}));
    let (_mock, proxy) = start([Step::Stream(vec![piece; 9])]).await;
    let error = proxy.create(json!({})).await.error(502);
    assert_has!(error, "more than 8 MiB");
    assert_lacks!(error, "aaaa");
}

#[tokio::test]
async fn a_client_that_resends_its_history_is_not_charged_for_each_stored_copy() {
    let (mock, proxy) = start([]).await;
    let mut input = vec![json!({"role": "user", "content": "a".repeat(2 * MEGABYTE)})];
    for round in 0..11 {
        mock.script([call("f", json!({"round": round}))]);
        let made =
            proxy.ask(json!({"input": input, "tools": [{"type": "function", "name": "f"}]})).await["output"][0].take();
        input
            .extend([made.clone(), json!({"type": "function_call_output", "call_id": made["call_id"], "output": "."})]);
    }
    assert_eq!(mock.tool_results().len(), 10);
}
