use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::Error;
use crate::agent::{self, Activity, Output, ToolError, ToolSpec};
use crate::transcript::Part;
use crate::transcript::ToolDeclaration;

/// Something that the model can call.
pub trait Tool: Send + Sync + 'static {
    /// It is asked for once.
    fn definition(&self) -> ToolDefinition;

    /// True if a call changes nothing. It then needs no approval, runs beside others, and is not
    /// repeated with the same arguments until something has changed.
    fn only_reads(&self) -> bool {
        false
    }

    /// The arguments are as the model wrote them, and fit the schema. The model is shown the text,
    /// cut to 24,000 characters, or the error.
    fn call(&self, arguments: Value) -> impl Future<Output = Result<String, Error>> + Send;
}

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolDefinition {
    /// What the model calls it by.
    pub name: String,
    /// When and how to use it.
    pub description: String,
    /// A JSON Schema for an object.
    pub parameters: Value,
}

impl ToolDefinition {
    /// If `parameters` is no valid schema, every call fails and says why.
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }
}

struct Adapted<T>(T, ToolSpec);

pub(super) fn adapted(tool: impl Tool) -> Arc<dyn agent::Tool> {
    let ToolDefinition { name, description, parameters } = tool.definition();
    let spec = ToolSpec::local(ToolDeclaration { name, description, parameters }, tool.only_reads()).verbatim();
    Arc::new(Adapted(tool, spec))
}

#[async_trait]
impl<T: Tool> agent::Tool for Adapted<T> {
    fn spec(&self) -> &ToolSpec {
        &self.1
    }

    fn activity(&self, arguments: &Value) -> Activity {
        Activity::Local { tool: self.1.name().to_owned(), subject: arguments.to_string() }
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        Ok(vec![Part::Client(self.0.call(arguments).await?)].into())
    }
}
