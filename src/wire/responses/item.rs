//! Output items as they are sent.

use serde::Serialize;
use serde_json::{Value, json};

use super::custom_tool;
use super::request::ClientTool;
use crate::agent::{Activity, Deferred, RemoteCall};
use crate::transcript::citations::Citation;
use crate::transcript::{Source, ToolResult};
use crate::wire::stores;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ItemStatus {
    InProgress,
    Completed,
    Incomplete,
    Failed,
}

#[derive(Serialize)]
pub struct Item {
    pub id: String,
    #[serde(flatten)]
    pub body: ItemBody,
    pub status: ItemStatus,
}

#[derive(Serialize)]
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
        results: Option<Vec<Value>>,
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

#[derive(Serialize)]
pub struct Callee {
    call_id: String,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
}

#[derive(Clone, Default, Serialize)]
#[serde(tag = "type", rename = "output_text")]
pub struct TextPart {
    pub text: String,
    pub annotations: Vec<Annotation>,
    logprobs: [(); 0],
}

#[derive(Clone, Default, Serialize)]
#[serde(tag = "type", rename = "summary_text")]
pub struct SummaryPart {
    pub text: String,
}

#[derive(Clone, Serialize)]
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

#[derive(Serialize)]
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
    pub fn of_deferred(Deferred { call, needs_approval }: &Deferred, tool: Option<&ClientTool>) -> (Self, String) {
        if let Some(RemoteCall { server, name, arguments, .. }) = needs_approval.clone() {
            return (Self::McpApprovalRequest { server_label: server, name, arguments }, String::new());
        }
        let callee = Callee {
            call_id: call.id.clone(),
            name: tool.map_or(&call.name, |tool| &tool.name).clone(),
            namespace: tool.and_then(|tool| tool.namespace.clone()),
        };
        if !tool.is_some_and(|tool| tool.is_custom) {
            return (Self::FunctionCall { callee, arguments: String::new() }, call.arguments.clone());
        }
        (Self::CustomToolCall { callee, input: String::new() }, custom_tool::input(&call.arguments))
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

pub fn passages(result: &ToolResult) -> Vec<Value> {
    let passage = |Source { url, title, text, path, score, file, .. }: &Source| {
        let mut passage = stores::origin(file.as_deref(), path.as_deref().unwrap_or_default(), url, title);
        (passage["score"], passage["text"]) = (score.unwrap_or(0.0).into(), text.as_str().into());
        passage
    };
    result.sources().map(passage).collect()
}
