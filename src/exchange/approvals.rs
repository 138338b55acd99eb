//! A client's answers to requests for approval.

use std::collections::{HashMap, HashSet};

use crate::agent::Approved;
use crate::failure::Failure;
use crate::responses::{Input, InputItem};
use crate::store::Record;
use crate::text;
use crate::transcript::{Entry, Part, ToolResult};

pub(super) struct Approvals<'k> {
    known: &'k HashMap<String, Record>,
    /// Requests whose call the input also shows as made: a client is replaying them.
    settled: HashSet<String>,
    pub granted: Vec<Approved>,
}

impl<'k> Approvals<'k> {
    pub fn new(known: &'k HashMap<String, Record>, items: &[InputItem]) -> Self {
        let settled = items
            .iter()
            .filter(|item| matches!(item.meaning, Input::Recalled(_)))
            .filter_map(|item| Some(item.wire["approval_request_id"].as_str()?.to_owned()));
        Self { known, settled: settled.collect(), granted: Vec::new() }
    }

    /// The entries of a request that is replayed. What the client sent with it is not believed.
    pub fn request(&self, id: Option<&String>) -> Vec<Entry> {
        id.filter(|id| !self.settled.contains(*id))
            .and_then(|id| self.known.get(id))
            .map(|record| record.entries.clone())
            .unwrap_or_default()
    }

    pub fn answer(
        &mut self,
        id: String,
        approve: bool,
        reason: Option<String>,
        param: &str,
    ) -> Result<Vec<Entry>, Failure> {
        if self.settled.contains(&id) {
            return Ok(Vec::new());
        }
        let asked = self.known.get(&id).and_then(|record| match (&record.entries[..], &record.binding) {
            ([Entry::Assistant(reply)], Some(binding)) => Some((reply.calls.first()?.clone(), binding.clone())),
            _ => None,
        });
        match (asked, approve) {
            (Some((call, binding)), true) => self.granted.push(Approved { id, call, binding }),
            (Some((call, _)), false) => {
                let reason = reason
                    .map(|reason| format!(" Their reason: {}", text::one_line(&reason, 1000)))
                    .unwrap_or_default();
                return Ok(vec![Entry::ToolResult(ToolResult::new(
                    call.id,
                    vec![Part::Note(format!("The user did not approve this call.{reason}"))],
                ))]);
            }
            (None, false) => {}
            (None, true) => {
                return Err(Failure::invalid(
                    format!("{param}.approval_request_id"),
                    format!("There is no approval request '{id}'."),
                ));
            }
        }
        Ok(Vec::new())
    }
}
