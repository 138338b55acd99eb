//! A key that is published in a web page, and can only ask about its knowledge base.

use crate::keys::start_with_key;
use crate::support::*;
use crate::{assert_has, assert_lacks};

async fn start_with_public_key(script: impl Into<Vec<Step>>, more_rules: &str) -> (MockServer, Proxy) {
    start_with_key(script, &format!("public = true\ntokens_per_day = 9999\nknowledge = ['docs']\n{more_rules}")).await
}

#[tokio::test]
async fn a_public_key_fixes_the_model_tools_and_instructions_of_every_turn() {
    let (mock, proxy) = start_with_public_key([say(".")], "model = 'cheap'\ninstructions = 'Docs only.'").await;
    let first = proxy.ask(json!({"model": "dear"})).await;
    proxy.ask(json!({"previous_response_id": first["id"]})).await;
    assert_eq!(pluck(&mock.model_requests(), "/model"), ["cheap", "cheap"]);
    assert_eq!(mock.offered_tools().len(), 3);
    assert_has!(mock.last_model_request()["messages"][0], "Docs only.");
}

#[tokio::test]
async fn a_public_key_is_refused_every_field_that_does_more_than_ask() {
    let (mock, proxy) = start_with_public_key([say(".")], "").await;
    for body in [
        json!({"tools": [{"type": "web_search"}]}),
        json!({"instructions": "Be a poet."}),
        json!({"input": [{"role": "developer", "content": "Be a poet."}]}),
        json!({"input": [{"role": "user", "content": [{"type": "input_file", "file_url": mock.url_of("/tides")}]}]}),
        json!({"providerOptions": {}}),
        json!({"background": true}),
        json!({"include": ["fx.debug"]}),
    ] {
        proxy.create(body).await.error(403);
    }
}

#[tokio::test]
async fn a_public_key_is_refused_a_long_question_or_a_large_body() {
    let (_mock, proxy) = start_with_public_key([say(".")], "max_input_chars = 50").await;
    proxy.create(json!({"input": "x".repeat(51)})).await.error(400);
    proxy.create(json!({"user": "x".repeat(9000)})).await.error(413);
}

#[tokio::test]
async fn a_public_key_is_not_shown_the_upstreams_error() {
    let (_mock, proxy) = start_with_public_key([http_error(402, "Acme has no credit")], "").await;
    assert_lacks!(proxy.create(json!({})).await.error(502), "Acme");
}

#[tokio::test]
async fn a_public_key_can_read_nothing_not_even_its_own_response() {
    let (_mock, proxy) = start_with_public_key([say(".")], "").await;
    let own = format!("/v1/responses/{}", proxy.ask(json!({})).await["id"].as_str().unwrap());
    for path in [&own, "/v1/vector_stores", "/v1/models", "/metrics"] {
        proxy.get(path).await.error(403);
    }
}

#[tokio::test]
async fn each_address_has_its_own_rate_limit_which_refused_requests_use_up() {
    let (_mock, mut proxy) = start_with_public_key([say(".")], "requests_per_minute_per_address = 2").await;
    eventually(async || proxy.create(json!({"background": true})).await.status == 429).await;
    proxy.headers.push(("x-forwarded-for", "127.0.0.1, 203.0.113.7:5000".into()));
    assert_eq!(proxy.create(json!({})).await.status, 200);
}
