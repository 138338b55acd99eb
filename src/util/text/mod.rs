//! Plain text helpers: cutting, cleaning, words and sentences.

mod code;
mod names;
mod sentences;
mod words;

pub use code::Code;
pub use names::{Term, terms};
pub use sentences::sentences;
pub use words::{Language, is_stop_word, words};

/// The first `max_chars` characters.
pub fn clip(text: &str, max_chars: usize) -> &str {
    &text[..byte_offset(text, max_chars)]
}

/// Where character number `chars` starts, or the end.
pub fn byte_offset(text: &str, chars: usize) -> usize {
    if text.len() <= chars {
        return text.len();
    }
    text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at)
}

/// One line of at most `max_chars`, free of control codes: fit for a log, a title or a message.
pub fn one_line(text: &str, max_chars: usize) -> String {
    let trimmed = text.trim_ascii();
    if trimmed.len() <= max_chars
        && trimmed.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && !trimmed.contains("  ")
    {
        return trimmed.to_owned();
    }
    let pieces = text.split(|c: char| c.is_whitespace() || is_unprintable(c));
    let mut line = String::with_capacity(text.len().min(max_chars));
    for piece in pieces.filter(|piece| !piece.is_empty()) {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(piece);
        if line.len() > max_chars.saturating_mul(4) {
            break;
        }
    }
    if clip(&line, max_chars).len() < line.len() {
        line.truncate(byte_offset(&line, max_chars.saturating_sub(1)));
        line.push('…');
    }
    line
}

/// The text less the codes that a terminal would obey. Newlines and tabs stay.
pub fn printable(text: &str) -> String {
    text.replace(|c| is_unprintable(c) && !matches!(c, '\n' | '\t'), "")
}

/// The same codes made visible, for text that the user must judge.
pub fn escaped(text: &str) -> String {
    let is_hidden = |c| is_unprintable(c) && !matches!(c, '\n' | '\t');
    text.chars().map(|c| if is_hidden(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

/// JSON that loses nothing by being made `printable`.
pub fn printable_json(value: &serde_json::Value) -> String {
    let escape = |c| if is_unprintable(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    value.to_string().chars().map(escape).collect()
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// A run of backticks that the code cannot close.
pub fn fence_for(code: &str) -> String {
    "`".repeat(code.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1)
}

/// Whether the line is the `| --- | --- |` under a Markdown table's header.
pub fn is_table_rule(line: &str) -> bool {
    line.starts_with('|') && line.contains('-') && line.trim_end().chars().all(|c| "|-: ".contains(c))
}

/// A regular expression that is written in the source.
#[expect(clippy::expect_used, reason = "a literal cannot fail on outside input")]
pub fn pattern(source: &'static str) -> regex::Regex {
    regex::Regex::new(source).expect("the pattern is valid")
}

/// An error's innermost cause, which is the one that says what happened.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cutting_counts_characters() {
        assert_eq!(clip("a😀中b", 3), "a😀中");
        assert_eq!(one_line(" a\r\n\u{1b}b  ccc ", 6), "a b c…");
    }

    #[test]
    fn terminal_codes_are_removed() {
        assert_eq!(printable("a\u{1b}[2J\u{9b}\u{202e}\n\tb"), "a[2J\n\tb");
    }
}
