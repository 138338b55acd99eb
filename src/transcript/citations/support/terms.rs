//! The words of a sentence that carry its meaning.

use super::english::{COMMON_STEMS, FUNCTION_WORDS, NEAR_NEGATIONS, NEGATIONS, NUMBER_WORDS, OPPOSITES, UNITS};
use crate::util::text::{self, Language};

#[derive(Clone, Debug, PartialEq)]
pub struct Term<'t> {
    /// The same for every spelling and inflection.
    pub key: String,
    pub written: &'t str,
    pub kind: Kind,
    /// It is the first term after a negation.
    pub is_negated: bool,
    /// For a word that has an opposite, with which it shares its key: whether it is the first of the two.
    side: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    /// It has a capital that the start of the sentence does not explain.
    Name,
    /// Such as `work_mem`, `--dry-run` or `sha256`.
    Identifier,
    /// A word inside an identifier.
    Part,
    Number(Unit),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    None,
    Year,
    /// A row of `UNITS`.
    Known(&'static str),
}

#[derive(Debug, Default)]
pub struct Terms<'t> {
    pub all: Vec<Term<'t>>,
}

impl Term<'_> {
    pub fn is_common(&self) -> bool {
        self.kind == Kind::Word && COMMON_STEMS.contains(&*self.key)
    }

    /// Which of two opposites it comes to: "not disabled" is "enabled".
    pub fn polarity(&self) -> Option<bool> {
        self.side.map(|side| side != self.is_negated)
    }

    pub fn is_in_digits(&self) -> bool {
        self.written.starts_with(|c: char| c.is_ascii_digit())
    }

    /// Its key, and the numbers that it also shows: `3.11` in `3.11.2`, and `14` in the list `12,14`.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let number = if self.is_in_digits() { self.written } else { "" };
        let starts =
            number.match_indices(['.', ':']).map(|(at, _)| &number[..at]).filter(|start| start.contains(['.', ':']));
        let listed = number.split(',').filter(|_| self.key.contains(','));
        starts.chain(listed).map(canonical_number).chain([self.key.clone()])
    }
}

impl<'t> Terms<'t> {
    pub fn of(sentence: &'t str) -> Self {
        let (mut all, mut is_negated) = (Vec::new(), false);
        let mut tokens = tokens(sentence).enumerate().peekable();
        while let Some((position, (written, after))) = tokens.next() {
            let lower = written.to_ascii_lowercase();
            let next = tokens.peek().map_or("", |(_, (next, _))| next);
            if NEGATIONS.contains(&*lower) || lower.ends_with("n't") || lower.ends_with("n’t") {
                // "No, it is" and "not only" deny nothing that follows.
                is_negated = after.starts_with([' ', '*', '_']) && next != "only";
                continue;
            }
            let known = all.len();
            let spelt = NUMBER_WORDS.iter().position(|word| *word == lower).map(|number| number.to_string());
            let number =
                spelt.or_else(|| written.starts_with(|c: char| c.is_ascii_digit()).then(|| canonical_number(written)));
            let unit = number.as_ref().and_then(|_| unit(after, next));
            match number.filter(|_| lower != "one" || unit.is_some()) {
                Some(key) => {
                    tokens.next_if(|_| unit.is_some());
                    let is_year = written.len() == 4 && ("1000".."2100").contains(&written) && key.len() == 4;
                    let unit = unit.unwrap_or(if is_year { Unit::Year } else { Unit::None });
                    all.push(Term { key, written, kind: Kind::Number(unit), is_negated, side: None });
                }
                None => add_words(written, position == 0, is_negated, &mut all),
            }
            is_negated &= all.len() == known && !after.starts_with([',', ';', ':', '.', ')']);
        }
        Self { all }
    }

    pub fn has_negation(&self) -> bool {
        self.all.iter().any(|term| term.is_negated || term.side == Some(false) || NEAR_NEGATIONS.contains(&*term.key))
    }
}

fn add_words<'t>(written: &'t str, is_first: bool, is_negated: bool, all: &mut Vec<Term<'t>>) {
    let is_identifier = written.trim_matches('_').contains(|c: char| c == '_' || c == '-' || c.is_ascii_digit());
    if is_identifier {
        let key = written.trim_matches('_').to_lowercase();
        all.push(Term { key, written, kind: Kind::Identifier, is_negated, side: None });
    }
    let kind = match written.chars().skip(usize::from(is_first)).any(char::is_uppercase) {
        _ if is_identifier => Kind::Part,
        // One capital is an initial, as in "U.S.", which sources spell in many ways.
        true if written.len() > 1 => Kind::Name,
        _ => Kind::Word,
    };
    text::words(written, |word| {
        if !text::is_stop_word(word) && !FUNCTION_WORDS.contains(word) && !word.contains('_') {
            let stem = Language::ENGLISH.stem(word);
            let pair = OPPOSITES.iter().find(|(first, second)| stem == *first || stem == *second);
            let side = pair.map(|(first, _)| stem == *first);
            all.push(Term { key: pair.map_or(stem, |(first, _)| (*first).into()), written, kind, is_negated, side });
        }
    });
}

/// The unit that `next` names, if nothing but a space or a hyphen stands before it.
fn unit(after: &str, next: &str) -> Option<Unit> {
    let follows = !next.is_empty() && after.trim_start_matches([' ', '-', '\u{a0}']).starts_with(next);
    UNITS
        .iter()
        .find(|row| follows && row.split(' ').any(|name| name.eq_ignore_ascii_case(next)))
        .map(|row| Unit::Known(row))
}

/// Each number, word, flag and percent sign, with the text after it. Addresses are left out.
fn tokens(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut rest = text;
    std::iter::from_fn(move || {
        loop {
            let before = rest;
            rest = &rest[rest.find(|c: char| c.is_alphanumeric() || c == '%')?..];
            let gap = &before[..before.len() - rest.len()];
            let length = if gap.contains("](") {
                rest = &rest[rest.find([')', ' ']).unwrap_or(rest.len())..];
                continue;
            } else if rest.starts_with('%') {
                1
            } else if rest.starts_with(|c: char| c.is_ascii_digit()) {
                run(rest, |c, next| c.is_ascii_digit() || ".,:".contains(c) && next.is_ascii_digit())
            } else {
                let dashes = gap.len() - gap.trim_end_matches('-').len();
                let is_flag = (1..=2).contains(&dashes) && (dashes < gap.len() || before.len() == text.len());
                rest = &before[gap.len() - if is_flag { dashes } else { 0 }..];
                // Scripts without spaces have numbers amid their words.
                let is_latin = is_flag || rest.starts_with(|c: char| c.is_ascii());
                run(rest, |c, next| match c {
                    '0'..='9' => is_latin,
                    '-' => is_flag,
                    '\'' | '’' => next == 't',
                    _ => c.is_alphanumeric() || c == '_' || unicode_normalization::char::is_combining_mark(c),
                })
            };
            let (token, after) = rest.split_at(length);
            rest = after;
            if !after.starts_with("://") {
                return Some((token, after));
            }
            rest = &rest[rest.find([')', ' ', '\n']).unwrap_or(rest.len())..];
        }
    })
}

/// How many bytes at the start belong together. `belongs` gets a character and the one after it.
fn run(text: &str, belongs: impl Fn(char, char) -> bool) -> usize {
    let next = text.chars().skip(1).chain([' ']);
    text.char_indices().zip(next).find(|((_, c), next)| !belongs(*c, *next)).map_or(text.len(), |((at, _), _)| at)
}

/// One spelling for `1,200` and `1200`, `06:42` and `6:42`, `3.50` and `3.5`.
fn canonical_number(number: &str) -> String {
    let whole_part = number.split('.').next().unwrap_or(number);
    let is_grouped = whole_part.split(',').skip(1).all(|group| group.len() == 3);
    let plain = if is_grouped { number.replace(',', "") } else { number.to_owned() };
    let is_decimal = plain.split_once('.').is_some_and(|(_, fraction)| fraction.len() < 3);
    let plain = if is_decimal { plain.trim_end_matches('0').trim_end_matches('.') } else { &plain };
    Some(plain.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0").to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn keys(sentence: &str) -> Vec<String> {
        let shown = |term: Term| match term.kind {
            Kind::Number(Unit::Known(row)) => format!("{} {}", term.key, row.split(' ').next().unwrap()),
            _ => format!("{}{}", if term.is_negated { "!" } else { "" }, term.key),
        };
        Terms::of(sentence).all.into_iter().filter(|term| term.kind != Kind::Part).map(shown).collect()
    }

    #[test]
    fn numbers_keep_their_units_however_they_are_spelt() {
        assert_eq!(keys("four megabytes (`4MB`), an 8-byte one, 1,200.50%"), ["4 mb", "4 mb", "8 b", "1200.5 %"]);
    }

    #[test]
    fn names_stay_whole_and_addresses_go() {
        let found = keys("Pass `--dry-run` to [pg_dump](app-9.html), read-only, at https://a.test/77");
        assert_eq!(found, ["pass", "--dry-run", "pg_dump", "read"]);
    }

    #[test]
    fn a_negation_marks_what_it_denies() {
        assert_eq!(keys("No, ferries don't carry cars, not only bikes"), ["ferri", "!carri", "car", "bike"]);
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn every_term_is_a_piece_of_its_sentence(sentence in r"(\]\(|://|--|[-%'’t_1.,: é中²٣)]|no){0,24}") {
            prop_assert!(Terms::of(&sentence).all.iter().all(|term| sentence.contains(term.written) && !term.key.is_empty()));
        }
    }
}
