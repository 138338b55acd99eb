//! Who pays, and what a key may do.

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn a_token_goes_to_the_model_and_nowhere_else() {
    let (world, proxy) = start_with([], &[("AI_GATEWAY_API_KEY", "operators")]).await;
    world.script([search("herons"), fetch(&world.at("/tides")), say(".")]);
    proxy.ask(json!({})).await;
    for hit in world.hits("/") {
        assert_eq!(
            hit.headers.get("authorization").is_some_and(|key| *key == format!("Bearer {KEY}")),
            hit.path.starts_with("/v1/"),
            "{}",
            hit.path
        );
    }
    assert_lacks!(proxy.log(), KEY, "herons", "high water");
    world.script([search("herons"), say(".")]);
    proxy.ask(json!({"include": ["fx.debug"]})).await;
    assert_has!(proxy.log(), "herons", "model call");
}

#[tokio::test]
async fn what_is_the_operators_is_for_local_callers() {
    let (_world, mut proxy) = start([say(".")]).await;
    for foreign in [("origin", "https://a.test"), ("host", "rebound.test"), ("x-forwarded-for", "203.0.113.7")] {
        proxy.headers = vec![(foreign.0, foreign.1.into())];
        proxy.create(json!({})).await.error(401);
        proxy.headers.push(("authorization", "Bearer any".into()));
        assert_has!(proxy.create(json!({})).await.error(403)["message"], "PROXY_API_KEY", "FX_ALLOW_OPEN");
        proxy.create(json!({"model": "fx/extractive"})).await.error(403);
        proxy.get("/metrics").await.error(403);
    }
    proxy.headers.clear();
    proxy.ask(json!({})).await;
}

#[tokio::test]
async fn a_strangers_token_causes_no_work_until_it_is_accepted() {
    let (world, mut proxy) = start_with([say(".")], &[("FX_ALLOW_OPEN", "1")]).await;
    proxy.headers.push(("x-forwarded-for", "203.0.113.7".into()));
    let with_file =
        json!({"input": [{"role": "user", "content": [{"type": "input_file", "file_url": world.at("/tides")}]}]});
    proxy.use_key("rejected");
    proxy.create(with_file.clone()).await.error(401);
    proxy.create(json!({"background": true})).await.error(401);
    assert!(world.hits("/tides").is_empty());

    proxy.use_key("accepted");
    for _ in 0..2 {
        proxy.ask(with_file.clone()).await;
    }
    assert_eq!(pluck(&world.model_requests()[2..], "/max_tokens"), [json!(1), Value::Null, Value::Null]);
}

async fn keyed(script: impl Into<Vec<Step>>, rules: &str) -> (World, Proxy) {
    let config = format!(
        "trusted_proxies = '127.0.0.1'\n[knowledge.docs]\npath = '.'\n[[keys]]\nname = 'team'\nkey = '{KEY}'\n{rules}"
    );
    start_with(script, &[("FX_CONFIG", &config), ("PROXY_API_KEY", "master"), ("AI_GATEWAY_API_KEY", "operators")])
        .await
}

#[tokio::test]
async fn a_proxy_key_spends_the_operators_within_its_lists() {
    let (world, mut proxy) = keyed(
        [say(".")],
        "models = ['cheap/*']\ntools = ['web_search']\nknowledge = []\norigins = ['https://*.a.test']\nstore = false",
    )
    .await;
    assert_eq!(proxy.ask(json!({"model": "cheap/one"})).await["store"], false);
    assert_eq!(
        (world.offered(), &world.hits("/v1")[0].headers["authorization"]),
        (vec![json!("web_search")], &"Bearer operators".parse().unwrap())
    );
    proxy.create(json!({"model": "dear/one"})).await.error(403);
    proxy
        .create(json!({"model": "cheap/one", "providerOptions": {"gateway": {"models": ["dear/one"]}}}))
        .await
        .error(403);
    for (header, value, status) in
        [("x-kb", "docs", 403), ("origin", "https://b.test", 403), ("origin", "https://www.a.test", 200)]
    {
        proxy.headers.push((header, value.into()));
        assert_eq!(proxy.create(json!({"model": "cheap/one"})).await.status, status);
        proxy.headers.pop();
    }
    proxy.use_key("wrong");
    proxy.create(json!({})).await.error(401);
    assert_lacks!(format!("{}{}", proxy.get("/health").await.ok(), proxy.log()), KEY, "master", "operators");
}

#[tokio::test]
async fn rates_and_concurrent_runs_are_limited_by_key() {
    let (_world, mut proxy) = keyed([hang(), say(".")], "requests_per_minute = 2\nconcurrent_runs = 1").await;
    let _open = proxy.open(json!({})).await;
    for limit in ["concurrent runs", "requests a minute"] {
        let reply = proxy.create(json!({})).await;
        assert!(reply.headers.contains_key("retry-after"));
        assert_has!(reply.error(429)["message"], limit);
    }
    proxy.use_key("master");
    proxy.ask(json!({})).await;
}

#[tokio::test]
async fn a_quota_is_checked_at_every_step_and_counts_runs_that_were_left() {
    let (_world, proxy) = keyed([search("a"), search("b"), say("Never asked for.")], "tokens_per_day = 200").await;
    let events = proxy.open(json!({})).await.rest().await;
    assert_eq!(
        (&check_stream(&events)["fx"]["tool_calls"], &events[events.len() - 2]["code"]),
        (&json!(2), &json!("insufficient_quota"))
    );

    let (_world, proxy) = keyed([hang(), refuse(400, "not counted")], "tokens_per_day = 200").await;
    drop(proxy.open(json!({})).await);
    eventually(async || proxy.create(json!({})).await.body["error"]["code"] == "insufficient_quota").await;
}

#[tokio::test]
async fn a_public_key_can_only_ask_about_its_base() {
    let rules = "public = true\ntokens_per_day = 9999\nknowledge = ['docs']\nmodel = 'cheap'\ninstructions = 'Docs only.'\nmax_input_chars = 50\nrequests_per_minute_per_address = 14";
    let (world, mut proxy) = keyed([say(".")], rules).await;
    let first = proxy.ask(json!({"model": "dear"})).await;
    proxy.ask(json!({"previous_response_id": first["id"]})).await;
    assert_eq!((world.offered().len(), &world.last_request()["model"]), (3, &json!("cheap")));
    assert_has!(world.last_request()["messages"][0], "Docs only.");

    let refused = [
        json!({"tools": [{"type": "web_search"}]}),
        json!({"instructions": "Be a poet."}),
        json!({"input": [{"role": "developer", "content": "Be a poet."}]}),
        json!({"input": [{"role": "user", "content": [{"type": "input_file", "file_url": world.at("/tides")}]}]}),
        json!({"providerOptions": {}}),
        json!({"background": true}),
        json!({"include": ["fx.debug"]}),
    ];
    for body in refused {
        proxy.create(body).await.error(403);
    }
    proxy.create(json!({"input": "x".repeat(51)})).await.error(400);
    proxy.create(json!({"user": "x".repeat(9000)})).await.error(413);
    world.script([refuse(402, "Acme has no credit"), say(".")]);
    assert_lacks!(proxy.create(json!({})).await.error(502), "Acme");
    for path in [
        format!("/v1/responses/{}", first["id"].as_str().unwrap()),
        "/v1/vector_stores".into(),
        "/v1/models".into(),
        "/metrics".into(),
    ] {
        proxy.get(&path).await.error(403);
    }
    eventually(async || proxy.create(json!({"background": true})).await.status == 429).await;
    proxy.headers.push(("x-forwarded-for", "127.0.0.1, 203.0.113.7:5000".into()));
    proxy.ask(json!({})).await;
}
