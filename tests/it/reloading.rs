//! SIGHUP, and what a key can have of its own.

use std::sync::Arc;

use tokio::sync::Notify;

use crate::keys::start_with_key;
use crate::support::*;
use crate::{assert_has, assert_lacks};

fn key(more: &str) -> String {
    format!("[[keys]]\nname = 'team'\nkey = '{KEY}'\n{more}\n")
}

/// Gives the log's line about it.
async fn reload(proxy: &Proxy, config: &str) -> String {
    let lines = || Vec::from_iter(proxy.log().lines().filter(|line| line.contains("reloaded")).map(str::to_owned));
    let known = lines().len();
    std::fs::write(proxy.folder.path().join("fx.toml"), config).unwrap();
    proxy.signal(rustix::process::Signal::HUP);
    eventually(async || lines().len() > known).await;
    lines().remove(known)
}

#[tokio::test]
async fn a_key_is_rotated_with_no_stream_cut_and_no_history_lost() {
    let go_on = Arc::new(Notify::new());
    let slow = Step::Stream(vec![text("half"), Frame::Wait(go_on.clone()), finish("stop")]);
    let (_mock, mut proxy) = start_with([say("."), slow, say(".")], &[("FX_CONFIG", &key(""))]).await;
    let follow_up = json!({"previous_response_id": proxy.ask(json!({})).await["id"]});
    let (stream, mut socket) = (proxy.open_stream(json!({})).await, proxy.open_socket().await.unwrap());
    reload(&proxy, &format!("[[keys]]\nname = 'team'\nkey = ['{KEY}', 'new,er']")).await;
    socket.ask(follow_up.clone()).await;
    reload(&proxy, "[[keys]]\nname = 'team'\nkey = 'new,er'").await;
    proxy.create(json!({})).await.error(401);
    socket.send(json!({})).await;
    socket.refusal(401).await;
    proxy.use_key("new,er");
    proxy.ask(follow_up).await;
    go_on.notify_one();
    assert_eq!(stream.final_response().await["status"], "completed");
}

#[tokio::test]
async fn a_bad_file_changes_nothing_and_a_setting_that_must_wait_is_named() {
    let (_mock, proxy) = start_with([say(".")], &[("FX_CONFIG", &key("")), ("FX_DATABASE_URL", "none")]).await;
    for (config, cause) in [
        (key("modl = 'a'"), "modl"),
        ("[[keys".into(), "line 1"),
        (String::new(), "no keys"),
        (key("kb = 'gone'"), "kb"),
    ] {
        assert_has!(reload(&proxy, &config).await, "not reloaded", cause);
        assert_eq!(proxy.ask(json!({})).await["model"], "scripted");
    }
    let line = reload(&proxy, &format!("max_body_bytes = 9999\nstrategy = 'agent'\n{}", key("model = 'other'"))).await;
    assert_has!(line, "need a restart: max_body_bytes\"");
    assert_eq!(proxy.ask(json!({})).await["model"], "other");
}

#[tokio::test]
async fn counts_carry_over() {
    let (_mock, proxy) = start_with([hang()], &[("FX_CONFIG", &key("requests_per_minute = 2"))]).await;
    let _open = proxy.open_stream(json!({})).await;
    reload(&proxy, &key("requests_per_minute = 2\nconcurrent_runs = 1")).await;
    assert_has!(proxy.create(json!({})).await.error(429)["message"], "concurrent runs");
    assert_has!(proxy.create(json!({})).await.error(429)["message"], "requests a minute");
}

#[tokio::test]
async fn bases_and_upstreams_come_and_go_and_an_unchanged_base_is_not_read_again() {
    let (mock, other) = (MockServer::start().await, MockServer::start().await);
    let site = format!("[knowledge.default]\nurl = '{}'\n", mock.url_of("/tides"));
    let proxy = Proxy::start_in(folder_with(&[LEAVE]), &mock, &[("FX_CONFIG", &site)]).await;
    proxy.wait_for_index().await;
    let crawled = mock.requests_to("/tides").len();
    other.script([say("Elsewhere.")]);
    let upstream = format!("[upstreams.other]\nurl = '{}'\nmodels = ['far']", other.url);
    reload(&proxy, &format!("{site}description = 'Tide tables'\n[knowledge.staff]\npath = 'docs'\n{upstream}")).await;
    proxy.settled("staff").await;
    assert_eq!(proxy.hits_in("staff", json!({"query": "holiday"})).await.len(), 1);
    assert_eq!(proxy.ask(json!({"model": "far"})).await["output_text"], "Elsewhere.");
    assert_has!(other.last_model_request(), "Tide tables");
    assert_eq!((proxy.search_paths("ferry").await.len(), mock.requests_to("/tides").len()), (1, crawled));
    reload(&proxy, &site).await;
    proxy.get("/v1/vector_stores/staff").await.error(404);
}

#[tokio::test]
async fn a_key_expires() {
    for (expires, status) in [("2020-01-01", 401), ("'2020-01-01T10:00:00+02:00'", 401), ("2999-01-01T00:00:00", 200)] {
        let (_mock, proxy) = start_with_key([say(".")], &format!("expires = {expires}")).await;
        assert_eq!(proxy.create(json!({})).await.status, status, "{expires}");
    }
}

#[tokio::test]
async fn a_request_replaces_its_keys_defaults_but_not_its_limits() {
    let rules = "model = 'cheap'\nkb = 'docs'\ninstructions = 'In Gaelic.'\nsteps = 2\nmax_output_tokens = 5000\n[knowledge.other]\npath = '.'";
    let (mock, mut proxy) = start_with_key([call("knowledgebase_list", json!({})), say(".")], rules).await;
    let first = proxy.ask(json!({})).await;
    assert_eq!((&first["model"], &first["fx"]["stop_reason"]), (&json!("cheap"), &json!("max_model_turns")));
    proxy.headers.push(("x-kb", "other".into()));
    proxy.ask(json!({"model": "dear", "instructions": "Be brief.", "max_output_tokens": 9000})).await;
    assert_has!(mock.last_model_request(), r#""model":"dear""#, "In Gaelic.", "Be brief.", r#""max_tokens":5000"#);
    let logged = || {
        proxy
            .log()
            .lines()
            .any(|line| line.contains(first["id"].as_str().unwrap()) && line.contains(r#""base":"docs""#))
    };
    eventually(async || logged() && proxy.log().contains(r#""base":"other""#)).await;
}

#[tokio::test]
async fn refusals_are_logged_at_a_bounded_rate_and_without_the_upstreams_words() {
    let (_mock, mut proxy) = start_with_key([http_error(400, "Bad prompt: Kerrera")], "").await;
    proxy.use_key("guess");
    for _ in 0..100 {
        proxy.create(json!({})).await.error(401);
    }
    proxy.use_key(KEY);
    proxy.create(json!({})).await.error(400);
    proxy.get("/v1/usage").await.error(403);
    let log = proxy.log();
    assert!((30..70).contains(&log.matches(r#""status":401"#).count()));
    assert_has!(log.lines().last().unwrap(), r#""status":403"#, r#""key":"team""#, "is for admins");
    assert_lacks!(log, "Kerrera", "guess", KEY);
}
