//! Conversations and their items.

use super::*;
use crate::{assert_has, assert_lacks};

on_each_database!(
    a_conversation_keeps_its_items_until_they_are_deleted_from_it,
    a_conversation_takes_one_run_at_a_time,
    a_run_that_was_left_or_refused_adds_no_items,
    a_deleted_item_is_no_longer_shown_to_the_model,
    a_deleted_conversation_cannot_be_continued
);

/// Makes a conversation that holds "I sail from Oban.", and gives its path and a request that continues it.
async fn start_conversation(proxy: &Proxy) -> (String, Value) {
    let body = json!({"items": [{"role": "user", "content": "I sail from Oban."}], "metadata": {"a": "b"}});
    let id = proxy.post("/v1/conversations", body).await.ok()["id"].take();
    (format!("/v1/conversations/{}", id.as_str().unwrap()), json!({"conversation": {"id": id}}))
}

async fn a_conversation_keeps_its_items_until_they_are_deleted_from_it(database: Database) {
    let (mock, proxy) = start_with([say(".")], &database.settings()).await;
    let id = proxy.post("/v1/conversations", json!({})).await.ok()["id"].take();
    let first = proxy.ask(json!({"conversation": id, "input": "I sail from Oban."})).await;
    proxy.delete(&path(&first)).await.ok();
    let second = proxy.ask(json!({"conversation": id})).await;
    assert_has!(mock.last_model_request(), "Oban");
    proxy.ask(json!({"previous_response_id": second["id"]})).await;
    assert_lacks!(mock.last_model_request(), "Oban");
    proxy.delete(&format!("/v1/conversations/{}", id.as_str().unwrap())).await.ok();
    assert!(!database.holds("Oban").await);
    proxy.get(&path(&second)).await.ok();
}

async fn a_conversation_takes_one_run_at_a_time(database: Database) {
    let (_mock, proxy) = start_with([hang(), say(".")], &database.settings()).await;
    let (_, request) = start_conversation(&proxy).await;
    let running = proxy.open_stream(request.clone()).await;
    assert_eq!(proxy.create(request.clone()).await.error(409)["code"], "conversation_locked");
    drop(running);
    eventually(async || proxy.create(request.clone()).await.status == 200).await;
}

async fn a_run_that_was_left_or_refused_adds_no_items(database: Database) {
    let (_mock, proxy) = start_with([hang(), http_error(400, "no"), say("Noted.")], &database.settings()).await;
    let (conversation, request) = start_conversation(&proxy).await;
    drop(proxy.open_stream(request.clone()).await);
    eventually(async || proxy.create(request.clone()).await.status == 400).await;
    proxy.ask(request).await;
    let listed = proxy.get(&format!("{conversation}/items?order=asc")).await.ok();
    assert_eq!(
        pluck(as_list(&listed["data"]), "/content/0/text"),
        ["I sail from Oban.", "When is high water?", "Noted."]
    );
}

async fn a_deleted_item_is_no_longer_shown_to_the_model(database: Database) {
    let (mock, proxy) = start_with([say("Noted.")], &database.settings()).await;
    let (conversation, request) = start_conversation(&proxy).await;
    proxy.ask(request.clone()).await;
    let first = proxy.get(&format!("{conversation}/items?order=asc")).await.ok()["first_id"].take();
    let remaining = proxy.delete(&format!("{conversation}/items/{}", first.as_str().unwrap())).await.ok();
    assert_eq!(remaining["metadata"]["a"], "b");
    proxy.ask(request).await;
    assert_has!(mock.last_model_request(), "Noted.");
    assert_lacks!(mock.last_model_request(), "Oban");
}

async fn a_deleted_conversation_cannot_be_continued(database: Database) {
    let (_mock, proxy) = start_with([say(".")], &database.settings()).await;
    let (conversation, request) = start_conversation(&proxy).await;
    proxy.ask(request.clone()).await;
    proxy.delete(&conversation).await.ok();
    proxy.create(request).await.error(404);
}
