//! Databases that an earlier or a later version wrote.

use http::Method;

use super::*;
use crate::assert_has;

/// The responses of `format-3.json`, and the vectors of `HANDBOOK`, whose last use is dated far ahead so that they never expire.
const FORMAT_4: &[u8] = include_bytes!("../../fixtures/format-4.sqlite");
/// The same, and the files and the store of `format-5.json`.
const FORMAT_5: &[u8] = include_bytes!("../../fixtures/format-5.sqlite");

/// The same, and the usage and the recorded question of `format-6.json`, which are dated far ahead.
const FORMAT_6: &[u8] = include_bytes!("../../fixtures/format-6.sqlite");

on_each_database!(a_newer_database_is_refused);

async fn a_newer_database_is_refused(database: Database) {
    let (mock, proxy) = start_with([], &database.settings()).await;
    database.execute("UPDATE fx_format SET version = 999").await;
    let refused = Proxy::command(&mock, proxy.folder.path(), &database.settings()).output().await.unwrap();
    assert!(!refused.status.success());
    assert_has!(String::from_utf8_lossy(&refused.stderr), "FX_DATABASE_URL", "format 999");
    assert_eq!(database.execute("SELECT version FROM fx_format WHERE version = 999").await, 1);
}

/// Every later version must pass this with the files unchanged.
#[tokio::test]
async fn a_database_of_each_format_still_opens_whole() {
    opens_whole(include_bytes!("../../fixtures/format-1.sqlite"), include_str!("../../fixtures/format-1.json")).await;
    opens_whole(include_bytes!("../../fixtures/format-2.sqlite"), include_str!("../../fixtures/format-2.json")).await;
    opens_whole(include_bytes!("../../fixtures/format-3.sqlite"), include_str!("../../fixtures/format-3.json")).await;
    opens_whole(FORMAT_4, include_str!("../../fixtures/format-3.json")).await;
    opens_whole(FORMAT_5, include_str!("../../fixtures/format-3.json")).await;
    opens_whole(FORMAT_6, include_str!("../../fixtures/format-3.json")).await;
}

#[tokio::test]
async fn the_files_and_stores_of_format_5_are_all_there() {
    let (_folder, proxy, sent) = gives_the_same(FORMAT_5, include_str!("../../fixtures/format-5.json")).await;
    let store = sent["/v1/vector_stores"]["first_id"].as_str().unwrap();
    assert_eq!(proxy.found_in(store, "holiday").await, ["congé.md"]);
}

#[tokio::test]
async fn the_usage_and_questions_of_format_6_are_all_there() {
    gives_the_same(FORMAT_6, include_str!("../../fixtures/format-6.json")).await;
}

#[tokio::test]
async fn a_quotas_count_outlives_the_upgrade_to_format_6() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("fx.sqlite"), FORMAT_5).unwrap();
    let database = Database::sqlite(&folder);
    database
        .execute(
            "INSERT INTO fx_usage VALUES ('team', unixepoch() / 86400, 500), ('team', unixepoch() / 86400 + 1, 500)",
        )
        .await;
    let config = format!("[[keys]]\nname = 'team'\nkey = '{KEY}'\ntokens_per_day = 500");
    let (_mock, proxy) = start_with([], &[("FX_CONFIG", &config), database.settings()[0]]).await;
    proxy.create(json!({})).await.error(429);
}

/// `sent` has what the server that wrote the database gave for each path.
async fn gives_the_same(database: &[u8], sent: &str) -> (tempfile::TempDir, Proxy, Value) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("fx.sqlite"), database).unwrap();
    let (_mock, proxy) = start_with([], &Database::sqlite(&folder).settings()).await;
    let sent: Value = serde_json::from_str(sent).unwrap();
    for (path, reply) in sent.as_object().unwrap() {
        assert_eq!(proxy.get(path).await.ok(), *reply, "{path}");
    }
    (folder, proxy, sent)
}

#[tokio::test]
async fn the_vectors_of_format_4_are_not_paid_for_again() {
    let (mock, folder) = (MockServer::with_embedder(embed).await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("fx.sqlite"), FORMAT_4).unwrap();
    let database = Database::sqlite(&folder);
    let settings = [&WITH_EMBEDDER[..], &database.settings()].concat();
    let proxy = Proxy::start_in(folder_with(&HANDBOOK), &mock, &settings).await;
    assert_eq!(proxy.search_paths("wages").await, ["/pay.md"]);
    assert_eq!(mock.times_embedded("Salaries"), 0);
}

/// `sent` is what the server that wrote the database sent to its client.
async fn opens_whole(database: &[u8], sent: &str) {
    let (mock, folder) = (MockServer::start().await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("fx.sqlite"), database).unwrap();
    let sent: Value = serde_json::from_str(sent).unwrap();
    let proxy = Proxy::start(&mock, &Database::sqlite(&folder).settings()).await;
    for name in ["first", "second", "background"] {
        assert_eq!(proxy.get(&path(&sent[name])).await.ok(), sent[name]);
    }
    let replay =
        proxy.request(Method::GET, &format!("{}?stream=true", path(&sent["background"]))).send().await.unwrap();
    assert_eq!(EventStream::new(replay).final_response().await, sent["background"]);

    mock.script([say("Six [S1].")]);
    assert_eq!(
        proxy.ask(json!({"previous_response_id": sent["second"]["id"]})).await["fx"]["citations"][0]["url"],
        "https://example.com/tides"
    );
    assert_has!(mock.last_model_request(), "Be brief.", "data:image/png", "signature", "thought", "tide table", "rain");
    proxy.ask(json!({"store": false, "input": sent["first"]["output"]})).await;
    assert_has!(mock.last_model_request(), "signature", "tide table");
    proxy.ask(json!({"conversation": sent["conversation"]["id"]})).await;
    assert_has!(mock.last_model_request(), "I sail from Oban.");
}

/// Format 2 kept the text of a deleted response for the turns after it.
#[tokio::test]
async fn what_was_deleted_in_an_earlier_format_is_erased_by_the_migration() {
    let (mock, folder) = (MockServer::start().await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("fx.sqlite"), include_bytes!("../../fixtures/format-2.sqlite")).unwrap();
    let sent: Value = serde_json::from_str(include_str!("../../fixtures/format-2.json")).unwrap();
    let (database, first) = (Database::sqlite(&folder), sent["first"]["id"].as_str().unwrap());
    database.execute(&format!("UPDATE fx_turns SET expires_at = 0, response = NULL WHERE id = '{first}'")).await;
    assert!(database.holds("Be brief.").await);

    let proxy = Proxy::start(&mock, &database.settings()).await;
    assert!(!database.holds("Be brief.").await);
    mock.script([say(".")]);
    proxy.ask(json!({"previous_response_id": sent["second"]["id"]})).await;
    proxy.ask(json!({"conversation": sent["conversation"]["id"]})).await;
    assert_has!(mock.last_model_request(), "I sail from Oban.");
}
