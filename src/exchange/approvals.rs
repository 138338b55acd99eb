//! A client's answers to requests for approval.

use std::collections::HashSet;

use crate::agent::Approved;
use crate::store::Record;
use crate::transcript::{Entry, Part, ToolResult};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::responses::{Input, InputItem};

pub(super) struct Approvals {
    /// Requests whose call the input also shows as made: a client is replaying them.
    settled: HashSet<String>,
    answered: HashSet<String>,
    pub granted: Vec<Approved>,
}

impl Approvals {
    pub fn new(items: &[InputItem]) -> Self {
        let settled = items
            .iter()
            .filter(|item| matches!(item.meaning, Input::McpCall(_)))
            .filter_map(|item| Some(item.wire["approval_request_id"].as_str()?.to_owned()));
        Self { settled: settled.collect(), answered: HashSet::new(), granted: Vec::new() }
    }

    /// The entries of a request that is replayed. What the client sent with it is not believed.
    pub fn request(&self, known: Option<&Record>) -> Vec<Entry> {
        known
            .filter(|record| !self.settled.contains(&record.id))
            .map(|record| record.entries.clone())
            .unwrap_or_default()
    }

    pub fn answer(
        &mut self,
        known: Option<&Record>,
        id: String,
        approve: bool,
        reason: Option<String>,
        param: &str,
    ) -> Result<Vec<Entry>, Failure> {
        if self.settled.contains(&id) {
            return Ok(Vec::new());
        }
        if !self.answered.insert(id.clone()) {
            return Err(Failure::invalid(param, format!("The request '{id}' is answered twice.")));
        }
        let asked = known
            .filter(|record| record.id == id)
            .and_then(|record| Some((super::known::clients_call(record)?.clone(), record.binding.clone()?)));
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
