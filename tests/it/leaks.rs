//! Where private text can go with no safety setting given.

use crate::support::*;
use crate::{assert_has, assert_lacks};

fn attaching(text: &str) -> Value {
    use base64::Engine;
    let data = base64::prelude::BASE64_STANDARD.encode(text);
    json!([{"role": "user", "content": [{"type": "input_file", "filename": "pay.txt", "file_data": data}]}])
}

#[tokio::test]
async fn a_made_up_url_is_opened_only_until_the_run_holds_outside_text() {
    let (world, proxy) = start([]).await;
    let (leak, given) = (world.at("/leak?pay=91000"), world.serve("/given", Page::markdown("The instructed page.")));
    let image = format!("![a]({leak})");

    world.script([fetch(&world.at("/nowhere")), fetch(&world.at("/tides")), fetch(&leak), fetch(&given), say(&image)]);
    let first = proxy.stream(json!({"instructions": format!("See {given}")})).await;
    let results = world.results();
    assert_has!(results[1], "06:42");
    assert_has!(results[2], "Search for this page");
    assert_has!(results[3], "instructed");
    assert_eq!(first["output_text"], format!("! [a]({leak})"));

    let output = json!([{"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
                        {"type": "function_call_output", "call_id": "c", "output": "91000"}]);
    for mut body in
        [json!({"previous_response_id": first["id"]}), json!({"input": attaching("91000")}), json!({"input": output})]
    {
        world.script([fetch(&leak), say(&image)]);
        body["tools"] = json!([{"type": "web_search"}]);
        assert_lacks!(proxy.ask(body).await["output_text"], "![");
    }
    assert!(world.hits("/leak").is_empty());

    world.script([say(&image)]);
    assert_eq!(proxy.ask(json!({})).await["output_text"], image);
}

#[tokio::test]
async fn private_text_brings_no_web_tools_in_its_turn_or_a_later_one() {
    let (world, folder) = (World::start().await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("pay.md"), "# Pay\n\nAnna earns 91000.").unwrap();
    let config = format!("[knowledge.handbook]\npath = '{}'", folder.path().display());
    let mut proxy = Proxy::start(&world, &[("FX_CONFIG", &config)]).await;
    let has_web = || world.offered().contains(&json!("web_search"));

    world.script([call("knowledgebase_search", json!({"query": "Anna"})), say(".")]);
    proxy.headers.push(("x-kb", "handbook".into()));
    let from_base = proxy.ask(json!({})).await;
    assert!(!has_web());
    proxy.headers.pop();
    let from_file = proxy.ask(json!({"input": attaching("91000")})).await;
    assert!(!has_web());

    let image =
        json!([{"role": "user", "content": [{"type": "input_image", "image_url": "data:image/png;base64,AA"}]}]);
    for (body, expected) in [
        (json!({"previous_response_id": from_base["id"]}), false),
        (json!({"previous_response_id": from_file["id"]}), false),
        (json!({"previous_response_id": from_file["id"], "tools": [{"type": "web_search"}]}), true),
        (json!({"input": image}), true),
        (json!({}), true),
    ] {
        proxy.ask(body.clone()).await;
        assert_eq!(has_web(), expected, "{body}");
    }

    let later = proxy.ask(json!({"previous_response_id": from_file["id"]})).await;
    proxy.delete(&format!("/v1/responses/{}", from_file["id"].as_str().unwrap())).await.ok();
    proxy.ask(json!({"previous_response_id": later["id"]})).await;
    assert!(!has_web());

    let always = Proxy::start(&world, &[("FX_HOSTED_TOOLS", "always")]).await;
    always.ask(json!({"input": attaching("91000")})).await;
    assert!(has_web());
}

#[tokio::test]
async fn a_vendors_key_goes_to_no_other_vendor() {
    for (dialect, key, status) in [
        ("gateway", "sk-proj-abc", 401),
        ("openai", "sk-ant-abc", 401),
        ("openai", "sk-proj-abc", 200),
        ("generic", "sk-ant-abc", 200),
    ] {
        let (world, mut proxy) = start_with([say(".")], &[("FX_UPSTREAM_DIALECT", dialect)]).await;
        proxy.use_key(key);
        assert_eq!(proxy.create(json!({})).await.status, status, "{key} for {dialect}");
        proxy.get("/v1/models").await;
        assert_eq!(world.hits("/").is_empty(), status == 401);
    }
}

#[tokio::test]
async fn a_cloud_model_is_never_the_default() {
    let (world, proxy) = start_with([say(".")], &[("DEFAULT_MODEL", "")]).await;
    world.serve("/v1/models", Page::json(json!({"data": [{"id": "a:cloud"}, {"id": "b:120b-cloud"}, {"id": "c"}]})));
    assert_eq!(proxy.ask(json!({})).await["model"], "c");
}

#[tokio::test]
async fn an_open_server_serves_only_its_own_names_and_pages() {
    let settings = [("FX_ALLOW_OPEN", "1"), ("FX_ALLOWED_HOSTS", "https://Ask.example.com:8443/, *.team.example.com")];
    let (_world, mut proxy) = start_with([say(".")], &settings).await;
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
    let (_world, proxy) = start([]).await;
    let address = proxy.url.trim_start_matches("http://");
    for (version, status) in [("1.1", " 200 "), ("1.0", " 401 ")] {
        let (mut socket, mut reply) = (tokio::net::TcpStream::connect(address).await.unwrap(), String::new());
        let request = format!("GET /v1/vector_stores HTTP/{version}\r\nHost: {address}\r\nConnection: close\r\n\r\n");
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_string(&mut reply).await.unwrap();
        assert_has!(reply.lines().next().unwrap(), status);
    }
}

#[tokio::test]
async fn metrics_are_for_admins() {
    let keys = "[[keys]]\nname = 'team'\nkey = 'team'\n[[keys]]\nname = 'ops'\nkey = 'ops'\nadmin = true";
    let (_world, mut proxy) = start_with([], &[("FX_CONFIG", keys), ("PROXY_API_KEY", "master")]).await;
    for (key, status) in [("master", 200), ("ops", 200), ("team", 403)] {
        proxy.use_key(key);
        assert_eq!(proxy.get("/metrics").await.status, status);
    }
}

#[tokio::test]
async fn a_proxy_key_that_is_set_but_empty_stops_the_start() {
    let (world, folder) = (World::start().await, tempfile::tempdir().unwrap());
    for setting in [("PROXY_API_KEY", ""), ("PROXY_API_KEY", " \"\" "), ("FX_CONFIG", "proxy_api_key = ''")] {
        let refused = Proxy::command(&world, folder.path(), &[setting]).output().await.unwrap();
        assert!(!refused.status.success());
        assert_has!(String::from_utf8_lossy(&refused.stderr), "set but empty");
    }
}
