//! Server-sent events, numbered and written straight into one buffer.

use serde::Serialize;

/// Room for a delta or two, so that the buffer need not grow.
const FIRST_BYTES: usize = 512;

#[derive(Default)]
pub struct Frames {
    /// A JSON reply is the same fold with this off.
    pub enabled: bool,
    pub buffer: Vec<u8>,
    pub next_number: u64,
}

/// The fields of one event.
pub struct Fields<'f>(pub &'f mut Vec<u8>);

impl Fields<'_> {
    pub fn add(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> &mut Self {
        self.add_raw(b",\"").add_raw(name.as_bytes()).add_raw(b"\":");
        // Writing our own types to memory cannot fail.
        let _ = serde_json::to_writer(&mut *self.0, value);
        self
    }

    /// Adds fields that are JSON already, with their leading comma.
    pub fn add_raw(&mut self, json: &[u8]) -> &mut Self {
        self.0.extend_from_slice(json);
        self
    }
}

impl Frames {
    pub fn event(&mut self, kind: &str, fields: impl FnOnce(&mut Fields)) {
        if !self.enabled {
            return;
        }
        self.buffer.reserve(FIRST_BYTES);
        let (mut event, kind) = (Fields(&mut self.buffer), kind.as_bytes());
        event.add_raw(b"event: ").add_raw(kind).add_raw(b"\ndata: {\"type\":\"").add_raw(kind).add_raw(b"\"");
        fields(event.add("sequence_number", &self.next_number));
        event.add_raw(b"}\n\n");
        self.next_number += 1;
    }
}
