//! Which of a socket's turns may run. Each lane runs one at a time, in order, and beside the other lanes.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use bytes::Bytes;
use http::StatusCode;

use crate::util::failure::Failure;
use crate::wire::responses::socket::FrameHead;

/// Those that run and those that wait, together.
const MAX_TURNS: usize = 64;

/// Its `stream_id`. Frames without one share a lane.
pub type Lane = Option<String>;

pub struct Queued {
    pub head: FrameHead,
    pub frame: Bytes,
}

pub struct Lanes {
    /// For each lane that has a turn under way: that turn's size, and the turns that wait behind it.
    busy: HashMap<Lane, (usize, VecDeque<Queued>)>,
    turns: usize,
    bytes: usize,
    max_bytes: usize,
}

impl Lanes {
    /// The frames of all turns together may be a few times as large as one.
    pub fn new(max_frame_bytes: usize) -> Self {
        Self { busy: HashMap::new(), turns: 0, bytes: 0, max_bytes: max_frame_bytes.saturating_mul(2).max(4 << 20) }
    }

    pub fn is_empty(&self) -> bool {
        self.busy.is_empty()
    }

    /// Gives the turn back if it can start now.
    pub fn add(&mut self, turn: Queued) -> Result<Option<Queued>, Failure> {
        if self.turns == MAX_TURNS || self.bytes + turn.frame.len() > self.max_bytes {
            let message = format!(
                "A WebSocket can have {MAX_TURNS} unfinished turns, of {} MiB together. Wait for one to end.",
                self.max_bytes >> 20
            );
            return Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, message).code("rate_limit_exceeded"));
        }
        (self.turns, self.bytes) = (self.turns + 1, self.bytes + turn.frame.len());
        Ok(match self.busy.entry(turn.head.stream_id.clone()) {
            Entry::Occupied(mut lane) => {
                lane.get_mut().1.push_back(turn);
                None
            }
            Entry::Vacant(lane) => {
                lane.insert((turn.frame.len(), VecDeque::new()));
                Some(turn)
            }
        })
    }

    /// Notes that a lane's turn has ended, and gives its next.
    pub fn next(&mut self, lane: &Lane) -> Option<Queued> {
        let (bytes, mut waiting) = self.busy.remove(lane)?;
        (self.turns, self.bytes) = (self.turns - 1, self.bytes - bytes);
        let next = waiting.pop_front()?;
        self.busy.insert(lane.clone(), (next.frame.len(), waiting));
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn each_lane_runs_its_turns_once_and_in_order(script in prop::collection::vec((any::<bool>(), 0..3usize), 0..200)) {
            let (mut lanes, mut accepted, mut started) = (Lanes::new(0), [const { Vec::new() }; 3], [const { Vec::new() }; 3]);
            let endings = (0..3).flat_map(|lane| [(false, lane); MAX_TURNS]);
            for (number, (is_new, lane)) in script.into_iter().chain(endings).enumerate() {
                let frame = Bytes::from(format!(r#"{{"stream_id": "{lane}", "n": {number}}}"#));
                let turn = Queued { head: FrameHead::of(&frame), frame: frame.clone() };
                let ready = match is_new {
                    true => lanes.add(turn).inspect(|_| accepted[lane].push(frame)).unwrap_or(None),
                    false => lanes.next(&turn.head.stream_id),
                };
                started[lane].extend(ready.map(|turn| turn.frame));
                prop_assert!(lanes.turns <= MAX_TURNS);
            }
            prop_assert_eq!((started, lanes.is_empty(), lanes.bytes), (accepted, true, 0));
        }
    }
}
