//! A run as a stream of events.
//!
//! The reader drives the run: no task and no channel lie between the upstream's bytes and the
//! client's. A reader that stops reading stops the run, and dropping the stream ends it.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};

use super::state::{AgentLoop, Emitter};
use super::{Event, Outcome, Plan, Summary};
use crate::util::failure::Failure;
use crate::util::strategy::Strategy;

pub struct Events {
    run: Option<BoxFuture<'static, Outcome>>,
    emitter: Emitter,
}

/// Starts a run. Nothing happens until its events are read.
pub fn run(plan: Plan) -> Events {
    let emitter = Emitter::default();
    let run = std::panic::AssertUnwindSafe(AgentLoop::new(plan, emitter.clone()).run()).catch_unwind();
    let crashed = |_| Outcome::Failed(Failure::internal("The run crashed. This is a bug in fx-proxy."));
    Events { run: Some(Box::pin(run.map(move |outcome| outcome.unwrap_or_else(crashed)))), emitter }
}

impl Events {
    /// Ends the run now with this outcome, unless it has one already.
    pub fn stop(&mut self, outcome: Outcome) {
        if self.run.take().is_some() {
            let mut outbox = self.emitter.outbox();
            let summary = Summary {
                outcome,
                strategy: if outbox.is_direct { Strategy::Direct } else { Strategy::Agent },
                usage: outbox.usage,
                model_requests: outbox.model_requests,
                tool_calls: outbox.tool_calls,
                truncation: std::mem::take(&mut outbox.truncation),
            };
            outbox.events.push_back(Event::Finished(Box::new(summary)));
        }
    }

    /// The next event, if the run need not go on to give one.
    pub fn next_ready(&mut self) -> Option<Event> {
        self.emitter.outbox().events.pop_front()
    }
}

impl Stream for Events {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Event>> {
        if let Some(event) = self.next_ready() {
            return Poll::Ready(Some(event));
        }
        let Some(run) = &mut self.run else { return Poll::Ready(None) };
        if let Poll::Ready(outcome) = run.as_mut().poll(context) {
            self.stop(outcome);
        }
        self.next_ready().map_or(Poll::Pending, |event| Poll::Ready(Some(event)))
    }
}
