//! Answers that must fit a caller's JSON schema.

use crate::support::*;

fn format(schema: Value) -> Value {
    json!({"text": {"format": {"type": "json_schema", "name": "t", "strict": true, "schema": schema}}})
}

#[tokio::test]
async fn a_json_answer_is_researched_and_held_back_until_it_fits() {
    let (mock, proxy) =
        start([search("a"), say("At six [S1]."), say(r#"{"time": 6}"#), say("```json\n{\"time\": \"6 [S1]\"}\n```")])
            .await;
    let body = format(json!({"properties": {"time": {"type": "string"}}}));
    let response = proxy.stream(body).await;
    assert_eq!(pluck(output_items(&response, "message"), "/content/0/text"), [r#"{"time":"6"}"#]);
    assert_eq!(
        pluck(&mock.model_requests(), "/response_format/type"),
        [Value::Null, Value::Null, json!("json_schema"), json!("json_schema")]
    );
}

#[tokio::test]
async fn a_json_answer_that_never_fits_fails_with_no_output() {
    let (_mock, proxy) = start([say(r#"{"time": 6}"#)]).await;
    let body = format(json!({"properties": {"time": {"type": "string"}}}));
    let failed = proxy.stream(body).await;
    assert_eq!((&failed["status"], &failed["output"]), (&json!("failed"), &json!([])));
}

#[tokio::test]
async fn a_schema_cannot_refer_to_a_url_or_a_file() {
    let (mock, proxy) = start([say("{}")]).await;
    for target in [mock.serve("/schema", Page::json(json!({}))), "file:///etc/hostname".into()] {
        proxy.create(format(json!({"$ref": target}))).await.error(400);
    }
    assert!(mock.requests_to("/schema").is_empty());
}

#[tokio::test]
async fn a_schema_that_would_take_for_ever_to_check_is_an_error() {
    let (_mock, proxy) = start([say("{}")]).await;
    let doubling =
        |level: u32| (level.to_string(), json!({"allOf": vec![json!({"$ref": format!("#/$defs/{}", level + 1)}); 2]}));
    let levels: serde_json::Map<_, _> =
        (0..60).map(doubling).chain([("60".to_owned(), json!({"required": ["a"]}))]).collect();
    let reply = proxy.create(format(json!({"$ref": "#/$defs/0", "$defs": levels}))).await;
    assert!(matches!(reply.status, 400 | 502), "{}", reply.body);
}
