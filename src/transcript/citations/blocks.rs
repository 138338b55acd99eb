//! The paragraphs, list items, tables and code blocks of a message, found while it grows.

use std::ops::Range;

use crate::util::text::Code;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Paragraph,
    Item,
    Heading,
    Table,
    Code,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    pub kind: Kind,
    /// In bytes of the message.
    pub range: Range<usize>,
}

#[derive(Default)]
pub struct Blocks {
    all: Vec<Block>,
    /// Where the first line that has not been read starts.
    line_start: usize,
    code: Code,
}

impl Blocks {
    pub fn of(message: &str) -> Vec<Block> {
        let mut blocks = Self::default();
        blocks.read(message, true);
        blocks.all
    }

    /// Reads the lines that have ended since the last call.
    pub fn read(&mut self, message: &str, at_end: bool) {
        for line in message[self.line_start..].split_inclusive('\n').filter(|line| at_end || line.ends_with('\n')) {
            let (kind, continues) = (self.kind_of(line), self.is_continued_by(line));
            let range = self.line_start..self.line_start + line.len();
            self.line_start = range.end;
            self.code.read(line);
            match (self.all.last_mut(), kind) {
                (Some(last), _) if continues => last.range.end = range.end,
                (_, Some(kind)) => self.all.push(Block { kind, range }),
                (_, None) => {}
            }
        }
    }

    /// The blocks that no more text can change.
    pub fn closed(&self, message: &str, at_end: bool) -> &[Block] {
        // The start of a line tells its kind.
        let line = crate::util::text::clip(&message[self.line_start..], 40);
        let may_grow = self.all.last().is_some_and(|last| last.range.end == self.line_start)
            && !at_end
            && (without_bullet(line).is_empty() || self.is_continued_by(line));
        &self.all[..self.all.len() - usize::from(may_grow)]
    }

    fn is_continued_by(&self, line: &str) -> bool {
        let last = self.all.last().filter(|last| last.range.end == self.line_start);
        match (last.map(|last| last.kind), self.kind_of(line)) {
            (Some(Kind::Paragraph | Kind::Item), Some(Kind::Paragraph)) | (Some(Kind::Table), Some(Kind::Table)) => {
                true
            }
            (Some(Kind::Code), _) => self.code.in_fence(),
            _ => false,
        }
    }

    /// `None` for a blank line.
    fn kind_of(&self, line: &str) -> Option<Kind> {
        let mut after = self.code;
        after.read(line);
        let text = line.trim_start_matches([' ', '\t', '>']).trim_end();
        Some(match text.chars().next() {
            _ if self.code.in_fence() || after.in_fence() => Kind::Code,
            None => return None,
            Some('|') => Kind::Table,
            Some('#') => Kind::Heading,
            _ if without_bullet(text).len() < text.len() => Kind::Item,
            _ => Kind::Paragraph,
        })
    }
}

/// The text less the marks of a quote, a heading or a list item in front of it.
pub fn without_bullet(text: &str) -> &str {
    let text = text.trim_start_matches([' ', '\t', '>', '#']);
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let numbered =
        after_number.strip_prefix(['.', ')']).filter(|_| (1..=3).contains(&(text.len() - after_number.len())));
    let rest = numbered.or(text.strip_prefix(['-', '*', '+', '•'])).filter(|rest| rest.starts_with(' '));
    rest.map_or(text, str::trim_start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_falls_into_its_blocks() {
        let message = "# A\nb\nc\n\n- d\n  e\n2. f\n> ```\n\n> | g\n> ```\n| h |\n| i |\n\n-1 is j";
        let found: Vec<_> = Blocks::of(message).into_iter().map(|block| (block.kind, &message[block.range])).collect();
        let expected = [
            (Kind::Heading, "# A\n"),
            (Kind::Paragraph, "b\nc\n"),
            (Kind::Item, "- d\n  e\n"),
            (Kind::Item, "2. f\n"),
            (Kind::Code, "> ```\n\n> | g\n> ```\n"),
            (Kind::Table, "| h |\n| i |\n"),
            (Kind::Paragraph, "-1 is j"),
        ];
        assert_eq!(found, expected);
    }
}
