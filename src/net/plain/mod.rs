//! Plain HTTP/1.1 to the operator's private services, on the task that asks.
//!
//! A general client gives each connection a task, a channel and two buffers, and every chunk of a
//! model's stream passes through them all. Here an open stream holds a socket and little else.
//! A server whose reply is beyond this client is left to the general one from then on.

mod pool;

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Buf;
use http::{HeaderValue, header};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::TcpStream;
use tokio_util::io::poll_write_buf;
use ureq_proto::BodyMode;
use ureq_proto::client::state::{RecvBody, RecvResponse};
use ureq_proto::client::{Call, RecvBodyResult, RecvResponseResult, SendRequestResult};
use url::Position;

pub use self::pool::Pool;

const READ_BYTES: usize = 64 << 10;
/// It bounds a reply's headers, and a line between two chunks.
const MAX_UNREAD_BYTES: usize = 64 << 10;
const CODINGS: [&str; 4] = ["br", "deflate", "gzip", "zstd"];

thread_local! {
    static READ_BUFFER: RefCell<Box<[u8]>> = RefCell::new(vec![0; READ_BYTES].into());
}

/// A reply's body. Its connection goes back to the pool once it has been read to its end.
pub struct Body {
    open: Option<(Socket, Call<RecvBody>)>,
    pool: Arc<Pool>,
    address: String,
}

struct Socket {
    stream: TcpStream,
    unread: Vec<u8>,
    /// All of the request was sent.
    is_reusable: bool,
}

/// `None` if the general client must send it. Only a first reply that is compressed, though we asked
/// for none that is, costs a second request.
pub async fn send(pool: &Arc<Pool>, request: &reqwest::Request) -> io::Result<Option<(http::Response<()>, Body)>> {
    let url = request.url();
    let address = format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(80));
    if pool.has_given_up_on(&address) {
        return Ok(None);
    }
    let content = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
    let (head, mut call) = write_head(request, content.len())?;
    let mut socket = Socket { stream: pool.connection(&address).await?, unread: Vec::new(), is_reusable: false };
    let mut body = Body { open: None, pool: pool.clone(), address };
    let head = socket.exchange(Buf::chain(&head[..], content), &mut call).await.map_err(|error| body.noted(error))?;
    let coding = head.headers().get(header::CONTENT_ENCODING).map(HeaderValue::as_bytes).unwrap_or_default();
    if CODINGS.iter().any(|known| coding.eq_ignore_ascii_case(known.as_bytes())) {
        pool.give_up_on(&body.address);
        return Ok(None);
    }
    if let Some(RecvResponseResult::RecvBody(call)) = call.proceed() {
        body.open = Some((socket, call));
    }
    Ok(Some((head, body)))
}

fn beyond_us(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}

/// The request's line and headers, and the state that then waits for the reply.
fn write_head(request: &reqwest::Request, content_bytes: usize) -> io::Result<(Vec<u8>, Call<RecvResponse>)> {
    let mut head = http::Request::new(());
    *head.method_mut() = request.method().clone();
    *head.uri_mut() = request.url()[..Position::AfterQuery].parse().map_err(io::Error::other)?;
    let headers = head.headers_mut();
    headers.clone_from(request.headers());
    headers.entry(header::USER_AGENT).or_insert(HeaderValue::from_static(super::USER_AGENT));
    headers.entry(header::ACCEPT).or_insert(HeaderValue::from_static("*/*"));
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    if request.method() != http::Method::GET {
        headers.insert(header::CONTENT_LENGTH, content_bytes.into());
    }
    let fields: usize = headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
    let mut bytes = vec![0; fields + request.url().as_str().len() + 64];
    let mut call = Call::new(head).map_err(io::Error::other)?.proceed();
    let length = call.write(&mut bytes).map_err(io::Error::other)?;
    bytes.truncate(length);
    let waiting = match call.proceed().map_err(io::Error::other)? {
        Some(SendRequestResult::RecvResponse(call)) => Some(call),
        Some(SendRequestResult::SendBody(mut call)) => {
            call.consume_direct_write(content_bytes).map_err(io::Error::other)?;
            call.proceed()
        }
        _ => None,
    };
    Ok((bytes, waiting.ok_or_else(|| io::Error::other("the request cannot be written"))?))
}

impl Socket {
    /// Adds what has arrived to `unread`. False at the end of the stream.
    fn poll_fill(&mut self, context: &mut Context) -> Poll<io::Result<bool>> {
        if self.unread.len() > MAX_UNREAD_BYTES {
            return Poll::Ready(Err(beyond_us("its headers or a chunk's are too long")));
        }
        READ_BUFFER.with_borrow_mut(|buffer| {
            let mut buffer = ReadBuf::new(buffer);
            ready!(Pin::new(&mut self.stream).poll_read(context, &mut buffer))?;
            self.unread.extend_from_slice(buffer.filled());
            Poll::Ready(Ok(!buffer.filled().is_empty()))
        })
    }

    /// A server may refuse a large request without reading it all, so its reply is read while we write.
    async fn exchange(
        &mut self,
        mut unsent: impl Buf,
        call: &mut Call<RecvResponse>,
    ) -> io::Result<http::Response<()>> {
        let mut write_and_fill = |socket: &mut Self, context: &mut Context| {
            while unsent.has_remaining()
                && let Poll::Ready(written) = poll_write_buf(Pin::new(&mut socket.stream), context, &mut unsent)
            {
                match written {
                    Ok(1..) => socket.is_reusable = !unsent.has_remaining(),
                    // The reply, or the lack of one, says why.
                    _ => unsent.advance(unsent.remaining()),
                }
            }
            socket.poll_fill(context)
        };
        loop {
            let (used, head) = call.try_response(&self.unread, false).map_err(beyond_us)?;
            self.consume(used);
            if let Some(head) = head {
                return Ok(head);
            }
            if used == 0 && !std::future::poll_fn(|context| write_and_fill(self, context)).await? {
                return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection closed before a reply"));
            }
        }
    }

    /// The memory goes too, so that a stream which waits holds none.
    fn consume(&mut self, bytes: usize) {
        self.unread = self.unread[bytes..].to_vec();
    }
}

impl Body {
    /// All the content that has arrived, once there is any.
    pub fn poll_chunk(&mut self, context: &mut Context) -> Poll<io::Result<Option<Vec<u8>>>> {
        self.poll_content(context).map_err(|error| self.noted(error))
    }

    fn noted(&self, error: io::Error) -> io::Error {
        if error.kind() == ErrorKind::InvalidData {
            self.pool.give_up_on(&self.address);
        }
        error
    }

    fn poll_content(&mut self, context: &mut Context) -> Poll<io::Result<Option<Vec<u8>>>> {
        while let Some((socket, call)) = &mut self.open {
            let ends_by_closing = call.body_mode() == BodyMode::CloseDelimited;
            let mut content = vec![0; socket.unread.len()];
            let (used, length) = call.read(&socket.unread, &mut content).map_err(beyond_us)?;
            socket.consume(used);
            content.truncate(length);
            if !ends_by_closing && call.can_proceed() {
                self.give_back();
            } else if content.is_empty() && used == 0 && !ready!(socket.poll_fill(context))? {
                self.open = None;
                if !ends_by_closing {
                    return Poll::Ready(Err(io::Error::new(ErrorKind::UnexpectedEof, "it closed in mid-reply")));
                }
            }
            if !content.is_empty() {
                return Poll::Ready(Ok(Some(content)));
            }
        }
        Poll::Ready(Ok(None))
    }

    fn give_back(&mut self) {
        if let Some((socket, call)) = self.open.take()
            && socket.is_reusable
            && socket.unread.is_empty()
            && matches!(call.proceed(), Some(RecvBodyResult::Cleanup(done)) if !done.must_close_connection())
        {
            self.pool.keep(std::mem::take(&mut self.address), socket.stream);
        }
    }
}

#[cfg(test)]
mod tests;
