//! A client's answers to our requests for approval of MCP calls.

use std::collections::HashSet;

use crate::agent::Approved;
use crate::transcript::{Entry, Part, Record, ToolResult};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::{InputItem, ItemKind};

pub struct Approvals {
    /// Requests whose call the input also shows as made. The client is only replaying those.
    already_run: HashSet<String>,
    answered: HashSet<String>,
    pub granted: Vec<Approved>,
}

impl Approvals {
    pub fn new(items: &[InputItem]) -> Self {
        let already_run = items.iter().filter_map(|item| match &item.kind {
            ItemKind::McpCall { approval_id, .. } => approval_id.clone(),
            _ => None,
        });
        Self { already_run: already_run.collect(), answered: HashSet::new(), granted: Vec::new() }
    }

    /// The entries for a replayed request for approval. They come from our own record, as a client could change the item.
    pub fn request(&self, ours: Option<&Record>) -> Vec<Entry> {
        ours.filter(|record| !self.already_run.contains(&record.id))
            .map(|record| record.entries.clone())
            .unwrap_or_default()
    }

    /// Takes in the answer to the request `id`. A refusal becomes the call's result.
    pub fn answer(
        &mut self,
        ours: Option<&Record>,
        id: String,
        approve: bool,
        reason: Option<String>,
        param: &str,
    ) -> Result<Vec<Entry>, Failure> {
        if self.already_run.contains(&id) {
            return Ok(Vec::new());
        }
        if !self.answered.insert(id.clone()) {
            return Err(Failure::invalid(param, format!("The request '{id}' is answered twice.")));
        }
        let asked = ours
            .filter(|record| record.id == id)
            .and_then(|record| record.client_call().cloned().zip(record.server_identity.clone()));
        match (asked, approve) {
            (Some((call, server_identity)), true) => self.granted.push(Approved { id, call, server_identity }),
            (Some((call, _)), false) => {
                let reason = reason.map(|reason| format!(" Their reason: {}", text::one_line(&reason, 1000)));
                let note = format!("The user did not approve this call.{}", reason.unwrap_or_default());
                return Ok(vec![Entry::ToolResult(ToolResult::new(call.id, vec![Part::Note(note)]))]);
            }
            (None, false) => {}
            (None, true) => {
                let message = format!("There is no approval request '{id}'.");
                return Err(Failure::invalid(format!("{param}.approval_request_id"), message));
            }
        }
        Ok(Vec::new())
    }
}

/// An approved call must be one that this conversation made.
pub fn check_calls_exist(transcript: &[Entry], approved: &[Approved]) -> Result<(), Failure> {
    let is_there = |approval: &&Approved| {
        transcript.iter().any(|entry| matches!(entry, Entry::Assistant(reply) if reply.calls.contains(&approval.call)))
    };
    approved.iter().find(|approval| !is_there(approval)).map_or(Ok(()), |approval| {
        Err(Failure::invalid(
            "input",
            format!(
                "The request '{}' is not in this conversation. Send previous_response_id, or the item itself.",
                approval.id
            ),
        ))
    })
}
