//! Reads a run into a wire's writer, and keeps the connection from falling silent.

use std::pin::Pin;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::{Instant, Sleep};

use crate::agent::{Activity, Event, Outcome};
use crate::runs::Run;
use crate::util::failure::Failure;
use crate::wire::responses::Fold;

/// How long a stream's headers wait for the upstream, whose refusal can then keep its status.
const HEADER_WAIT: Duration = Duration::from_secs(10);
/// The longest that a stream is silent.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub(super) struct Reader<W> {
    pub run: Run,
    pub writer: W,
    was_accepted: bool,
    /// Another server's tool was called, which may have changed something.
    had_effects: bool,
    last_frames: Instant,
    /// It is reset when it rings, not on every delta.
    alarm: Pin<Box<Sleep>>,
}

impl<W: Fold> Reader<W> {
    pub fn new(run: Run, writer: W) -> Self {
        Self {
            run,
            writer,
            was_accepted: false,
            had_effects: false,
            last_frames: Instant::now(),
            alarm: Box::pin(tokio::time::sleep(HEARTBEAT)),
        }
    }

    pub fn is_over(&self) -> bool {
        self.writer.outcome().is_some()
    }

    pub fn failure(&self) -> Option<Failure> {
        let Some(Outcome::Failed(failure)) = self.writer.outcome() else { return None };
        Some(if self.had_effects { failure.clone().after_side_effects() } else { failure.clone() })
    }

    /// Takes in all the events that are ready, waiting for the first or for a heartbeat to be due.
    pub async fn advance(&mut self) {
        tokio::select! {
                    biased;
                    event = self.run.next() => {
                        let mut next = event;
                        while let Some(event) = next {
                            self.had_effects |= matches!(&event, Event::ToolStarted(activity) if matches!(**activity, Activity::Remote(_)));
        // An approved call runs before the first step.
        self.was_accepted |= self.had_effects || matches!(event, Event::Accepted | Event::Text(_));
        self.writer.push(event);
                            next = self.run.next_ready();
                        }
                    }
                    () = &mut self.alarm => {
                        if self.last_frames.elapsed() >= HEARTBEAT {
                            self.writer.heartbeat();
                            self.last_frames = Instant::now();
                        }
                        self.alarm.as_mut().reset(self.last_frames + HEARTBEAT);
                    }
                }
    }

    pub async fn run_to_end(&mut self) {
        while !self.is_over() {
            self.advance().await;
        }
    }

    pub fn take_frames(&mut self) -> Vec<u8> {
        let frames = std::mem::take(self.writer.frames());
        if !frames.is_empty() {
            self.last_frames = Instant::now();
        }
        frames
    }

    /// All the frames that are ready, as soon as there are any. None once the run is over.
    pub async fn next_frames(&mut self) -> Option<Vec<u8>> {
        while self.writer.frames().is_empty() && !self.is_over() {
            self.advance().await;
        }
        Some(self.take_frames()).filter(|frames| !frames.is_empty())
    }

    /// So that a refusal of the first step can still be an HTTP status.
    pub async fn wait_for_upstream(&mut self) -> Result<(), Failure> {
        let answered = async {
            while !self.was_accepted && !self.is_over() {
                self.advance().await;
            }
        };
        let _ = tokio::time::timeout(HEADER_WAIT, answered).await;
        self.failure().filter(|_| !self.was_accepted).map_or(Ok(()), Err)
    }
}
