//! Has the model summarise a transcript. One that does not fit its window is read in parts, each with the summary so far.

use std::fmt::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::fit::BYTES_PER_TOKEN;
use super::state::AgentLoop;
use super::step::out_of_time;
use super::{Event, budget, prompt};
use crate::transcript::{Content, Entry};
use crate::upstream::{Delta, Finish, ModelInput, Sampling};
use crate::util::failure::{CONTEXT_FULL, Failure};

const MAX_SUMMARY_TOKENS: usize = 4000;
const MIN_SUMMARY_TOKENS: usize = 200;
/// Beside its summary, a model may think for this long.
const MAX_THINKING_TOKENS: usize = 12_000;
/// Of a longer tool result, only the start and the end are read.
const MAX_RESULT_BYTES: usize = 8000;
const MAX_REQUESTS: usize = 40;
const MIN_PART_BYTES: usize = 1000;

impl AgentLoop {
    /// A summary of the entries before `end`.
    pub(super) async fn summarise(&mut self, end: usize, max_tokens: usize) -> Result<String, Failure> {
        let record = as_text(&self.plan.transcript[..end]);
        let (mut unread, mut summary, mut largest_part) = (record.as_str(), String::new(), usize::MAX);
        for _ in 0..MAX_REQUESTS {
            let window = match self.plan.model() {
                Some(model) => model.context_window().await.and_then(|window| usize::try_from(window).ok()),
                None => None,
            };
            let room = window.map_or(usize::MAX, |window| window / 2 * BYTES_PER_TOKEN).min(largest_part);
            if unread.len() / room > MAX_REQUESTS {
                break;
            }
            let length = window
                .map_or(max_tokens, |window| max_tokens.min(window / 8))
                .clamp(MIN_SUMMARY_TOKENS, MAX_SUMMARY_TOKENS);
            let most = window.map(|window| (window / 4).min(length + MAX_THINKING_TOKENS) as u64);
            let (part, rest) = unread.split_at(unread.floor_char_boundary(room));
            match self.ask_for_summary(&prompt::summarise(&summary, part, length), most).await {
                Ok(mut text) => {
                    // A summary that ignored its length would leave no room for the next part, or for the conversation.
                    text.truncate(text.floor_char_boundary(2 * length * BYTES_PER_TOKEN));
                    if rest.is_empty() {
                        return Ok(text);
                    }
                    (summary, unread) = (text, rest);
                }
                Err(failure) if failure.has_code(CONTEXT_FULL) && part.len() > MIN_PART_BYTES => {
                    largest_part = part.len() / 2
                }
                Err(failure) if self.fall_back(&failure).await => {}
                Err(failure) => return Err(failure),
            }
        }
        let message = format!(
            "The conversation is too long to compact in {MAX_REQUESTS} requests to this model. Compact it sooner, or in parts."
        );
        Err(Failure::invalid("input", message).code(CONTEXT_FULL))
    }

    async fn ask_for_summary(&mut self, request: &str, max_tokens: Option<u64>) -> Result<String, Failure> {
        let no_model = || Failure::invalid("model", "This model only quotes passages, and cannot write a summary.");
        let (model, asked) = (self.plan.model().ok_or_else(no_model)?, &self.plan.options);
        // The caller's other settings, such as its stop words, are meant for the answer.
        let options = Sampling {
            temperature: asked.temperature,
            provider: asked.provider.clone(),
            provider_options: asked.provider_options.clone(),
            ..Sampling::default()
        };
        let entries = [Entry::user(request)];
        let input = ModelInput {
            system: prompt::SUMMARISER,
            max_tokens,
            has_fallback: self.has_fallback(),
            ..ModelInput::probe(&entries, &options)
        };
        let (mut text, mut written, deltas) = (String::new(), 0, AtomicUsize::new(0));
        let mut sink = |delta: Delta| {
            deltas.fetch_add(1, Ordering::Relaxed);
            match delta {
                Delta::Accepted => self.emitter.emit(Event::Accepted),
                Delta::Text(more) if text.len() < 1 << 20 => text.push_str(more),
                Delta::TextWasThinking => text.clear(),
                Delta::Usage(usage) => {
                    written += usage.output;
                    self.emitter.outbox().usage += usage;
                }
                _ => {}
            }
        };
        self.emitter.outbox().model_requests += 1;
        let reply = tokio::select! {
            reply = model.reply(&input, &mut sink) => reply,
            () = budget::overtime(self.plan.started, &self.plan.limits, &deltas) => Err(out_of_time(self.plan.started.elapsed())),
        };
        // The caller's limit is for the answer.
        self.plan.limits.output_tokens.iter_mut().for_each(|limit| *limit += written);
        // A small model copies our tags, and would then go on in that form.
        let text = text.replace("<record>", "").replace("</record>", "");
        if reply?.finish == Finish::Filtered || text.trim().is_empty() {
            return Err(
                Failure::bad_gateway("The model wrote no summary, so nothing was compacted.").code("empty_reply")
            );
        }
        Ok(text.trim().to_owned())
    }
}

/// Any model can read this, whether or not it takes tools, images or this order of roles.
fn as_text(entries: &[Entry]) -> String {
    let mut record = String::new();
    for entry in entries {
        let _ = match entry {
            // They are kept word for word.
            Entry::Instruction(_) => Ok(()),
            Entry::Compaction(compaction) => writeln!(record, "Earlier: {}\n", compaction.summary),
            Entry::User(content) => content.iter().try_for_each(|piece| match piece {
                Content::Text(text) => writeln!(record, "User: {text}\n"),
                Content::Image { .. } => writeln!(record, "User: (an image)\n"),
            }),
            Entry::Assistant(reply) => {
                let calls =
                    reply.calls.iter().map(|call| format!(" (calls {} with {})", call.name, ends_of(&call.arguments)));
                writeln!(record, "Assistant: {}{}\n", reply.text, String::from_iter(calls))
            }
            Entry::ToolResult(result) => writeln!(record, "Tool: {}\n", ends_of(&result.render())),
        };
    }
    record
}

fn ends_of(text: &str) -> String {
    if text.len() <= MAX_RESULT_BYTES {
        return text.to_owned();
    }
    let [start, end] =
        [MAX_RESULT_BYTES * 3 / 4, text.len() - MAX_RESULT_BYTES / 4].map(|at| text.floor_char_boundary(at));
    format!("{} … {}", &text[..start], &text[end..])
}
