//! A run as a stream of events.
//!
//! The reader drives the run: no task and no channel lie between the upstream's bytes and the
//! client's. A reader that stops reading stops the run, and dropping the stream ends it.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, Stream};

use super::run::Run;
use super::{Event, Outcome, Plan, Summary};
use crate::failure::Failure;
use crate::transcript::Usage;

#[derive(Default)]
pub(super) struct Outbox {
    pub events: VecDeque<Event>,
    pub usage: Usage,
    pub model_requests: u32,
    pub tool_calls: u64,
}

#[derive(Clone, Default)]
pub(super) struct Emitter(Arc<Mutex<Outbox>>);

impl Emitter {
    pub fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn emit(&self, event: Event) {
        self.outbox().events.push_back(event);
    }
}

pub struct Events {
    run: Option<BoxFuture<'static, Outcome>>,
    emitter: Emitter,
}

impl Events {
    /// Nothing happens until the stream is read.
    pub fn new(plan: Plan) -> Self {
        let emitter = Emitter::default();
        let run = std::panic::AssertUnwindSafe(Run::new(plan, emitter.clone()).run()).catch_unwind();
        let crashed = |_| Outcome::Failed(Failure::internal("The run crashed. This is a bug in fx-proxy."));
        Self { run: Some(Box::pin(run.map(move |outcome| outcome.unwrap_or_else(crashed)))), emitter }
    }

    /// Ends the run now with this outcome, unless it has one already.
    pub fn stop(&mut self, outcome: Outcome) {
        if self.run.take().is_some() {
            let mut outbox = self.emitter.outbox();
            let summary = Summary {
                outcome,
                usage: outbox.usage,
                model_requests: outbox.model_requests,
                tool_calls: outbox.tool_calls,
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
