//! Stage 2: the transcript that the model will see, from the stored turns and the request's own items.

mod approvals;
mod earlier;
mod items;
mod recall;
mod replayed;

use std::sync::Arc;

pub use self::items::ItemResolver;
use super::admission::Admitted;
use super::attachments::Attachments;
use super::storage::{PendingTurn, SocketTurn, Storage};
use crate::agent::{Approved, Goal};
use crate::transcript::{self, ClientTool, Entry, Record};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::TurnInput;

pub struct History {
    pub transcript: Vec<Entry>,
    /// The client's tools that its items declare, oldest first.
    pub tools: Vec<Arc<ClientTool>>,
    /// The MCP calls that this request approves.
    pub approved: Vec<Approved>,
    /// A deleted turn may have held private text, which the later turns may repeat.
    pub has_deleted_turn: bool,
}

/// Also returns the turn to commit at the end, unless nothing of this request is stored. A `socket` then keeps it.
pub async fn load_history(
    storage: &Storage,
    attachments: &Attachments,
    admitted: &Admitted,
    input: TurnInput,
    socket: Option<&mut SocketTurn>,
) -> Result<(History, Option<Box<PendingTurn>>), Failure> {
    let Admitted { response_id, caller, model_name, is_stored, budget, goal, .. } = admitted;
    let chain = match (input.previous_response_id, input.conversation, socket.as_deref()) {
        (_, Some(id), _) => Box::pin(earlier::of_conversation(storage, admitted, &id)).await?,
        (Some(id), None, Some(socket)) => Box::pin(earlier::of_socket(storage, admitted, id, socket)).await?,
        (Some(id), None, None) => Box::pin(earlier::of_response(storage, admitted, id)).await?,
        (None, None, _) => Default::default(),
    };
    // What a compaction lacks is lost for good, so it looks for the sources of replayed calls though it stores nothing.
    let searches_store = *is_stored || matches!(goal, Goal::Compact | Goal::Count);
    let resolver = ItemResolver { storage, attachments, caller, budget, model_name: Some(model_name), searches_store };
    let (records, approved) = Box::pin(admitted.in_time(resolver.resolve(input.items, response_id))).await?;
    let transcript = assemble(chain.entries(), &records, *goal).map_err(|failure| failure.param(input.param))?;
    approvals::check_calls_exist(&transcript, &approved)?;

    let compacted = transcript.iter().filter_map(Entry::compaction).flat_map(|compaction| &compaction.tools);
    let tools =
        compacted.chain(chain.tools()).chain(records.iter().flat_map(|record| &record.tools)).cloned().collect();
    let history = History { transcript, tools, approved, has_deleted_turn: chain.has_deleted_turn() };
    if !is_stored && chain.lock.is_none() {
        if let Some(socket) = socket {
            socket.input = Some(records);
        }
        return Ok((history, None));
    }
    let mut turn = Box::new(storage.new_turn(caller, response_id.clone(), chain)?);
    turn.records.input = records;
    turn.is_response = *is_stored;
    turn.sender = admitted.sender.clone();
    turn.approvals = history.approved.iter().map(|approval| approval.id.clone()).collect();
    Ok((history, Some(turn)))
}

fn assemble(mut entries: Vec<Entry>, input: &[Record], goal: Goal) -> Result<Vec<Entry>, Failure> {
    entries.extend(input.iter().flat_map(|record| record.entries.iter().cloned()));
    match transcript::assemble(entries) {
        Err(orphan) => Err(Failure::invalid("input", text::one_line(&orphan.to_string(), 300))),
        Ok(entries) if entries.is_empty() && matches!(goal, Goal::Answer | Goal::Compact) => {
            Err(Failure::invalid("input", "'input' holds no message."))
        }
        Ok(entries) => Ok(entries),
    }
}
