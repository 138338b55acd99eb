//! Requests as people send them, good and bad.

use http::Method;

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn every_refusal_names_its_field() {
    let (mock, proxy) = start([]).await;
    let user = |part: Value| json!({"input": [{"role": "user", "content": [part]}]});
    let cases = [
        (json!({"input": null}), "input"),
        (json!({"input": [{"role": "wizard", "content": "x"}]}), "input[0].role"),
        (json!({"input": [{"type": "function_call_output", "call_id": "lost", "output": ""}]}), "input"),
        (json!({"input": [{"type": "computer_call"}]}), "input[0]"),
        (user(json!({"type": "input_image", "image_url": "file:///etc/passwd"})), "input[0].content[0].image_url"),
        (user(json!({"type": "input_file", "file_id": 1})), "input[0].content[0].file_id"),
        (user(json!({"type": "input_file", "file_data": "AAAAAAAA"})), "input[0].content[0]"),
        (json!({"temperature": 3}), "temperature"),
        (json!({"reasoning": {"effort": "huge"}}), "reasoning.effort"),
        (json!({"metadata": {"n": 1}}), "metadata"),
        (json!({"prompt": {"id": "p"}}), "prompt"),
        (json!({"tools": [{"type": "code_interpreter"}]}), "tools[0].type"),
        (
            json!({"tools": [{"type": "web_search", "filters": {"allowed_domains": ["a b"]}}]}),
            "tools[0].filters.allowed_domains[0]",
        ),
        (json!({"tool_choice": {"type": "function", "name": "absent"}}), "tool_choice"),
        (json!({"text": {"format": {"type": "json_schema", "schema": {"type": 7}}}}), "text.format.schema"),
    ];
    for (body, param) in cases {
        assert_eq!(proxy.create(body).await.error(400)["param"], param);
    }
    assert!(mock.model_requests().is_empty());
}

#[tokio::test]
async fn an_unknown_route_method_or_protocol_gets_an_error_envelope() {
    let (mock, proxy) = start([]).await;
    proxy.get("/v1/nothing").await.error(404);
    proxy.get("/v1/responses/%00").await.error(404);
    proxy.delete("/v1/models").await.error(405);
    proxy.get("/v1/responses").await.error(405);
    assert!(mock.model_requests().is_empty());
}

#[tokio::test]
async fn encodings_nulls_and_unknown_fields_change_nothing() {
    let (_mock, proxy) = start([say("Six.")]).await;
    let body =
        json!({"input": [{"role": " User", "content": "é?"}], "model": " ", "tools": null, "future": 1}).to_string();
    let utf16: Vec<u8> = format!("\u{feff}{body}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (path, bytes) in [("/responses", format!("\u{feff}{body}\r\n").into_bytes()), ("/v1/responses/", utf16)] {
        assert_eq!(HttpReply::send(proxy.request(Method::POST, path).body(bytes)).await.ok()["output_text"], "Six.");
    }
}

#[tokio::test]
async fn settings_and_roles_reach_the_model() {
    let (mock, proxy) = start_with([say(".")], &[("FX_INSTRUCTIONS", "Operator.")]).await;
    let input = json!([{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}, {"role": "developer", "content": "Developer."}, {"role": "user", "content": "c"}]);
    proxy.ask(json!({"input": input, "instructions": "Caller.", "top_p": 0.5, "reasoning": {"effort": "low"}, "provider": {"order": ["x"]}})).await;
    let sent = mock.last_model_request();
    assert_eq!(pluck(as_list(&sent["messages"]), "/role"), ["system", "user", "assistant", "user"]);
    assert_has!(sent["messages"][0]["content"].as_str().unwrap(), "Operator.\n\nCaller.\n\nDeveloper.");
    assert_eq!(
        [&sent["top_p"], &sent["reasoning_effort"], &sent["provider"]["order"][0], &sent["temperature"]],
        [&json!(0.5), &json!("low"), &json!("x"), &Value::Null]
    );
}

#[tokio::test]
async fn files_are_read_to_text_and_images_passed_on() {
    let (mock, proxy) = start([say(".")]).await;
    let url = mock.serve("/a.pdf", Page::new("application/pdf", pdf("Slack water at noon")));
    let content = json!([
        {"type": "input_file", "file_url": url},
        {"type": "input_file", "filename": "n.txt", "file_data": "data:text/plain;base64,TmVh\ncCB0aWRl"},
        {"type": "input_image", "image_url": "data:image/png;base64,AA=="},
    ]);
    proxy.ask(json!({"input": [{"role": "user", "content": content}]})).await;
    assert_has!(mock.last_model_request()["messages"][0], "Slack water at noon", "Neap tide", "data:image/png");
}

#[tokio::test]
async fn a_field_that_would_change_the_answer_is_honoured_or_refused_on_both_apis() {
    let (mock, proxy) = start([say(".")]).await;
    let messages = json!([{"role": "user", "content": "?"}]);
    for (route, question) in [("/v1/responses", "input"), ("/v1/chat/completions", "messages")] {
        let send = |mut body: Value| {
            body[question] = messages.clone();
            proxy.post(route, body)
        };
        send(json!({"max_tokens": 900, "stop": "END", "seed": 7, "top_k": 5, "reasoning": {"effort": "low"},
                    "chat_template_kwargs": {"enable_thinking": false},
                    "n": 1, "logit_bias": {}, "verbosity": "low", "text": {"verbosity": "low"}}))
        .await
        .ok();
        let sent = mock.last_model_request();
        assert_eq!(
            ["max_tokens", "stop", "seed", "top_k", "reasoning_effort", "chat_template_kwargs"]
                .map(|name| sent[name].clone()),
            [json!(900), json!(["END"]), json!(7), json!(5), json!("low"), json!({"enable_thinking": false})]
        );
        for (name, value) in [("n", json!(2)), ("guided_regex", json!("a+")), ("logit_bias", json!({"1": 5}))] {
            assert_eq!(send(json!({name: value})).await.error(400)["param"], name);
        }
    }
}

#[tokio::test]
async fn a_field_that_ollama_would_ignore_is_refused() {
    let (_mock, ollama) = start_with([say(".")], &[("FX_UPSTREAM_DIALECT", "ollama")]).await;
    assert_eq!(ollama.create(json!({"top_k": 5})).await.error(400)["param"], "top_k");
}
