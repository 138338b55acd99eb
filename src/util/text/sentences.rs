use std::ops::Range;

const ABBREVIATIONS: &[&str] =
    &["approx", "ca", "cf", "dr", "e.g", "fig", "i.e", "inc", "jr", "mr", "mrs", "ms", "no", "prof", "st", "v", "vs"];

/// The byte ranges of the sentences, trimmed. A line's end is a sentence's end, unless the text is only wrapped.
pub fn sentences(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = 0;
    let mut close = |start: &mut usize, end: usize| {
        let piece = &text[*start..end];
        let from = end - piece.trim_start().len();
        if !piece.trim().is_empty() {
            found.push(from..from + piece.trim().len());
        }
        *start = end;
    };
    for (at, c) in text.char_indices() {
        let after = at + c.len_utf8();
        match c {
            '\n' if is_wrapped(&text[..at], &text[after..]) => {}
            '\n' | '。' | '！' | '？' => close(&mut start, after),
            '.' | '!' | '?' if at >= start => {
                let rest = text[after..].trim_start_matches(['"', '”', '’', ')', '*', '_']);
                let goes_on = rest.trim_start_matches(' ').starts_with(char::is_lowercase);
                if rest.starts_with(' ') && !goes_on && !ends_in_abbreviation(&text[start..at]) {
                    close(&mut start, text.len() - rest.len());
                }
            }
            _ => {}
        }
    }
    close(&mut start, text.len());
    found
}

fn is_wrapped(before: &str, after: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or(before);
    let is_unfinished = line.contains(' ') && line.ends_with(|c: char| c.is_alphanumeric() || ",`".contains(c));
    is_unfinished && !line.starts_with('#') && after.trim_start_matches([' ', '>']).starts_with(char::is_lowercase)
}

fn ends_in_abbreviation(before: &str) -> bool {
    let word = before.rsplit([' ', '(', '"', '“']).next().unwrap_or(before);
    let is_initial = word.split('.').all(|part| part.len() == 1 && part.starts_with(char::is_uppercase));
    let is_list_number = word.len() <= 2 && word == before.trim_start() && word.parse::<u8>().is_ok();
    is_initial || is_list_number || ABBREVIATIONS.iter().any(|known| word.eq_ignore_ascii_case(known))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn splits_at_real_ends_only() {
        let text = "Dr. Roe paid 3.50. \"Why?\" She asked.\n1. Next\n   one。次です";
        let found: Vec<_> = sentences(text).into_iter().map(|range| &text[range]).collect();
        assert_eq!(found, ["Dr. Roe paid 3.50.", "\"Why?\"", "She asked.", "1. Next\n   one。", "次です"]);
    }

    #[test]
    fn a_quoted_sentence_may_be_wrapped() {
        assert_eq!(sentences("> It sails at\n> high tide.\n> Book now.").len(), 2);
    }

    #[test]
    fn an_abbreviation_ends_no_sentence() {
        assert_eq!(sentences("Jo \"Dr. Sail\" Roe told the R.N.L.I. Council of Roe v. Oban.").len(), 1);
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn nothing_but_space_is_lost(text in "[a-cA-C1 .!?\"”)\n。]{0,60}") {
            let joined: String = sentences(&text).into_iter().map(|range| &text[range]).collect();
            prop_assert_eq!(joined.replace([' ', '\n'], ""), text.replace([' ', '\n'], ""));
        }
    }
}
