//! The `direct` strategy, and when `auto` turns to it.

use serde_json::json;

use super::state::AgentLoop;
use super::{Phase, StopReason, ToolChoice, condense, prompt, query};
use crate::transcript::{Assistant, Content, Entry, Part, ToolCall};
use crate::util::ids;
use crate::util::strategy::Strategy;

/// After this many steps in a row with only bad or failed calls, the model is not going to find its way.
const MAX_FAILED_STEPS: u32 = 2;

impl AgentLoop {
    /// Whether more calls of the model's would be wasted.
    pub(super) fn cannot_use_tools(&self) -> bool {
        // With few output tokens left, there is no room for a second try.
        let patience = if self.closing == Some(StopReason::LowOutputTokens) { 1 } else { MAX_FAILED_STEPS };
        self.progress.failed_steps >= patience && self.may_switch_to_direct()
    }

    pub(super) fn may_switch_to_direct(&self) -> bool {
        self.plan.strategy == Strategy::Auto
            && !self.calls.has_source
            && self.plan.search_tool.is_some()
            // A search cannot stand in for another server's tools.
            && self.plan.tools.iter().all(|tool| tool.spec().only_reads)
    }

    /// Searches for the model, and leaves a transcript that has no tool calls or results.
    pub(super) async fn switch_to_direct(&mut self) {
        (self.plan.strategy, self.closing) = (Strategy::Direct, None);
        self.emitter.outbox().is_direct = true;
        self.set_aside =
            self.plan.transcript.iter().filter(|entry| matches!(entry, Entry::ToolResult(_))).cloned().collect();
        self.plan.transcript = without_tools(std::mem::take(&mut self.plan.transcript));
        // Our requests for a better reply would stand between the question and its sources.
        let reminders = std::mem::take(&mut self.json_retries) + u32::from(std::mem::take(&mut self.asked_again));
        self.plan.transcript.truncate(self.plan.transcript.len().saturating_sub(2 * reminders as usize));
        let call = self.search_call();
        self.set_system(prompt::direct_system(&self.plan, call.is_some()));
        let Some(call) = call else { return };

        let searching = Assistant { reply_id: Some(rand::random()), calls: vec![call.clone()], ..Assistant::default() };
        self.emit_reply_ended(&searching, Phase::Commentary, Vec::new());
        self.calls.forget_results();
        self.run_calls(vec![call]).await;
        if self.plan.model().is_none() {
            return;
        }
        // If it cannot be made to fit, the step that follows says so.
        let _ = self.fit_to_window().await;
        let Some(Entry::ToolResult(result)) = self.plan.transcript.pop() else { return };
        if let Some(Entry::User(question)) = self.plan.transcript.last_mut() {
            question.insert(0, Content::Text(condense::before_question(&result)));
        }
        self.set_aside.push(Entry::ToolResult(result));
    }

    fn search_call(&self) -> Option<ToolCall> {
        let plan = &self.plan;
        let may_call = plan.tool_choice != ToolChoice::None
            && plan.limits.tool_calls.is_none_or(|max| self.progress.tool_calls < max);
        let must_call = plan.tool_choice != ToolChoice::Auto || plan.model().is_none();
        let has_question = matches!(plan.transcript.last(), Some(Entry::User(_))) && !self.query.is_empty();
        let searches = may_call && has_question && (must_call || !query::is_greeting(&self.query));
        Some(ToolCall {
            id: ids::tool_call(),
            name: plan.search_tool.filter(|_| searches)?.into(),
            arguments: json!({"query": self.query}).to_string(),
            extra_content: None,
        })
    }
}

/// The conversation as its two speakers had it. Some chat templates need them to take turns.
fn without_tools(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut instructions, mut turns) = (Vec::new(), Vec::new());
    for entry in entries {
        let content = match entry {
            Entry::User(content) => content,
            // What a client's tool returned is the caller's own text.
            Entry::ToolResult(result) => {
                let texts = result.parts.into_iter().filter_map(|part| match part {
                    Part::Client(text) => Some(Content::Text(text)),
                    _ => None,
                });
                texts.chain(result.images).collect()
            }
            Entry::Assistant(reply) => {
                turns.extend(reply.calls.is_empty().then_some(Entry::Assistant(reply)));
                continue;
            }
            Entry::Instruction(_) | Entry::Compaction(_) => {
                instructions.push(entry);
                continue;
            }
        };
        match turns.last_mut() {
            Some(Entry::User(earlier)) => earlier.extend(content),
            _ => turns.extend((!content.is_empty()).then_some(Entry::User(content))),
        }
    }
    instructions.append(&mut turns);
    instructions
}
