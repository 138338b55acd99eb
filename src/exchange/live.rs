//! A Response under way: read as JSON or as frames, and committed at its end.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::Stream;

use super::Sealer;
use super::reader::Reader;
use super::turn::Turn;
use crate::agent::Outcome;
use crate::store::Record;
use crate::transcript::Entry;
use crate::util::failure::Failure;
use crate::wire::responses::{Fold, Writer};

pub(super) struct Live {
    pub reader: Reader<Writer>,
    pub turn: Option<Turn>,
    pub sealer: Arc<Sealer>,
    pub owner: String,
    /// Its calls cannot be made again, so their results are kept even if the run then fails.
    pub spends_approvals: bool,
}

impl Live {
    /// A caller that gets an HTTP error learns no id, so nothing is stored.
    pub async fn refuse<T>(&mut self, failure: Failure) -> Result<T, Failure> {
        if let Some(turn) = &mut self.turn {
            Box::pin(turn.leave_conversation()).await;
        }
        Err(failure)
    }

    /// Completes the output, and gives the Response that is to be committed.
    pub async fn conclude(&mut self) -> Vec<u8> {
        let (writer, is_stored) = (&mut self.reader.writer, self.turn.is_some());
        // With a store, only signatures need carrying: a client may replay items without their ids.
        let is_needed = |record: &Record| {
            let needs_carrying = |entry: &Entry| match entry {
                Entry::Assistant(reply) => {
                    !reply.replay.is_empty() || reply.calls.iter().any(|call| call.extra_content.is_some())
                }
                _ => !is_stored,
            };
            record.entries.iter().any(needs_carrying) || record.binding.is_some() && !is_stored
        };
        writer.hand_over(|records| records.iter().any(is_needed).then(|| self.sealer.seal(&self.owner, &records))?);
        if let Some(turn) = &mut self.turn {
            turn.records.output = writer.take_records();
            if matches!(writer.outcome(), Some(Outcome::Failed(_) | Outcome::Cancelled)) {
                turn.leave_conversation().await;
            }
        }
        writer.json()
    }

    /// The Response is committed before anyone is told that it is done.
    async fn commit(&mut self) -> Vec<u8> {
        let json = self.conclude().await;
        let Some(turn) = &mut self.turn else { return json };
        match turn.save(&json, false).await {
            Err(failure) if self.reader.failure().is_none() => {
                self.reader.writer.fail(failure);
                self.reader.writer.json()
            }
            _ => json,
        }
    }

    pub async fn into_json(mut self: Box<Self>) -> Result<Vec<u8>, Failure> {
        self.reader.run_to_end().await;
        if let Some(mut failure) = self.reader.failure().filter(|_| self.spends_approvals) {
            let json = Box::pin(self.conclude()).await;

            if let Some(turn) = &mut self.turn
                && Box::pin(turn.save(&json, false)).await.is_ok()
            {
                failure.message += &format!(" To go on from their results, send previous_response_id '{}'.", turn.id);
            }
            return Err(failure.do_not_retry());
        }
        let json = if self.reader.failure().is_none() { Box::pin(self.commit()).await } else { Vec::new() };
        match self.reader.failure() {
            Some(failure) => self.refuse(failure).await,
            None => Ok(json),
        }
    }

    pub fn into_frames(self: Box<Self>) -> impl Stream<Item = Bytes> {
        futures_util::stream::unfold(Some(self), async |live| {
            let mut live = live?;
            if let Some(frames) = live.reader.next_frames().await {
                return Some((frames.into(), Some(live)));
            }
            let json = Box::pin(live.commit()).await;
            live.reader.writer.end(&json);
            Some((live.reader.take_frames().into(), None))
        })
    }
}
