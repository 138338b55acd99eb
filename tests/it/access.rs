//! Who may call a server that has no keys of its own, and where their tokens go.

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn a_callers_token_goes_to_the_model_and_nowhere_else() {
    let (mock, proxy) = start_with([], &[("AI_GATEWAY_API_KEY", "operators")]).await;
    mock.script([search("herons"), fetch(&mock.url_of("/tides")), say(".")]);
    proxy.ask(json!({})).await;
    for hit in mock.requests_to("/") {
        assert_eq!(
            hit.headers.get("authorization").is_some_and(|key| *key == format!("Bearer {KEY}")),
            hit.path.starts_with("/v1/"),
            "{}",
            hit.path
        );
    }
}

#[tokio::test]
async fn what_is_the_operators_is_for_local_callers() {
    let (_mock, mut proxy) = start([say(".")]).await;
    for foreign in [("origin", "https://a.test"), ("host", "rebound.test"), ("x-forwarded-for", "203.0.113.7")] {
        proxy.headers = vec![(foreign.0, foreign.1.into())];
        proxy.create(json!({})).await.error(401);
        proxy.headers.push(("authorization", "Bearer any".into()));
        assert_has!(proxy.create(json!({})).await.error(403)["message"], "PROXY_API_KEY", "FX_ALLOW_OPEN");
        proxy.create(json!({"model": "fx/extractive"})).await.error(403);
        proxy.get("/metrics").await.error(403);
    }
}

#[tokio::test]
async fn a_local_caller_needs_no_token() {
    let (_mock, mut proxy) = start([say("Six.")]).await;
    proxy.headers.clear();
    assert_eq!(proxy.ask(json!({})).await["output_text"], "Six.");
}

#[tokio::test]
async fn a_strangers_token_causes_no_work_until_it_is_accepted() {
    let (mock, mut proxy) = start_with([say(".")], &[("FX_ALLOW_OPEN", "1")]).await;
    proxy.headers.push(("x-forwarded-for", "203.0.113.7".into()));
    let with_file =
        json!({"input": [{"role": "user", "content": [{"type": "input_file", "file_url": mock.url_of("/tides")}]}]});
    proxy.use_key("rejected");
    proxy.create(with_file.clone()).await.error(401);
    proxy.create(json!({"background": true})).await.error(401);
    assert!(mock.requests_to("/tides").is_empty());

    proxy.use_key("accepted");
    for _ in 0..2 {
        proxy.ask(with_file.clone()).await;
    }
    assert_eq!(pluck(&mock.model_requests()[2..], "/max_tokens"), [json!(1), Value::Null, Value::Null]);
}

#[tokio::test]
async fn an_open_server_serves_only_its_own_names_and_pages() {
    let settings = [("FX_ALLOW_OPEN", "1"), ("FX_ALLOWED_HOSTS", "https://Ask.example.com:8443/, *.team.example.com")];
    let (_mock, mut proxy) = start_with([say(".")], &settings).await;
    for (name, value, status) in [
        ("host", "fx-proxy:8787", 200),
        ("host", "192.0.2.7", 200),
        ("host", "fx.default.svc.cluster.local", 200),
        ("host", "ASK.example.com.", 200),
        ("host", "a.team.example.com", 200),
        ("host", "rebound.example.com", 403),
        ("origin", "https://a.example.com", 403),
    ] {
        proxy.headers.push((name, value.into()));
        assert_eq!(proxy.create(json!({})).await.status, status, "{value}");
        proxy.headers.pop();
    }
}

#[tokio::test]
async fn a_request_in_http_1_0_is_not_local() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let (_mock, proxy) = start([]).await;
    let address = proxy.url.trim_start_matches("http://");
    for (version, status) in [("1.1", " 200 "), ("1.0", " 401 ")] {
        let (mut socket, mut reply) = (tokio::net::TcpStream::connect(address).await.unwrap(), String::new());
        let request = format!("GET /v1/vector_stores HTTP/{version}\r\nHost: {address}\r\nConnection: close\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_string(&mut reply).await.unwrap();
        assert_has!(reply.lines().next().unwrap(), status);
    }
}
