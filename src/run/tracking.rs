//! A run's events as they pass through the server, which counts, logs, traces and records them, and can abort the run.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::{FutureExt, Stream, StreamExt};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::WaitForCancellationFutureOwned;

use super::admission::Admitted;
use super::capacity::shutting_down;
use super::meter::{Meter, RunCount};
use super::question::QuestionRecorder;
use super::services::Services;
use super::tools::hosted_tool_name;
use super::trace::EventTracer;
use crate::agent::{self, Event, Events, Outcome, Plan, Summary};
use crate::util::failure::Failure;
use crate::util::metrics::Metrics;
use crate::util::text;

/// The run's line is logged when this is dropped, so every run has one, even if its client hung up.
pub struct TrackedEvents {
    pub admitted: Admitted,
    events: Events,
    aborted: Pin<Box<WaitForCancellationFutureOwned>>,
    span: tracing::Span,
    metrics: Arc<Metrics>,
    started: Instant,
    has_text: bool,
    summary: Option<Box<Summary>>,
    count: RunCount,
    meter: Meter,
    tracer: Option<Box<EventTracer>>,
    question: Option<Box<QuestionRecorder>>,
    saving_question: Option<JoinHandle<()>>,
}

impl TrackedEvents {
    pub fn start(
        Services { capacity, storage, metrics, models, .. }: &Services,
        admitted: Admitted,
        plan: Plan,
    ) -> Self {
        metrics.open_runs.inc();
        let model = text::one_line(&admitted.model_name, 100);
        Self {
            span: tracing::info_span!("run", request_id = admitted.request_id, key = key_name(&admitted), model),
            tracer: admitted.event_tracer(),
            question: QuestionRecorder::for_run(storage, &admitted, &plan),
            saving_question: None,
            count: RunCount::new(admitted.first_model.clone()),
            meter: models.meter.clone(),
            admitted,
            events: agent::run(plan),
            aborted: Box::pin(capacity.aborted()),
            metrics: metrics.clone(),
            started: Instant::now(),
            has_text: false,
            summary: None,
        }
    }

    /// `None` until the last event has been read.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.summary.as_ref().map(|summary| &summary.outcome)
    }

    /// Ends the run now. Its last event follows.
    pub fn stop(&mut self, outcome: Outcome) {
        self.events.stop(outcome);
    }

    /// The next event, if there is one already.
    pub fn next_ready(&mut self) -> Option<Event> {
        self.events.next_ready().inspect(|event| self.observe(event))
    }

    /// Feedback can follow an answer at once, and must find its question.
    pub async fn question_saved(&mut self) {
        if let Some(saving) = self.saving_question.take() {
            let _ = saving.await;
        }
    }

    fn observe(&mut self, event: &Event) {
        self.count.observe(event, &self.meter, &self.admitted.caller);
        self.tracer.iter_mut().for_each(|tracer| tracer.observe(event));
        self.question.iter_mut().for_each(|question| question.observe(event));
        match event {
            Event::Text(_) if !std::mem::replace(&mut self.has_text, true) => {
                self.metrics.first_token(self.started.elapsed())
            }
            Event::ToolFinished(report) => self.metrics.tool_called(
                // Callers choose the names of MCP tools, so those share one label.
                hosted_tool_name(&report.call.name).unwrap_or("mcp"),
                report.provider.unwrap_or_default(),
                report.error.is_none(),
                report.cached,
            ),
            Event::FellBack(fallback) => {
                let (from, to, reason) = (&fallback.from, &fallback.to, <&str>::from(fallback.reason));
                self.metrics.fell_back(from, to, reason);
                self.span.in_scope(|| {
                    tracing::warn!(from, to, reason, cause = fallback.cause, "the run turns to another model")
                });
            }
            Event::Finished(summary) => {
                self.saving_question = self.question.take().and_then(|question| question.save(&self.admitted, summary));
                self.summary = Some(summary.clone());
            }
            _ => {}
        }
    }
}

fn key_name(admitted: &Admitted) -> &str {
    admitted.caller.key_settings().map_or("", |key| &key.name)
}

impl Stream for TrackedEvents {
    type Item = Event;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Event>> {
        let run = self.get_mut();
        if run.aborted.poll_unpin(context).is_ready() {
            run.stop(Outcome::Failed(shutting_down()));
        }
        let polled = run.span.in_scope(|| run.events.poll_next_unpin(context));
        polled.map(|event| event.inspect(|event| run.observe(event)))
    }
}

impl Drop for TrackedEvents {
    fn drop(&mut self) {
        self.stop(Outcome::Cancelled);
        while self.next_ready().is_some() {}
        self.metrics.open_runs.dec();
        let Some(Summary { outcome, usage, model_requests, tool_calls, .. }) = self.summary.as_deref() else { return };
        let (stop_reason, elapsed) = (outcome.name(), self.started.elapsed());
        let tokens = [("input", usage.input), ("cached_input", usage.cached_input), ("output", usage.output)];
        self.metrics.run_ended(key_name(&self.admitted), stop_reason, tokens, elapsed);
        self.span.in_scope(|| {
            tracing::info!(
                response_id = self.admitted.response_id,
                base = self.admitted.base,
                stop_reason,
                status = outcome.failure().map(|failure| failure.status.as_u16()),
                cause = outcome.failure().map(Failure::cause_for_log),
                steps = model_requests,
                tool_calls,
                input_tokens = usage.input,
                output_tokens = usage.output,
                ms = elapsed.as_millis() as u64,
                "run ended"
            );
        });
    }
}
