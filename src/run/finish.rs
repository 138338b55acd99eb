//! Stage 5: read the run to its end, commit its turn, and only then tell the client that it is done.
//!
//! A stream does all of that while its client reads it, after `finish` has returned.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;

use super::background;
use super::reader::RunReader;
use super::storage::{PendingTurn, SocketTurn, Storage};
use super::tracking::TrackedEvents;
use crate::util::failure::Failure;
use crate::wire::{Delivery, ResponseHead, WireWriter};

/// What a transport sends back. `E` is the API's type of event.
pub enum Answer<E> {
    Json(Vec<u8>),
    /// The events of a run, in the batches in which they became ready. The run goes on only while this is read.
    Events(BoxStream<'static, Vec<E>>),
    /// The stored log of a background run, which is SSE frames already.
    Log(BoxStream<'static, Bytes>),
}

pub async fn finish<W: WireWriter>(
    storage: &Arc<Storage>,
    events: TrackedEvents,
    turn: Option<Box<PendingTurn>>,
    socket: Option<SocketTurn>,
    writer_options: W::Options,
) -> Result<Answer<W::Event>, Failure> {
    let (admitted, delivery) = (&events.admitted, events.admitted.delivery);
    let head = ResponseHead {
        id: &admitted.response_id,
        model: &admitted.first_model,
        is_stored: admitted.is_stored,
        seal: storage.seal_for(&admitted.caller),
        is_background: matches!(delivery, Delivery::Background { .. }),
    };
    let writer = W::new(head, writer_options);

    let run = RunReader::new(events, writer, turn, socket);
    match delivery {
        Delivery::Json => as_json(run).await.map(Answer::Json),
        Delivery::Stream => as_stream(run).await.map(Answer::Events),
        Delivery::Background { stream } => {
            let started = Box::pin(background::start(storage, run)).await?;
            Ok(if stream { Answer::Log(started.follow(storage.clone(), 0)) } else { Answer::Json(started.json) })
        }
    }
}

async fn as_json<W: WireWriter>(mut run: Box<RunReader<W>>) -> Result<Vec<u8>, Failure> {
    while !run.is_over() {
        run.advance().await;
    }
    let Some(mut failure) = run.failure() else {
        return match Box::pin(commit(&mut run)).await {
            Ok(json) => Ok(json),
            Err(failure) => Err(refuse(run.http_error(failure), &mut run).await),
        };
    };
    let Some(id) =
        run.turn.as_ref().filter(|turn| turn.is_response && !turn.approvals.is_empty()).map(|turn| turn.id.clone())
    else {
        return Err(refuse(failure, &mut run).await);
    };
    if Box::pin(commit(&mut run)).await.is_ok() {
        failure.message += &format!(" To go on from their results, send previous_response_id '{id}'.");
    }
    Err(failure.do_not_retry())
}

async fn as_stream<W: WireWriter>(mut run: Box<RunReader<W>>) -> Result<BoxStream<'static, Vec<W::Event>>, Failure> {
    if let Err(failure) = run.wait_for_upstream().await {
        return Err(refuse(failure, &mut run).await);
    }
    let next_batch = async |run: Option<Box<RunReader<W>>>| {
        let mut run = run?;
        if let Some(events) = run.next_events().await {
            return Some((events, Some(run)));
        }
        // A response that could not be stored has failed, however well its run went.
        if let Err(failure) = Box::pin(commit(&mut run)).await {
            run.writer.fail_to_store(failure);
        }
        run.writer.end();
        Some((run.take_events(), None))
    };
    Ok(futures_util::stream::unfold(Some(run), next_batch).boxed())
}

/// Stores the turn, if there is one, and returns the answer's JSON.
async fn commit<W: WireWriter>(run: &mut RunReader<W>) -> Result<Vec<u8>, Failure> {
    run.close_and_record().await;
    let json = run.writer.json();
    if let Some(turn) = &mut run.turn {
        turn.commit(&json).await?;
    }
    Ok(json)
}

/// Ends a request with an HTTP error. Its caller never learns the response's id, so nothing is stored.
async fn refuse<W>(failure: Failure, run: &mut RunReader<W>) -> Failure {
    if let Some(turn) = &mut run.turn {
        Box::pin(turn.leave_conversation()).await;
    }
    failure
}
