//! Where private text can go with no safety setting given.

use crate::support::*;
use crate::{assert_has, assert_lacks};

fn attaching(text: &str) -> Value {
    use base64::Engine;
    let data = base64::prelude::BASE64_STANDARD.encode(text);
    json!([{"role": "user", "content": [{"type": "input_file", "filename": "pay.txt", "file_data": data}]}])
}

#[tokio::test]
async fn once_a_run_has_read_a_page_it_opens_only_urls_that_it_was_given() {
    let (mock, proxy) = start([]).await;
    let (leak, given) = (mock.url_of("/leak?pay=91000"), mock.serve("/given", Page::markdown("The instructed page.")));
    mock.script([
        fetch(&mock.url_of("/nowhere")),
        fetch(&mock.url_of("/tides")),
        fetch(&leak),
        fetch(&given),
        say("."),
    ]);
    proxy.stream(json!({"instructions": format!("See {given}")})).await;
    let results = mock.tool_results();
    assert_has!(results[1], "06:42");
    assert_has!(results[2], "Search for this page");
    assert_has!(results[3], "instructed");
    assert!(mock.requests_to("/leak").is_empty());
}

#[tokio::test]
async fn an_image_with_a_made_up_url_becomes_a_link_only_once_the_run_has_read_a_page() {
    let (mock, proxy) = start([]).await;
    let leak = mock.url_of("/leak?pay=91000");
    let image = format!("![a]({leak})");
    mock.script([fetch(&mock.url_of("/tides")), say(&image)]);
    assert_eq!(proxy.stream(json!({})).await["output_text"], format!("! [a]({leak})"));
    assert_eq!(proxy.ask(json!({})).await["output_text"], image);
}

#[tokio::test]
async fn an_earlier_page_a_file_or_a_tools_output_also_stops_made_up_urls() {
    let (mock, proxy) = start([]).await;
    let leak = mock.url_of("/leak?pay=91000");
    mock.script([fetch(&mock.url_of("/tides")), say(".")]);
    let first = proxy.ask(json!({})).await;
    let output = json!([{"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
                        {"type": "function_call_output", "call_id": "c", "output": "91000"}]);
    for mut body in
        [json!({"previous_response_id": first["id"]}), json!({"input": attaching("91000")}), json!({"input": output})]
    {
        mock.script([fetch(&leak), say(&format!("![a]({leak})"))]);
        body["tools"] = json!([{"type": "web_search"}]);
        assert_lacks!(proxy.ask(body).await["output_text"], "![");
    }
    assert!(mock.requests_to("/leak").is_empty());
}

fn web_is_offered(mock: &MockServer) -> bool {
    mock.offered_tools().contains(&json!("web_search"))
}

#[tokio::test]
async fn a_private_base_brings_no_web_tools_in_its_turn_or_a_later_one() {
    let (mock, folder) = (MockServer::start().await, tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("pay.md"), "# Pay\n\nAnna earns 91000.").unwrap();
    let config = format!("[knowledge.handbook]\npath = '{}'", folder.path().display());
    let mut proxy = Proxy::start(&mock, &[("FX_CONFIG", &config)]).await;
    mock.script([call("knowledgebase_search", json!({"query": "Anna"})), say(".")]);
    proxy.headers.push(("x-kb", "handbook".into()));
    let first = proxy.ask(json!({})).await;
    assert!(!web_is_offered(&mock));
    proxy.headers.pop();
    proxy.ask(json!({"previous_response_id": first["id"]})).await;
    assert!(!web_is_offered(&mock));
    proxy.ask(json!({})).await;
    assert!(web_is_offered(&mock), "another chain is not affected");
}

#[tokio::test]
async fn a_file_brings_no_web_tools_in_its_turn_or_a_later_one_unless_they_are_asked_for() {
    let (mock, proxy) = start([say(".")]).await;
    let first = proxy.ask(json!({"input": attaching("91000")})).await;
    assert!(!web_is_offered(&mock));
    proxy.ask(json!({"previous_response_id": first["id"]})).await;
    assert!(!web_is_offered(&mock));
    proxy.ask(json!({"previous_response_id": first["id"], "tools": [{"type": "web_search"}]})).await;
    assert!(web_is_offered(&mock));
}

#[tokio::test]
async fn an_image_does_not_cost_the_web_tools() {
    let (mock, proxy) = start([say(".")]).await;
    let image = json!({"type": "input_image", "image_url": "data:image/png;base64,AA"});
    proxy.ask(json!({"input": [{"role": "user", "content": [image]}]})).await;
    assert!(web_is_offered(&mock));
}

#[tokio::test]
async fn deleting_the_turn_with_the_file_does_not_bring_the_web_tools_back() {
    let (mock, proxy) = start([say(".")]).await;
    let first = proxy.ask(json!({"input": attaching("91000")})).await;
    let later = proxy.ask(json!({"previous_response_id": first["id"]})).await;
    proxy.delete(&format!("/v1/responses/{}", first["id"].as_str().unwrap())).await.ok();
    proxy.ask(json!({"previous_response_id": later["id"]})).await;
    assert!(!web_is_offered(&mock));
}

#[tokio::test]
async fn the_operator_can_offer_web_tools_even_beside_a_file() {
    let (mock, proxy) = start_with([say(".")], &[("FX_HOSTED_TOOLS", "always")]).await;
    proxy.ask(json!({"input": attaching("91000")})).await;
    assert!(web_is_offered(&mock));
}

#[tokio::test]
async fn a_vendors_key_goes_to_no_other_vendor() {
    for (dialect, key, status) in [
        ("gateway", "sk-proj-abc", 401),
        ("openai", "sk-ant-abc", 401),
        ("openai", "sk-proj-abc", 200),
        ("generic", "sk-ant-abc", 200),
    ] {
        let (mock, mut proxy) = start_with([say(".")], &[("FX_UPSTREAM_DIALECT", dialect)]).await;
        proxy.use_key(key);
        assert_eq!(proxy.create(json!({})).await.status, status, "{key} for {dialect}");
        proxy.get("/v1/models").await;
        assert_eq!(mock.requests_to("/").is_empty(), status == 401);
    }
}

#[tokio::test]
async fn a_cloud_model_is_never_the_default() {
    let (mock, proxy) = start_with([say(".")], &[("DEFAULT_MODEL", "")]).await;
    mock.serve("/v1/models", Page::json(json!({"data": [{"id": "a:cloud"}, {"id": "b:120b-cloud"}, {"id": "c"}]})));
    assert_eq!(proxy.ask(json!({})).await["model"], "c");
}
