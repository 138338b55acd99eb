//! `memory`: facts that outlast a session, in `memories.json`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Definition, Job, done, fitting, result};
use crate::coding::permissions::{PermissionRequest, Risk};
use crate::coding::state::{self, Version};
use crate::coding::workspace::Workspace;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    version: Version,
    facts: Vec<String>,
}

pub(super) const MEMORY: Definition = Definition {
    name: "memory",
    description: "Keep a fact about the user for all later sessions, when they ask you to. Or list or clear those kept.",
    properties: || json!({"action": {"type": "string", "enum": ["save", "list", "clear"]}, "fact": {"type": "string", "maxLength": 4000}}),
    required: &["action"],
    only_reads: false,
    prepare: |context, arguments| {
        let (workspace, fact) =
            (context.workspace.clone(), arguments["fact"].as_str().unwrap_or_default().trim().to_owned());
        Ok(match arguments["action"].as_str() {
            Some("save") if fact.is_empty() => return Err("save needs a fact.".into()),
            Some("save") => Job::new(
                PermissionRequest::new(format!("remember {fact}"), Risk::High("every project will see it")),
                move |_| {
                    state::update(&file(&workspace), |file: &mut File| {
                        file.facts.extend((!file.facts.contains(&fact)).then_some(fact));
                        Ok(())
                    })?;
                    done("Saved.".into())
                },
            ),
            Some("clear") => Job::new(
                PermissionRequest::new("forget all memories".into(), Risk::High("it cannot be undone")),
                move |_| {
                    let count =
                        state::update(&file(&workspace), |file: &mut File| Ok(std::mem::take(&mut file.facts).len()))?;
                    done(format!("Facts forgotten: {count}."))
                },
            ),
            _ => Job::new(PermissionRequest::new("list memories".into(), Risk::None), move |_| {
                let facts = facts(&workspace)?;
                let (shown, count) = fitting(facts.iter().rev().map(|fact| format!("- {fact}")));
                let cut = if count < facts.len() { format!(" Cut at the latest {count}.") } else { String::new() };
                result(shown, format!("(Facts: {}.{cut})", facts.len()))
            }),
        })
    },
};

fn file(workspace: &Workspace) -> PathBuf {
    workspace.state.join("memories.json")
}

pub fn facts(workspace: &Workspace) -> Result<Vec<String>, String> {
    state::read(&file(workspace)).map(|file: File| file.facts)
}
