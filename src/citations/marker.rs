//! The forms in which models write `[S1]`.

use std::borrow::Cow;

pub const OPENERS: [char; 3] = ['[', '【', '［'];
const CLOSERS: [char; 3] = [']', '】', '］'];
const MAX_BYTES: usize = 200;
const MAX_RANGE: u32 = 20;

#[derive(Debug, PartialEq)]
pub enum Scan {
    Marker {
        numbers: Vec<u32>,
        length: usize,
    },
    /// More text could still make it one.
    Maybe,
    No,
}

#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Letter,
    LetterOrDigit,
    FirstDigit,
    MoreDigits,
    Separator,
    /// The rest of `【S1†title】`.
    Closer,
}

/// Reads the marker that `text` starts with.
pub fn scan(text: &str) -> Scan {
    let mut chars = text.char_indices();
    if !chars.next().is_some_and(|(_, c)| OPENERS.contains(&c)) {
        return Scan::No;
    }
    let (mut numbers, mut number, mut in_range, mut expect) = (Vec::new(), 0u32, false, Expect::Letter);
    for (at, c) in chars {
        if at > MAX_BYTES {
            return Scan::No;
        }
        if let Some(digit) =
            c.to_digit(10).filter(|_| matches!(expect, Expect::LetterOrDigit | Expect::FirstDigit | Expect::MoreDigits))
        {
            number = number.saturating_mul(10).saturating_add(digit);
            expect = Expect::MoreDigits;
            continue;
        }
        if expect == Expect::MoreDigits {
            let last = std::mem::take(&mut number);
            let first = numbers.last().filter(|_| in_range).map_or(last, |first: &u32| first.saturating_add(1));
            numbers.extend(if first <= last && last - first < MAX_RANGE { first..=last } else { last..=last });
            expect = Expect::Separator;
        }
        expect = match (expect, c) {
            (Expect::Separator | Expect::Closer, _) if CLOSERS.contains(&c) => {
                return Scan::Marker { numbers, length: at + c.len_utf8() };
            }
            (Expect::Letter | Expect::LetterOrDigit, 'S' | 's') => Expect::FirstDigit,
            (Expect::Letter, '^') | (Expect::Letter | Expect::LetterOrDigit | Expect::Separator, ' ') => expect,
            (Expect::Separator, ',' | ';' | '，' | '、' | '-' | '–') => {
                in_range = matches!(c, '-' | '–');
                Expect::LetterOrDigit
            }
            (Expect::Separator, 'S' | 's') => {
                in_range = false;
                Expect::FirstDigit
            }
            (Expect::Separator, '†') => Expect::Closer,
            (Expect::Closer, _) if c != '\n' && !OPENERS.contains(&c) => expect,
            _ => return Scan::No,
        };
    }
    Scan::Maybe
}

/// Puts what `replace` writes in the place of each marker.
fn replace_markers<'t>(text: &'t str, replace: impl Fn(&str, &mut String)) -> Cow<'t, str> {
    let (mut out, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(OPENERS) {
        if let Scan::Marker { length, .. } = scan(&text[at..])
            && at >= copied
        {
            out.push_str(&text[copied..at]);
            replace(&text[at..at + length], &mut out);
            copied = at + length;
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(out + &text[copied..]) }
}

/// Turns `[S1]` in text from outside into `(S1)`, so that a page cannot pose as another source.
pub fn defuse_markers(text: &mut String) {
    let in_parentheses = |marker: &str, out: &mut String| {
        out.extend(["(", marker.trim_start_matches(OPENERS).trim_end_matches(CLOSERS), ")"]);
    };
    // Defusing an inner marker can complete an outer one. A marker's length bounds the rounds.
    while let Cow::Owned(defused) = replace_markers(text, in_parentheses) {
        *text = defused;
    }
}

pub fn strip_markers(text: &str) -> Cow<'_, str> {
    replace_markers(text, |_, out| out.truncate(out.trim_end_matches(' ').len()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn the_forms_that_models_write_are_read() {
        let forms: [(&str, &[u32]); 7] = [
            ("[s1]", &[1]),
            ("【S12†notes】", &[12]),
            ("[S1, S2;3]", &[1, 2, 3]),
            ("[S2–S4]", &[2, 3, 4]),
            ("[S1-S999]", &[1, 999]),
            ("[^S1]", &[1]),
            ("［ S1 S2 ］", &[1, 2]),
        ];
        for (text, numbers) in forms {
            assert_eq!(scan(text), Scan::Marker { numbers: numbers.to_vec(), length: text.len() });
        }
        for text in ["[1]", "[S]", "[Se", "[S1a]", "[S1,]", "[S 1]"] {
            assert_eq!(scan(text), Scan::No, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn defused_text_holds_no_marker(mut text in r"(\[|\]|【|】|S1|†|,| |x){0,16}") {
            defuse_markers(&mut text);
            for (at, _) in text.match_indices(OPENERS) {
                let is_marker = matches!(scan(&text[at..]), Scan::Marker { .. });
                prop_assert!(!is_marker, "{}", text);
            }
        }
    }
}
