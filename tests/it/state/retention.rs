//! What stays on the disk, and for how long.

use super::*;

on_each_database!(a_conversation_expires_only_while_a_retention_is_set, what_has_expired_is_erased);

async fn a_conversation_expires_only_while_a_retention_is_set(database: Database) {
    let for_a_day = [database.settings()[0], ("FX_RETENTION_DAYS", "1")];
    let lasting = async || database.execute("SELECT id FROM fx_conversations WHERE expires_at > 9000000000000").await;
    let (mock, mut proxy) = start_with([], &for_a_day).await;
    proxy.post("/v1/conversations", json!({})).await.ok();
    assert_eq!(lasting().await, 0);
    proxy = proxy.restart(&mock, &database.settings()).await;
    proxy.post("/v1/conversations", json!({})).await.ok();
    assert_eq!(lasting().await, 2);
    proxy.restart(&mock, &for_a_day).await;
    assert_eq!(lasting().await, 0);
}

async fn what_has_expired_is_erased(database: Database) {
    let (_mock, proxy) = start_with([say(".")], &[database.settings()[0], ("FX_RETENTION_SECONDS", "2")]).await;
    let conversation = proxy.post("/v1/conversations", json!({"items": [{"role": "user", "content": "a"}]})).await.ok();
    let response = proxy.ask(json!({"conversation": conversation["id"]})).await;
    eventually(async || database.turns().await == 0).await;
    proxy.get(&path(&response)).await.error(404);
}

#[tokio::test]
async fn the_disk_holds_no_token() {
    let (_mock, proxy) = start([say(".")]).await;
    proxy.ask(json!({"input": "I sail from Oban."})).await;
    assert!(proxy.data_folder_text().contains("Oban") && !proxy.data_folder_text().contains(KEY));
}

#[tokio::test]
async fn the_disk_holds_no_deleted_text() {
    let (_mock, proxy) = start([say(".")]).await;
    let response = proxy.ask(json!({"input": "I sail from Oban."})).await;
    assert!(proxy.data_folder_text().contains("Oban"));
    proxy.delete(&path(&response)).await.ok();
    assert!(!proxy.data_folder_text().contains("Oban"));
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_servers_user_can_read_its_data() {
    let (_mock, proxy) = start([say(".")]).await;
    proxy.delete(&path(&proxy.ask(json!({})).await)).await.ok();
    for entry in walkdir::WalkDir::new(proxy.folder.path().join("data")) {
        let entry = entry.unwrap();
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&entry.path().metadata().unwrap()) & 0o077, 0, "{entry:?}");
    }
}
