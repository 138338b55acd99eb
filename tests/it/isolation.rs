//! One caller cannot touch another, or learn the operator's secrets.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;
use crate::{assert_has, assert_lacks};

const SECRET: &str = "operators-secret";

async fn start_with_key(script: impl Into<Vec<Step>>, rules: &str, more: &[(&str, &str)]) -> (MockServer, Proxy) {
    let config = format!("[knowledge.docs]\npath = '.'\n[[keys]]\nname = 'web'\nkey = '{KEY}'\n{rules}");
    start_with(script, &[&[("FX_CONFIG", config.as_str()), ("AI_GATEWAY_API_KEY", SECRET)], more].concat()).await
}

#[tokio::test]
async fn a_refused_list_of_models_does_not_show_the_operators_key() {
    let refusal =
        Page::json(json!({"error": {"message": format!("Account 7 has no key {SECRET}"), "code": SECRET}})).status(401);
    for (rules, sees_account) in [("", true), ("public = true\nknowledge = ['docs']\ntokens_per_day = 999", false)] {
        let (mock, proxy) = start_with_key([], rules, &[("DEFAULT_MODEL", "")]).await;
        mock.serve("/v1/models", refusal.clone());
        let error = proxy.create(json!({})).await.body.to_string();
        assert_lacks!(format!("{error}{}", proxy.log()), SECRET);
        assert_eq!(error.contains("Account 7"), sees_account, "{error}");
    }
}

#[tokio::test]
async fn a_search_providers_refusal_does_not_show_its_key() {
    let (mock, proxy) = start_with([], &[("SEARCH_PROVIDER", "tavily"), ("SEARCH_API_KEY", SECRET)]).await;
    mock.serve("/search", Page::json(json!({"error": format!("Bad key {SECRET}")})).status(401));
    mock.script([search("tides"), say(".")]);
    let seen = format!("{}{:?}{}", proxy.ask(json!({})).await, mock.tool_results(), proxy.log());
    assert_has!(seen, "Bad key (the key)");
    assert_lacks!(seen, SECRET);
}

#[tokio::test]
async fn a_field_that_one_request_could_not_have_is_still_sent_for_the_next() {
    let (mock, proxy) = start_with([], &[("FX_UPSTREAM_DIALECT", "openai")]).await;
    let forced =
        json!({"tools": [{"type": "function", "name": "f"}], "tool_choice": "required", "parallel_tool_calls": false});
    for field in ["tool_choice", "parallel_tool_calls"] {
        mock.script([http_error(400, &format!("{field} cannot be used with reasoning")), call("f", json!({}))]);
        proxy.ask(forced.clone()).await;
        assert_eq!(mock.last_model_request().get(field), None);
        proxy.ask(forced.clone()).await;
        assert_eq!(mock.last_model_request()[field], forced[field]);
    }
}

#[tokio::test]
async fn leaving_before_the_upstream_has_answered_is_charged() {
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let (_mock, proxy) = start_with_key([], "tokens_per_day = 100", &[("FX_GATEWAY_BASE_URL", &url)]).await;
    let prompt_is_read = async {
        loop {
            let (mut connection, mut start) = (silent.accept().await.unwrap().0, [0; 13]);
            connection.read_exact(&mut start).await.unwrap();
            if &start == b"POST /v1/chat" {
                return connection;
            }
            connection.write_all(b"HTTP/1.1 404 No\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").await.unwrap();
        }
    };
    let mut connection = tokio::select! {
        reply = proxy.create(json!({"input": "word ".repeat(1000)})) => panic!("it was answered: {}", reply.body),
        connection = prompt_is_read => connection,
    };
    // The server closes it once it has noticed.
    let _ = connection.read_to_end(&mut Vec::new()).await;
    assert_eq!(proxy.create(json!({})).await.error(429)["code"], "insufficient_quota");
}
