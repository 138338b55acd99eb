//! One reply of the model, passed on as it arrives.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use http::StatusCode;

use super::event::{Event, Phase};
use super::state::AgentLoop;
use super::{ToolChoice, budget, fit, prompt, quotes};
use crate::transcript::ToolDeclaration;
use crate::transcript::citations::{Citer, Evidence, Piece, SeenUrls};
use crate::transcript::{Assistant, Entry, ToolCall};
use crate::upstream::{Choice, Delta, ModelInput, ModelReply};
use crate::util::failure::{CONTEXT_FULL, Failure};

/// About a million tokens.
const MAX_REPLY_BYTES: usize = 4 << 20;
const MAX_REFITS: u32 = 4;

/// Which tools a step may call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Offer {
    All,
    ClientsOnly,
    Nothing,
}

pub(super) struct StepResult {
    pub text: String,
    pub evidence: Vec<Evidence>,
    pub reply: Result<ModelReply, Failure>,
}

impl AgentLoop {
    /// Asks for a reply. If that fails, it turns to another model or makes room in the context, and asks again.
    pub(super) async fn step(&mut self, offer: Offer) -> StepResult {
        let mut refits = 0;
        loop {
            let fitted = if refits == 0 { self.fit_to_window().await } else { Ok(()) };
            let was_asked = fitted.is_ok();
            self.emitter.outbox().model_requests += u32::from(was_asked && refits == 0 && self.plan.model().is_some());
            let result = match fitted {
                Ok(()) => self.ask(offer).await,
                Err(failure) => StepResult { text: String::new(), evidence: Vec::new(), reply: Err(failure) },
            };
            let Some(failure) = result.reply.as_ref().err().filter(|_| result.text.is_empty()) else { return result };
            if Box::pin(self.fall_back(failure)).await {
                refits = 0;
                continue;
            }
            refits += 1;
            let may_refit = was_asked && failure.has_code(CONTEXT_FULL) && refits <= MAX_REFITS;
            if !may_refit || !self.make_room(fit::tokens(&self.plan.transcript) * 2 / 5) {
                return result;
            }
        }
    }

    async fn ask(&self, offer: Offer) -> StepResult {
        let plan = &self.plan;
        let (tools, tool_choice) = self.tools_on_offer(offer);
        let request = self.model_input(offer, &tools, tool_choice);
        if plan.debug {
            let tools: Vec<_> =
                tools.iter().filter(|_| tool_choice != Choice::Hidden).map(|tool| tool.name.as_str()).collect();
            let messages = plan.transcript.iter().filter(|entry| !matches!(entry, Entry::Instruction(_))).count();
            tracing::info!(
                step = self.progress.steps + 1,
                messages = messages + usize::from(!self.system.is_empty()),
                ?tools,
                "model call"
            );
        }

        let (citable, seen) = (self.citable(), LazyLock::new(|| SeenUrls::of(&plan.instructions, &plan.transcript)));
        let is_seen = |url: &str| seen.contains(url);
        let guards_images = (plan.restricts_urls)(&plan.transcript) || (plan.restricts_urls)(&self.set_aside);
        let new_citer = || Citer::new(&citable, guards_images.then_some(&is_seen), plan.cites_unmarked);
        let mut citer = new_citer();
        let mut show = |piece| match piece {
            Piece::Text(text) => self.emitter.emit(Event::Text(text)),
            Piece::Citation(citation) => self.emitter.emit(Event::Citation(Box::new(citation))),
        };
        let (mut text, mut bytes) = (String::new(), 0);
        let too_long = tokio::sync::Notify::new();
        let deltas = AtomicUsize::new(0);
        let mut sink = |delta: Delta| {
            deltas.fetch_add(1, Ordering::Relaxed);
            match delta {
                Delta::Accepted if self.progress.steps == 0 => self.emitter.emit(Event::Accepted),
                Delta::Accepted | Delta::Calling => {}
                Delta::Usage(usage) => self.emitter.outbox().usage += usage,
                Delta::Text(more) | Delta::Reasoning(more) if bytes + more.len() > MAX_REPLY_BYTES => {
                    bytes += more.len();
                    too_long.notify_one();
                }
                Delta::Reasoning(more) => {
                    bytes += more.len();
                    self.emitter.emit(Event::Reasoning(more.to_owned()));
                }
                Delta::TextWasThinking => {
                    text.clear();
                    let evidence = std::mem::replace(&mut citer, new_citer()).finish(false, &mut show);
                    self.emit_reply_ended(&Assistant::default(), Phase::Thinking, evidence);
                }
                Delta::Text(more) => {
                    bytes += more.len();
                    text.push_str(more);
                    // JSON is held back until it is known to be valid.
                    if plan.format.is_none() {
                        citer.push(more, &mut show);
                    }
                }
            }
        };
        let oversize = || {
            Failure::bad_gateway(format!("The model's reply is longer than {} MiB.", MAX_REPLY_BYTES >> 20))
                .do_not_retry()
        };
        let reply = match plan.model() {
            None => quotes::reply(&self.query, &plan.transcript, &mut sink),
            Some(model) => tokio::select! {
                biased;
                reply = model.reply(&request, &mut sink) => reply,
                () = too_long.notified() => Err(oversize()),
                () = budget::overtime(self.plan.started, &plan.limits, &deltas) => Err(out_of_time(self.plan.started.elapsed())),
            },
        };
        let reply = if bytes > MAX_REPLY_BYTES { Err(oversize()) } else { reply };

        let is_answer = reply.as_ref().is_ok_and(|reply| !reply.calls.iter().any(|call| self.is_on_offer(call, offer)));
        StepResult { text, evidence: citer.finish(is_answer, &mut show), reply }
    }

    pub(super) fn model_input<'a>(
        &'a self,
        offer: Offer,
        tools: &'a [&'a ToolDeclaration],
        tool_choice: Choice<'a>,
    ) -> ModelInput<'a> {
        let plan = &self.plan;
        let spent = self.emitter.outbox().usage.output;
        ModelInput {
            system: &self.system,
            entries: &plan.transcript,
            closing_note: (offer != Offer::All && self.progress.steps > 0 && !self.is_direct())
                .then_some(prompt::NO_MORE_TOOLS),
            tools,
            tool_choice,
            format: plan.format.as_ref().map(|format| &format.wanted),
            max_tokens: plan.limits.output_tokens.map(|limit| limit.saturating_sub(spent).max(1)),
            options: &plan.options,
            has_fallback: self.has_fallback(),
        }
    }

    pub(super) fn is_client_tool(&self, name: &str) -> bool {
        self.client_tool(name).is_some()
    }

    /// Other calls are dropped, and a reply that has only such calls is the answer.
    pub(super) fn is_on_offer(&self, call: &ToolCall, offer: Offer) -> bool {
        if !self.is_client_tool(&call.name) {
            return offer == Offer::All;
        }
        // It would end the run before the tool that the request names has been called.
        let is_out_of_turn =
            self.owes_call && matches!(&self.plan.tool_choice, ToolChoice::Named(name) if *name != call.name);
        offer != Offer::Nothing && !is_out_of_turn
    }

    pub(super) fn tools_on_offer(&self, offer: Offer) -> (Vec<&ToolDeclaration>, Choice<'_>) {
        let plan = &self.plan;
        let (hosted, clients) = (self.hosted_declarations(), self.client_declarations());
        let is_owed = self.owes_call && offer == Offer::All;
        let choice = match &plan.tool_choice {
            ToolChoice::None => Choice::None,
            // A client's tool stays forced until it is called, which ends the run.
            ToolChoice::Named(name) if is_owed || self.is_client_tool(name) => Choice::Named(name),
            ToolChoice::Required if is_owed || !plan.client_tools.is_empty() => Choice::Required,
            _ => Choice::Auto,
        };
        match offer {
            Offer::All => (hosted.chain(clients).collect(), choice),
            Offer::ClientsOnly if !plan.client_tools.is_empty() => (clients.collect(), choice),
            _ if self.ignores_tool_choice || self.is_direct() => (hosted.chain(clients).collect(), Choice::Hidden),
            // Some upstreams refuse a history of calls that comes without tools.
            _ => (hosted.chain(clients).collect(), Choice::None),
        }
    }
}

pub(super) fn out_of_time(elapsed: Duration) -> Failure {
    let message = format!(
        "The model had not finished after {} s (FX_MAX_RUN_SECONDS). A stream that is still producing gets longer.",
        elapsed.as_secs()
    );
    Failure::new(StatusCode::GATEWAY_TIMEOUT, message).do_not_retry()
}
