//! A reader of server-sent events with a cap on what it buffers.

const MAX_EVENT_BYTES: usize = 16 << 20;
const BOM: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug, thiserror::Error)]
#[error("an event of the stream is larger than {} MiB", MAX_EVENT_BYTES >> 20)]
pub struct TooLarge;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event<'a> {
    pub data: &'a [u8],
    /// It came as `event: error`, or on a line that starts with `error:`.
    pub is_error: bool,
}

#[derive(Default)]
pub struct Parser {
    unfinished_line: Vec<u8>,
    after_carriage_return: bool,
    data: Vec<u8>,
    is_error: bool,
}

impl Parser {
    pub fn push(&mut self, mut bytes: &[u8], mut emit: impl FnMut(Event)) -> Result<(), TooLarge> {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let Some(end) = memchr::memchr2(b'\n', b'\r', bytes) else {
                self.unfinished_line.extend_from_slice(bytes);
                break;
            };
            if self.unfinished_line.is_empty() {
                self.line(&bytes[..end], &mut emit);
            } else {
                let mut line = std::mem::take(&mut self.unfinished_line);
                line.extend_from_slice(&bytes[..end]);
                self.line(&line, &mut emit);
            }
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        if self.unfinished_line.len() + self.data.len() > MAX_EVENT_BYTES {
            return Err(TooLarge);
        }
        Ok(())
    }

    /// Some servers end the stream without the blank line that closes its last event.
    pub fn finish(mut self, mut emit: impl FnMut(Event)) {
        let line = std::mem::take(&mut self.unfinished_line);
        self.line(&line, &mut emit);
        self.dispatch(&mut emit);
    }

    fn line(&mut self, line: &[u8], emit: &mut impl FnMut(Event)) {
        let line = line.strip_prefix(BOM).unwrap_or(line);
        if line.is_empty() {
            self.dispatch(emit);
        } else if let Some(value) = line.strip_prefix(b"data:") {
            if !self.data.is_empty() {
                self.data.push(b'\n');
            }
            self.data.extend_from_slice(value.trim_ascii());
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.is_error = name.trim_ascii() == b"error";
        } else if let Some(value) = line.strip_prefix(b"error:") {
            let data = value.trim_ascii();
            emit(Event { data, is_error: true });
        }
    }

    fn dispatch(&mut self, emit: &mut impl FnMut(Event)) {
        let is_error = std::mem::take(&mut self.is_error);
        if !self.data.is_empty() {
            emit(Event { data: &self.data, is_error });
            self.data.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Vec<(String, bool)> {
        let mut events = Vec::new();
        let mut keep = |e: Event| events.push((String::from_utf8_lossy(e.data).into(), e.is_error));
        let mut parser = Parser::default();
        for piece in pieces {
            parser.push(piece, &mut keep).unwrap();
        }
        parser.finish(keep);
        events
    }

    #[test]
    fn reads_the_forms_that_servers_send() {
        let stream =
            "\u{feff}data: a\r\n\r\n: comment\n\ndata:b\ndata: c\r\revent: error\ndata: d\n\nerror: e\n\ndata: f";
        let expected = [("a", false), ("b\nc", false), ("d", true), ("e", true), ("f", false)];
        assert_eq!(read([stream.as_bytes()].into_iter()), expected.map(|(d, e)| (d.to_owned(), e)));
    }

    #[test]
    fn an_endless_line_is_refused() {
        let mut parser = Parser::default();
        let piece = vec![b'x'; 1 << 20];
        assert!((0..17).any(|_| parser.push(&piece, |_| {}).is_err()));
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn any_split_gives_the_same_events(stream in "(data: |error:|event: error|\r|\n|\n\n|é|x|:){0,40}", size in 1..9usize) {
            let bytes = stream.as_bytes();
            prop_assert_eq!(read(bytes.chunks(size)), read([bytes].into_iter()));
        }
    }
}
