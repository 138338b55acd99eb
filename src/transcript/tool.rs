//! Tools as they are declared. A conversation can load a client's tools, so their JSON is part of the database format.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A tool as the model sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolDeclaration {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

impl ToolDeclaration {
    /// A name that every upstream accepts, and that is the same on every turn.
    pub fn flat_name(namespace: Option<&str>, name: &str) -> String {
        let joined = namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}__{name}"));
        let plain = joined.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-', "_");
        if plain == joined && plain.len() <= 64 {
            return plain;
        }
        format!("{}_{}", &plain[plain.len().saturating_sub(55)..], &crate::util::ids::digest(&joined)[..8])
    }
}

/// A tool that the client runs. Whatever its kind, the model is offered it as a function.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClientTool {
    pub declaration: ToolDeclaration,
    pub kind: ClientToolKind,
    /// These two are what the client calls it.
    pub name: String,
    pub namespace: Option<String>,
    /// A call whose arguments do not fit the schema never reaches the client.
    pub is_strict: bool,
    /// The model is not told of it until a tool search has found it.
    pub is_deferred: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClientToolKind {
    Function,
    Custom,
    Shell,
    LocalShell,
    ApplyPatch,
    ToolSearch,
}

impl ClientTool {
    pub fn new(
        kind: ClientToolKind,
        namespace: Option<&str>,
        name: &str,
        description: String,
        parameters: Value,
    ) -> Self {
        Self {
            declaration: ToolDeclaration { name: ToolDeclaration::flat_name(namespace, name), description, parameters },
            kind,
            name: name.to_owned(),
            namespace: namespace.map(str::to_owned),
            is_strict: false,
            is_deferred: false,
        }
    }

    /// The name that the model is given.
    pub fn flat_name(&self) -> &str {
        &self.declaration.name
    }
}
