//! Answers and failures as HTTP. This is where events become server-sent events.

use std::convert::Infallible;

use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use http::{HeaderName, HeaderValue, header};

use crate::run::Answer;
use crate::util::failure::Failure;
use crate::wire::{ErrorBody, StreamEvent, sse};

/// OpenAI's SDKs obey these two headers.
pub const SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");
pub const POLL_AFTER: HeaderName = HeaderName::from_static("openai-poll-after-ms");

impl<E: StreamEvent> IntoResponse for Answer<E> {
    fn into_response(self) -> Response {
        match self {
            Self::Json(bytes) => json(bytes),
            Self::Events(batches) => event_stream::<E>(batches.map(|events| sse::encode(&events).into())),
            Self::Log(frames) => event_stream::<E>(frames),
        }
    }
}

pub fn json(bytes: Vec<u8>) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], bytes).into_response()
}

/// `frames` holds events of the type `E`.
pub fn event_stream<E: StreamEvent>(frames: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let frames = frames.chain(futures_util::stream::iter(E::ENDS_WITH_DONE.then_some(Bytes::from_static(sse::DONE))));
    let headers = [
        (header::CONTENT_TYPE, HeaderValue::from_static("text/event-stream; charset=utf-8")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-cache, no-transform")),
        // nginx would otherwise hold the events back in its buffer.
        (HeaderName::from_static("x-accel-buffering"), HeaderValue::from_static("no")),
    ];
    (headers, Body::from_stream(frames.map(Ok::<_, Infallible>))).into_response()
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Json(ErrorBody::from(&self))).into_response();
        let headers = response.headers_mut();
        headers.extend(
            self.retry_after
                .map(|wait| (header::RETRY_AFTER, HeaderValue::from((wait.as_secs_f64().ceil() as u64).max(1)))),
        );
        if self.do_not_retry {
            headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
        }
        // For the log.
        response.extensions_mut().insert(self);
        response
    }
}
