//! Connections that wait for their next request.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use crate::net::service::{CONNECT_TIMEOUT, IDLE_TIME, MAX_IDLE};

#[derive(Default)]
pub struct Pool(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    /// Oldest first.
    connections: Vec<(String, TcpStream, Instant)>,
    is_swept: bool,
    /// They are the operator's, so there are few.
    given_up: Vec<String>,
}

impl Pool {
    fn waiting(&self) -> MutexGuard<'_, Waiting> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn has_given_up_on(&self, address: &str) -> bool {
        self.waiting().given_up.iter().any(|other| other == address)
    }

    pub(super) fn give_up_on(&self, address: &str) {
        if !self.has_given_up_on(address) {
            tracing::info!(address, "this server's replies need the general HTTP client, which costs more");
            self.waiting().given_up.push(address.to_owned());
        }
    }

    pub(super) async fn connection(&self, address: &str) -> io::Result<TcpStream> {
        if let Some(stream) = self.reusable(address) {
            return Ok(stream);
        }
        let stream = timeout(CONNECT_TIMEOUT, Box::pin(TcpStream::connect(address))).await??;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    fn reusable(&self, address: &str) -> Option<TcpStream> {
        let connections = &mut self.waiting().connections;
        loop {
            let (_, stream, _) = connections.remove(connections.iter().rposition(|(to, ..)| to == address)?);
            // One that has something to say has been closed by the server.
            if stream.try_read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
                return Some(stream);
            }
        }
    }

    pub(super) fn keep(self: &Arc<Self>, address: String, stream: TcpStream) {
        let mut waiting = self.waiting();
        if waiting.connections.iter().filter(|(to, ..)| *to == address).count() < MAX_IDLE {
            waiting.connections.push((address, stream, Instant::now()));
        }
        if !std::mem::replace(&mut waiting.is_swept, true) {
            tokio::spawn(sweep(Arc::downgrade(self)));
        }
    }
}

/// Closes each connection when its time is up, and ends with the last.
async fn sweep(pool: Weak<Pool>) {
    let next_expiry = || {
        let pool = pool.upgrade()?;
        let mut waiting = pool.waiting();
        waiting.connections.retain(|(.., since)| since.elapsed() < IDLE_TIME);
        waiting.is_swept = !waiting.connections.is_empty();
        waiting.connections.first().map(|(.., since)| *since + IDLE_TIME)
    };
    while let Some(expiry) = next_expiry() {
        tokio::time::sleep_until(expiry).await;
    }
}
