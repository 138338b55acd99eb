//! A reply whose body is still to be read, whichever client brought it.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderMap, StatusCode};

use super::plain;

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    source: Source,
}

enum Source {
    Plain(Box<plain::Body>),
    General(Box<reqwest::Response>),
}

#[derive(Debug, Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    /// There was more, which was not downloaded.
    pub cut: bool,
}

impl From<reqwest::Response> for Response {
    fn from(mut response: reqwest::Response) -> Self {
        let headers = std::mem::take(response.headers_mut());
        Self { status: response.status(), headers, source: Source::General(Box::new(response)) }
    }
}

impl Response {
    pub(super) fn plain(head: http::Response<()>, body: plain::Body) -> Self {
        let head = head.into_parts().0;
        Self { status: head.status, headers: head.headers, source: Source::Plain(Box::new(body)) }
    }

    /// Nothing is lost if this is dropped before it is ready.
    pub async fn chunk(&mut self) -> io::Result<Option<Bytes>> {
        match &mut self.source {
            Source::Plain(body) => Ok(std::future::poll_fn(|context| body.poll_chunk(context)).await?.map(Bytes::from)),
            Source::General(response) => response.chunk().await.map_err(io::Error::other),
        }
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
