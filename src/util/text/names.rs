//! The terms of a technical text: its words, and the names that splitting it into words would lose.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{pattern, words};

const MAX_NAME_BYTES: usize = 80;
const SIGNS: &str = "+-*/<>=~!@#%^&|?:";

#[derive(Debug, PartialEq)]
pub enum Term<'t> {
    Word(&'t str),
    /// A word within a name, such as the `retry` of `maxRetryCount`.
    Part(&'t str),
    /// It is compared as it is, with no stemming: `--dry-run`, `tide.cache.size`, `->>`.
    Name(&'t str),
}

/// Calls `each` with every term, in lower case.
pub fn terms(text: &str, mut each: impl FnMut(Term)) {
    let text = with_signs_spelt(text);
    let mut parts_left = 0;
    words(&text, |word| {
        each(if parts_left > 0 { Term::Part(word) } else { Term::Word(word) });
        // The parts of `snake_case` follow it.
        parts_left = if word.contains('_') {
            word.split('_').filter(|part| !part.is_empty()).count()
        } else {
            parts_left.max(1) - 1
        };
    });
    for chunk in text.split_ascii_whitespace().filter(|chunk| {
        !chunk.bytes().skip(1).all(|byte| byte.is_ascii_lowercase()) || chunk.starts_with(|c| SIGNS.contains(c))
    }) {
        joined_names(chunk, &mut each);
        camel_case_parts(chunk, &mut each);
        operators(&chunk.replace("\\|", "|"), &mut each);
    }
}

/// `C++` is `cpp` and `C#` is `csharp`, as people also write them. Neither is then found by `C`.
fn with_signs_spelt(text: &str) -> Cow<'_, str> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u:\b)([A-Za-z])(\+\+|#(?-u:\B))"));
    NAME.replace_all(text, |found: &Captures| {
        format!("{}{} ", &found[1], if &found[2] == "#" { "sharp" } else { "pp" })
    })
}

fn joined_names(chunk: &str, each: &mut impl FnMut(Term)) {
    for run in chunk.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-:$".contains(c)) {
        let run = run.trim_end_matches(['.', '-', ':']);
        let name = run.trim_start_matches(['.', '-', ':']);
        let is_flag =
            matches!(&run[..run.len() - name.len()], "-" | "--") && name.starts_with(|c: char| c.is_ascii_alphabetic());
        for name in [is_flag.then_some(run), (name.contains(['.', '-', ':', '$']) && name.len() > 2).then_some(name)]
            .into_iter()
            .flatten()
        {
            if name.len() <= MAX_NAME_BYTES {
                // `-v` and `-V` are two flags.
                each(Term::Name(&if name.len() == 2 { name.to_owned() } else { name.to_ascii_lowercase() }));
            }
        }
    }
}

fn camel_case_parts(chunk: &str, each: &mut impl FnMut(Term)) {
    let is_code = chunk.contains('`') || chunk.contains("()");
    for name in
        chunk.split(|c: char| !c.is_ascii_alphanumeric()).filter(|name| (4..=MAX_NAME_BYTES).contains(&name.len()))
    {
        let letters = name.as_bytes();
        let ends_acronym =
            |at: usize| letters.get(at + 1..at + 3).is_some_and(|next| next.iter().all(u8::is_ascii_lowercase));
        let starts_part = |at: &usize| {
            letters[*at].is_ascii_uppercase() && (letters[at - 1].is_ascii_lowercase() || ends_acronym(*at))
        };
        let starts: Vec<_> = (1..letters.len()).filter(starts_part).collect();
        // In prose, `JavaScript` is not about Java.
        if starts.len() > 1 || !starts.is_empty() && (is_code || letters[0].is_ascii_lowercase()) {
            for (start, end) in [0].iter().chain(&starts).zip(starts.iter().chain([&name.len()])) {
                each(Term::Part(&name[*start..*end].to_ascii_lowercase()));
            }
        }
    }
}

fn operators(chunk: &str, each: &mut impl FnMut(Term)) {
    let is_signs = |text: &&str| (1..=4).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_punctuation());
    if let Some(quoted) = chunk.split('`').nth(1).filter(is_signs).filter(|_| chunk.matches('`').count() == 2) {
        return each(Term::Name(quoted));
    }
    for run in chunk.split(|c| !SIGNS.contains(c)).filter(is_signs) {
        let is_markup_or_punctuation = run.chars().all(|c| "*#-?!:/".contains(c)) && run != "::" || run == "|";
        if !is_markup_or_punctuation && (run.len() > 1 || chunk.trim_end_matches([',', '.']) == run) {
            each(Term::Name(run));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> String {
        let mut all = Vec::new();
        terms(text, |(Term::Word(term) | Term::Part(term) | Term::Name(term))| all.push(term.to_owned()));
        all.join(" ")
    }

    #[test]
    fn names_are_terms_whole_and_by_their_parts() {
        for (text, expected) in [
            ("C, C++17 and C#.", "c cpp 17 and csharp"),
            ("`--dry-run`", "dry run --dry-run dry-run"),
            ("Set a.B.", "set a b a.b"),
            ("maxRetry JavaScript `HTTPServer`", "maxretry javascript httpserver max retry http server"),
            ("## **a**->>'b' `%` \\|\\| why?", "a b why % ||"),
            ("a->>b or ~ ?", "a b or ->> ~"),
        ] {
            assert_eq!(found(text), expected);
        }
    }
}
