//! Most chunks of a stream differ from the one before only in their text, so they need no parsing.

use std::borrow::Cow;

use super::chunk::{Chunk, Piece, as_text};

/// A chunk that held nothing but text, less that text.
#[derive(Default)]
pub struct Mould {
    frame: String,
    /// Where in `frame` the JSON string stood.
    gap: usize,
}

impl Mould {
    /// `chunk` was parsed from all of `data`.
    pub fn take_from(&mut self, data: &str, chunk: &Chunk) {
        let Chunk { choices: Some(choices), usage: None, error: None } = chunk else { return };
        let [choice] = &choices[..] else { return };
        if let Some(Piece {
            content: Some(content),
            refusal: None,
            reasoning: None,
            reasoning_content: None,
            reasoning_details: None,
            tool_calls: None,
        }) = &choice.delta
            && choice.finish_reason.is_none()
        {
            // The content is borrowed from `data`.
            self.gap = content.get().as_ptr().addr() - data.as_ptr().addr();
            self.frame.clear();
            self.frame.extend([&data[..self.gap], &data[self.gap + content.get().len()..]]);
        }
    }

    /// The text of a chunk that fits.
    pub fn text_of<'d>(&self, data: &'d [u8]) -> Option<Cow<'d, str>> {
        let (before, after) = self.frame.as_bytes().split_at(self.gap);
        let string = data.strip_prefix(before).filter(|_| self.gap > 0)?.strip_suffix(after)?;
        let inner = string.strip_prefix(b"\"")?.strip_suffix(b"\"")?;
        if inner.iter().all(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')) {
            return std::str::from_utf8(inner).ok().map(Cow::Borrowed);
        }
        as_text(serde_json::from_slice(string).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn chunk(content: &str) -> String {
        format!(r#"{{"id":"a","choices":[{{"delta":{{"content":{content}}},"finish_reason":null}}]}}"#)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_mould_agrees_with_the_parser_or_stands_aside(content in r#""(a|é|\\n|\\"|\\ud83d|\\|"|\t|","refusal":"){0,4}""#) {
            let (mut mould, first, next) = (Mould::default(), chunk(r#""first""#), chunk(&content));
            mould.take_from(&first, &serde_json::from_str(&first)?);
            let piece = serde_json::from_str::<Chunk>(&next).ok().and_then(|chunk| chunk.choices?.pop()?.delta);
            let text = piece.filter(|piece| piece.refusal.is_none()).and_then(|piece| as_text(piece.content?));
            prop_assert_eq!(mould.text_of(next.as_bytes()), text);
        }
    }
}
