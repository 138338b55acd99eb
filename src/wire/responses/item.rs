//! Output items as they are sent.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{custom_tool, native_tools};
use crate::agent::{Activity, Deferred, RemoteCall};
use crate::transcript::citations::Citation;
use crate::transcript::{ClientToolKind, Source, ToolResult};
use crate::util::json;
use crate::wire::schema::Tag;
use crate::wire::stores;

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemStatus {
    InProgress,
    Completed,
    Incomplete,
    Failed,
}

#[derive(Serialize, JsonSchema)]
pub struct Item {
    pub id: String,
    #[serde(flatten)]
    pub body: ItemBody,
    pub status: ItemStatus,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ItemBody {
    Message {
        role: &'static str,
        content: Vec<TextPart>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'static str>,
    },
    Reasoning {
        summary: Vec<SummaryPart>,
        #[serde(skip_serializing_if = "Option::is_none")]
        encrypted_content: Option<String>,
    },
    WebSearchCall {
        action: Action,
    },
    FileSearchCall {
        queries: [String; 1],
        results: Option<Vec<Passage>>,
    },
    FunctionCall {
        #[serde(flatten)]
        callee: Callee,
        arguments: String,
    },
    CustomToolCall {
        #[serde(flatten)]
        callee: Callee,
        input: String,
    },
    ShellCall {
        call_id: String,
        action: Value,
        environment: (),
    },
    LocalShellCall {
        call_id: String,
        action: Value,
    },
    ApplyPatchCall {
        call_id: String,
        operation: Value,
    },
    ToolSearchCall {
        /// Only a search that the client runs has one.
        call_id: Option<String>,
        execution: &'static str,
        arguments: Value,
    },
    ToolSearchOutput {
        call_id: (),
        execution: &'static str,
        tools: Value,
    },
    Compaction {
        encrypted_content: String,
    },
    McpListTools {
        server_label: String,
        tools: Vec<Value>,
        error: Option<String>,
    },
    McpApprovalRequest {
        server_label: String,
        name: String,
        arguments: String,
    },
    McpCall {
        server_label: String,
        name: String,
        arguments: String,
        approval_request_id: Option<String>,
        output: Option<String>,
        error: Option<Value>,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct Callee {
    call_id: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
}

#[derive(Clone, Default, Serialize, JsonSchema)]
#[serde(tag = "type", rename = "output_text")]
#[schemars(!tag, rename = "TextPart", transform = Tag("type", "output_text"))]
pub struct TextPart {
    pub text: String,
    pub annotations: Vec<Annotation>,
    logprobs: [(); 0],
}

#[derive(Clone, Default, Serialize, JsonSchema)]
#[serde(tag = "type", rename = "summary_text")]
#[schemars(!tag, rename = "SummaryPart", transform = Tag("type", "summary_text"))]
pub struct SummaryPart {
    pub text: String,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Annotation {
    UrlCitation { url: String, title: String, start_index: usize, end_index: usize },
    FileCitation { file_id: String, filename: String, index: usize },
}

impl From<Citation> for Annotation {
    fn from(Citation { url, title, file, span, .. }: Citation) -> Self {
        match file {
            Some(file) => Self::FileCitation { file_id: file.id.clone(), filename: file.name.clone(), index: span.end },
            None => Self::UrlCitation { url, title, start_index: span.start, end_index: span.end },
        }
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Action {
    Search {
        query: String,
        queries: [String; 1],
        #[serde(skip_serializing_if = "Option::is_none")]
        sources: Option<Vec<Value>>,
    },
    OpenPage {
        url: String,
    },
    FindInPage {
        url: String,
        pattern: String,
    },
}

impl ItemBody {
    pub fn id_prefix(&self) -> &'static str {
        match self {
            Self::Message { .. } => "msg",
            Self::Reasoning { .. } => "rs",
            Self::WebSearchCall { .. } => "ws",
            Self::FileSearchCall { .. } => "fs",
            Self::FunctionCall { .. } => "fc",
            Self::CustomToolCall { .. } => "ctc",
            Self::ShellCall { .. } => "sh",
            Self::LocalShellCall { .. } => "lsh",
            Self::ApplyPatchCall { .. } => "apc",
            Self::ToolSearchCall { .. } => "tsc",
            Self::ToolSearchOutput { .. } => "tso",
            Self::Compaction { .. } => "cmp",
            Self::McpListTools { .. } => "mcpl",
            Self::McpApprovalRequest { .. } => "mcpr",
            Self::McpCall { .. } => "mcp",
        }
    }

    pub fn of_activity(activity: Activity, has_file_search: bool) -> Self {
        let action = match activity {
            Activity::Remote(RemoteCall { server, name, arguments, approval, .. }) => {
                return Self::McpCall {
                    server_label: server,
                    name,
                    arguments,
                    approval_request_id: approval,
                    output: None,
                    error: None,
                };
            }
            Activity::ToolSearch { query } => {
                return Self::ToolSearchCall { call_id: None, execution: "server", arguments: json!({"query": query}) };
            }
            Activity::PassageSearch { query } if has_file_search => {
                return Self::FileSearchCall { queries: [query], results: None };
            }
            Activity::Search { query } | Activity::PassageSearch { query } | Activity::Local { subject: query, .. } => {
                Action::Search { queries: [query.clone()], query, sources: None }
            }
            Activity::OpenPage { url } => Action::OpenPage { url },
            Activity::FindInPage { url, pattern } => Action::FindInPage { url, pattern },
        };
        Self::WebSearchCall { action }
    }

    /// The item as it is announced, and the arguments or input that then follow.
    pub fn of_deferred(Deferred { call, tool, needs_approval }: &Deferred) -> (Self, String) {
        if let Some(RemoteCall { server, name, arguments, .. }) = needs_approval.clone() {
            return (Self::McpApprovalRequest { server_label: server, name, arguments }, String::new());
        }
        let (call_id, kind) = (call.id.clone(), tool.as_ref().map_or(ClientToolKind::Function, |tool| tool.kind));
        let callee = |call_id| Callee {
            call_id,
            name: tool.as_ref().map_or(&call.name, |tool| &tool.name).clone(),
            namespace: tool.as_ref().and_then(|tool| tool.namespace.clone()),
        };
        let action = || native_tools::action(kind, &call.arguments);
        let whole = match kind {
            ClientToolKind::Function => {
                return (
                    Self::FunctionCall { callee: callee(call_id), arguments: String::new() },
                    call.arguments.clone(),
                );
            }
            ClientToolKind::Custom => {
                return (
                    Self::CustomToolCall { callee: callee(call_id), input: String::new() },
                    custom_tool::input(&call.arguments),
                );
            }
            ClientToolKind::Shell => Self::ShellCall { call_id, action: action(), environment: () },
            ClientToolKind::LocalShell => Self::LocalShellCall { call_id, action: action() },
            ClientToolKind::ApplyPatch => Self::ApplyPatchCall { call_id, operation: action() },
            ClientToolKind::ToolSearch => {
                let arguments = json::parse(&call.arguments).unwrap_or_else(|_| json!({"query": call.arguments}));
                Self::ToolSearchCall { call_id: Some(call_id), execution: "client", arguments }
            }
        };
        (whole, String::new())
    }
}

/// A call's arguments as they will be when the client replays its item. Our record of it is found by them, and a
/// custom tool's bare input could not go back to the model at all.
pub fn replayed_arguments(kind: ClientToolKind, arguments: &str) -> Option<String> {
    match kind {
        ClientToolKind::Function | ClientToolKind::ToolSearch => None,
        ClientToolKind::Custom => Some(custom_tool::arguments(&custom_tool::input(arguments))),
        _ => Some(native_tools::arguments(kind, &native_tools::action(kind, arguments))),
    }
}

pub fn source_urls(result: &ToolResult) -> Vec<Value> {
    let mut distinct = std::collections::HashSet::new();
    result
        .sources()
        .filter(|source| distinct.insert(&source.url))
        .map(|source| json!({"type": "url", "url": source.url}))
        .collect()
}

#[derive(Serialize, JsonSchema)]
pub struct Passage {
    #[serde(flatten)]
    origin: stores::shapes::HitOrigin,
    score: f64,
    text: String,
}

pub fn passages(result: &ToolResult) -> Vec<Passage> {
    let passage = |Source { url, title, text, path, score, file, .. }: &Source| Passage {
        origin: stores::origin(file.as_deref(), path.as_deref().unwrap_or_default(), url, title),
        score: score.unwrap_or(0.0).into(),
        text: text.clone(),
    };
    result.sources().map(passage).collect()
}
