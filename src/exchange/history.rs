//! From a request's items and the turns before it to a transcript.

use http::StatusCode;

use super::Exchanges;
use super::approvals::Approvals;
use super::turn::Past;
use crate::access::Caller;
use crate::agent::Approved;
use crate::runs::{
    Ticket, {self},
};
use crate::store::{
    Record, {self},
};
use crate::transcript::{
    Content, Entry, Part, ToolResult, {self},
};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::responses::{Input, InputItem, Piece};

const MAX_FILES: usize = 50;
/// Input items are numbered apart from the output's.
const FIRST_INPUT_POSITION: usize = 0x10000;

pub(super) struct Resolved {
    pub records: Vec<Record>,
    pub approved: Vec<Approved>,
}

/// An approved call must be one that this conversation made.
pub(super) fn check_approved(transcript: &[Entry], approved: &[Approved]) -> Result<(), Failure> {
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

pub(super) fn transcript(mut entries: Vec<Entry>, input: &[Record]) -> Result<Vec<Entry>, Failure> {
    // A stored output whose call was deleted from its conversation is nobody's fault now.
    let mut calls = std::collections::HashSet::new();
    entries.retain(|entry| match entry {
        Entry::Assistant(reply) => {
            calls.extend(reply.calls.iter().map(|call| call.id.clone()));
            true
        }
        Entry::ToolResult(result) => calls.contains(&result.call_id),
        _ => true,
    });
    entries.extend(input.iter().flat_map(|record| record.entries.iter().cloned()));
    let entries = transcript::assemble(entries)
        .map_err(|orphan| Failure::invalid("input", text::one_line(&orphan.to_string(), 300)))?;
    if entries.is_empty() {
        return Err(Failure::invalid("input", "'input' holds no message."));
    }
    Ok(entries)
}

impl Exchanges {
    /// `turn` is the id of the turn that is about to be added.
    pub(super) async fn past(
        &self,
        caller: &Caller,
        turn: &str,
        previous: Option<String>,
        conversation: Option<String>,
    ) -> Result<Past, Failure> {
        let mut past = Past::default();
        if let Some(previous) = &previous {
            self.store_for(caller, "previous_response_id")?;
            let unknown = || {
                Failure::invalid("previous_response_id", format!("Previous response with id '{previous}' not found."))
                    .code("previous_response_not_found")
            };
            if self.find(caller, previous).await?.ok_or_else(unknown)?.is_running {
                return Err(Failure::new(StatusCode::CONFLICT, "The previous response is still running.")
                    .param("previous_response_id"));
            }
        }
        past.parent = previous;
        if let Some(conversation) = conversation {
            let (claim, head) = self.claim(caller, &conversation, turn).await?;
            (past.claim, past.parent) = (Some(claim), head);
        }
        if let Some(parent) = &past.parent {
            past.turns = self.store_for(caller, "previous_response_id")?.chain(parent, past.claim.is_some()).await?;
        }
        Ok(past)
    }

    /// Gives each item its entries. With `may_look_up`, replayed calls get back what the store has of them.
    pub(super) async fn resolve(
        &self,
        caller: &Caller,
        ticket: Option<&Ticket>,
        turn: &str,
        items: Vec<InputItem>,
        may_look_up: bool,
    ) -> Result<Resolved, Failure> {
        let (mut known, mut question) = (self.known(caller, &items, may_look_up).await?, Vec::new());
        let (mut records, mut files) = (Vec::with_capacity(items.len()), 0);
        let mut approvals = Approvals::new(&items);
        for (position, item) in items.into_iter().enumerate() {
            let id = store::item_id(item.id_prefix(), turn, FIRST_INPUT_POSITION + position);
            let InputItem { mut wire, id: given_id, meaning, param } = item;
            let kept = given_id.as_ref().and_then(|id| known.records.get(id));
            let entries = match meaning {
                Input::Entry(entry) => vec![entry],
                Input::User(pieces) => vec![Entry::User(self.read_pieces(caller, ticket, pieces, &mut files).await?)],
                Input::Output { call_id, pieces } => {
                    vec![tool_result(call_id, self.read_pieces(caller, ticket, pieces, &mut files).await?)]
                }
                Input::Call(call) => known.call(call, &question).await?,
                Input::Hosted(activity) => {
                    kept.map_or_else(|| runs::recall(&activity, None, position), |record| record.entries.clone())
                }
                Input::McpCall(activity) => {
                    runs::recall(&activity, wire["output"].as_str().or(wire["error"]["content"].as_str()), position)
                }
                Input::ApprovalRequest => approvals.request(kept),
                Input::ApprovalAnswer { request_id, approve, reason } => {
                    approvals.answer(known.records.get(&request_id), request_id, approve, reason, &param)?
                }
                Input::Reference => {
                    self.store_for(caller, "item_reference")?;
                    let unknown = || {
                        Failure::not_found(format!(
                            "Item with id '{}' not found. It may be from a response that was not stored.",
                            given_id.unwrap_or_default()
                        ))
                        .param(&param)
                    };
                    let record = kept.ok_or_else(unknown)?;
                    wire = record.item.as_ref().and_then(|item| serde_json::from_str(item.get()).ok()).unwrap_or(wire);
                    record.entries.clone()
                }
                Input::Sealed(_) | Input::Nothing => Vec::new(),
            };
            if let [Entry::User(content)] = &entries[..] {
                question.clone_from(content);
            }
            wire["id"] = id.as_str().into();
            let is_listed =
                !entries.is_empty() || wire["type"] == "reasoning" || wire["type"] == "mcp_approval_response";
            records.push(Record {
                id,
                item: serde_json::value::to_raw_value(&wire).ok().filter(|_| is_listed),
                entries,
                binding: None,
            });
        }
        runs::check_input(caller, records.iter().flat_map(|record| &record.entries))?;
        Ok(Resolved { records, approved: approvals.granted })
    }

    async fn read_pieces(
        &self,
        caller: &Caller,
        ticket: Option<&Ticket>,
        pieces: Vec<Piece>,
        files: &mut usize,
    ) -> Result<Vec<Content>, Failure> {
        let mut content = Vec::with_capacity(pieces.len());
        for piece in pieces {
            content.push(match piece {
                Piece::Content(content) => content,
                Piece::File(file) if *files == MAX_FILES => {
                    return Err(Failure::invalid(file.param, format!("A request can have {MAX_FILES} files.")));
                }
                Piece::File(file) => {
                    *files += 1;
                    Content::Text(
                        Box::pin(self.runs.read_file(caller, ticket.map(|ticket| ticket.model_name.as_str()), file))
                            .await?,
                    )
                }
            });
        }
        Ok(content)
    }
}

fn tool_result(call_id: String, content: Vec<Content>) -> Entry {
    let mut result = ToolResult::new(call_id, Vec::new());
    for piece in content {
        match piece {
            Content::Text(text) => result.parts.push(Part::Client(text)),
            image => result.images.push(image),
        }
    }
    Entry::ToolResult(result)
}
