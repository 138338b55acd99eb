//! A transcript as one upstream may see it: with call ids that it accepts, and only its own signed reasoning.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::sync::LazyLock;

use serde_json::Value;
use serde_json::value::RawValue;

use super::dialect::CallIds;
use super::model::ModelInput;
use crate::transcript::{Assistant, Block, Content, Entry, Issuer, SignedReasoning};
use crate::util::{ids, json};

pub enum Turn<'a> {
    User(&'a [Content]),
    /// A user message that we wrote.
    Summary(String),
    Assistant(AssistantTurn<'a>),
    ToolResult {
        call_id: Cow<'a, str>,
        text: String,
        images: &'a [Content],
    },
}

pub struct AssistantTurn<'a> {
    pub text: &'a str,
    pub calls: Vec<Call<'a>>,
    pub signed: &'a SignedReasoning,
}

pub struct Call<'a> {
    pub id: Cow<'a, str>,
    /// The id that it has in the transcript.
    own_id: &'a str,
    pub name: &'a str,
    /// Always an object, as upstreams refuse a history with anything else.
    pub arguments: &'a RawValue,
    pub extra_content: Option<&'a Value>,
}

pub enum Piece<'a> {
    Reasoning(&'a Value),
    Text { text: &'a str, phase: Option<&'a str> },
    Call(Call<'a>),
}

static NO_REASONING: LazyLock<SignedReasoning> = LazyLock::new(SignedReasoning::default);
static NO_ARGUMENTS: LazyLock<Box<RawValue>> = LazyLock::new(|| json::to_raw(&serde_json::Map::new()));

/// The input's entries, less the instructions, which are part of the system message.
pub fn turns<'a>(input: &ModelInput<'a>, issuer: Option<&Issuer>, call_ids: CallIds) -> Vec<Turn<'a>> {
    let is_sent_back = sent_back(input.entries, issuer);
    let (mut taken, mut awaited) = (HashSet::new(), VecDeque::new());
    let mut turns = Vec::with_capacity(input.entries.len());
    for (at, entry) in input.entries.iter().enumerate() {
        turns.push(match entry {
            Entry::Instruction(_) => continue,
            Entry::User(content) => Turn::User(content),
            Entry::Compaction(compaction) => Turn::Summary(compaction.render()),
            Entry::Assistant(reply) => {
                let is_own = is_sent_back(at, reply);
                let calls = reply.calls.iter().map(|call| Call {
                    id: accepted_id(&call.id, call_ids, &mut taken),
                    own_id: &call.id,
                    name: &call.name,
                    arguments: object_in(&call.arguments).unwrap_or(&NO_ARGUMENTS),
                    extra_content: call.extra_content.as_ref().filter(|_| is_own),
                });
                let calls: Vec<_> = calls.collect();
                awaited = calls.iter().map(|call| (call.own_id, call.id.clone())).collect();
                let signed = if is_own { &reply.signed_reasoning } else { &NO_REASONING };
                Turn::Assistant(AssistantTurn { text: &reply.text, calls, signed })
            }
            Entry::ToolResult(result) => {
                let mut text = result.render();
                if let Some(note) = input.closing_note.filter(|_| at + 1 == input.entries.len()) {
                    text.extend(["\n\n", note]);
                }
                let call = awaited.iter().position(|(own, _)| *own == result.call_id).and_then(|at| awaited.remove(at));
                let call_id = call.map_or(Cow::Borrowed(result.call_id.as_str()), |(_, sent)| sent);
                Turn::ToolResult { call_id, text, images: &result.images }
            }
        });
    }
    turns
}

/// Whether a request with these entries gives the issuer anything back.
pub fn sends_back(entries: &[Entry], issuer: &Issuer) -> bool {
    let is_sent_back = sent_back(entries, Some(issuer));
    entries.iter().enumerate().any(|(at, entry)| {
        matches!(entry, Entry::Assistant(reply) if reply.signed_reasoning.has_content(&reply.calls) && is_sent_back(at, reply))
    })
}

/// A test of whether the reply at a position gets its signed reasoning.
fn sent_back(entries: &[Entry], issuer: Option<&Issuer>) -> impl Fn(usize, &Assistant) -> bool {
    let is_own = move |reply: &Assistant| {
        issuer.is_some_and(|issuer| {
            reply.signed_reasoning.issuer.as_ref().map_or(issuer.is_implied(), |own| own == issuer)
        })
    };
    let voids = |entry: &Entry| matches!(entry, Entry::Assistant(reply) if reply.signed_reasoning.voids_earlier && is_own(reply));
    let first = entries.iter().rposition(voids).unwrap_or(0);
    move |at, reply| at >= first && is_own(reply)
}

fn object_in(arguments: &str) -> Option<&RawValue> {
    serde_json::from_str::<&RawValue>(arguments).ok().filter(|json| json.get().starts_with('{'))
}

/// A stand-in is the same in every request, or the upstream's prompt cache would miss.
fn accepted_id<'a>(id: &'a str, rule: CallIds, taken: &mut HashSet<Cow<'a, str>>) -> Cow<'a, str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-';
    let fits = match rule {
        CallIds::Any => return id.into(),
        CallIds::Plain(longest) => (1..=longest).contains(&id.len()) && id.bytes().all(is_plain),
        CallIds::NineAlphanumerics => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
    };
    let mut accepted = Cow::Borrowed(id);
    let mut is_accepted = fits && taken.insert(accepted.clone());
    while !is_accepted {
        accepted = ids::digest(format!("{} {accepted}", taken.len()))[..9].to_owned().into();
        is_accepted = taken.insert(accepted.clone());
    }
    accepted
}

impl<'a> AssistantTurn<'a> {
    /// Its reasoning, text and calls in the order in which they came. The loop may have changed the text or dropped a
    /// call since then, so the text and the calls that it has now are all there, and no others.
    pub fn pieces(self) -> Vec<Piece<'a>> {
        let Self { mut text, mut calls, signed } = self;
        let last_text = signed.blocks.iter().rposition(|block| matches!(block, Block::Text { .. }));
        let mut pieces = Vec::new();
        for (at, block) in signed.blocks.iter().enumerate() {
            match block {
                Block::Reasoning(reasoning) => pieces.push(Piece::Reasoning(reasoning)),
                Block::Text { bytes, phase } => {
                    let end = if Some(at) == last_text { text.len() } else { text.floor_char_boundary(*bytes) };
                    pieces.push(Piece::Text { text: &text[..end], phase: phase.as_deref() });
                    text = &text[end..];
                }
                Block::Call { id } => {
                    let found = calls.iter().position(|call| call.own_id == id);
                    pieces.extend(found.map(|at| Piece::Call(calls.remove(at))));
                }
            }
        }
        pieces.push(Piece::Text { text, phase: None });
        pieces.extend(calls.into_iter().map(Piece::Call));
        // Upstreams refuse blank text, and reasoning that nothing follows.
        pieces.retain(|piece| !matches!(piece, Piece::Text { text, .. } if text.trim().is_empty()));
        while pieces.pop_if(|piece| matches!(piece, Piece::Reasoning(_))).is_some() {}
        pieces
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::transcript::{ToolCall, ToolResult};
    use crate::upstream::Sampling;

    fn reply(text: &str, ids: &[String], blocks: Vec<Block>) -> Entry {
        let calls = ids.iter().map(|id| ToolCall { id: id.clone(), ..ToolCall::default() }).collect();
        let signed_reasoning = SignedReasoning { blocks, ..SignedReasoning::default() };
        Entry::Assistant(Assistant { text: text.into(), calls, signed_reasoning, reply_id: None })
    }

    fn sent_ids(entries: &[Entry]) -> (Vec<String>, Vec<String>) {
        let (mut calls, mut results, options) = (Vec::new(), Vec::new(), Sampling::default());
        for turn in turns(&ModelInput::probe(entries, &options), None, CallIds::NineAlphanumerics) {
            match turn {
                Turn::Assistant(reply) => calls.extend(reply.calls.iter().map(|call| call.id.to_string())),
                Turn::ToolResult { call_id, .. } => results.push(call_id.into_owned()),
                Turn::User(_) | Turn::Summary(_) => {}
            }
        }
        (calls, results)
    }

    fn block() -> impl Strategy<Value = Block> {
        prop_oneof![
            Just(Block::Reasoning(Value::Null)),
            (0..9usize).prop_map(|bytes| Block::Text { bytes, phase: None }),
            "[abc]".prop_map(|id| Block::Call { id }),
        ]
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn call_ids_fit_pair_up_and_stay_as_the_history_grows(ids in prop::collection::vec("call_0|abcdefghi|é|", 1..6)) {
            let step = |id: &String| [reply("", std::slice::from_ref(id), vec![]), Entry::ToolResult(ToolResult::new(id, vec![]))];
            let entries: Vec<_> = ids.iter().flat_map(step).collect();
            let (calls, results) = sent_ids(&entries);
            prop_assert!(calls.iter().all(|id| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric())));
            prop_assert_eq!(calls.iter().collect::<HashSet<_>>().len(), ids.len());
            prop_assert!(calls == results && calls.starts_with(&sent_ids(&entries[..entries.len() - 2]).0));
        }

        #[test]
        fn pieces_hold_all_the_text_and_each_call_once(text in "[aé中]{0,6}", ids in prop::collection::vec("[ab]", 0..3), blocks in prop::collection::vec(block(), 0..6)) {
            let (entries, options) = ([reply(&text, &ids, blocks)], Sampling::default());
            let issuer = Issuer { protocol: "chat".into(), upstream: None, address: String::new() };
            let Some(Turn::Assistant(turn)) = turns(&ModelInput::probe(&entries, &options), Some(&issuer), CallIds::Any).pop() else { unreachable!() };
            let pieces = turn.pieces();
            let texts = pieces.iter().map(|piece| if let Piece::Text { text, .. } = piece { *text } else { "" });
            prop_assert_eq!(texts.collect::<String>(), text);
            prop_assert_eq!(pieces.iter().filter(|piece| matches!(piece, Piece::Call(_))).count(), ids.len());
            prop_assert!(!matches!(pieces.last(), Some(Piece::Reasoning(_))));
        }
    }
}
