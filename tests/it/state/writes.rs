//! Writing to a database that is busy, broken or absent.

use super::*;
use crate::assert_has;

on_each_database!(writes_that_share_a_commit_each_get_their_own_outcome, a_failed_write_is_told_to_the_caller);

async fn writes_that_share_a_commit_each_get_their_own_outcome(database: Database) {
    let (mock, proxy) = start_with([say(".")], &database.settings()).await;
    let asking = (0..24).map(|n| proxy.ask(json!({"input": format!("Question {n}")})));
    let responses = futures_util::future::join_all(asking).await;
    let paths: Vec<_> = responses.iter().map(path).collect();
    let deleted = futures_util::future::join_all(paths[..8].iter().chain(&paths[..8]).map(|at| proxy.delete(at))).await;
    assert_eq!(deleted.iter().filter(|reply| reply.status == 200).count(), 8);
    let proxy = proxy.restart(&mock, &database.settings()).await;
    for response in &responses[8..] {
        assert_eq!(proxy.get(&path(response)).await.ok(), *response);
    }
    assert_eq!(database.turns().await, 16);
}

async fn a_failed_write_is_told_to_the_caller(database: Database) {
    let (_mock, proxy) = start_with([say(".")], &database.settings()).await;
    database.execute("ALTER TABLE fx_turns RENAME TO gone").await;
    assert_eq!(proxy.create(json!({})).await.error(503)["code"], "store_unavailable");
    assert_eq!(proxy.stream(json!({})).await["status"], "failed");
    proxy.ask(json!({"store": false})).await;
}

#[tokio::test]
async fn without_a_store_state_is_refused_by_the_settings_name() {
    let (_mock, proxy) = start_with([say(".")], &[("FX_DATABASE_URL", "none")]).await;
    assert_eq!(proxy.ask(json!({})).await["store"], false);
    for body in [
        json!({"store": true}),
        json!({"previous_response_id": "resp_1"}),
        json!({"conversation": "c"}),
        json!({"background": true}),
        json!({"input": [{"id": "msg_1"}]}),
    ] {
        assert_has!(proxy.create(body).await.error(400)["message"], "FX_DATABASE_URL");
    }
}

#[tokio::test]
async fn text_that_is_deleted_during_a_backup_goes_afterwards() {
    // The server's retention makes it sweep every second, and the key's keeps the response from expiring.
    let config = format!("[[keys]]\nname = 'team'\nkey = '{KEY}'\nretention_days = 1");
    let (_mock, proxy) = start_with([say(".")], &[("FX_RETENTION_SECONDS", "1"), ("FX_CONFIG", &config)]).await;
    let doomed = proxy.ask(json!({"input": "The code is ZEBRA42."})).await;
    sqlx::any::install_default_drivers();
    let url = format!("sqlite://{}/data/fx.sqlite", proxy.folder.path().display());
    let mut backup = sqlx::AnyConnection::connect(&url).await.unwrap();
    sqlx::raw_sql("BEGIN; SELECT count(*) FROM fx_turns").fetch_all(&mut backup).await.unwrap();
    proxy.delete(&path(&doomed)).await.ok();
    backup.close().await.unwrap();
    eventually(async || !proxy.data_folder_text().contains("ZEBRA42")).await;
}
