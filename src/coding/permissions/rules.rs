//! `permissions.json`: what the user has allowed or refused for good. A rule holds for one workspace.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::coding::state::{self, Version};
use crate::coding::workspace::Workspace;
use crate::util::ids;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    #[serde(alias = "Allow", alias = "ALLOW")]
    Allow,
    #[serde(alias = "Deny", alias = "DENY")]
    Deny,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub decision: Decision,
    workspace: String,
    pub action: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    version: Version,
    rules: Vec<Rule>,
}

pub struct Rules {
    file: PathBuf,
    workspace: String,
}

impl Rules {
    pub fn of(workspace: &Workspace) -> Self {
        Self { file: workspace.state.join("permissions.json"), workspace: workspace.root.display().to_string() }
    }

    /// They are read anew each time, since another agent may have revoked one.
    pub fn list(&self) -> Result<Vec<Rule>, String> {
        let mut rules = state::read::<File>(&self.file)?.rules;
        rules.retain(|rule| rule.workspace == self.workspace);
        Ok(rules)
    }

    pub(super) fn decision(&self, request: &super::PermissionRequest) -> Result<Option<Decision>, String> {
        let applies = |rule: &&Rule| {
            rule.action == request.action
                || request.wider.as_ref() == Some(&rule.action)
                || rule.decision == Decision::Deny && request.implies.contains(&rule.action)
        };
        let rules = self.list()?;
        Ok(rules.iter().filter(applies).map(|rule| rule.decision).max_by_key(|decision| *decision == Decision::Deny))
    }

    pub(super) fn save(&self, action: &str, decision: Decision) -> Result<(), String> {
        let id = ids::digest(format!("{}\0{action}", self.workspace))[..10].to_owned();
        state::update(&self.file, |file: &mut File| {
            file.rules.retain(|rule| rule.id != id);
            file.rules.push(Rule { id, decision, workspace: self.workspace.clone(), action: action.to_owned() });
            Ok(())
        })
    }

    pub fn revoke(&self, id: &str) -> Result<Rule, String> {
        state::update(&self.file, |file: &mut File| {
            let at = file.rules.iter().position(|rule| rule.id.eq_ignore_ascii_case(id));
            Ok(file.rules.remove(at.ok_or_else(|| format!("No rule has the id '{id}'."))?))
        })
    }
}
