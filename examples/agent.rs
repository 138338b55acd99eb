//! An agent with a model, a tool, an approval prompt and an observer of its own: `cargo run --example agent`.

use std::sync::atomic::{AtomicI64, Ordering};

use fx_proxy::embed::{Agent, Error, Event, Message, Model, ModelRequest, Tool, ToolCall, ToolDefinition};
use serde_json::{Value, json};

/// A real one would send the request to a language model. This one adds the prompt's last word to the tally.
struct Clerk;

impl Model for Clerk {
    async fn reply(&self, request: ModelRequest, text: &mut (dyn FnMut(&str) + Send)) -> Result<Vec<ToolCall>, Error> {
        match request.messages.last() {
            Some(Message::User(prompt)) => {
                Ok(vec![ToolCall::new("add", json!({"amount": prompt.split(' ').next_back()}).to_string())])
            }
            Some(Message::ToolResult { text: result, .. }) => {
                text(result);
                Ok(Vec::new())
            }
            _ => Err("there is nothing to reply to".into()),
        }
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

async fn confirm(tool: String, arguments: Value) -> bool {
    eprint!("Allow {tool} {arguments}? [y/n] ");
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
    matches!(line, Ok(Some(Ok(line))) if line.trim() == "y")
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let mut agent = Agent::new(Clerk).instructions("Keep the tally.").tool(Tally::default()).approval(confirm);
    let observer = |event: Event| {
        if let Event::ToolFinished { name, error, .. } = event {
            eprintln!("{name}: {}", error.unwrap_or("done"));
        }
    };
    for prompt in ["Add 2", "Add 40"] {
        eprintln!("{}", agent.ask(prompt, observer).await?.text);
    }
    Ok(())
}
