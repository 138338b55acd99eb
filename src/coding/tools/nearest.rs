//! The part of a file that an edit which did not match most likely meant.

use std::collections::HashSet;

use super::content;

const CANDIDATES: usize = 32;
const MAX_LINES: usize = 40;
const MAX_LINE_BYTES: usize = 400;
const MIN_LIKENESS: f64 = 0.4;

/// It looks around the lines that are most like the longest line of `wanted`. `None` if nothing is near.
pub fn describe(file: &str, wanted: &str) -> Option<String> {
    let lines = Vec::from_iter(file.lines());
    let wanted = wanted.trim_matches(['\r', '\n']).lines().take(MAX_LINES);
    let wanted = Vec::from_iter(wanted.map(|line| &line[..line.floor_char_boundary(MAX_LINE_BYTES)]));
    let (offset, longest) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let (longest, whole) = (Trigrams::of(longest), Trigrams::of(&wanted.concat()));
    let mut ranked = Vec::from_iter(lines.iter().map(|line| longest.best_part(line).0).zip(0usize..));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let window = |(_, at): &(f64, usize)| {
        let start = at.saturating_sub(offset);
        let pairs = lines[start..].iter().zip(&wanted);
        let parts = pairs.map(|(line, wanted)| content::marked_if_cut(Trigrams::of(wanted).best_part(line).1, line));
        let text = Vec::from_iter(parts).join("\n");
        (whole.likeness(&text), start, text)
    };
    let windows = ranked.iter().take(CANDIDATES).map(window).filter(|found| found.0 >= MIN_LIKENESS);
    let (_, start, text) = windows.min_by(|a, b| b.0.total_cmp(&a.0))?;
    Some(format!("The nearest text starts at line {}. Copy it exactly, with its spacing:\n{text}", start + 1))
}

/// A text's runs of three bytes. Spacing and letter case are left out, as they are what a model most often gets wrong.
struct Trigrams(HashSet<[u8; 3]>);

impl Trigrams {
    fn of(text: &str) -> Self {
        let bytes = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).map(|byte| byte.to_ascii_lowercase());
        Self(Vec::from_iter(bytes).array_windows().copied().collect())
    }

    /// From 0 to 1. An edit often quotes only a part of a line, so what else `text` has counts for little.
    fn likeness(&self, text: &str) -> f64 {
        let other = Self::of(text).0;
        let shared = self.0.intersection(&other).count() as f64;
        0.85 * shared / self.0.len().max(1) as f64 + 0.15 * shared / other.len().max(1) as f64
    }

    /// The line, or if it is too long to show, its stretch that is most alike.
    fn best_part<'l>(&self, line: &'l str) -> (f64, &'l str) {
        let starts = (0..line.len().saturating_sub(MAX_LINE_BYTES / 2).max(1)).step_by(MAX_LINE_BYTES / 2);
        let parts = starts.map(|at| &line[line.floor_char_boundary(at)..line.floor_char_boundary(at + MAX_LINE_BYTES)]);
        parts.map(|part| (self.likeness(part), part)).min_by(|a, b| b.0.total_cmp(&a.0)).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::describe;

    #[test]
    fn the_text_that_was_meant_is_shown_as_it_is() {
        let file = "def area(w):\n\treturn w * h\n\ndef volume(w):\n\treturn w * h\n";
        assert!(
            describe(file, "def volume(x):\n    return w * h")
                .unwrap()
                .ends_with("4. Copy it exactly, with its spacing:\ndef volume(w):\n\treturn w * h")
        );
        assert_eq!(describe(file, "something else"), None);
    }

    #[test]
    fn a_part_of_a_line_finds_that_line_and_not_a_shorter_one() {
        let file = "if size <= most_bytes:\ndef read_the_settings(path: str, most_bytes: int = 45) -> Settings:\n";
        assert!(describe(file, "most_bytes: int= 45").unwrap().contains("at line 2."));
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn a_phrase_is_found_anywhere_in_a_long_line(before in "[aé ]{0,900}", after in "[aé ]{0,900}") {
            let file = format!("The tide is low.\n{before}High tide is at six.{after}\n");
            prop_assert!(describe(&file, "high  tide is at 6").unwrap().contains("High tide is at"));
        }
    }
}
