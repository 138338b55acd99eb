//! The library, as another program uses it.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use fx_proxy::embed::{Agent, Error, Event, Message, Model, ModelRequest, Tool, ToolCall, ToolDefinition};

use crate::assert_has;
use crate::support::*;

/// Calls `note` with the prompt as its arguments, then answers with every result so far.
struct Relay;

impl Model for Relay {
    async fn reply(&self, request: ModelRequest, text: &mut (dyn FnMut(&str) + Send)) -> Result<Vec<ToolCall>, Error> {
        match request.messages.last() {
            Some(Message::User(prompt)) if prompt == "fail" => return Err("out of order".into()),
            Some(Message::User(prompt)) if !request.tools.is_empty() => return Ok(vec![ToolCall::new("note", prompt)]),
            _ => text(&request.system),
        }
        for message in &request.messages {
            if let Message::ToolResult { text: result, .. } = message {
                text(&format!("|{result}"));
            }
        }
        Ok(Vec::new())
    }
}

struct Note;

impl Tool for Note {
    fn definition(&self) -> ToolDefinition {
        ToolDefinition::new("note", "", json!({"type": "object", "required": ["n"]}))
    }

    async fn call(&self, arguments: Value) -> Result<String, Error> {
        Ok(format!("noted {}", arguments["n"]))
    }
}

#[tokio::test]
async fn an_agent_uses_its_own_model_tool_approval_and_observer() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let asked = log.clone();
    let mut agent = Agent::new(Relay).instructions("Rule").tool(Note).approval(move |name, arguments| {
        asked.lock().unwrap().push(format!("ask {name}"));
        std::future::ready(arguments["n"] == 1)
    });
    let observer = |event: Event| match event {
        Event::ToolStarted { name, .. } => log.lock().unwrap().push(format!("start {name}")),
        Event::ToolFinished { error, .. } => log.lock().unwrap().push(format!("end {error:?}")),
        _ => {}
    };
    let answer = agent.ask(r#"{"n": 1}"#, observer).await.unwrap();
    assert_eq!((&*answer.text, answer.is_complete), ("Rule|noted 1", true));
    assert_eq!(*log.lock().unwrap(), ["start note", "ask note", "end None"]);
    assert_eq!(agent.ask("fail", |_| {}).await.unwrap_err().to_string(), "out of order");
    agent.ask("{}", |_| {}).await.unwrap();
    // A turn can be given to another thread.
    let answer = tokio::spawn(async move { agent.ask(r#"{"n": 2}"#, |_| {}).await }).await.unwrap().unwrap();
    assert_has!(answer.text, "|noted 1|Error: Invalid arguments", "|Error: The user refused");

    let mut unattended = Agent::new(Relay).tool(Note);
    assert_has!(unattended.ask(r#"{"n": 1}"#, |_| {}).await.unwrap().text, "nobody to ask");
    assert!(!unattended.max_steps(1).ask("{}", |_| {}).await.unwrap().is_complete);
}

#[tokio::test]
async fn the_router_answers_under_a_prefix_and_trusts_only_a_caller_whose_address_it_knows() {
    let world = World::start().await;
    world.script([say("Six.")]);
    let settings = [("FX_GATEWAY_BASE_URL", &*world.url), ("FX_DATABASE_URL", "none"), ("DEFAULT_MODEL", "m")];
    let config = fx_proxy::Config::from_variables(settings).unwrap();
    let app = axum::Router::new().nest("/ai", fx_proxy::router(&config).await.unwrap());
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    for knows_addresses in [true, false] {
        let (listener, app) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), app.clone());
        let request = client.post(format!("http://{}/ai/v1/responses", listener.local_addr().unwrap()));
        match knows_addresses {
            true => tokio::spawn(
                axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).into_future(),
            ),
            false => tokio::spawn(axum::serve(listener, app).into_future()),
        };
        let reply = Reply::of(request.json(&json!({"input": "When?"}))).await;
        assert_eq!(
            (reply.status, reply.body["output_text"] == "Six."),
            (if knows_addresses { 200 } else { 401 }, knows_addresses)
        );
    }
}
