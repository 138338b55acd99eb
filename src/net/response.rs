//! An HTTP response whose body is still to be read.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: reqwest::Body,
}

#[derive(Debug, Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    /// There was more, which was not downloaded.
    pub cut: bool,
}

impl From<reqwest::Response> for Response {
    fn from(response: reqwest::Response) -> Self {
        let (head, body) = http::Response::from(response).into_parts();
        Self { status: head.status, headers: head.headers, body }
    }
}

impl Response {
    /// The next piece of the body. Nothing is lost if the future is dropped before it is ready.
    pub async fn chunk(&mut self) -> io::Result<Option<Bytes>> {
        let frame = self.body.frame().await.transpose().map_err(io::Error::other)?;
        // Trailers are the only other kind of frame, and they come last.
        Ok(frame.and_then(|frame| frame.into_data().ok()))
    }

    /// Reads at most `max_bytes`, counted after decompression.
    pub async fn body(&mut self, max_bytes: usize) -> io::Result<Body> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            let room = max_bytes - bytes.len();
            bytes.extend_from_slice(&chunk[..chunk.len().min(room)]);
            if chunk.len() > room {
                return Ok(Body { bytes, cut: true });
            }
        }
        Ok(Body { bytes, cut: false })
    }

    /// Lets go of a reply whose content is all in, waiting briefly for its end so that the
    /// connection can be used again.
    pub fn release(mut self) {
        if self.chunk().now_or_never().is_none() {
            tokio::spawn(async move { drop(tokio::time::timeout(Duration::from_secs(1), self.chunk()).await) });
        }
    }
}
