//! Stored responses, conversations and background runs, on each database.

use std::sync::Arc;

use http::Method;
use sqlx::{AssertSqlSafe, Connection};
use tokio::sync::Notify;

use crate::support::*;
use crate::{assert_has, assert_lacks};

/// A database that no other test uses.
struct Database(String);

impl Database {
    async fn postgres() -> Self {
        let server = std::env::var("FX_TEST_POSTGRES")
            .expect("FX_TEST_POSTGRES is the URL of a PostgreSQL whose user can create databases");
        let (name, mut url) = (format!("fx_test_{:x}", rand::random::<u64>()), url::Url::parse(&server).unwrap());
        Self(server).execute(&format!("CREATE DATABASE {name}")).await;
        url.set_path(&name);
        Self(url.into())
    }

    fn sqlite(folder: &tempfile::TempDir) -> Self {
        Self(format!("sqlite://{}/fx.sqlite", folder.path().display()))
    }

    fn settings(&self) -> [(&str, &str); 1] {
        [("FX_DATABASE_URL", &self.0)]
    }

    async fn execute(&self, sql: &str) -> u64 {
        sqlx::any::install_default_drivers();
        let mut connection = sqlx::AnyConnection::connect(&self.0).await.unwrap();
        let rows = sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows.len() as u64
    }

    async fn holds(&self, text: &str) -> bool {
        let records = if self.0.starts_with("sqlite") { "CAST(records AS TEXT)" } else { "encode(records, 'escape')" };
        self.execute(&format!("SELECT id FROM fx_turns WHERE {records} LIKE '%{text}%'")).await > 0
    }

    async fn turns(&self) -> u64 {
        self.execute("SELECT id FROM fx_turns").await
    }
}

macro_rules! on_each_database {
    ($($name:ident),+) => {
        mod sqlite {
            $(#[tokio::test] async fn $name() {
                let folder = tempfile::tempdir().unwrap();
                super::$name(super::Database::sqlite(&folder)).await;
            })+
        }
        mod postgres {
            $(#[tokio::test] #[ignore = "needs PostgreSQL: .ci/run starts one and sets FX_TEST_POSTGRES"] async fn $name() {
                super::$name(super::Database::postgres().await).await;
            })+
        }
    };
}

on_each_database!(
    a_response_is_its_owners_and_survives_a_kill,
    a_chain_goes_on_without_a_deleted_turn,
    a_conversation_keeps_its_items_until_they_are_deleted_from_it,
    a_conversation_expires_only_while_a_retention_is_set,
    writes_that_share_a_commit_each_get_their_own_outcome,
    a_run_outlives_the_deletion_of_its_chain,
    what_has_expired_is_erased,
    a_conversation_takes_one_run_at_a_time,
    a_background_stream_is_resumed_on_another_replica,
    a_background_run_is_cancelled_from_another_replica,
    the_run_of_a_dead_process_fails_with_what_it_had,
    deleting_a_running_response_fails_its_stream,
    a_failed_write_is_told_to_the_caller,
    a_newer_database_is_refused
);

fn path(response: &Value) -> String {
    format!("/v1/responses/{}", response["id"].as_str().unwrap())
}

async fn a_response_is_its_owners_and_survives_a_kill(database: Database) {
    let (world, proxy) = start_with([search("tides"), say("Six\0 [S1].")], &database.settings()).await;
    let input = json!([{"role": "user", "content": "a\0"}, {"role": "user", "content": "b"}]);
    let first = proxy.stream(json!({"input": input, "instructions": "Be a pirate."})).await;
    let mut proxy = proxy.restart(&world, &database.settings()).await;
    assert_eq!(proxy.get(&path(&first)).await.ok(), first);
    let page = proxy.get(&format!("{}/input_items?limit=1", path(&first))).await.ok();
    let next =
        proxy.get(&format!("{}/input_items?after={}", path(&first), page["last_id"].as_str().unwrap())).await.ok();
    assert_eq!(pluck([&page, &next], "/data/0/content/0/text"), ["b", "a\0"]);

    let second = proxy.ask(json!({"previous_response_id": first["id"]})).await;
    assert_eq!(second["fx"]["citations"][0]["url"], world.at("/tides"));
    assert_lacks!(world.last_request(), "pirate");
    proxy.get(&path(&proxy.ask(json!({"store": false})).await)).await.error(404);

    proxy.use_key("someone-else");
    proxy.get(&path(&first)).await.error(404);
    proxy.delete(&path(&first)).await.error(404);
    proxy.create(json!({"input": [{"type": "item_reference", "id": first["output"][0]["id"]}]})).await.error(404);
    assert_eq!(
        proxy.create(json!({"previous_response_id": first["id"]})).await.error(400)["code"],
        "previous_response_not_found"
    );
}

async fn a_chain_goes_on_without_a_deleted_turn(database: Database) {
    let (world, proxy) = start_with([say(".")], &database.settings()).await;
    let mut ids = vec![Value::Null];
    for input in ["I sail from Oban.", "My card is 4111.", "I have a dog."] {
        ids.push(proxy.ask(json!({"input": input, "previous_response_id": ids.last()})).await["id"].take());
    }
    let at = |turn: usize| path(&json!({"id": ids[turn]}));
    proxy.delete(&at(2)).await.ok();
    proxy.get(&at(2)).await.error(404);
    assert!(!database.holds("My card").await && database.holds("Oban").await);
    proxy.ask(json!({"previous_response_id": ids[3], "store": false})).await;
    assert_has!(world.last_request(), "Oban", "dog");
    assert_lacks!(world.last_request(), "My card");
    proxy.delete(&at(3)).await.ok();
    assert_eq!(database.turns().await, 1);
}

async fn a_conversation_keeps_its_items_until_they_are_deleted_from_it(database: Database) {
    let (world, proxy) = start_with([say(".")], &database.settings()).await;
    let id = proxy.post("/v1/conversations", json!({})).await.ok()["id"].take();
    let first = proxy.ask(json!({"conversation": id, "input": "I sail from Oban."})).await;
    proxy.delete(&path(&first)).await.ok();
    let second = proxy.ask(json!({"conversation": id})).await;
    assert_has!(world.last_request(), "Oban");
    proxy.ask(json!({"previous_response_id": second["id"]})).await;
    assert_lacks!(world.last_request(), "Oban");
    proxy.delete(&format!("/v1/conversations/{}", id.as_str().unwrap())).await.ok();
    assert!(!database.holds("Oban").await);
    proxy.get(&path(&second)).await.ok();
}

async fn a_conversation_expires_only_while_a_retention_is_set(database: Database) {
    let for_a_day = [database.settings()[0], ("FX_RETENTION_DAYS", "1")];
    let lasting = async || database.execute("SELECT id FROM fx_conversations WHERE expires_at > 9000000000000").await;
    let (world, mut proxy) = start_with([], &for_a_day).await;
    proxy.post("/v1/conversations", json!({})).await.ok();
    assert_eq!(lasting().await, 0);
    proxy = proxy.restart(&world, &database.settings()).await;
    proxy.post("/v1/conversations", json!({})).await.ok();
    assert_eq!(lasting().await, 2);
    proxy.restart(&world, &for_a_day).await;
    assert_eq!(lasting().await, 0);
}

async fn writes_that_share_a_commit_each_get_their_own_outcome(database: Database) {
    let (world, proxy) = start_with([say(".")], &database.settings()).await;
    let asking = (0..24).map(|n| proxy.ask(json!({"input": format!("Question {n}")})));
    let responses = futures_util::future::join_all(asking).await;
    let paths: Vec<_> = responses.iter().map(path).collect();
    let deleted = futures_util::future::join_all(paths[..8].iter().chain(&paths[..8]).map(|at| proxy.delete(at))).await;
    assert_eq!(deleted.iter().filter(|reply| reply.status == 200).count(), 8);
    let proxy = proxy.restart(&world, &database.settings()).await;
    for response in &responses[8..] {
        assert_eq!(proxy.get(&path(response)).await.ok(), *response);
    }
    assert_eq!(database.turns().await, 16);
}

async fn a_run_outlives_the_deletion_of_its_chain(database: Database) {
    let go_on = Arc::new(Notify::new());
    let (world, proxy) = start_with(
        [say("."), Step::Stream(vec![text("a"), Frame::Wait(go_on.clone()), finish("stop")]), say(".")],
        &database.settings(),
    )
    .await;
    let first = proxy.ask(json!({"input": "I sail from Oban."})).await;
    let second = proxy.open(json!({"previous_response_id": first["id"]})).await;
    proxy.delete(&path(&first)).await.ok();
    go_on.notify_one();
    proxy.ask(json!({"previous_response_id": second.finish().await["id"]})).await;
    assert_eq!(pluck(all(&world.last_request()["messages"]), "/content")[1..3], ["When is high water?", "a"]);
    assert!(!database.holds("Oban").await);
}

async fn what_has_expired_is_erased(database: Database) {
    let (_world, proxy) = start_with([say(".")], &[database.settings()[0], ("FX_RETENTION_SECONDS", "2")]).await;
    let conversation = proxy.post("/v1/conversations", json!({"items": [{"role": "user", "content": "a"}]})).await.ok();
    let response = proxy.ask(json!({"conversation": conversation["id"]})).await;
    eventually(async || database.turns().await == 0).await;
    proxy.get(&path(&response)).await.error(404);
}

async fn a_conversation_takes_one_run_at_a_time(database: Database) {
    let (world, proxy) = start_with([hang(), refuse(400, "no"), say("Noted.")], &database.settings()).await;
    let id = proxy
        .post(
            "/v1/conversations",
            json!({"items": [{"role": "user", "content": "I sail from Oban."}], "metadata": {"a": "b"}}),
        )
        .await
        .ok()["id"]
        .take();
    let (at, ask) = (format!("/v1/conversations/{}", id.as_str().unwrap()), json!({"conversation": {"id": id}}));
    let left = proxy.open(ask.clone()).await;
    assert_eq!(proxy.create(ask.clone()).await.error(409)["code"], "conversation_locked");
    drop(left);
    eventually(async || proxy.create(ask.clone()).await.status == 400).await;
    proxy.ask(ask.clone()).await;

    let listed = proxy.get(&format!("{at}/items?order=asc")).await.ok();
    assert_eq!(pluck(all(&listed["data"]), "/content/0/text"), ["I sail from Oban.", "When is high water?", "Noted."]);
    assert_eq!(
        proxy.delete(&format!("{at}/items/{}", listed["first_id"].as_str().unwrap())).await.ok()["metadata"]["a"],
        "b"
    );
    proxy.ask(ask.clone()).await;
    assert_has!(world.last_request(), "Noted.");
    assert_lacks!(world.last_request(), "Oban");
    proxy.delete(&at).await.ok();
    proxy.create(ask).await.error(404);
}

/// They start together, so they also race to make the tables.
async fn replicas(database: &Database, script: impl Into<Vec<Step>>) -> (World, Proxy, Proxy) {
    let (world, settings) = (World::start().await, database.settings());
    world.script(script);
    let (one, other) = tokio::join!(Proxy::start(&world, &settings), Proxy::start(&world, &settings));
    (world, one, other)
}

/// Starts a background stream, and drops it after its first text.
async fn start_and_leave(proxy: &Proxy) -> Vec<Value> {
    let mut events = proxy.open(json!({"background": true})).await;
    events.until("response.output_text.delta").await;
    events.seen
}

async fn resume(proxy: &Proxy, head: Vec<Value>) -> Value {
    let url = format!("{}?stream=true&starting_after={}", path(&head[0]["response"]), head.len() - 1);
    check_stream(&[head, Events::new(proxy.request(Method::GET, &url).send().await.unwrap()).rest().await].concat())
}

async fn a_background_stream_is_resumed_on_another_replica(database: Database) {
    let go_on = Arc::new(Notify::new());
    let (world, one, other) = replicas(
        &database,
        [search("a"), Step::Stream(vec![text("a"), text("b"), Frame::Wait(go_on.clone()), text("c"), finish("stop")])],
    )
    .await;
    let head = start_and_leave(&one).await;
    assert_eq!(other.get(&path(&head[0]["response"])).await.ok()["status"], "in_progress");
    go_on.notify_one();
    let response = resume(&other, head).await;
    assert_eq!((&response["output_text"], world.model_requests().len()), (&json!("abc"), 2));
    assert_eq!(one.get(&path(&response)).await.ok(), response);
}

async fn a_background_run_is_cancelled_from_another_replica(database: Database) {
    let (world, one, other) = replicas(&database, [hang()]).await;
    let head = start_and_leave(&one).await;
    let cancelled = other.post(&format!("{}/cancel", path(&head[0]["response"])), json!({})).await.ok();
    assert_eq!([&cancelled["status"], &cancelled["output_text"]], ["cancelled", "half"]);
    assert_eq!(resume(&other, head).await, cancelled);
    eventually(async || world.open_streams() == 0).await;
}

async fn the_run_of_a_dead_process_fails_with_what_it_had(database: Database) {
    let (_world, mut one, other) = replicas(&database, [hang()]).await;
    let head = start_and_leave(&one).await;
    one.process.kill().await.unwrap();
    database.execute("UPDATE fx_turns SET lease_until = 1").await;
    let response = resume(&other, head).await;
    assert_eq!([&response["status"], &response["output"][0]["content"][0]["text"]], ["failed", "half"]);
}

async fn deleting_a_running_response_fails_its_stream(database: Database) {
    let (world, proxy) = start_with([hang()], &database.settings()).await;
    let mut events = proxy.open(json!({"background": true})).await;
    proxy.delete(&path(&events.until("response.created").await["response"])).await.ok();
    assert_has!(events.until("response.failed").await["response"]["error"], "deleted");
    eventually(async || world.open_streams() == 0).await;
}

async fn a_failed_write_is_told_to_the_caller(database: Database) {
    let (_world, proxy) = start_with([say(".")], &database.settings()).await;
    database.execute("ALTER TABLE fx_turns RENAME TO gone").await;
    assert_eq!(proxy.create(json!({})).await.error(503)["code"], "store_unavailable");
    assert_eq!(proxy.stream(json!({})).await["status"], "failed");
    proxy.ask(json!({"store": false})).await;
}

async fn a_newer_database_is_refused(database: Database) {
    let (world, proxy) = start_with([], &database.settings()).await;
    database.execute("UPDATE fx_format SET version = 999").await;
    let refused = Proxy::command(&world, proxy.folder.path(), &database.settings()).output().await.unwrap();
    assert!(!refused.status.success());
    assert_has!(String::from_utf8_lossy(&refused.stderr), "FX_DATABASE_URL", "format 999");
    assert_eq!(database.execute("SELECT version FROM fx_format WHERE version = 999").await, 1);
}

#[tokio::test]
async fn the_disk_holds_no_token_and_no_deleted_text() {
    let (_world, proxy) = start([say(".")]).await;
    let response = proxy.ask(json!({"input": "I sail from Oban."})).await;
    assert!(proxy.disk().contains("Oban") && !proxy.disk().contains(KEY));
    proxy.delete(&path(&response)).await.ok();
    assert!(!proxy.disk().contains("Oban"));
    #[cfg(unix)]
    for entry in walkdir::WalkDir::new(proxy.folder.path().join("data")).into_iter().flatten() {
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&entry.path().metadata().unwrap()) & 0o077, 0, "{entry:?}");
    }
}

#[tokio::test]
async fn without_a_store_state_is_refused_by_the_settings_name() {
    let (_world, proxy) = start_with([say(".")], &[("FX_DATABASE_URL", "none")]).await;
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

/// Every later version must pass this with the files unchanged.
#[tokio::test]
async fn a_database_of_each_format_still_opens_whole() {
    opens_whole(include_bytes!("../fixtures/format-1.sqlite"), include_str!("../fixtures/format-1.json")).await;
    opens_whole(include_bytes!("../fixtures/format-2.sqlite"), include_str!("../fixtures/format-2.json")).await;
    opens_whole(include_bytes!("../fixtures/format-3.sqlite"), include_str!("../fixtures/format-3.json")).await;
}

#[tokio::test]
async fn a_call_whose_result_was_deleted_is_not_said_to_be_unrun() {
    let (world, proxy) = start([call("pay", json!({})), say(".")]).await;
    let first = proxy.ask(json!({"tools": [{"type": "function", "name": "pay"}]})).await;
    let output = json!({"type": "function_call_output", "call_id": first["output"][0]["call_id"], "output": "paid"});
    let second = proxy.ask(json!({"previous_response_id": first["id"], "input": [output]})).await;
    let third = proxy.ask(json!({"previous_response_id": second["id"]})).await;
    proxy.delete(&path(&second)).await.ok();
    proxy.ask(json!({"previous_response_id": third["id"]})).await;
    assert_eq!(world.results(), ["The result was deleted."]);
}

/// Format 2 kept the text of a deleted response for the turns after it.
#[tokio::test]
async fn what_was_deleted_in_an_earlier_format_is_erased_by_the_migration() {
    let (world, folder) = (World::start().await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("fx.sqlite"), include_bytes!("../fixtures/format-2.sqlite")).unwrap();
    let sent: Value = serde_json::from_str(include_str!("../fixtures/format-2.json")).unwrap();
    let (database, first) = (Database::sqlite(&folder), sent["first"]["id"].as_str().unwrap());
    database.execute(&format!("UPDATE fx_turns SET expires_at = 0, response = NULL WHERE id = '{first}'")).await;
    assert!(database.holds("Be brief.").await);

    let proxy = Proxy::start(&world, &database.settings()).await;
    assert!(!database.holds("Be brief.").await);
    world.script([say(".")]);
    proxy.ask(json!({"previous_response_id": sent["second"]["id"]})).await;
    proxy.ask(json!({"conversation": sent["conversation"]["id"]})).await;
    assert_has!(world.last_request(), "I sail from Oban.");
}

/// `sent` is what the server that wrote the database sent to its client.
async fn opens_whole(database: &[u8], sent: &str) {
    let (world, folder) = (World::start().await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("fx.sqlite"), database).unwrap();
    let sent: Value = serde_json::from_str(sent).unwrap();
    let proxy = Proxy::start(&world, &Database::sqlite(&folder).settings()).await;
    for name in ["first", "second", "background"] {
        assert_eq!(proxy.get(&path(&sent[name])).await.ok(), sent[name]);
    }
    let replay =
        proxy.request(Method::GET, &format!("{}?stream=true", path(&sent["background"]))).send().await.unwrap();
    assert_eq!(Events::new(replay).finish().await, sent["background"]);

    world.script([say("Six [S1].")]);
    assert_eq!(
        proxy.ask(json!({"previous_response_id": sent["second"]["id"]})).await["fx"]["citations"][0]["url"],
        "https://example.com/tides"
    );
    assert_has!(world.last_request(), "Be brief.", "data:image/png", "signature", "thought", "tide table", "rain");
    proxy.ask(json!({"store": false, "input": sent["first"]["output"]})).await;
    assert_has!(world.last_request(), "signature", "tide table");
    proxy.ask(json!({"conversation": sent["conversation"]["id"]})).await;
    assert_has!(world.last_request(), "I sail from Oban.");
}
