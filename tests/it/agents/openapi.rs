//! Real replies, checked against `/openapi.json`.

use super::*;

struct Described {
    proxy: Proxy,
    document: Value,
}

impl Described {
    async fn start(script: impl Into<Vec<Step>>) -> (MockServer, Self) {
        let (mock, proxy) = start(script).await;
        let mut document = proxy.get("/openapi.json").await.ok();
        assert_eq!(document["openapi"], "3.1.0");
        document["$schema"] = "https://json-schema.org/draft/2020-12/schema".into();
        (mock, Self { proxy, document })
    }

    /// `route` is a method and a path as the document spells it.
    fn schema(&self, route: &str, status: &str, media_type: &str) -> jsonschema::Validator {
        let (method, path) = route.split_once(' ').unwrap();
        let schema =
            &self.document["paths"][format!("/v1{path}")][method]["responses"][status]["content"][media_type]["schema"];
        assert!(schema.is_object(), "{route}");
        jsonschema::validator_for(&json!({"allOf": [schema], "components": self.document["components"]})).unwrap()
    }

    /// Sends a request with `id` in the route's path, and checks its reply.
    async fn call(&self, route: &str, id: &Value, body: Value) -> Value {
        let (method, path) = route.split_once(' ').unwrap();
        let path = format!("/v1{}", path.replace("{id}", id.as_str().unwrap_or_default()));
        let request = self.proxy.request(method.to_uppercase().parse().unwrap(), &path);
        let reply = HttpReply::send(if method == "post" { request.json(&body) } else { request }).await.ok();
        check(&self.schema(route, "200", "application/json"), &reply);
        reply
    }
}

#[track_caller]
fn check(schema: &jsonschema::Validator, value: &Value) {
    if let Err(error) = schema.validate(value) {
        panic!("at {}: {error}", error.instance_path());
    }
    assert!(!schema.is_valid(&json!({"object": "other", "type": "other"})));
}

#[tokio::test]
async fn responses_and_their_events_fit() {
    let (mock, api) = Described::start([]).await;
    let (events, frames) = (
        api.schema("post /responses", "200", "text/event-stream"),
        api.schema("get /responses", "101", "application/json"),
    );
    let thought =
        Step::Stream(vec![delta(json!({"reasoning_content": "Hm."})), text("At 06:42 [S1]."), finish("length")]);
    let mut hidden = function("weather", "Rain");
    hidden["defer_loading"] = true.into();
    for (script, body) in [
        (
            vec![search("tides"), fetch(&mock.url_of("/tides")), thought],
            json!({"include": ["fx.debug", "reasoning.encrypted_content"]}),
        ),
        (
            vec![call("tool_search", json!({"query": "rain"})), call("weather", json!({}))],
            json!({"tools": [{"type": "tool_search"}, hidden]}),
        ),
        (vec![call("shell", json!({"commands": ["ls"]}))], json!({"tools": [{"type": "shell"}]})),
        (vec![say("A summary.")], json!({"input": [user("Hello"), {"type": "compaction_trigger"}]})),
        (vec![Step::Stream(vec![text("half")])], json!({})),
    ] {
        mock.script(script);
        let stream = api.proxy.open_stream(body).await.read_to_end().await;
        stream.iter().for_each(|event| check(&events, event));
        let id = &check_stream(&stream)["id"];
        for route in ["get /responses/{id}", "get /responses/{id}/input_items", "delete /responses/{id}"] {
            api.call(route, id, Value::Null).await;
        }
    }
    let mut socket = api.proxy.open_socket().await.unwrap();
    for body in [json!({"stream_id": "a"}), json!({"input": 5})] {
        socket.send(body).await;
        socket.read_turn().await.iter().for_each(|frame| check(&frames, frame));
    }
    check(
        &api.schema("post /responses", "default", "application/json"),
        &api.proxy.create(json!({"input": 5})).await.body,
    );
}

#[tokio::test]
async fn our_own_fields_are_described() {
    let (_mock, api) = Described::start([search("tides"), say("At six [S1].")]).await;
    let mut response = api.call("post /responses", &Value::Null, json!({"input": "When?"})).await;
    response["fx"]["citations"][0]["support"] = 5.into();
    assert!(!api.schema("post /responses", "200", "application/json").is_valid(&response));
}

#[tokio::test]
async fn the_other_routes_fit() {
    let (mock, api) = Described::start([say("Six.")]).await;
    mock.serve("/v1/models", Page::json(json!({"data": [{"id": "acme/large"}]})));
    let (file, none) = (json!(api.proxy.upload(LEAVE).await), Value::Null);
    let store = api.call("post /vector_stores", &none, json!({"file_ids": [file]})).await["id"].take();
    api.proxy.settled(store.as_str().unwrap()).await;
    let conversation = api.call("post /conversations", &none, json!({"items": [user("Hello")]})).await["id"].take();
    let ask = json!({"model": "scripted", "input": "When?"});
    for (route, id, body) in [
        ("post /responses/compact", &none, &ask),
        ("post /responses/input_tokens", &none, &ask),
        ("post /chat/completions", &none, &json!({"messages": [user("When?")]})),
        ("get /conversations/{id}/items", &conversation, &none),
        ("get /files", &none, &none),
        ("get /vector_stores", &none, &none),
        ("get /vector_stores/{id}/files", &store, &none),
        ("post /vector_stores/{id}/search", &store, &json!({"query": "holiday"})),
        ("post /vector_stores/{id}/file_batches", &store, &json!({"file_ids": [file]})),
        ("delete /files/{id}", &file, &none),
        ("get /models", &none, &none),
        ("get /models/{id}", &json!("acme/large"), &none),
        ("get /insights/questions", &none, &none),
        ("get /insights/summary", &none, &none),
        ("get /usage", &none, &none),
        ("get /health", &none, &none),
        ("get /ready", &none, &none),
    ] {
        api.call(route, id, body.clone()).await;
    }
}
