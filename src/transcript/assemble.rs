//! Pieces of a conversation to a history that a strict upstream accepts.

use std::collections::{HashMap, HashSet};

use super::{Assistant, Entry, Part, ToolResult};
use crate::util::ids;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("No tool call was found for the output with call_id '{0}'.")]
pub struct OrphanResult(pub String);

/// Leaves out what has been compacted, joins the pieces of each reply, and puts exactly one result after each call,
/// in call order.
pub fn assemble(pieces: Vec<Entry>) -> Result<Vec<Entry>, OrphanResult> {
    let pieces = super::compaction::skip_compacted(pieces);
    let mut turns: Vec<Entry> = Vec::with_capacity(pieces.len());
    // Ids can repeat across a conversation, so a result belongs to the latest call that has its id.
    let mut places: HashMap<String, (usize, usize)> = HashMap::new();
    let mut results: HashMap<(usize, usize), ToolResult> = HashMap::new();
    let mut answered = false;
    for piece in pieces {
        match piece {
            Entry::ToolResult(result) => {
                let place = places.get(&result.call_id).ok_or_else(|| OrphanResult(result.call_id.clone()))?;
                results.insert(*place, result);
                answered = true;
            }
            Entry::Assistant(piece) => {
                if !matches!(turns.last(), Some(Entry::Assistant(open)) if continues(open, &piece, answered)) {
                    turns.push(Entry::Assistant(Assistant::default()));
                    answered = false;
                }
                let turn = turns.len() - 1;
                if let Some(Entry::Assistant(open)) = turns.last_mut() {
                    for (n, call) in piece.calls.iter().enumerate() {
                        places.insert(call.id.clone(), (turn, open.calls.len() + n));
                    }
                    join(open, piece);
                }
            }
            other => turns.push(other),
        }
    }

    let mut entries = Vec::with_capacity(turns.len() + results.len());
    for (turn, entry) in turns.into_iter().enumerate() {
        let Entry::Assistant(mut reply) = entry else {
            entries.push(entry);
            continue;
        };
        let mut taken = HashSet::new();
        let mut answers = Vec::with_capacity(reply.calls.len());
        for (n, call) in reply.calls.iter_mut().enumerate() {
            if !taken.insert(call.id.clone()) {
                call.id = ids::tool_call();
            }
            let missing = || ToolResult::new("", vec![Part::Note("This call was not run.".into())]);
            let result = results.remove(&(turn, n)).unwrap_or_else(missing);
            answers.push(Entry::ToolResult(ToolResult { call_id: call.id.clone(), ..result }));
        }
        if !reply.text.is_empty() || !reply.calls.is_empty() {
            entries.push(Entry::Assistant(reply));
            entries.append(&mut answers);
        }
    }
    Ok(entries)
}

fn continues(open: &Assistant, piece: &Assistant, answered: bool) -> bool {
    match (open.reply_id, piece.reply_id) {
        (Some(reply_id), Some(other)) => reply_id == other,
        _ => !answered,
    }
}

fn join(open: &mut Assistant, piece: Assistant) {
    if !open.text.is_empty() && !piece.text.is_empty() {
        open.text.push_str("\n\n");
    }
    open.text.push_str(&piece.text);
    open.calls.extend(piece.calls);
    open.reply_id = open.reply_id.or(piece.reply_id);
    if open.signed_reasoning.is_empty() {
        open.signed_reasoning = piece.signed_reasoning;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::transcript::ToolCall;

    fn call(reply_id: Option<u64>, id: &str) -> Entry {
        let calls = vec![ToolCall { id: id.into(), ..ToolCall::default() }];
        Entry::Assistant(Assistant { reply_id, calls, ..Assistant::default() })
    }

    fn result(id: &str) -> Entry {
        Entry::ToolResult(ToolResult::new(id, vec![Part::Client(id.into())]))
    }

    #[test]
    fn calls_of_one_step_are_one_reply_again() {
        let pieces = vec![call(Some(1), "a"), result("a"), call(Some(1), "b"), Entry::user("wait"), result("b")];
        let entries = assemble(pieces).unwrap();
        assert!(matches!(&entries[0], Entry::Assistant(reply) if reply.calls.len() == 2));
        assert_eq!(entries[1..], [result("a"), result("b"), Entry::user("wait")]);
    }

    #[test]
    fn an_output_without_its_call_is_named() {
        assert_eq!(assemble(vec![result("lost")]), Err(OrphanResult("lost".into())));
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn every_call_is_followed_by_its_one_result(script in prop::collection::vec((0..3u8, "[ab]", prop::option::of(0..2u64)), 0..12)) {
            let pieces = script.iter().map(|(kind, id, reply_id)| match kind {
                0 => call(*reply_id, id),
                1 => result(id),
                _ => Entry::user("x"),
            });
            let mut waiting = std::collections::VecDeque::new();
            for entry in assemble([call(None, "a"), call(None, "b")].into_iter().chain(pieces).collect()).unwrap() {
                match entry {
                    Entry::ToolResult(result) => prop_assert_eq!(waiting.pop_front(), Some(result.call_id)),
                    other => {
                        prop_assert!(waiting.is_empty());
                        if let Entry::Assistant(reply) = other {
                            waiting.extend(reply.calls.into_iter().map(|call| call.id));
                            prop_assert_eq!(waiting.iter().collect::<HashSet<_>>().len(), waiting.len());
                        }
                    }
                }
            }
            prop_assert!(waiting.is_empty());
        }
    }
}
