/// Follows streamed Markdown, to tell whether the text that comes next is inside code.
#[derive(Clone, Copy, Debug, Default)]
pub struct Code {
    /// The character and length of the fence that is open.
    fence: Option<(u8, usize)>,
    /// The number of backticks that opened a code span.
    span: usize,
    /// The backticks or tildes being read, and whether they lead their line.
    run: Option<(u8, usize, bool)>,
    line_has_text: bool,
    opened_on_this_line: bool,
    escaped: bool,
    line: Line,
    /// What an indented line would continue. After nothing, it is code.
    flow: Flow,
}

#[derive(Clone, Copy, Debug, Default)]
struct Line {
    indent: usize,
    first: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Flow {
    #[default]
    Nothing,
    Paragraph,
    List,
}

impl Code {
    pub fn read(&mut self, text: &str) {
        // In the midst of a line, words change nothing.
        let is_amid_line = self.line_has_text && self.run.is_none() && !self.escaped;
        if is_amid_line && !text.bytes().any(|byte| matches!(byte, b'`' | b'~' | b'\n' | b'\\')) {
            return;
        }
        for byte in text.bytes() {
            if let Some((mark, length, _)) = &mut self.run {
                if *mark == byte {
                    *length += 1;
                    continue;
                }
                self.end_run();
            }
            match (self.line.first, byte) {
                (None, b' ') => self.line.indent += 1,
                (None, b'\t') => self.line.indent += 4,
                (None, b'\n') | (Some(_), _) => {}
                (None, first) => self.line.first = Some(first),
            }
            let escaped = std::mem::take(&mut self.escaped);
            match byte {
                b'`' | b'~' if !escaped => self.run = Some((byte, 1, !self.line_has_text)),
                b'\n' => *self = Self { fence: self.fence, flow: self.flow_after_line(), ..Self::default() },
                // A fence can follow the marks of a list or a quote.
                b' ' | b'\t' | b'>' => {}
                b'-' | b'*' | b'.' | b'0'..=b'9' if self.fence.is_none() => {}
                _ => {
                    self.escaped = byte == b'\\' && !escaped && self.fence.is_none() && self.span == 0;
                    self.line_has_text = true;
                }
            }
        }
    }

    fn flow_after_line(&self) -> Flow {
        match (self.line.first, self.flow) {
            _ if self.is_indented_code() => Flow::Nothing,
            (Some(b'-' | b'*' | b'+' | b'0'..=b'9'), _) | (None, Flow::List) => Flow::List,
            (Some(_), Flow::List) if self.line.indent > 0 => Flow::List,
            (Some(_), _) => Flow::Paragraph,
            (None, _) => Flow::Nothing,
        }
    }

    fn is_indented_code(&self) -> bool {
        self.line.indent >= 4 && self.flow == Flow::Nothing
    }

    fn end_run(&mut self) {
        let Some((mark, length, leads)) = self.run.take() else { return };
        self.line_has_text = true;
        match self.fence {
            Some((open, needed)) if open == mark && length >= needed && (leads || self.opened_on_this_line) => {
                self.fence = None
            }
            Some(_) => {}
            None if leads && length >= 3 => (self.fence, self.opened_on_this_line) = (Some((mark, length)), true),
            None if mark == b'`' && self.span == 0 => self.span = length,
            None if mark == b'`' && self.span == length => self.span = 0,
            None => {}
        }
    }

    /// The state for a next character that is neither a backtick nor a tilde.
    fn settled(mut self) -> Self {
        self.end_run();
        self
    }

    pub fn is_open(&self) -> bool {
        self.in_fence() || self.is_indented_code() || self.in_span()
    }

    pub fn in_span(&self) -> bool {
        self.settled().span > 0
    }

    pub fn in_fence(&self) -> bool {
        self.settled().fence.is_some()
    }

    pub fn closing_fence(&self) -> Option<String> {
        self.settled().fence.map(|(mark, length)| char::from(mark).to_string().repeat(length))
    }

    /// The next character follows a backslash.
    pub fn is_escaped(&self) -> bool {
        self.escaped
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_opens_and_closes_as_in_markdown() {
        let cases = [
            ("a `b", true),
            ("a `b`", false),
            ("``a ` b", true),
            ("a \\`", false),
            ("it`s\n", false),
            ("1. ```rust\nx\n", true),
            ("````\n```\n", true),
            ("~~~\nx ~~~\n", true),
            ("~~~\nx\n  ~~~\n", false),
            ("```x``` ", false),
        ];
        for (text, open) in cases {
            let mut code = Code::default();
            code.read(text);
            assert_eq!(code.is_open(), open, "{text:?}");
        }
    }
}
