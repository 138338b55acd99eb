//! `GET /v1/responses` as a WebSocket. One task reads the client's frames and drives all of its turns, so a client that
//! stops reading slows them, and one that hangs up stops them.

mod lanes;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream::{BoxStream, SelectAll};
use futures_util::{SinkExt, StreamExt};
use http::StatusCode;
use tokio::time::{Instant, sleep_until};

use self::lanes::{Lanes, Queued};
use self::turn::{Output, Session};
use super::body::size_limit;
use super::extract::{AnyCaller, KnowledgeHeaders, RequestIds};
use super::state::AppState;
use crate::run;
use crate::util::failure::Failure;
use crate::wire::responses::socket::FrameHead;

const MAX_AGE: Duration = Duration::from_secs(3600);
/// Anyone can open a socket with a public key, and each holds one of the server's connections.
const PUBLIC_IDLE_TIME: Duration = Duration::from_secs(60);
const READ_BUFFER_BYTES: usize = 8 << 10;

pub async fn upgrade(
    State(state): State<AppState>,
    request: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
    AnyCaller(caller): AnyCaller,
    KnowledgeHeaders(base): KnowledgeHeaders,
    ids: RequestIds,
    head: http::request::Parts,
) -> Result<Response, Failure> {
    let request = request.map_err(|rejection| match rejection {
        WebSocketUpgradeRejection::ConnectionNotUpgradable(_) => {
            Failure::new(StatusCode::UPGRADE_REQUIRED, "This connection cannot become a WebSocket.")
        }
        _ => Failure::new(StatusCode::METHOD_NOT_ALLOWED, "Send a POST to this address, or open a WebSocket."),
    })?;
    if state.services.capacity.is_draining() {
        return Err(run::shutting_down());
    }
    run::screen_token(&state.services.models, &caller).await?;
    let size_limit = size_limit(&state, Some(&caller));
    let memory = state.services.storage.new_socket_memory();
    let session = Arc::new(Session { state, head, caller, base, trace_parent: ids.1, memory, size_limit });
    // A frame that is not read to its end breaks the socket, so one that is only a little too large is still read.
    let readable = size_limit.0.saturating_mul(2).max(1 << 20);
    let request = request.read_buffer_size(READ_BUFFER_BYTES).max_message_size(readable).max_frame_size(readable);
    Ok(request.on_upgrade(async |socket| {
        let _ = Connection::new(socket, session).serve().await;
    }))
}

struct Connection {
    socket: WebSocket,
    session: Arc<Session>,
    lanes: Lanes,
    running: SelectAll<BoxStream<'static, Output>>,
    expires_at: Instant,
    last_used: Instant,
}

impl Connection {
    fn new(socket: WebSocket, session: Arc<Session>) -> Self {
        let (lanes, now) = (Lanes::new(session.size_limit.0), Instant::now());
        Self { socket, session, lanes, running: SelectAll::new(), expires_at: now + MAX_AGE, last_used: now }
    }

    /// A socket is closed from our side only between turns.
    async fn serve(mut self) -> Result<(), axum::Error> {
        let mut draining = std::pin::pin!(self.session.state.services.capacity.draining());
        let idle_time = if self.session.caller.public_limits().is_some() { PUBLIC_IDLE_TIME } else { MAX_AGE };
        loop {
            let (is_idle, closes_at) = (self.lanes.is_empty(), self.expires_at.min(self.last_used + idle_time));
            tokio::select! {
                message = self.socket.recv() => match message {
                    Some(Ok(message @ (Message::Text(_) | Message::Binary(_)))) => self.accept(message.into_data()).await?,
                    Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                    Some(Ok(Message::Close(_))) | None => return self.close(close_code::NORMAL, None).await,
                    Some(Err(error)) => return self.close(close_code::POLICY, Some(unreadable(&error))).await,
                },
                Some(output) = self.running.next() => self.deliver(output).await?,
                () = &mut draining, if is_idle => return self.close(close_code::AWAY, None).await,
                () = async { sleep_until(closes_at).await }, if is_idle => {
                    return self.close(close_code::NORMAL, Some(expired())).await;
                }
            }
        }
    }

    /// Starts a frame's turn, or puts it behind the others of its lane.
    async fn accept(&mut self, frame: Bytes) -> Result<(), axum::Error> {
        let head = FrameHead::of(&frame);
        let lane = head.stream_id.clone();
        let allowed = if Instant::now() < self.expires_at {
            head.check_type().and(self.session.check_size(&frame))
        } else {
            Err(expired())
        };
        match allowed.and_then(|()| self.lanes.add(Queued { head, frame })) {
            Ok(ready) => self.running.extend(ready.map(|turn| self.session.clone().run(turn))),
            Err(failure) => self.socket.send(self.session.refuse(&failure, lane.as_deref()).into()).await?,
        }
        Ok(())
    }

    async fn deliver(&mut self, output: Output) -> Result<(), axum::Error> {
        match output {
            Output::Frames(frames) => {
                for frame in frames {
                    self.socket.feed(frame.into()).await?;
                }
                self.socket.flush().await?;
            }
            Output::Ended(lane) => {
                self.running.extend(self.lanes.next(&lane).map(|turn| self.session.clone().run(turn)));
                self.last_used = Instant::now();
            }
        }
        Ok(())
    }

    async fn close(mut self, code: u16, failure: Option<Failure>) -> Result<(), axum::Error> {
        self.running.clear();
        if let Some(failure) = failure {
            self.socket.send(self.session.refuse(&failure, None).into()).await?;
        }
        // If the client closed first, this is refused, and the flush sends the answer that is already queued.
        let _ = self.socket.feed(Message::Close(Some(CloseFrame { code, reason: "".into() }))).await;
        self.socket.flush().await
    }
}

fn expired() -> Failure {
    let message = "This WebSocket has been open, or idle, for as long as it may. Open another.";
    Failure::new(StatusCode::BAD_REQUEST, message).code("websocket_connection_limit_reached")
}

fn unreadable(error: &axum::Error) -> Failure {
    Failure::new(StatusCode::BAD_REQUEST, format!("A frame could not be read, so the WebSocket is closed: {error}."))
}
