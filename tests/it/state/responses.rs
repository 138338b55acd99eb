//! Stored responses, and chains of them.

use std::sync::Arc;

use tokio::sync::Notify;

use super::*;
use crate::{assert_has, assert_lacks};

on_each_database!(
    a_response_survives_a_kill,
    input_items_are_paged_newest_first,
    a_follow_up_inherits_sources_but_not_instructions,
    a_response_with_store_false_cannot_be_read_back,
    a_response_does_not_exist_for_another_caller,
    a_chain_goes_on_without_a_deleted_turn,
    a_run_outlives_the_deletion_of_its_chain
);

async fn a_response_survives_a_kill(database: Database) {
    let (mock, proxy) = start_with([search("tides"), say("Six\0 [S1].")], &database.settings()).await;
    let response = proxy.stream(json!({"input": "a\0"})).await;
    let proxy = proxy.restart(&mock, &database.settings()).await;
    assert_eq!(proxy.get(&path(&response)).await.ok(), response);
}

async fn input_items_are_paged_newest_first(database: Database) {
    let (mock, proxy) = start_with([say(".")], &database.settings()).await;
    let input = json!([{"role": "user", "content": "a\0"}, {"role": "user", "content": "b"}]);
    let items = format!("{}/input_items", path(&proxy.stream(json!({"input": input})).await));
    let proxy = proxy.restart(&mock, &database.settings()).await;
    let page = proxy.get(&format!("{items}?limit=1")).await.ok();
    let next = proxy.get(&format!("{items}?after={}", page["last_id"].as_str().unwrap())).await.ok();
    assert_eq!(pluck([&page, &next], "/data/0/content/0/text"), ["b", "a\0"]);
}

async fn a_follow_up_inherits_sources_but_not_instructions(database: Database) {
    let (mock, proxy) = start_with([search("tides"), say("Six\0 [S1].")], &database.settings()).await;
    let first = proxy.stream(json!({"instructions": "Be a pirate."})).await;
    let proxy = proxy.restart(&mock, &database.settings()).await;
    let second = proxy.ask(json!({"previous_response_id": first["id"]})).await;
    assert_eq!(second["fx"]["citations"][0]["url"], mock.url_of("/tides"));
    assert_lacks!(mock.last_model_request(), "pirate");
}

async fn a_response_with_store_false_cannot_be_read_back(database: Database) {
    let (_mock, proxy) = start_with([say(".")], &database.settings()).await;
    proxy.get(&path(&proxy.ask(json!({"store": false})).await)).await.error(404);
}

async fn a_response_does_not_exist_for_another_caller(database: Database) {
    let (_mock, mut proxy) = start_with([search("tides"), say(".")], &database.settings()).await;
    let first = proxy.ask(json!({})).await;
    proxy.get(&path(&first)).await.ok();
    proxy.use_key("someone-else");
    proxy.get(&path(&first)).await.error(404);
    proxy.delete(&path(&first)).await.error(404);
    proxy.create(json!({"input": [{"type": "item_reference", "id": first["output"][0]["id"]}]})).await.error(404);
    let error = proxy.create(json!({"previous_response_id": first["id"]})).await.error(400);
    assert_eq!(error["code"], "previous_response_not_found");
}

async fn a_chain_goes_on_without_a_deleted_turn(database: Database) {
    let (mock, proxy) = start_with([say(".")], &database.settings()).await;
    let mut ids = vec![Value::Null];
    for input in ["I sail from Oban.", "My card is 4111.", "I have a dog."] {
        ids.push(proxy.ask(json!({"input": input, "previous_response_id": ids.last()})).await["id"].take());
    }
    let at = |turn: usize| path(&json!({"id": ids[turn]}));
    proxy.delete(&at(2)).await.ok();
    proxy.get(&at(2)).await.error(404);
    assert!(!database.holds("My card").await && database.holds("Oban").await);
    proxy.ask(json!({"previous_response_id": ids[3], "store": false})).await;
    assert_has!(mock.last_model_request(), "Oban", "dog");
    assert_lacks!(mock.last_model_request(), "My card");
    proxy.delete(&at(3)).await.ok();
    assert_eq!(database.turns().await, 1);
}

async fn a_run_outlives_the_deletion_of_its_chain(database: Database) {
    let go_on = Arc::new(Notify::new());
    let (mock, proxy) = start_with(
        [say("."), Step::Stream(vec![text("a"), Frame::Wait(go_on.clone()), finish("stop")]), say(".")],
        &database.settings(),
    )
    .await;
    let first = proxy.ask(json!({"input": "I sail from Oban."})).await;
    let second = proxy.open_stream(json!({"previous_response_id": first["id"]})).await;
    proxy.delete(&path(&first)).await.ok();
    go_on.notify_one();
    proxy.ask(json!({"previous_response_id": second.final_response().await["id"]})).await;
    assert_eq!(pluck(as_list(&mock.last_model_request()["messages"]), "/content")[1..3], ["When is high water?", "a"]);
    assert!(!database.holds("Oban").await);
}

#[tokio::test]
async fn a_call_whose_result_was_deleted_is_not_said_to_be_unrun() {
    let (mock, proxy) = start([call("pay", json!({})), say(".")]).await;
    let first = proxy.ask(json!({"tools": [{"type": "function", "name": "pay"}]})).await;
    let output = json!({"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "paid"});
    let second = proxy.ask(json!({"previous_response_id": first["id"], "input": [output]})).await;
    let third = proxy.ask(json!({"previous_response_id": second["id"]})).await;
    proxy.delete(&path(&second)).await.ok();
    proxy.ask(json!({"previous_response_id": third["id"]})).await;
    assert_eq!(mock.tool_results(), ["The result was deleted."]);
}
