//! The unstored responses of one WebSocket, from which its later turns can go on.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::run::memory::SMALL_REQUEST_BYTES;
use crate::transcript::{Record, Records};
use crate::util::json;

const MAX_RESPONSES: usize = 64;
/// For one socket, and for all of a server's together. A socket that holds little takes nothing from the latter.
const MAX_BYTES: usize = 32 << 20;
pub const MAX_SHARED_BYTES: usize = 512 << 20;

pub struct SocketMemory {
    /// By their ids, the oldest first.
    responses: Mutex<VecDeque<(String, KeptChain)>>,
    bytes: Arc<AtomicUsize>,
    shared_bytes: Arc<Semaphore>,
}

/// A response with all that came before it. Chains share their turns.
#[derive(Clone, Default)]
pub struct KeptChain {
    /// The stored response that its first turn follows.
    pub stored_parent: Option<String>,
    pub turns: Vec<Arc<KeptTurn>>,
    /// That of its last turn.
    lane: Option<String>,
}

pub struct KeptTurn {
    pub records: Records,
    pub bytes: usize,
    sockets_bytes: Arc<AtomicUsize>,
    _shared_bytes: Option<OwnedSemaphorePermit>,
}

impl Drop for KeptTurn {
    fn drop(&mut self) {
        self.sockets_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

impl SocketMemory {
    pub(super) fn new(shared_bytes: Arc<Semaphore>) -> Arc<Self> {
        Arc::new(Self { responses: Mutex::default(), bytes: Arc::default(), shared_bytes })
    }

    fn responses(&self) -> MutexGuard<'_, VecDeque<(String, KeptChain)>> {
        self.responses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start_turn(self: &Arc<Self>, lane: Option<String>, previous_id: Option<String>) -> SocketTurn {
        let earlier =
            self.responses().iter().find(|(id, _)| Some(id) == previous_id.as_ref()).map(|(_, chain)| chain.clone());
        SocketTurn { memory: self.clone(), lane, previous_id, earlier, input: None }
    }

    /// Forgets the oldest responses to make room. If there is none even so, the client has to send its history again.
    fn keep(&self, id: &str, mut chain: KeptChain, records: Records) {
        let (bytes, mut responses) = (json::size(&records), self.responses());
        let shared = loop {
            match self.bytes.load(Relaxed) + bytes {
                ..=SMALL_REQUEST_BYTES => break None,
                ..=MAX_BYTES if let Ok(permit) = self.shared_bytes.clone().try_acquire_many_owned(bytes as u32) => {
                    break Some(permit);
                }
                _ if responses.pop_front().is_some() => {}
                _ => return,
            }
        };
        self.bytes.fetch_add(bytes, Relaxed);
        chain.turns.push(Arc::new(KeptTurn {
            records,
            bytes,
            sockets_bytes: self.bytes.clone(),
            _shared_bytes: shared,
        }));
        if responses.len() == MAX_RESPONSES {
            responses.pop_front();
        }
        responses.push_back((id.to_owned(), chain));
    }
}

/// One turn of a socket. If it is dropped before `finish`, it has failed, and the response that it followed in its lane is forgotten.
pub struct SocketTurn {
    memory: Arc<SocketMemory>,
    lane: Option<String>,
    previous_id: Option<String>,
    /// Set if it follows a response in the socket's memory.
    pub earlier: Option<KeptChain>,
    /// Set if it is to be kept there too.
    pub input: Option<Vec<Record>>,
}

impl SocketTurn {
    pub fn finish(mut self, id: &str, output: Vec<Record>) {
        let stored_parent = self.previous_id.take();
        let Some(input) = self.input.take() else { return };
        let mut records = Records { input, output };
        records.drop_items();
        let earlier = self.earlier.take().unwrap_or(KeptChain { stored_parent, ..KeptChain::default() });
        let is_checkpoint = records.iter().any(Record::is_checkpoint);
        let earlier = Some(earlier).filter(|_| !is_checkpoint).unwrap_or_default();
        self.memory.keep(id, KeptChain { lane: self.lane.take(), ..earlier }, records);
    }
}

impl Drop for SocketTurn {
    fn drop(&mut self) {
        if let Some(previous) = &self.previous_id {
            self.memory.responses().retain(|(id, chain)| id != previous || chain.lane != self.lane);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::Entry;

    fn add(memory: &Arc<SocketMemory>, id: &str, previous: Option<&str>, megabytes: usize) {
        let mut turn = memory.start_turn(None, previous.map(str::to_owned));
        turn.input =
            Some(vec![Record { entries: vec![Entry::user("x".repeat(megabytes << 20))], ..Record::default() }]);
        turn.finish(id, Vec::new());
    }

    fn kept(memory: &SocketMemory) -> String {
        memory.responses().iter().map(|(id, _)| id.as_str()).collect()
    }

    #[test]
    fn old_chains_give_way_and_a_shared_turn_counts_once() {
        let memory = SocketMemory::new(Arc::new(Semaphore::new(MAX_SHARED_BYTES)));
        add(&memory, "a", None, 12);
        add(&memory, "b", None, 12);
        add(&memory, "c", Some("b"), 1);
        assert_eq!(kept(&memory), "abc");
        add(&memory, "d", Some("c"), 12);
        assert_eq!(kept(&memory), "bcd");
        add(&memory, "e", Some("d"), 12);
        assert_eq!((kept(&memory).as_str(), memory.bytes.load(Relaxed)), ("", 0));
    }

    #[test]
    fn sockets_share_a_bound_that_spares_the_small() {
        let shared = Arc::new(Semaphore::new(3 << 20));
        let [first, second] = [(); 2].map(|()| SocketMemory::new(shared.clone()));
        add(&first, "a", None, 2);
        add(&second, "b", None, 2);
        add(&second, "c", None, 0);
        assert_eq!([kept(&first), kept(&second)], ["a", "c"]);
        drop(first);
        add(&second, "d", None, 2);
        assert_eq!(kept(&second), "cd");
    }
}
