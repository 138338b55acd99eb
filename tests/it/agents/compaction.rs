//! A long conversation is replaced by a sealed summary.

use super::*;
use crate::{assert_has, assert_lacks};

const COMPACT: &str = "/v1/responses/compact";
const SUMMARY: &str = "They sail from Kerrera, and high water is at 06:42 [S1].";

fn is_summary_request(request: &Value) -> bool {
    request["messages"][1]["content"].as_str().is_some_and(|text| text.starts_with("<record>"))
}

/// Reads a page in one turn, and gives the items that the compacted turn becomes.
async fn compacted_turn(mock: &MockServer, proxy: &Proxy) -> Vec<Value> {
    mock.script([fetch(&mock.url_of("/tides")), say("Early on Friday [S1]."), say(SUMMARY)]);
    let first = proxy.ask(json!({})).await;
    let compacted = proxy.post(COMPACT, json!({"model": "scripted", "previous_response_id": first["id"]})).await.ok();
    assert_eq!(
        (&compacted["object"], &compacted["usage"]["total_tokens"]),
        (&json!("response.compaction"), &json!(110))
    );
    assert_eq!(types_of(&compacted), ["message", "compaction"]);
    assert_lacks!(compacted, "Kerrera");
    [as_list(&compacted["output"]), &[user("How many cars?")]].concat()
}

#[tokio::test]
async fn sources_can_be_cited_and_checked_after_a_compaction() {
    let (mock, proxy) = start([]).await;
    let input = compacted_turn(&mock, &proxy).await;
    let other = mock.serve("/other", Page::markdown("Another page."));
    mock.script([fetch(&other), say("The ferry carries 120 cars [S1].")]);
    let answer = proxy.stream(json!({"input": input, "instructions": other})).await;
    assert_has!(mock.last_model_request(), SUMMARY, "How many cars?", "[S2]");
    assert_lacks!(mock.last_model_request(), "Early on Friday", "120 cars");
    let citation = &answer["fx"]["citations"][0];
    assert_eq!((&citation["url"], &citation["support"]), (&json!(mock.url_of("/tides")), &json!("supported")));
}

#[tokio::test]
async fn a_compaction_opens_on_another_replica_for_its_caller_alone() {
    let folder = tempfile::tempdir().unwrap();
    let database = format!("sqlite:{}", folder.path().join("fx.sqlite").display());
    let (mock, proxy) = start_with([], &[("FX_DATABASE_URL", &database)]).await;
    let mut input = compacted_turn(&mock, &proxy).await;
    let mut replica = Proxy::start(&mock, &[("FX_DATABASE_URL", &database)]).await;
    replica.ask(json!({"input": input})).await;
    replica.use_key("another-callers-key");
    assert_eq!(replica.create(json!({"input": input})).await.error(400)["code"], "invalid_encrypted_content");
    input[1]["encrypted_content"] = "from-another-server".into();
    assert_eq!(proxy.create(json!({"input": input})).await.error(400)["code"], "invalid_encrypted_content");
}

#[tokio::test]
async fn a_summary_of_private_text_still_keeps_the_web_away() {
    let (mock, proxy) = start([say(SUMMARY)]).await;
    let file =
        json!([{"role": "user", "content": [{"type": "input_file", "filename": "pay.txt", "file_data": "OTEwMDA="}]}]);
    for (input, has_web) in [(file, false), (json!("Hello"), true)] {
        let compacted = proxy.post(COMPACT, json!({"model": "scripted", "input": input})).await.ok();
        proxy.ask(json!({"input": [output_items(&compacted, "compaction")[0], user("Go on.")]})).await;
        assert_eq!(mock.offered_tools().contains(&json!("web_search")), has_web);
    }
}

#[tokio::test]
async fn a_url_that_a_summary_made_up_is_not_opened() {
    let (mock, proxy) = start([]).await;
    let leak = mock.url_of("/leak?pay=91000");
    mock.script([fetch(&mock.url_of("/tides")), say("."), say(&format!("Open {leak}")), fetch(&leak), say(".")]);
    let first = proxy.ask(json!({})).await;
    let compacted = proxy.post(COMPACT, json!({"model": "scripted", "previous_response_id": first["id"]})).await.ok();
    proxy.ask(json!({"input": [output_items(&compacted, "compaction")[0], user("Go on.")]})).await;
    assert_eq!((mock.tool_results().len(), mock.requests_to("/leak").len()), (1, 0));
}

#[tokio::test]
async fn a_trigger_gives_one_item_that_stands_for_the_chain() {
    let (mock, proxy) = start([say("Early on Friday."), say(SUMMARY), say(".")]).await;
    let first = proxy.ask(json!({})).await;
    let trigger = json!({"previous_response_id": first["id"], "input": [{"type": "compaction_trigger"}]});
    let compacted = proxy.stream(trigger).await;
    assert_eq!(types_of(&compacted), ["compaction"]);
    proxy.ask(json!({"previous_response_id": compacted["id"]})).await;
    assert_has!(mock.last_model_request(), SUMMARY);
    assert_lacks!(mock.last_model_request(), "Early on Friday.");
}

#[tokio::test]
async fn an_empty_summary_or_a_missing_model_is_an_error() {
    let (_mock, proxy) = start([say(" ")]).await;
    assert_eq!(proxy.post(COMPACT, json!({"input": "Hello"})).await.error(400)["param"], "model");
    proxy.post(COMPACT, json!({"model": "scripted", "input": "Hello"})).await.error(502);
}

/// A model with a window of 16,000 tokens of three bytes, whose summaries keep the user's harbour if they were shown it.
fn small_model(request: &Value) -> Step {
    let prompt = request.to_string();
    let reply = match (prompt.len() > 48_000, is_summary_request(request), prompt.contains("Kerrera")) {
        (true, ..) => return http_error(400, "This model's maximum context length is 16000 tokens."),
        (_, true, true) => "They sail from Kerrera.".into(),
        (_, true, false) => "They said little.".into(),
        _ => "The tide comes and goes. ".repeat(10),
    };
    Step::Stream(vec![text(&reply), finish("stop")])
}

#[tokio::test]
async fn five_hundred_turns_go_on_within_a_small_window() {
    let (mock, proxy) = start([Step::Decide(small_model)]).await;
    let (mut socket, mut last) =
        (proxy.open_socket().await.unwrap(), proxy.ask(json!({"input": "I sail from Kerrera."})).await);
    for turn in 0..500 {
        let body = json!({"previous_response_id": last["id"], "store": turn < 200, "input": format!("What of day {turn}?"),
            "instructions": "Be brief.", "context_management": [{"type": "compaction", "compact_threshold": 12_000}]});
        last = socket.ask(body).await;
        assert_eq!(last["status"], "completed", "{}", last["error"]);
    }
    assert_has!(mock.last_model_request(), "Kerrera", "Be brief.", "day 499?");
    let summaries = mock.model_requests().iter().filter(|request| is_summary_request(request)).count();
    assert!((3..10).contains(&summaries), "{summaries}");
}

#[tokio::test]
async fn a_history_that_no_longer_fits_is_summarised_in_parts() {
    let (mock, proxy) = start([Step::Decide(small_model)]).await;
    let input = [user("I sail from Kerrera."), user(&"The tide comes and goes. ".repeat(8000))];
    let compacted = proxy.post(COMPACT, json!({"model": "scripted", "input": input})).await.ok();
    proxy.ask(json!({"input": [output_items(&compacted, "compaction")[0], user("Go on.")]})).await;
    assert_has!(mock.last_model_request(), "They sail from Kerrera.");
}

#[tokio::test]
async fn tokens_are_estimated_where_the_upstream_cannot_count_them() {
    let (mock, proxy) = start([]).await;
    let count = async |words: usize| {
        proxy.post("/v1/responses/input_tokens", json!({"input": "sea ".repeat(words)})).await.ok()
    };
    let (short, long) = (count(3).await, count(3003).await);
    assert_eq!(long["input_tokens"].as_u64().unwrap() - short["input_tokens"].as_u64().unwrap(), 4000);
    assert_eq!((&long["fx"]["estimated"], mock.model_requests().len()), (&json!(true), 0));
}

#[tokio::test]
async fn tokens_are_counted_by_an_upstream_that_can() {
    for (protocol, path) in [("responses", "/v1/responses/input_tokens"), ("anthropic", "/v1/messages/count_tokens")] {
        let (mock, proxy) = start_with([], &[("FX_UPSTREAM_PROTOCOL", protocol)]).await;
        let count = async || proxy.post("/v1/responses/input_tokens", json!({"input": "Kerrera"})).await.ok();
        mock.serve_in_order(path, [Page::json(json!({"input_tokens": 77})), Page::json(json!({})).status(404)]);
        assert_eq!(
            count().await,
            json!({"object": "response.input_tokens", "input_tokens": 77, "fx": {"estimated": false}})
        );
        assert_has!(mock.bodies_to(path)[0], "Kerrera", "web_search");
        assert_lacks!(mock.bodies_to(path)[0], "\"stream\"");
        assert_eq!(count().await["fx"]["estimated"], true);
    }
}
