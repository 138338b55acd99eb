//! A run under way. It is logged and counted when it is dropped, however it ended.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::{FutureExt, Stream, StreamExt};
use tokio::time::Instant;
use tokio_util::sync::WaitForCancellationFutureOwned;

use super::Runs;
use super::permits::{Permits, shutting_down};
use crate::access::Caller;
use crate::agent::{Event, Events, Outcome, Plan};
use crate::transcript::Usage;
use crate::util::metrics::Metrics;
use crate::util::text;

pub struct Run {
    events: Events,
    halt: Pin<Box<WaitForCancellationFutureOwned>>,
    span: tracing::Span,
    key_name: String,
    metrics: Arc<Metrics>,
    started: Instant,
    has_text: bool,
    ending: Option<Ending>,
    _permits: Permits,
}

struct Ending {
    stop_reason: &'static str,
    status: Option<u16>,
    usage: Usage,
    steps: u32,
    tool_calls: u64,
}

impl Run {
    pub(super) fn new(
        plan: Plan,
        caller: &Caller,
        model: &str,
        permits: Permits,
        request_id: &str,
        runs: &Runs,
    ) -> Self {
        let key_name = caller.key_settings().map_or("", |key| &key.name).to_owned();
        runs.services.metrics.open_runs.inc();
        Self {
            events: Events::new(plan),
            halt: Box::pin(runs.halt.child_token().cancelled_owned()),
            span: tracing::info_span!("run", request_id, key = key_name, model = text::one_line(model, 100)),
            key_name,
            metrics: runs.services.metrics.clone(),
            started: Instant::now(),
            has_text: false,
            ending: None,
            _permits: permits,
        }
    }

    /// Ends the run now. Its last event follows.
    pub fn stop(&mut self, outcome: Outcome) {
        self.events.stop(outcome);
    }

    /// The next event, if there is one already.
    pub fn next_ready(&mut self) -> Option<Event> {
        self.events.next_ready().inspect(|event| self.observe(event))
    }

    fn observe(&mut self, event: &Event) {
        match event {
            Event::Text(_) if !std::mem::replace(&mut self.has_text, true) => {
                self.metrics.first_token(self.started.elapsed())
            }
            Event::ToolFinished(report) => self.metrics.tool_called(
                // A caller names its MCP tools, so they share one label.
                super::own_tool(&report.call.name).unwrap_or("mcp"),
                report.provider.unwrap_or_default(),
                report.error.is_none(),
                report.cached,
            ),
            Event::Finished(summary) => {
                let status =
                    if let Outcome::Failed(failure) = &summary.outcome { Some(failure.status.as_u16()) } else { None };
                self.ending = Some(Ending {
                    stop_reason: summary.outcome.name(),
                    status,
                    usage: summary.usage,
                    steps: summary.model_requests,
                    tool_calls: summary.tool_calls,
                });
            }
            _ => {}
        }
    }
}

impl Stream for Run {
    type Item = Event;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Event>> {
        let run = self.get_mut();
        if run.halt.poll_unpin(context).is_ready() {
            run.stop(Outcome::Failed(shutting_down()));
        }
        let polled = run.span.in_scope(|| run.events.poll_next_unpin(context));
        polled.map(|event| event.inspect(|event| run.observe(event)))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop(Outcome::Cancelled);
        while self.next_ready().is_some() {}
        self.metrics.open_runs.dec();
        let Some(Ending { stop_reason, status, usage, steps, tool_calls }) = self.ending.take() else { return };
        let elapsed = self.started.elapsed();
        let tokens = [("input", usage.input), ("cached_input", usage.cached_input), ("output", usage.output)];
        self.metrics.run_ended(&self.key_name, stop_reason, tokens, elapsed);
        // An upstream's message can quote the prompt, so only its status is logged.
        self.span.in_scope(|| {
            tracing::info!(
                stop_reason,
                status,
                steps,
                tool_calls,
                input_tokens = usage.input,
                output_tokens = usage.output,
                ms = elapsed.as_millis() as u64,
                "run ended"
            );
        });
    }
}
