//! Accepting connections, and dropping those that stall.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Semaphore, watch};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::io::InspectWriter;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

/// It also ends a connection that is idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// A reader that takes nothing for this long has stalled.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// It bounds a request's headers, and what is buffered for a slow reader.
const BUFFER_BYTES: usize = 64 << 10;
const BACKLOG: u32 = 4096;

pub fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Each connection needs a second file for the upstream, and the database, indexes and tools need some too. Further
/// callers wait in the listener's backlog, where they hold none.
fn max_connections() -> usize {
    #[cfg(unix)]
    if let Some(files) = rustix::process::getrlimit(rustix::process::Resource::Nofile).current {
        let for_connections = files.saturating_sub((files / 8).clamp(40, 200)) / 2;
        return for_connections.clamp(1, u32::MAX.into()) as usize;
    }
    Semaphore::MAX_PERMITS
}

/// The connections that are open, WebSockets among them.
#[derive(Default)]
pub struct OpenConnections {
    tracker: TaskTracker,
    closing: CancellationToken,
}

impl OpenConnections {
    /// Closes each once its reply has been sent, and waits for that.
    pub async fn shutdown(self) {
        self.closing.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}

/// Accepts connections until `stop` completes, and gives those that are still open. Each request goes to the latest router.
pub async fn serve(
    listener: TcpListener,
    router: watch::Receiver<Router>,
    stop: impl Future<Output = ()>,
) -> OpenConnections {
    let open = OpenConnections::default();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(BUFFER_BYTES);
    let (mut stop, slots) = (std::pin::pin!(stop), Arc::new(Semaphore::new(max_connections())));
    loop {
        let (slot, accepted) = tokio::select! {
            next = async { (slots.clone().acquire_owned().await, listener.accept().await) } => next,
            () = &mut stop => return open,
        };
        let Ok((stream, peer)) =
            accepted.inspect_err(|error| tracing::warn!("a connection could not be accepted: {error}"))
        else {
            // Most likely there are no file descriptors left, which takes a moment to change.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(WRITE_TIMEOUT));
        // The stream itself holds these, since it outlives its HTTP connection if it becomes a WebSocket.
        let held = (slot, open.tracker.token());
        let stream = InspectWriter::new(stream, move |_: &[u8]| {
            let _kept = &held;
        });
        let router = router.clone();
        let service = hyper::service::service_fn(move |mut request: http::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            router.borrow().clone().oneshot(request)
        });
        let connection = http.serve_connection(TokioIo::new(Box::pin(stream)), service).with_upgrades();
        let closing = open.closing.child_token();
        tokio::spawn(async move {
            let mut connection = std::pin::pin!(connection);
            if closing.run_until_cancelled(connection.as_mut()).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
}
