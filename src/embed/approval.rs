use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::agent::{Gate, ToolSpec};
use crate::transcript::Entry;

/// A call that may change something, and waits for approval.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    /// The tool's name.
    pub tool: String,
    /// Exactly what the tool would get.
    pub arguments: Value,
}

/// The answer to a [`Question`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Decision {
    /// The call runs.
    Allow,
    /// It does not, and the model is told this reason, which may be empty.
    Refuse(String),
}

pub(super) type Prompt = Arc<dyn Fn(Question) -> BoxFuture<'static, Decision> + Send + Sync>;

pub(super) struct ApprovalGate(pub Option<Prompt>);

#[async_trait]
impl Gate for ApprovalGate {
    async fn permit(&self, tool: &ToolSpec, arguments: &Value, _: &[Entry]) -> Result<(), String> {
        if tool.only_reads {
            return Ok(());
        }
        let ask = self.0.as_ref().ok_or("This call needs approval, and there is nobody to ask.")?;
        // The observer hears what led up to the question before it is asked.
        tokio::task::yield_now().await;
        match ask(Question { tool: tool.name().to_owned(), arguments: arguments.clone() }).await {
            Decision::Allow => Ok(()),
            Decision::Refuse(reason) => Err(format!("The user refused this call. {reason}")),
        }
    }
}
