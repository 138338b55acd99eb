//! An agent with a model, a tool, an approval prompt and an observer of its own: `cargo run --example agent`.

use std::sync::atomic::{AtomicI64, Ordering};

use fx_proxy::embed::{
    Agent, Decision, Error, Event, Message, Model, ModelRequest, Question, Reply, Tool, ToolCall, ToolDefinition,
};
use serde_json::{Value, json};

/// A real one would send the request to a language model. This one adds the prompt's last word to the tally.
struct Clerk;

impl Model for Clerk {
    async fn reply(&self, request: ModelRequest, reply: &mut Reply<'_>) -> Result<(), Error> {
        match request.messages.last() {
            Some(Message::User(prompt)) => {
                let amount: i64 = prompt.rsplit(' ').next().unwrap_or_default().parse()?;
                reply.call(ToolCall::new("add", json!({"amount": amount}).to_string()));
            }
            Some(Message::ToolResult { text, .. }) => reply.text(text),
            _ => return Err("there is nothing to reply to".into()),
        }
        Ok(())
    }
}

#[derive(Default)]
struct Tally(AtomicI64);

impl Tool for Tally {
    fn definition(&self) -> ToolDefinition {
        let schema = json!({"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]});
        ToolDefinition::new("add", "Add to the tally.", schema)
    }

    async fn call(&self, arguments: Value) -> Result<String, Error> {
        let amount = arguments["amount"].as_i64().ok_or("the amount is too large")?;
        Ok(format!("The tally is {}.", self.0.fetch_add(amount, Ordering::Relaxed) + amount))
    }
}

async fn confirm(question: Question) -> Decision {
    eprint!("Allow {} {}? [y, or why not] ", question.tool, question.arguments);
    match tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await {
        Ok(Some(Ok(line))) if line.trim() == "y" => Decision::Allow,
        Ok(Some(Ok(reason))) => Decision::Refuse(reason),
        _ => Decision::Refuse(String::new()),
    }
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let mut agent = Agent::new(Clerk).instructions("Keep the tally.").tool(Tally::default()).approval(confirm);
    let observer = |event: Event| {
        if let Event::ToolFinished { call, error, .. } = event {
            eprintln!("{}: {}", call.name, error.unwrap_or("done"));
        }
    };
    for prompt in ["Add 2", "Add 40"] {
        eprintln!("{}", agent.ask(prompt, observer).await?.text);
    }
    Ok(())
}
