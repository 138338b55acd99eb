//! Reads a run's events into an API's writer, and keeps a stream from falling silent.

use std::pin::Pin;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{Instant, Sleep};

use super::storage::{PendingTurn, SocketTurn};
use super::tracking::TrackedEvents;
use crate::agent::{Activity, Event, Outcome};
use crate::util::failure::Failure;
use crate::wire::WireWriter;

/// How long a stream's headers wait for the upstream to accept the first step.
const HEADER_WAIT: Duration = Duration::from_secs(10);
/// The longest that a stream is silent.
const HEARTBEAT: Duration = Duration::from_secs(10);

/// A run that is under way. Dropping it stops the model and the tools.
pub struct RunReader<W> {
    pub events: TrackedEvents,
    pub writer: W,
    /// `None` if nothing of this request is stored.
    pub turn: Option<Box<PendingTurn>>,
    socket: Option<SocketTurn>,
    was_accepted: bool,
    /// An MCP tool was called, which may have changed something.
    had_side_effects: bool,
    last_sent: Instant,
    /// It is reset only when it fires, which is cheaper than on every delta.
    heartbeat_timer: Pin<Box<Sleep>>,
}

impl<W: WireWriter> RunReader<W> {
    pub fn new(
        events: TrackedEvents,
        writer: W,
        turn: Option<Box<PendingTurn>>,
        socket: Option<SocketTurn>,
    ) -> Box<Self> {
        Box::new(Self {
            events,
            writer,
            turn,
            socket,
            was_accepted: false,
            had_side_effects: false,
            last_sent: Instant::now(),
            heartbeat_timer: Box::pin(tokio::time::sleep(HEARTBEAT)),
        })
    }

    pub fn is_over(&self) -> bool {
        self.events.outcome().is_some()
    }

    /// Why the run failed, if it did, as an HTTP error.
    pub fn failure(&self) -> Option<Failure> {
        let failure = self.events.outcome()?.failure()?.clone();
        let was_paid_for = self.was_accepted && failure.outage.is_some();
        Some(self.http_error(if was_paid_for { failure.after_work() } else { failure }))
    }

    pub fn http_error(&self, failure: Failure) -> Failure {
        if self.had_side_effects { failure.after_side_effects() } else { failure }
    }

    /// Waits for the run's next event or for a heartbeat, and gives the writer all the events that are then ready.
    pub async fn advance(&mut self) {
        tokio::select! {
            biased;
            event = self.events.next() => {
                let mut next = event;
                while let Some(event) = next {
                    self.push(event);
                    next = self.events.next_ready();
                }
            }
            () = &mut self.heartbeat_timer => {
                if self.last_sent.elapsed() >= HEARTBEAT {
                    self.writer.heartbeat();
                    self.last_sent = Instant::now();
                }
                self.heartbeat_timer.as_mut().reset(self.last_sent + HEARTBEAT);
            }
        }
    }

    fn push(&mut self, event: Event) {
        self.had_side_effects |=
            matches!(&event, Event::ToolStarted(activity) if matches!(**activity, Activity::Remote(_)));
        // An approved MCP call runs before the first step. After it, a failure goes into the stream, not the status.
        self.was_accepted |= self.had_side_effects || matches!(event, Event::Accepted | Event::Text(_));
        self.writer.push(event);
    }

    /// The wire events that the writer has ready.
    pub fn take_events(&mut self) -> Vec<W::Event> {
        let events = self.writer.take_events();
        if !events.is_empty() {
            self.last_sent = Instant::now();
        }
        events
    }

    /// The next wire events, as soon as there are any. `None` once the run is over.
    pub async fn next_events(&mut self) -> Option<Vec<W::Event>> {
        loop {
            match self.take_events() {
                events if !events.is_empty() => return Some(events),
                _ if self.is_over() => return None,
                _ => self.advance().await,
            }
        }
    }

    /// Waits for the upstream to accept the first step, so that its refusal can still be sent as an HTTP status.
    pub async fn wait_for_upstream(&mut self) -> Result<(), Failure> {
        let answered = async {
            while !self.was_accepted && !self.is_over() {
                self.advance().await;
            }
        };
        let _ = tokio::time::timeout(HEADER_WAIT, answered).await;
        self.failure().filter(|_| !self.was_accepted).map_or(Ok(()), Err)
    }

    /// Completes the output of a run that is over, and adds it to the turn. A failed run leaves its conversation as it was.
    pub async fn close_and_record(&mut self) {
        self.events.question_saved().await;
        let output = self.writer.close_and_record(self.turn.is_some());
        let has_failed = matches!(self.events.outcome(), Some(Outcome::Failed(_) | Outcome::Cancelled));
        if let Some(turn) = &mut self.turn {
            turn.records.output = output;
            if has_failed {
                turn.leave_conversation().await;
            }
        } else if let Some(socket) = self.socket.take().filter(|_| !has_failed) {
            socket.finish(&self.events.admitted.response_id, output);
        }
    }
}
