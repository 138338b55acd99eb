//! Server-sent events, numbered and written straight into one buffer.

use std::io::Write;

use serde::Serialize;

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
        self.0.extend([b",\"", name.as_bytes(), b"\":"].into_iter().flatten());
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
        for piece in ["event: ", kind, "\ndata: {\"type\":\"", kind, "\",\"sequence_number\":"] {
            self.buffer.extend_from_slice(piece.as_bytes());
        }
        let _ = write!(self.buffer, "{}", self.next_number);
        fields(&mut Fields(&mut self.buffer));
        self.buffer.extend_from_slice(b"}\n\n");
        self.next_number += 1;
    }
}
