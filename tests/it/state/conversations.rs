//! Conversations and their items.

use super::*;
use crate::{assert_has, assert_lacks};

on_each_database!(
    pages_of_items_join_up_in_both_orders,
    a_lock_from_a_clock_that_was_ahead_is_taken_over,
    a_chain_past_the_limit_is_refused_and_can_still_be_listed,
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

/// The path of a new conversation, which has one turn for each of these lists of messages.
async fn conversation_of(proxy: &Proxy, turns: &[&[&str]]) -> String {
    let path =
        format!("/v1/conversations/{}", proxy.post("/v1/conversations", json!({})).await.ok()["id"].as_str().unwrap());
    for texts in turns {
        let items = Vec::from_iter(texts.iter().map(|text| json!({"role": "user", "content": text})));
        proxy.post(&format!("{path}/items"), json!({"items": items})).await.ok();
    }
    path
}

/// The first letter of each message, with a space after each page.
async fn read_pages(proxy: &Proxy, path: &str, query: &str) -> String {
    let (mut letters, mut after) = (String::new(), String::new());
    loop {
        let page = proxy.get(&format!("{path}/items?{query}{after}")).await.ok();
        letters.extend(as_list(&page["data"]).iter().map(|item| &item["content"][0]["text"].as_str().unwrap()[..1]));
        if page["has_more"] == false {
            return letters;
        }
        letters.push(' ');
        after = format!("&after={}", page["last_id"].as_str().unwrap());
    }
}

async fn pages_of_items_join_up_in_both_orders(database: Database) {
    let (_mock, proxy) = start_with([], &database.settings()).await;
    let path = conversation_of(&proxy, &[&["a"], &["b", "c", "d", "e"], &["f"], &["g", "h"]]).await;
    assert_eq!(read_pages(&proxy, &path, "limit=2&order=asc").await, "ab cd ef gh");
    assert_eq!(read_pages(&proxy, &path, "limit=3").await, "hgf edc ba");
    let other = conversation_of(&proxy, &[&["z"]]).await;
    let foreign = proxy.get(&format!("{other}/items")).await.ok()["last_id"].take();
    proxy.get(&format!("{path}/items?after={}", foreign.as_str().unwrap())).await.error(400);
    proxy.get(&format!("{path}/items/{}", foreign.as_str().unwrap())).await.error(404);
}

async fn a_chain_past_the_limit_is_refused_and_can_still_be_listed(database: Database) {
    let (_mock, proxy) = start_with([], &database.settings()).await;
    // A turn is stored with its item and with its entry, so each takes 10 MiB.
    let [a, b, c, d, e] = ["a", "b", "c", "d", "e"].map(|letter| letter.repeat(5 << 20));
    let path = conversation_of(&proxy, &[&[&a], &[&b], &[&c], &[&d], &[&e]]).await;
    let error = proxy.create(json!({"conversation": path.rsplit('/').next()})).await.error(413);
    crate::assert_has!(error["message"], "36 MiB");
    assert_eq!(read_pages(&proxy, &path, "order=asc").await, "a b c d e");
}

async fn a_lock_from_a_clock_that_was_ahead_is_taken_over(database: Database) {
    let (_mock, proxy) = start_with([say(".")], &database.settings()).await;
    let path = conversation_of(&proxy, &[]).await;
    database.execute("UPDATE fx_conversations SET holder = 'dead', lease_until = 99999999999999").await;
    proxy.ask(json!({"conversation": path.rsplit('/').next()})).await;
}
