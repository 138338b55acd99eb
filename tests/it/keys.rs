//! The operator's own keys: what each may do, and how much.

use crate::support::*;
use crate::{assert_has, assert_lacks};

/// A server that knows the client's key as `team`, with these `rules` in TOML. It has one knowledge base, `docs`.
pub async fn start_with_key(script: impl Into<Vec<Step>>, rules: &str) -> (MockServer, Proxy) {
    let config = format!(
        "trusted_proxies = '127.0.0.1'\n[knowledge.docs]\npath = '.'\n[[keys]]\nname = 'team'\nkey = '{KEY}'\n{rules}"
    );
    start_with(script, &[("FX_CONFIG", &config), ("PROXY_API_KEY", "master"), ("AI_GATEWAY_API_KEY", "operators")])
        .await
}

#[tokio::test]
async fn a_proxy_key_spends_the_operators_upstream_key() {
    let (mock, proxy) = start_with_key([say(".")], "").await;
    proxy.ask(json!({})).await;
    assert_eq!(mock.requests_to("/v1")[0].headers["authorization"], "Bearer operators");
}

#[tokio::test]
async fn a_key_can_forbid_storing() {
    let (_mock, proxy) = start_with_key([say(".")], "store = false").await;
    assert_eq!(proxy.ask(json!({})).await["store"], false);
}

#[tokio::test]
async fn a_key_is_offered_only_its_listed_tools() {
    let (mock, proxy) = start_with_key([say(".")], "tools = ['web_search']\nknowledge = []").await;
    proxy.ask(json!({})).await;
    assert_eq!(mock.offered_tools(), ["web_search"]);
}

#[tokio::test]
async fn a_key_reaches_only_its_listed_models_even_as_fallbacks() {
    let (_mock, proxy) = start_with_key([say(".")], "models = ['cheap/*']").await;
    proxy.ask(json!({"model": "cheap/one"})).await;
    proxy.create(json!({"model": "dear/one"})).await.error(403);
    let fallback = json!({"model": "cheap/one", "providerOptions": {"gateway": {"models": ["dear/one"]}}});
    proxy.create(fallback).await.error(403);
}

#[tokio::test]
async fn a_key_reaches_only_its_listed_knowledge_bases() {
    let (_mock, mut proxy) = start_with_key([say(".")], "knowledge = []").await;
    proxy.headers.push(("x-kb", "docs".into()));
    proxy.create(json!({})).await.error(403);
}

#[tokio::test]
async fn a_key_works_only_from_its_listed_origins() {
    let (_mock, mut proxy) = start_with_key([say(".")], "origins = ['https://*.a.test']").await;
    for (origin, status) in [(None, 200), (Some("https://b.test"), 403), (Some("https://www.a.test"), 200)] {
        proxy.headers.truncate(1);
        proxy.headers.extend(origin.map(|origin| ("origin", origin.into())));
        assert_eq!(proxy.create(json!({})).await.status, status, "{origin:?}");
    }
}

#[tokio::test]
async fn an_unknown_key_is_refused() {
    let (_mock, mut proxy) = start_with_key([say(".")], "").await;
    proxy.use_key("wrong");
    proxy.create(json!({})).await.error(401);
}

#[tokio::test]
async fn no_key_is_shown_by_the_health_route_or_the_log() {
    let (_mock, mut proxy) = start_with_key([say(".")], "models = ['cheap/*']").await;
    proxy.ask(json!({"model": "cheap/one"})).await;
    proxy.create(json!({"model": "dear/one"})).await.error(403);
    proxy.use_key("wrong");
    proxy.create(json!({})).await.error(401);
    assert_lacks!(format!("{}{}", proxy.get("/health").await.ok(), proxy.log()), KEY, "master", "operators");
}

#[tokio::test]
async fn rates_and_concurrent_runs_are_limited_by_key() {
    let (_mock, mut proxy) = start_with_key([hang(), say(".")], "requests_per_minute = 2\nconcurrent_runs = 1").await;
    let _open = proxy.open_stream(json!({})).await;
    for limit in ["concurrent runs", "requests a minute"] {
        let reply = proxy.create(json!({})).await;
        assert!(reply.headers.contains_key("retry-after"));
        assert_has!(reply.error(429)["message"], limit);
    }
    proxy.use_key("master");
    proxy.ask(json!({})).await;
}

#[tokio::test]
async fn a_quota_is_checked_at_every_step() {
    let script = [search("a"), search("b"), say("Never asked for.")];
    let (_mock, proxy) = start_with_key(script, "tokens_per_day = 200").await;
    let events = proxy.open_stream(json!({})).await.read_to_end().await;
    assert_eq!(check_stream(&events)["fx"]["tool_calls"], 2);
    assert_eq!(events[events.len() - 2]["code"], "insufficient_quota");
}

#[tokio::test]
async fn a_quota_counts_a_run_whose_client_left() {
    let (_mock, proxy) = start_with_key([hang(), http_error(400, "not counted")], "tokens_per_day = 200").await;
    drop(proxy.open_stream(json!({})).await);
    eventually(async || proxy.create(json!({})).await.body["error"]["code"] == "insufficient_quota").await;
}

#[tokio::test]
async fn metrics_are_for_admins() {
    let keys = "[[keys]]\nname = 'team'\nkey = 'team'\n[[keys]]\nname = 'ops'\nkey = 'ops'\nadmin = true";
    let (_mock, mut proxy) = start_with([], &[("FX_CONFIG", keys), ("PROXY_API_KEY", "master")]).await;
    for (key, status) in [("master", 200), ("ops", 200), ("team", 403)] {
        proxy.use_key(key);
        assert_eq!(proxy.get("/metrics").await.status, status);
    }
}

#[tokio::test]
async fn a_proxy_key_that_is_set_but_empty_stops_the_start() {
    let (mock, folder) = (MockServer::start().await, tempfile::tempdir().unwrap());
    for setting in [("PROXY_API_KEY", ""), ("PROXY_API_KEY", " \"\" "), ("FX_CONFIG", "proxy_api_key = ''")] {
        let refused = Proxy::command(&mock, folder.path(), &[setting]).output().await.unwrap();
        assert!(!refused.status.success());
        assert_has!(String::from_utf8_lossy(&refused.stderr), "set but empty");
    }
}

#[tokio::test]
async fn only_cancelling_is_free_of_the_rate_limit() {
    let (_mock, proxy) = start_with_key([], "requests_per_minute = 1").await;
    let search = async || proxy.post("/v1/vector_stores/cancellations/search", json!({"query": "a"})).await.status;
    assert_eq!([search().await, search().await], [404, 429]);
    proxy.post("/v1/responses/resp_1/cancel", json!({})).await.error(404);
}
