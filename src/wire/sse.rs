//! Frames any wire's events as server-sent events. The server sends these bytes, and background runs store them.

use super::writer::StreamEvent;
use crate::util::json;

/// Room for a text delta, so that the buffer seldom has to grow.
const USUAL_FRAME_BYTES: usize = 256;

pub const DONE: &[u8] = b"data: [DONE]\n\n";

/// One frame for each event.
pub fn encode(events: &[impl StreamEvent]) -> Vec<u8> {
    let mut frames = Vec::with_capacity(events.len() * USUAL_FRAME_BYTES);
    for event in events {
        if let Some(name) = event.name() {
            ["event: ", name, "\n"].iter().for_each(|piece| frames.extend_from_slice(piece.as_bytes()));
        }
        frames.extend_from_slice(b"data: ");
        match event.sentinel() {
            Some(text) => frames.extend_from_slice(text.as_bytes()),
            None => json::write(&mut frames, event),
        }
        frames.extend_from_slice(b"\n\n");
    }
    frames
}

/// The frames of a stored batch from sequence number `from` on. `until` is the number after the batch's last.
pub fn frames_from(batch: &[u8], until: u64, from: u64) -> &[u8] {
    let wanted = usize::try_from(until.saturating_sub(from)).unwrap_or(usize::MAX);
    // JSON holds no raw line break, so only the end of a frame is a blank line.
    memchr::memmem::rfind_iter(batch, b"\n\n").nth(wanted).map_or(batch, |end| &batch[end + 2..])
}

/// The JSON of each frame that `encode` wrote.
pub fn payloads(frames: &[u8]) -> impl Iterator<Item = &[u8]> {
    frames.split(|byte| *byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"))
}

/// The name of the last frame's event.
pub fn last_name(frames: &[u8]) -> Option<&[u8]> {
    frames_from(frames, 1, 0).strip_prefix(b"event: ")?.split(|byte| *byte == b'\n').next()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_batch_is_entered_at_any_frame() {
        let from = |number| super::frames_from(b"a\n\nb\n\nc\n\n", 13, number);
        assert_eq!(
            [from(0), from(10), from(12), from(13)],
            [&b"a\n\nb\n\nc\n\n"[..], b"a\n\nb\n\nc\n\n", b"c\n\n", b""]
        );
    }
}
