//! Files and vector stores in the database.

use super::*;
use crate::{assert_has, assert_lacks};

on_each_database!(
    a_large_file_comes_back_as_it_was_sent,
    a_store_and_its_files_can_be_changed,
    nothing_of_one_owner_is_there_for_another,
    a_list_goes_on_after_items_that_were_deleted,
    every_replica_sees_a_change_at_once,
    a_deleted_file_leaves_no_text_and_no_vector,
    indexing_goes_on_by_itself_after_a_kill,
    a_batch_can_be_cancelled,
    what_has_expired_is_hidden_and_then_erased,
    a_key_stores_no_more_than_its_limit,
    a_store_that_is_deleted_while_it_is_embedded_leaves_no_vector
);

fn at(store: &str, rest: &str) -> String {
    format!("/v1/vector_stores/{store}{rest}")
}

async fn a_large_file_comes_back_as_it_was_sent(database: Database) {
    let (_mock, proxy) = start_with([], &database.settings()).await;
    for size in [1 << 20, (9 << 19) + 1] {
        let content: Vec<_> = (0..size).map(|at| (at % 251) as u8).collect();
        let id = proxy.upload(("a.bin", &content)).await;
        let download = proxy.request(http::Method::GET, &format!("/v1/files/{id}/content")).send().await.unwrap();
        assert!(download.bytes().await.unwrap() == content);
        proxy.delete(&format!("/v1/files/{id}")).await.ok();
        assert_eq!(database.execute("SELECT part FROM fx_file_parts").await, 0);
    }
}

async fn a_store_and_its_files_can_be_changed(database: Database) {
    let (_mock, proxy) = start_with([], &database.settings()).await;
    let (file, policy) = (proxy.upload(LEAVE).await, json!({"anchor": "last_active_at", "days": 2}));
    let store = proxy
        .new_store(json!({"name": "a\0b", "file_ids": [file], "metadata": {"k": "v"}, "expires_after": policy}))
        .await;
    let before = proxy.settled(&store).await;
    assert_eq!(before["expires_at"].as_i64().unwrap() - before["last_active_at"].as_i64().unwrap(), 2 * 86_400);
    let after = proxy.post(&at(&store, ""), json!({"metadata": {"k": "w"}, "expires_after": null})).await.ok();
    assert_eq!(
        [&after["name"], &after["metadata"], &after["expires_at"]],
        [&json!("a\0b"), &json!({"k": "w"}), &Value::Null]
    );

    let member = at(&store, &format!("/files/{file}"));
    for (path, year) in [(&member, 2025), (&at(&store, "/files"), 2026)] {
        assert_eq!(
            proxy.post(path, json!({"file_id": file, "attributes": {"year": year}})).await.ok()["status"],
            "completed"
        );
        assert_eq!(pluck(&proxy.hits_in(&store, json!({"query": "holiday"})).await, "/attributes/year"), [year]);
    }
    assert_eq!(proxy.post(&at(&store, "/files"), json!({"file_id": file})).await.ok()["attributes"]["year"], 2026);
    assert_eq!(proxy.get(&format!("{member}/content")).await.ok()["data"][0]["text"], LEAVE.1);
    let half_known = json!({"file_ids": [proxy.upload(PAY).await, "file-nonesuch"]});
    assert_eq!(proxy.post(&at(&store, "/file_batches"), half_known).await.error(404)["param"], "file_ids[1]");
    proxy.delete(&member).await.ok();
    assert_eq!(proxy.settled(&store).await["file_counts"]["total"], 0);
    proxy.delete(&at(&store, "")).await.ok();
    proxy.get(&at(&store, "")).await.error(404);
    proxy.get(&format!("/v1/files/{file}")).await.ok();
}

async fn nothing_of_one_owner_is_there_for_another(database: Database) {
    let (_mock, mut proxy) = start_with([], &database.settings()).await;
    let (store, file) = (proxy.new_store(json!({})).await, proxy.upload(LEAVE).await);
    let body = json!({"file_id": file, "file_ids": [file], "attributes": {}, "query": "holiday"});
    let batch = proxy.post(&at(&store, "/file_batches"), body.clone()).await.ok()["id"].as_str().unwrap().to_owned();
    let (member, batch) = (format!("/files/{file}"), format!("/file_batches/{batch}"));
    proxy.use_key("another-key");
    for rest in ["", "/files", &member, &format!("{member}/content"), &batch, &format!("{batch}/files")] {
        proxy.get(&at(&store, rest)).await.error(404);
    }
    for rest in ["", "/search", "/refresh", "/files", &member, "/file_batches", &format!("{batch}/cancel")] {
        proxy.post(&at(&store, rest), body.clone()).await.error(404);
    }
    for path in [at(&store, ""), at(&store, &member), format!("/v1{member}")] {
        proxy.delete(&path).await.error(404);
    }
    proxy.get(&format!("/v1{member}/content")).await.error(404);
    proxy.post("/v1/vector_stores", body).await.error(404);
    proxy.create(json!({"tools": [{"type": "file_search", "vector_store_ids": [store]}]})).await.error(404);
    for list in ["/v1/files", "/v1/vector_stores"] {
        assert_eq!(proxy.get(list).await.ok()["data"], json!([]));
    }
}

async fn a_list_goes_on_after_items_that_were_deleted(database: Database) {
    let mock = MockServer::start().await;
    let proxy = Proxy::start_in(folder_with(&HANDBOOK), &mock, &[database.settings()[0], ("FX_KB", "docs")]).await;
    let store = proxy.store_of(&[LEAVE; 5]).await;
    proxy.new_store(json!({})).await;
    for (list, count) in [(at(&store, "/files"), 5), ("/v1/files".into(), 5), ("/v1/vector_stores".into(), 3)] {
        let (whole, mut seen) = (pluck(as_list(&proxy.get(&list).await.ok()["data"]), "/id"), Vec::new());
        loop {
            let after = seen.last().and_then(Value::as_str).unwrap_or_default();
            let page = proxy.get(&format!("{list}?limit=2&after={after}")).await.ok();
            for id in pluck(as_list(&page["data"]), "/id") {
                proxy.delete(&format!("{list}/{}", id.as_str().unwrap())).await;
                seen.push(id);
            }
            if page["has_more"] == false {
                break;
            }
        }
        assert_eq!((whole.len(), &seen), (count, &whole));
    }
    assert_eq!(pluck(as_list(&proxy.get("/v1/vector_stores").await.ok()["data"]), "/id"), ["default"]);
}

async fn every_replica_sees_a_change_at_once(database: Database) {
    let (mock, one) = start_with([], &database.settings()).await;
    let other = Proxy::start(&mock, &[database.settings()[0], ("FX_RETENTION_SECONDS", "1")]).await;
    let (file, kept) = (one.upload(("zoo.md", "The zebra has a holiday.")).await, one.upload(LEAVE).await);
    let store = one.new_store(json!({"file_ids": [file, kept]})).await;
    assert_eq!(other.found_in(&store, "zebra").await, ["zoo.md"]);
    one.delete(&at(&store, &format!("/files/{kept}"))).await.ok();
    assert_eq!(other.found_in(&store, "holiday").await, ["zoo.md"]);
    assert_has!(other.data_folder_text(), "zebra");
    one.delete(&format!("/v1/files/{file}")).await.ok();
    eventually(async || !other.data_folder_text().contains("zebra")).await;
    one.delete(&at(&store, "")).await.ok();
    eventually(async || !other.folder.path().join("data/knowledge/stores").join(&store).exists()).await;
}

async fn a_deleted_file_leaves_no_text_and_no_vector(database: Database) {
    let mock = MockServer::with_embedder(embed).await;
    let proxy = Proxy::start(&mock, &[database.settings()[0], WITH_EMBEDDER[1]]).await;
    let old = proxy.upload((LEAVE.0, format!("{}\n\n# Zoo\n\nThe zebra is fed at noon.", LEAVE.1))).await;
    let store = proxy.new_store(json!({"file_ids": [old, proxy.upload(LEAVE).await]})).await;
    let rows = async |table| database.execute(&format!("SELECT 1 FROM {table}")).await;
    assert_eq!([rows("fx_vectors").await, rows("fx_file_texts").await, rows("fx_file_parts").await], [2; 3]);
    assert_eq!(proxy.found_in(&store, "zebra").await, [LEAVE.0]);
    assert_has!(proxy.data_folder_text(), "zebra");
    proxy.delete(&format!("/v1/files/{old}")).await.ok();
    assert!(proxy.found_in(&store, "zebra").await.is_empty());
    assert_eq!([rows("fx_vectors").await, rows("fx_file_texts").await, rows("fx_file_parts").await], [1; 3]);
    eventually(async || !proxy.data_folder_text().contains("zebra")).await;
    assert_eq!(proxy.found_in(&store, "vacation").await, [LEAVE.0]);
}

/// A store with a batch whose one file waits for its vectors.
async fn stuck_batch(database: &Database) -> (MockServer, Proxy, String, String) {
    let mock = MockServer::with_embedder(|_| Page::hang()).await;
    let proxy = Proxy::start(&mock, &[database.settings()[0], WITH_EMBEDDER[1]]).await;
    let (store, files) = (proxy.new_store(json!({})).await, json!({"file_ids": [proxy.upload(LEAVE).await]}));
    let batch = proxy.post(&at(&store, "/file_batches"), files).await.ok()["id"].as_str().unwrap().to_owned();
    eventually(async || !mock.requests_to(EMBEDDINGS).is_empty()).await;
    (mock, proxy, store, format!("/file_batches/{batch}"))
}

async fn indexing_goes_on_by_itself_after_a_kill(database: Database) {
    let (mock, mut proxy, store, _) = stuck_batch(&database).await;
    proxy.process.kill().await.unwrap();
    mock.serve_with(EMBEDDINGS, embed);
    let other = Proxy::start(&mock, &[database.settings()[0], WITH_EMBEDDER[1]]).await;
    eventually(async || database.execute("SELECT 1 FROM fx_store_files WHERE state = 'completed'").await == 1).await;
    assert_eq!(other.found_in(&store, "vacation").await, [LEAVE.0]);
}

async fn a_batch_can_be_cancelled(database: Database) {
    let (_mock, proxy, store, batch) = stuck_batch(&database).await;
    let cancelled = proxy.post(&at(&store, &format!("{batch}/cancel")), json!({})).await.ok();
    assert_eq!([&cancelled["status"], &cancelled["file_counts"]["cancelled"]], [&json!("cancelled"), &json!(1)]);
    assert_eq!(proxy.get(&at(&store, &format!("{batch}/files"))).await.ok()["data"][0]["status"], "cancelled");
    assert!(proxy.found_in(&store, "holiday").await.is_empty());
}

async fn what_has_expired_is_hidden_and_then_erased(database: Database) {
    let (mock, proxy) = start_with([], &database.settings()).await;
    let fields =
        [("purpose", "user_data"), ("expires_after[anchor]", "created_at"), ("expires_after[seconds]", "3600")];
    let file = proxy.post_form(form(LEAVE.0, LEAVE.1.as_bytes(), &fields)).await.ok();
    assert_eq!(file["expires_at"].as_i64().unwrap() - file["created_at"].as_i64().unwrap(), 3600);
    let (store, idle) = (proxy.new_store(json!({"file_ids": [file["id"]]})).await, proxy.store_of(&[PAY]).await);
    assert_eq!(proxy.found_in(&store, "holiday").await, [LEAVE.0]);
    for table in ["fx_files", "fx_store_files"] {
        database.execute(&format!("UPDATE {table} SET expires_at = 1 WHERE expires_at < 9000000000000")).await;
    }
    database.execute(&format!("UPDATE fx_stores SET expires_at = 1 WHERE id = '{idle}'")).await;
    assert!(proxy.found_in(&store, "holiday").await.is_empty());
    assert_lacks!(proxy.get("/v1/files").await.ok(), LEAVE.0);
    assert_eq!(proxy.settled(&idle).await["status"], "expired");
    assert_eq!(proxy.post(&at(&idle, "/search"), json!({"query": "pay"})).await.error(400)["code"], "expired");

    let _sweeper = Proxy::start(&mock, &[database.settings()[0], ("FX_RETENTION_SECONDS", "1")]).await;
    eventually(async || database.execute("SELECT 1 FROM fx_store_files").await == 0).await;
    assert_eq!(database.execute("SELECT 1 FROM fx_files").await, 1);
}

async fn a_key_stores_no_more_than_its_limit(database: Database) {
    let keys = format!("[[keys]]\nname = 'app'\nkey = '{KEY}'\nstored_bytes = 250");
    let (_mock, proxy) = start_with([], &[database.settings()[0], ("FX_CONFIG", &keys)]).await;
    let text = "tide ".repeat(20);
    let file = proxy.upload(("a.md", &text)).await;
    let store = proxy.new_store(json!({"file_ids": [file]})).await;
    let another = async || proxy.post_form(form("b.md", text.as_bytes(), &[("purpose", "assistants")])).await;
    assert_eq!(another().await.error(413)["code"], "storage_limit_exceeded");
    proxy.post("/v1/vector_stores", json!({"file_ids": [file]})).await.error(413);
    assert_eq!(as_list(&proxy.get("/v1/vector_stores").await.ok()["data"]).len(), 1);
    proxy.delete(&at(&store, "")).await.ok();
    another().await.ok();
    proxy.delete(&format!("/v1/files/{file}")).await.ok();
    another().await.ok();
    database.execute("UPDATE fx_files SET expires_at = 1").await;
    another().await.ok();
}

async fn a_store_that_is_deleted_while_it_is_embedded_leaves_no_vector(database: Database) {
    // The one passage is refused once, so that its vector comes after the deletion.
    let (mock, other) = start_with([], &database.settings()).await;
    mock.serve_with(EMBEDDINGS, |request| match request.to_string().contains("28 days") {
        true => Page::json(json!({})).status(429).header("retry-after", "1"),
        false => embed(request),
    });
    let proxy = Proxy::start(&mock, &[database.settings()[0], WITH_EMBEDDER[1]]).await;
    let store = proxy.post("/v1/vector_stores", json!({"file_ids": [proxy.upload(LEAVE).await]})).await.ok();
    eventually(async || mock.times_embedded("28 days") > 0).await;
    other.delete(&at(store["id"].as_str().unwrap(), "")).await.ok();
    mock.serve_with(EMBEDDINGS, embed);
    let index = proxy.folder.path().join("data/knowledge/stores").join(store["id"].as_str().unwrap());
    eventually(async || !index.exists() && database.execute("SELECT 1 FROM fx_vectors").await == 0).await;
    assert_lacks!(proxy.log(), "indexing has stopped");
}

#[tokio::test]
async fn an_index_follows_a_database_that_was_restored_from_a_backup() {
    let (mock, folder, backup) =
        (MockServer::start().await, tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let database = Database::sqlite(&folder);
    let proxy = Proxy::start(&mock, &database.settings()).await;
    let store = proxy.new_store(json!({})).await;
    database.execute(&format!("VACUUM INTO '{}/fx.sqlite'", backup.path().display())).await;
    let add = async |proxy: &Proxy, name| {
        proxy.post(&at(&store, "/files"), json!({"file_id": proxy.upload((name, LEAVE.1)).await})).await.ok();
        proxy.settled(&store).await;
        assert_eq!(proxy.found_in(&store, "holiday").await, [name]);
    };
    add(&proxy, "lost.md").await;
    add(&proxy.restart(&mock, &Database::sqlite(&backup).settings()).await, "new.md").await;
}
