//! What a process has written: its start, and its latest part.

use std::collections::VecDeque;
use std::sync::LazyLock;

use regex::Regex;

use crate::util::text;

const START_BYTES: usize = 6000;
const KEPT_BYTES: usize = 1 << 20;
/// It fits in one tool result, with its notes.
const PAGE_BYTES: usize = 22_000;

#[derive(Default)]
pub struct Output {
    start: Vec<u8>,
    latest: VecDeque<u8>,
    pub total: usize,
}

pub struct Page {
    pub text: String,
    /// Bytes before it that are no longer kept.
    pub lost: usize,
    pub next_cursor: usize,
}

impl Output {
    pub fn push(&mut self, bytes: &[u8]) {
        self.start.extend(bytes.iter().take(START_BYTES - self.start.len()));
        self.latest.extend(bytes);
        self.latest.drain(..self.latest.len().saturating_sub(KEPT_BYTES));
        self.total += bytes.len();
    }

    /// All that is kept from `cursor` on.
    pub fn since(&mut self, cursor: usize) -> &[u8] {
        let wanted = self.total.saturating_sub(cursor).min(self.latest.len());
        let latest = self.latest.make_contiguous();
        &latest[latest.len() - wanted..]
    }

    pub fn page(&mut self, cursor: usize) -> Page {
        let total = self.total;
        let rest = self.since(cursor);
        let (from, mut length) = (total - rest.len(), rest.len().min(PAGE_BYTES));
        // A page ends between two characters.
        while length + 3 > PAGE_BYTES && rest.get(length).is_some_and(|byte| byte & 0xc0 == 0x80) {
            length -= 1;
        }
        Page { text: readable(&rest[..length]), lost: from.saturating_sub(cursor), next_cursor: from + length }
    }

    /// The start says what ran, and the end why it failed. Also whether there was more between them.
    pub fn both_ends(&mut self) -> (String, bool) {
        let Some(left_out @ 1..) = self.total.checked_sub(PAGE_BYTES) else { return (readable(self.since(0)), false) };
        let (start, end) = (readable(&self.start), readable(self.since(START_BYTES + left_out)));
        (format!("{start}\n(The output was cut here: {left_out} of {} bytes are left out.)\n{end}", self.total), true)
    }
}

pub fn readable(bytes: &[u8]) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"\x1b\[[0-9;?]*[a-zA-Z]"));
    let text = String::from_utf8_lossy(bytes).replace("\r\n", "\n").replace('\r', "\n");
    text::printable(&COLOUR.replace_all(&text, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_join_up_and_say_what_was_lost() {
        let (mut output, written) = (Output::default(), "a中".repeat(9001) + "中");
        output.push(&written.as_bytes()[1..]);
        let first = output.page(0);
        assert_eq!(first.text + &output.page(first.next_cursor).text, written[1..]);
        output.push(&vec![b'x'; KEPT_BYTES]);
        assert_eq!((output.page(0).lost, output.page(usize::MAX).text.len()), (written.len() - 1, 0));
        assert!(matches!(output.both_ends(), (text, true) if text.starts_with("中a") && text.ends_with('x')));
    }
}
