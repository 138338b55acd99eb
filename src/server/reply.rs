//! Replies and failures as HTTP.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http::{HeaderName, HeaderValue, header};

use crate::exchange::Reply;
use crate::util::failure::Failure;
use crate::wire::responses::envelope;

pub const SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.status, axum::Json(envelope(&self))).into_response();
        let headers = response.headers_mut();
        headers.extend(
            self.retry_after
                .map(|wait| (header::RETRY_AFTER, HeaderValue::from((wait.as_secs_f64().ceil() as u64).max(1)))),
        );
        if self.do_not_retry {
            headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
        }
        response
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        match self {
            Self::Json(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
            Self::Stream(frames) => {
                let headers = [
                    ("content-type", "text/event-stream; charset=utf-8"),
                    ("cache-control", "no-cache, no-transform"),
                    ("x-accel-buffering", "no"),
                ];
                (headers, Body::from_stream(frames.map(Ok::<_, Infallible>))).into_response()
            }
        }
    }
}
