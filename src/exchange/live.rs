//! A run with its writer: read as one Response, or as a stream of frames.

use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use tokio::time::{Instant, Sleep};

use super::Sealer;
use super::turn::Turn;
use crate::agent::{Event, Outcome};
use crate::failure::Failure;
use crate::responses::Writer;
use crate::runs::{HEADER_WAIT, HEARTBEAT, Run};
use crate::store::Record;
use crate::transcript::Entry;

pub(super) struct Live {
    pub run: Run,
    pub writer: Writer,
    pub turn: Option<Turn>,
    sealer: Arc<Sealer>,
    owner: String,
    was_accepted: bool,
    last_frames: Instant,
    /// It is reset when it rings, not on every delta.
    alarm: Pin<Box<Sleep>>,
}

impl Live {
    pub fn new(run: Run, writer: Writer, turn: Option<Turn>, sealer: Arc<Sealer>, owner: String) -> Self {
        Self {
            run,
            writer,
            turn,
            sealer,
            owner,
            was_accepted: false,
            last_frames: Instant::now(),
            alarm: Box::pin(tokio::time::sleep(HEARTBEAT)),
        }
    }

    pub fn is_over(&self) -> bool {
        self.writer.outcome().is_some()
    }

    /// Takes in all the events that are ready, waiting for the first or for a heartbeat to be due.
    pub async fn advance(&mut self) {
        tokio::select! {
            biased;
            event = self.run.next() => {
                let mut next = event;
                while let Some(event) = next {
                    self.was_accepted |= matches!(event, Event::Accepted | Event::Text(_));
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

    pub fn take_frames(&mut self) -> Vec<u8> {
        self.last_frames = Instant::now();
        self.writer.take_frames()
    }

    /// So that a refusal of the first step can still be an HTTP status.
    pub async fn wait_for_upstream(&mut self) -> Result<(), Failure> {
        let answered = async {
            while !self.was_accepted && !self.is_over() {
                self.advance().await;
            }
        };
        let _ = tokio::time::timeout(HEADER_WAIT, answered).await;
        match self.writer.failure().filter(|_| !self.was_accepted).cloned() {
            Some(failure) => self.refuse(failure).await,
            None => Ok(()),
        }
    }

    /// A caller that gets an HTTP error learns no id, so nothing is stored.
    async fn refuse<T>(&mut self, failure: Failure) -> Result<T, Failure> {
        if let Some(turn) = &mut self.turn {
            Box::pin(turn.leave_conversation()).await;
        }
        Err(failure)
    }

    /// Completes the output, and gives the Response that is to be committed.
    pub async fn conclude(&mut self) -> Vec<u8> {
        let is_stored = self.turn.is_some();
        // With a store, only signatures need carrying: a client may replay items without their ids.
        let is_needed = |record: &Record| {
            record.entries.iter().any(|entry| match entry {
                Entry::Assistant(reply) => {
                    !reply.replay.is_empty() || reply.calls.iter().any(|call| call.extra_content.is_some())
                }
                _ => !is_stored,
            })
        };
        self.writer
            .hand_over(|records| records.iter().any(is_needed).then(|| self.sealer.seal(&self.owner, &records))?);
        if let Some(turn) = &mut self.turn {
            turn.records.output = self.writer.take_records();
            if matches!(self.writer.outcome(), Some(Outcome::Failed(_) | Outcome::Cancelled)) {
                turn.leave_conversation().await;
            }
        }
        self.writer.json()
    }

    /// The Response is committed before anyone is told that it is done.
    async fn commit(&mut self) -> Vec<u8> {
        let json = self.conclude().await;
        let Some(turn) = &mut self.turn else { return json };
        match turn.save(&json, false).await {
            Err(failure) if self.writer.failure().is_none() => {
                self.writer.fail(failure);
                self.writer.json()
            }
            _ => json,
        }
    }

    pub async fn into_json(mut self: Box<Self>) -> Result<Vec<u8>, Failure> {
        while !self.is_over() {
            self.advance().await;
        }
        let json = if self.writer.failure().is_none() { Box::pin(self.commit()).await } else { Vec::new() };
        match self.writer.failure().cloned() {
            Some(failure) => self.refuse(failure).await,
            None => Ok(json),
        }
    }

    /// Each piece holds all the events that were ready.
    pub fn into_frames(self: Box<Self>) -> impl Stream<Item = Bytes> {
        futures_util::stream::unfold(Some(self), async |live| {
            let mut live = live?;
            while !live.writer.has_frames() && !live.is_over() {
                live.advance().await;
            }
            if live.writer.has_frames() {
                return Some((live.take_frames().into(), Some(live)));
            }
            let json = Box::pin(live.commit()).await;
            live.writer.end(&json);
            Some((live.take_frames().into(), None))
        })
    }
}
