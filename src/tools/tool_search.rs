//! `tool_search`, with which the model finds the tools that a request has deferred.

use std::fmt::Write;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::agent::{Activity, Output, Tool, ToolError, ToolSpec};
use crate::document;
use crate::transcript::{Part, ToolDeclaration};
use crate::util::isolate::Workers;
use crate::util::text::{self, Language};

pub const NAME: &str = "tool_search";
const DESCRIPTION: &str =
    "Finds more tools, which you can then call. Use it whenever none of your tools fits the task.";
const MAX_FOUND: usize = 5;
const MAX_LISTED_GROUPS: usize = 30;
const MAX_LISTED_NAMES: usize = 60;

/// A namespace of functions, or an MCP server.
#[derive(Clone, Debug)]
pub struct ToolGroup {
    pub name: String,
    pub description: String,
}

pub struct DeferredTool {
    pub declaration: ToolDeclaration,
    /// These are what the client calls it.
    pub name: String,
    pub group: Option<ToolGroup>,
    pub is_custom: bool,
    pub is_strict: bool,
}

pub struct ToolSearch {
    spec: ToolSpec,
    tools: Vec<DeferredTool>,
    workers: Workers,
}

/// What the model is told of a search, whoever runs it, if the request does not say.
pub fn usual_declaration() -> ToolDeclaration {
    let query = json!({"type": "string", "description": "What the tool should do, or its name"});
    let parameters = json!({"type": "object", "properties": {"query": query}, "required": ["query"]});
    ToolDeclaration { name: NAME.into(), description: DESCRIPTION.into(), parameters }
}

/// The result of a search that found these tools, by the names that the model calls them.
pub fn found_note<'n>(names: impl Iterator<Item = &'n str>) -> String {
    match Vec::from_iter(names).join(", ") {
        names if names.is_empty() => "No tool was found.".into(),
        names => format!("You can now call: {names}."),
    }
}

impl ToolSearch {
    /// The model is told of the groups, so that it knows what there is to find, but not of their tools.
    pub fn new(tools: Vec<DeferredTool>, workers: Workers) -> Self {
        let mut declaration = usual_declaration();
        let mut groups: Vec<_> = tools.iter().filter_map(|tool| tool.group.as_ref()).collect();
        groups.dedup_by_key(|group| &group.name);
        for (at, ToolGroup { name, description }) in groups.into_iter().take(MAX_LISTED_GROUPS).enumerate() {
            let heading = if at == 0 { " They include:" } else { "" };
            let _ = write!(declaration.description, "{heading}\n- {name} {}", text::one_line(description, 200));
        }
        Self { spec: ToolSpec::local(declaration, true), tools, workers }
    }
}

#[async_trait]
impl Tool for ToolSearch {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn activity(&self, arguments: &Value) -> Activity {
        Activity::ToolSearch { query: arguments["query"].as_str().unwrap_or_default().to_owned() }
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        let query = as_words(text::clip(arguments["query"].as_str().unwrap_or_default(), 400));
        let texts: Vec<_> = self.tools.iter().map(DeferredTool::text).collect();
        let scores = self.workers.in_thread(move || document::scores(&query, &texts, Language::ENGLISH)).await?;
        let mut found: Vec<_> = scores.into_iter().zip(&self.tools).filter(|(score, _)| *score > 0.0).collect();
        found.sort_by(|(own, _), (other, _)| other.total_cmp(own));
        let found: Vec<_> = found.into_iter().take(MAX_FOUND).map(|(_, tool)| tool).collect();

        let mut note = found_note(found.iter().map(|tool| tool.declaration.name.as_str()));
        if found.is_empty() {
            let names = self.tools.iter().take(MAX_LISTED_NAMES).map(|tool| tool.declaration.name.as_str());
            let _ = write!(
                note,
                " Search in other words, or for one of these names: {}.",
                Vec::from_iter(names).join(", ")
            );
        }
        Ok(Output {
            found_tools: found.iter().map(|tool| tool.declaration.name.clone()).collect(),
            facts: Some(found.iter().map(|tool| tool.definition()).collect()),
            ..vec![Part::Note(note)].into()
        })
    }
}

impl DeferredTool {
    /// What it is found by.
    fn text(&self) -> String {
        let ToolDeclaration { name, description, parameters } = &self.declaration;
        let arguments = parameters["properties"].as_object().into_iter().flat_map(|all| all.keys().map(String::as_str));
        let group = self.group.as_ref().map_or("", |group| text::clip(&group.description, 200));
        let parts = [name, &self.name, text::clip(description, 2000), group].into_iter().chain(arguments.take(50));
        as_words(&Vec::from_iter(parts).join(" "))
    }

    /// As a request would declare it.
    fn definition(&self) -> Value {
        let (name, ToolDeclaration { description, parameters, .. }) = (&self.name, &self.declaration);
        let tool = match self.is_custom {
            true => json!({"type": "custom", "name": name, "description": description, "defer_loading": true}),
            false => json!({"type": "function", "name": name, "description": description, "parameters": parameters,
                "strict": self.is_strict, "defer_loading": true}),
        };
        match &self.group {
            Some(ToolGroup { name, description }) => {
                json!({"type": "namespace", "name": name, "description": description, "tools": [tool]})
            }
            None => tool,
        }
    }
}

/// `list_orders` and `listOrders` both become two words.
fn as_words(text: &str) -> String {
    let (mut words, mut before) = (String::with_capacity(text.len()), ' ');
    for letter in text.chars() {
        words.extend((letter.is_uppercase() && before.is_lowercase()).then_some(' '));
        words.push(if matches!(letter, '_' | '-') { ' ' } else { letter });
        before = letter;
    }
    words
}
