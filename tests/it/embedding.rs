//! The library, as another program uses it.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use fx_proxy::embed::{
    self, Agent, Decision, Error, Event, Message, Model, ModelRequest, Tool, ToolCall, ToolDefinition,
};

use crate::assert_has;
use crate::support::*;

/// Calls `note` with the prompt as its arguments, then answers with every result so far.
struct Relay;

impl Model for Relay {
    async fn reply(&self, request: ModelRequest, reply: &mut embed::Reply<'_>) -> Result<(), Error> {
        reply.usage(10, 1);
        match request.messages.last() {
            Some(Message::User(prompt)) if prompt == "fail" => return Err("out of order".into()),
            Some(Message::User(prompt)) if !request.tools.is_empty() => {
                reply.keep(json!("signed"));
                reply.call(ToolCall::new("note", prompt));
                if prompt.contains("cut") {
                    reply.cut_short();
                }
                return Ok(());
            }
            _ => reply.text(&request.system),
        }
        for message in &request.messages {
            match message {
                Message::ToolResult { text, .. } => reply.text(&format!("|{text}")),
                Message::Assistant { calls, kept, .. } if !calls.is_empty() => assert_eq!(kept, &["signed"]),
                _ => {}
            }
        }
        Ok(())
    }

    fn context_window(&self) -> Option<u64> {
        Some(4000)
    }
}

struct Note;

impl Tool for Note {
    fn definition(&self) -> ToolDefinition {
        ToolDefinition::new(
            "note",
            "",
            json!({"required": ["n"], "properties": {"n": {"type": "integer", "minimum": 0}}}),
        )
    }

    async fn call(&self, arguments: Value) -> Result<String, Error> {
        Ok(format!("noted {}", arguments["n"]))
    }
}

#[tokio::test]
async fn an_agent_answers_with_its_own_model_instructions_and_tool() {
    let answer = trusting_agent().instructions("Rule").ask(r#"{"n": 1}"#, |_| {}).await.unwrap();
    assert_eq!((&*answer.text, answer.is_complete), ("Rule|noted 1", true));
    assert_eq!((answer.input_tokens, answer.output_tokens), (20, 2));
}

#[tokio::test]
async fn approval_is_asked_between_the_events_that_start_and_end_a_call() {
    let log = Arc::new(Mutex::new(Vec::new()));
    let asked = log.clone();
    let mut agent = Agent::new(Relay).tool(Note).approval(move |question| {
        asked.lock().unwrap().push(format!("ask {}", question.tool));
        std::future::ready(Decision::Allow)
    });
    let observer = |event: Event| match event {
        Event::ToolStarted { name, arguments, .. } => log.lock().unwrap().push(format!("start {name} {arguments}")),
        Event::ToolFinished { result, error, .. } => log.lock().unwrap().push(format!("end {result} {error:?}")),
        _ => {}
    };
    agent.ask(r#"{"n": 1}"#, observer).await.unwrap();
    assert_eq!(*log.lock().unwrap(), [r#"start note {"n":1}"#, "ask note", "end noted 1 None"]);
}

#[tokio::test]
async fn a_models_error_is_returned_and_earlier_turns_are_kept() {
    let mut agent = trusting_agent();
    agent.ask(r#"{"n": 1}"#, |_| {}).await.unwrap();
    assert_eq!(agent.ask("fail", |_| {}).await.unwrap_err().to_string(), "out of order");
    assert_has!(agent.ask("{}", |_| {}).await.unwrap().text, "|noted 1|Error: Invalid arguments");
}

#[tokio::test]
async fn the_model_is_told_why_a_call_was_refused() {
    let mut agent = Agent::new(Relay).tool(Note).approval(|question| {
        let is_small = question.arguments["n"] == 1;
        std::future::ready(if is_small { Decision::Allow } else { Decision::Refuse("Too many.".into()) })
    });
    agent.ask(r#"{"n": 1}"#, |_| {}).await.unwrap();
    let answer = agent.ask(r#"{"n": 2}"#, |_| {}).await.unwrap();
    assert_has!(answer.text, "|noted 1|Error: The user refused this call. Too many.");
}

#[tokio::test]
async fn a_turn_can_be_given_to_another_task() {
    let mut agent = trusting_agent();
    let turn = tokio::spawn(async move { agent.ask(r#"{"n": 2}"#, |_| {}).await });
    assert_has!(turn.await.unwrap().unwrap().text, "noted 2");
}

#[tokio::test]
async fn with_no_approver_a_tool_is_not_called() {
    assert_has!(Agent::new(Relay).tool(Note).ask(r#"{"n": 1}"#, |_| {}).await.unwrap().text, "nobody to ask");
}

#[tokio::test]
async fn an_answer_at_the_step_limit_is_not_complete() {
    assert!(
        !Agent::new(Relay).instructions("Rule").tool(Note).max_steps(1).ask("{}", |_| {}).await.unwrap().is_complete
    );
}

fn trusting_agent() -> Agent {
    Agent::new(Relay).tool(Note).approval(|_| std::future::ready(Decision::Allow))
}

#[tokio::test]
async fn a_tool_gets_the_arguments_that_the_model_wrote_or_is_not_called() {
    let mut agent = trusting_agent();
    assert_has!(agent.ask(r#"{"n": 1234567890123456789}"#, |_| {}).await.unwrap().text, "noted 1234567890123456789");
    for unfit in [r#"{"n": -5}"#, r#"{"n": 2.7}"#] {
        assert_has!(trusting_agent().ask(unfit, |_| {}).await.unwrap().text, "Invalid arguments");
    }
}

#[tokio::test]
async fn a_call_in_a_reply_that_was_cut_short_is_not_run() {
    let mut agent = trusting_agent();
    let cut = agent.ask(r#"{"n": 1, "cut": 1}"#, |event| panic!("{event:?}")).await.unwrap();
    assert!(!cut.is_complete);
}

#[tokio::test]
async fn old_turns_make_room_in_the_window_and_the_last_step_asks_for_the_answer() {
    let mut agent = trusting_agent();
    agent.ask(&json!({"n": 1, "long": "word ".repeat(1500)}).to_string(), |_| {}).await.unwrap();
    let answer = agent.max_steps(2).ask(r#"{"n": 2}"#, |_| {}).await.unwrap();
    assert!(answer.text.starts_with("|noted 2\n\n") && !answer.is_complete, "{}", answer.text);
}

#[tokio::test]
async fn the_router_answers_under_a_prefix_and_trusts_only_a_caller_whose_address_it_knows() {
    let mock = MockServer::start().await;
    mock.script([say("Six.")]);
    let data = tempfile::tempdir().unwrap();
    let settings = [
        ("FX_DATA_DIR", data.path().to_str().unwrap()),
        ("FX_GATEWAY_BASE_URL", &*mock.url),
        ("FX_DATABASE_URL", "none"),
        ("DEFAULT_MODEL", "m"),
    ];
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
        let reply = HttpReply::send(request.json(&json!({"input": "When?"}))).await;
        assert_eq!(
            (reply.status, reply.body["output_text"] == "Six."),
            (if knows_addresses { 200 } else { 401 }, knows_addresses)
        );
    }
}

#[tokio::test]
async fn the_server_can_be_embedded() {
    let mock = MockServer::start().await;
    mock.script([say("Six.")]);
    let data = tempfile::tempdir().unwrap();
    let variables = [
        ("FX_DATA_DIR", data.path().to_str().unwrap()),
        ("FX_LISTEN", "127.0.0.1:0"),
        ("FX_GATEWAY_BASE_URL", &mock.url),
        ("FX_DATABASE_URL", "none"),
    ];
    let server = fx_proxy::Server::bind(&fx_proxy::Config::from_variables(variables).unwrap()).await.unwrap();
    let request = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
        .post(format!("http://{}/v1/responses", server.address()));
    let mut answer = Value::Null;
    server.run(async { answer = HttpReply::send(request.json(&json!({"model": "m", "input": "?"}))).await.ok() }).await;
    assert_eq!(answer["output_text"], "Six.");
}
