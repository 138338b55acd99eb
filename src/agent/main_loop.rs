//! The loop itself: ask the model, run the tools that it calls, and repeat until it answers.

use tokio::time::Instant;
use tracing::Instrument;

use super::event::ReplyEnded;
use super::state::AgentLoop;
use super::step::{Offer, StepResult};
use super::structured::Verdict;
use super::{Activity, Deferred, Event, Goal, Outcome, Phase, RemoteCall, StopReason, ToolChoice, budget, fit, prompt};
use crate::transcript::citations::Evidence;
use crate::transcript::{self, Assistant, Entry, ToolCall};
use crate::upstream::{Finish, ModelReply};
use crate::util::failure::{Failure, NO_TOOLS};
use crate::util::json;
use crate::util::strategy::Strategy;

const MAX_JSON_RETRIES: u32 = 2;

impl AgentLoop {
    pub async fn run(mut self) -> Outcome {
        let outcome = self.take_steps().await;
        if !self.to_judge.is_empty() && !matches!(outcome, Outcome::Failed(_)) {
            Box::pin(self.judge_citations()).await;
        }
        outcome
    }

    async fn take_steps(&mut self) -> Outcome {
        std::mem::take(&mut self.plan.listings)
            .into_iter()
            .for_each(|listing| self.emitter.emit(Event::Listed(Box::new(listing))));
        if matches!(self.plan.goal, Goal::TakeInput | Goal::Count) {
            return Outcome::Answered(StopReason::EndTurn);
        }
        self.pass_over_failing_models();
        if self.plan.goal == Goal::Compact {
            return Box::pin(self.compact_all())
                .await
                .map_or_else(Outcome::Failed, |()| Outcome::Answered(StopReason::EndTurn));
        }
        if let Err(failure) = Box::pin(self.run_approved()).await {
            return Outcome::Failed(failure);
        }
        if let Err(failure) = self.compact_if_due().await {
            return Outcome::Failed(failure);
        }
        if self.is_direct() {
            Box::pin(self.switch_to_direct()).await;
        }
        loop {
            let (began, before) = (Instant::now(), self.emitter.outbox().usage);
            let offer = self.next_offer();
            // The last step would have nothing to answer from.
            if self.closing.is_some() && self.cannot_use_tools() {
                Box::pin(self.switch_to_direct()).await;
                continue;
            }
            let span = tracing::debug_span!("step", number = self.progress.steps + 1);
            let result = self.step(offer).instrument(span).await;
            let takes_no_tools = result.reply.as_ref().is_err_and(|failure| failure.has_code(NO_TOOLS));
            if takes_no_tools && self.plan.strategy == Strategy::Auto && result.text.is_empty() {
                Box::pin(self.switch_to_direct()).await;
                continue;
            }
            let known = self.plan.transcript.len();
            if let Some(outcome) = self.act_on_reply(result, offer).await {
                return outcome;
            }

            let usage = self.emitter.outbox().usage;
            if self.plan.limits.output_tokens.is_some_and(|limit| usage.output >= limit) {
                return Outcome::Answered(StopReason::MaxOutputTokens);
            }
            let (old, new) = self.plan.transcript.split_at(known.min(self.plan.transcript.len()));
            // Not every upstream reports usage.
            let reported = Some(usage.total() - before.total()).filter(|tokens| *tokens > 0);
            let tokens = reported.unwrap_or_else(|| (self.fixed_tokens + fit::tokens(old)) as u64);
            let progress = &mut self.progress;
            progress.steps += 1;
            progress.tokens += tokens;
            progress.output_tokens = usage.output;
            progress.longest_reply_tokens = progress.longest_reply_tokens.max(usage.output - before.output);
            progress.next_step_tokens = tokens + fit::tokens(new) as u64;
            progress.slowest_step = progress.slowest_step.max(began.elapsed());
            if let Err(failure) = self.compact_if_due().await {
                return Outcome::Failed(failure);
            }
        }
    }

    fn next_offer(&mut self) -> Offer {
        if self.is_direct() {
            return Offer::Nothing;
        }
        self.progress.elapsed = self.plan.started.elapsed();
        let has_tools = !self.plan.tools.is_empty();
        if has_tools || self.progress.steps > 0 {
            self.closing = self.closing.or_else(|| budget::reason_to_stop_tools(&self.progress, &self.plan.limits));
        }
        match self.closing {
            _ if self.json_retries > 0 || self.plan.tool_choice == ToolChoice::None => Offer::Nothing,
            Some(_) => Offer::ClientsOnly,
            None => Offer::All,
        }
    }

    /// Acts on a reply. The run goes on if there is no outcome yet.
    async fn act_on_reply(&mut self, result: StepResult, offer: Offer) -> Option<Outcome> {
        let StepResult { text, evidence, reply } = result;
        self.keep_for_judge(&evidence);
        let mut assistant = Assistant { reply_id: Some(rand::random()), text, ..Assistant::default() };
        let calls = match reply {
            Ok(ModelReply { calls, signed_reasoning, finish: Finish::Complete }) => {
                assistant.signed_reasoning = signed_reasoning;
                calls
            }
            // The calls of a reply that was cut are not run: their arguments may be cut too.
            stopped => {
                self.emit_reply_ended(&assistant, Phase::Unfinished, evidence);
                return Some(match stopped {
                    Ok(ModelReply { finish: Finish::Filtered, .. }) => Outcome::Answered(StopReason::Refused),
                    Ok(_) => Outcome::Answered(StopReason::MaxOutputTokens),
                    Err(failure) => Outcome::Failed(failure),
                });
            }
        };

        let made = calls.len();
        assistant.calls = calls.into_iter().filter(|call| self.is_on_offer(call, offer)).collect();
        assistant.calls.shrink_to_fit();
        self.ignores_tool_choice |= assistant.calls.len() < made;
        if assistant.calls.is_empty() && self.must_call(offer) {
            return Box::pin(self.insist_on_call(assistant, evidence)).await;
        }
        if assistant.calls.is_empty() {
            return self.conclude(assistant, evidence).await;
        }
        match Box::pin(self.invalid_client_calls(&assistant.calls)).await {
            Ok(faults) if faults.is_empty() => {}
            faults => return self.refuse_calls(assistant, evidence, faults),
        }
        self.owes_call &= !assistant.calls.iter().any(|call| self.meets_tool_choice(&call.name));

        if self.cannot_use_tools() {
            self.emit_reply_ended(&assistant, Phase::Commentary, evidence);
            Box::pin(self.switch_to_direct()).await;
            return None;
        }

        let (mut deferred, mut hosted_calls) = (Vec::new(), Vec::new());
        for call in assistant.calls.iter().cloned() {
            match (self.client_tool(&call.name).cloned(), self.approval_for(&call)) {
                (None, None) => hosted_calls.push(call),
                (tool, needs_approval) => deferred.push(Deferred { call, tool, needs_approval }),
            }
        }
        self.emit_reply_ended(
            &assistant,
            if deferred.is_empty() { Phase::Commentary } else { Phase::Handover },
            evidence,
        );
        self.plan.transcript.push(Entry::Assistant(assistant));
        let successes = self.calls.successes;
        Box::pin(self.run_calls(hosted_calls)).await;
        self.progress.failed_steps = if self.calls.successes == successes { self.progress.failed_steps + 1 } else { 0 };
        (!deferred.is_empty()).then_some(Outcome::Deferred(deferred))
    }

    /// A call with broken arguments is refused to the model instead.
    fn approval_for(&self, call: &ToolCall) -> Option<RemoteCall> {
        let tool = self.plan.tools.iter().find(|tool| tool.spec().name() == call.name && tool.spec().needs_approval)?;
        match tool.activity(&json::parse(&call.arguments).ok().filter(serde_json::Value::is_object)?) {
            Activity::Remote(remote) => Some(remote),
            _ => None,
        }
    }

    async fn run_approved(&mut self) -> Result<(), Failure> {
        if self.plan.approved.is_empty() {
            return Ok(());
        }
        self.run_calls(self.plan.approved.iter().map(|approved| approved.call.clone()).collect()).await;
        self.plan.approved.clear();
        // Each result takes its place behind its call.
        self.plan.transcript = transcript::assemble(std::mem::take(&mut self.plan.transcript))
            .map_err(|orphan| Failure::internal(orphan.to_string()))?;
        Ok(())
    }

    /// Takes a reply without calls as the answer, or asks for a better one.
    async fn conclude(&mut self, mut assistant: Assistant, evidence: Vec<Evidence>) -> Option<Outcome> {
        if let Some(format) = &self.plan.format {
            let may_retry = self.json_retries < MAX_JSON_RETRIES;
            let (citable, deadline) = (self.citable(), budget::work_deadline(self.plan.started, &self.plan.limits));
            let judging = Box::pin(tokio::time::timeout_at(deadline, format.judge(&assistant.text, &citable)));
            let verdict = judging.await.unwrap_or_else(|_| Err(schema_check_out_of_time()));
            assistant.text = match verdict {
                Err(failure) => return Some(Outcome::Failed(failure)),
                Ok(Verdict::Valid(json)) => json,
                Ok(Verdict::SchemaMismatch(json, _)) if !may_retry && !format.wanted.strict => json,
                Ok(Verdict::SchemaMismatch(_, fault) | Verdict::NotJson(fault)) if may_retry => {
                    self.json_retries += 1;
                    self.ask_again(assistant, &prompt::correct_json(&fault));
                    return None;
                }
                Ok(Verdict::SchemaMismatch(_, fault) | Verdict::NotJson(fault)) => {
                    let message = format!(
                        "The model did not write the JSON that was asked for in {} tries: {fault}.",
                        MAX_JSON_RETRIES + 1
                    );
                    return Some(Outcome::Failed(
                        Failure::bad_gateway(message)
                            .code("invalid_structured_output")
                            .quoting_upstream()
                            .do_not_retry(),
                    ));
                }
            };
            self.emitter.emit(Event::Text(assistant.text.clone()));
        } else if assistant.text.trim().is_empty() {
            if !std::mem::replace(&mut self.asked_again, true) {
                self.ask_again(assistant, prompt::EMPTY_REPLY);
                return None;
            }
            // Some servers swallow a call that they cannot parse, which leaves an empty reply.
            if self.may_switch_to_direct() && self.plan.tool_choice != ToolChoice::None {
                self.emit_reply_ended(&Assistant::default(), Phase::Commentary, evidence);
                Box::pin(self.switch_to_direct()).await;
                return None;
            }
            // After a client's tool has done the job, there may be nothing left to say.
            if self.plan.client_tools.is_empty() {
                return Some(Outcome::Failed(
                    Failure::bad_gateway("The model wrote no answer, though it was asked twice.")
                        .code("empty_reply")
                        .do_not_retry(),
                ));
            }
        }
        self.emit_reply_ended(&assistant, Phase::Answer, evidence);
        Some(Outcome::Answered(self.closing.unwrap_or(StopReason::EndTurn)))
    }

    pub(super) fn ask_again(&mut self, assistant: Assistant, request: &str) {
        self.emit_reply_ended(&Assistant::default(), Phase::Commentary, Vec::new());
        // Roles must alternate for some chat templates, and an empty message is refused.
        let text = if assistant.text.trim().is_empty() { "(no reply)".to_owned() } else { assistant.text };
        self.plan.transcript.extend([Entry::Assistant(Assistant { text, ..assistant }), Entry::user(request)]);
    }

    pub(super) fn emit_reply_ended(&self, assistant: &Assistant, phase: Phase, evidence: Vec<Evidence>) {
        let reply = Assistant {
            reply_id: assistant.reply_id,
            text: assistant.text.clone(),
            calls: Vec::new(),
            signed_reasoning: assistant.signed_reasoning.clone(),
        };
        let calls = if phase == Phase::Commentary { assistant.calls.clone() } else { Vec::new() };
        self.emitter.emit(Event::ReplyEnded(Box::new(ReplyEnded { reply, calls, phase, evidence })));
    }
}

pub(super) fn schema_check_out_of_time() -> Failure {
    let message = "The answer was not checked against its schema within the run's time (FX_MAX_RUN_SECONDS).";
    Failure::new(http::StatusCode::GATEWAY_TIMEOUT, message).do_not_retry()
}
