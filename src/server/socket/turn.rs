//! One turn of a WebSocket. It is held to the same limits as a request over HTTP.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};

use super::lanes::{Lane, Queued};
use crate::access::Caller;
use crate::knowledge::BaseChoice;
use crate::run::{self, Answer, Arrival, SMALL_REQUEST_BYTES, SocketMemory, TraceParent};
use crate::server::extract::identify;
use crate::server::refusals;
use crate::server::state::AppState;
use crate::util::failure::Failure;
use crate::util::ids;
use crate::wire;
use crate::wire::responses::socket::{error_frame, event_frame, parse_frame};
use crate::wire::responses::{ResponseEvent, ResponseWriter};

/// What all turns of one socket share.
pub struct Session {
    pub state: AppState,
    /// The request that opened it, and who sent that.
    pub head: http::request::Parts,
    pub caller: Caller,
    pub base: BaseChoice,
    pub trace_parent: TraceParent,
    pub memory: Arc<SocketMemory>,
    /// The largest frame, and the name of that limit.
    pub size_limit: (usize, &'static str),
}

pub enum Output {
    Frames(Vec<String>),
    Ended(Lane),
}

impl Session {
    pub fn check_size(&self, frame: &[u8]) -> Result<(), Failure> {
        let (max, setting) = self.size_limit;
        if frame.len() > max {
            Err(Failure::too_large(format!("The frame is larger than {max} bytes ({setting}).")))
        } else {
            Ok(())
        }
    }

    /// The frame for a refusal, which is counted and logged as it would be over HTTP.
    pub fn refuse(&self, failure: &Failure, lane: Option<&str>) -> String {
        self.state.services.metrics.refused(failure.status);
        refusals::log(failure, self.caller.key_settings().map_or("", |key| &key.name), None);
        error_frame(failure, lane)
    }

    pub fn run(self: Arc<Self>, Queued { head, frame }: Queued) -> BoxStream<'static, Output> {
        let (lane, ended) = (head.stream_id.clone(), Output::Ended(head.stream_id));
        let frames = async move {
            match self.start(frame, lane.clone(), head.previous_response_id).await {
                Ok(batches) => batches
                    .map(move |events| events.iter().map(|event| event_frame(event, lane.as_deref())).collect())
                    .boxed(),
                Err(failure) => stream::iter([vec![self.refuse(&failure, lane.as_deref())]]).boxed(),
            }
        };
        frames.flatten_stream().map(Output::Frames).chain(stream::iter([ended])).boxed()
    }

    async fn start(
        &self,
        frame: Bytes,
        lane: Lane,
        previous_id: Option<String>,
    ) -> Result<BoxStream<'static, Vec<ResponseEvent>>, Failure> {
        // Since the socket was opened, its key may have expired, been changed or been removed.
        let state = self.state.latest();
        let (services, caller) = (&state.services, &identify(state, &self.head)?);
        if caller.owner != self.caller.owner {
            return Err(Failure::forbidden("This WebSocket's key now has another name. Open another."));
        }
        let (socket, budget) = (self.memory.start_turn(lane, previous_id), services.memory.new_budget());
        caller.count_request()?;
        wire::check_values(&frame)?;
        budget.charge(frame.len()).await?;
        budget.charge_values(&frame).await?;
        let (is_small, base) = (frame.len() <= SMALL_REQUEST_BYTES, self.base.clone());
        let parse = move || parse_frame(&frame, base);
        let request = match is_small {
            true => parse()?,
            false => {
                services.workers.in_thread(parse).await.map_err(|error| Failure::internal(error.to_string()))??
            }
        };
        let arrival = Arrival {
            budget,
            request_id: ids::random("req"),
            trace_parent: self.trace_parent.clone(),
            socket: Some(socket),
        };
        match Box::pin(run::answer::<ResponseWriter>(services, caller, request, arrival)).await? {
            Answer::Events(batches) => Ok(batches),
            Answer::Json(_) | Answer::Log(_) => Err(Failure::internal("A WebSocket's turn was not streamed.")),
        }
    }
}
