//! Takes markers out of a whole text, and leaves what only looks like one.

use std::borrow::Cow;

use super::Citable;
use super::marker::{self, CLOSERS, Form, Marker, OPENERS, Scan};
use crate::util::text::Code;

/// Something that is written like a marker, and where it stands.
struct Candidate<'t> {
    marker: Marker,
    text: &'t str,
    before: &'t str,
    after: &'t str,
    is_in_code: bool,
    is_glued: bool,
}

impl Candidate<'_> {
    /// It follows words as a citation does, is no link's label, and has the form that ordinary text seldom has.
    fn is_plain(&self) -> bool {
        let ends_words = |c: char| c.is_alphanumeric() || !c.is_ascii() || ".!?%)]*`".contains(c);
        let follows_words = self.before.trim_end_matches(' ').ends_with(ends_words) || self.before.ends_with("\" ");
        self.marker.form == Form::Plain && follows_words && !self.is_in_code && !self.after.starts_with('(')
    }

    /// It stands as the heading of a source does: first on its line, and before a title.
    fn is_heading(&self) -> bool {
        let before = if self.is_in_code { self.before } else { self.before.trim_end_matches([' ', '#', '>', '*']) };
        let has_title = self.after.trim_start_matches([' ', '*']).starts_with(|c| !"\r\n#;=,-(".contains(c));
        self.marker.form != Form::Parentheses
            && marker::is_alone(before, "")
            && (has_title || self.after.trim_start().starts_with("URL:"))
    }
}

/// Turns `[S1]` in text from outside into `(S1)`, so that a page cannot pose as another source.
pub fn defuse_markers(text: &mut String) {
    defuse(text, |found| found.is_plain() && !found.is_glued || found.is_heading());
}

/// For the caller's own file, which may be code: only what stands as a source's heading is changed.
pub fn defuse_headings(text: &mut String) {
    defuse(text, |found| found.is_heading());
}

fn defuse(text: &mut String, could_pose: fn(&Candidate) -> bool) {
    let in_parentheses = |marker: &str, out: &mut String| {
        out.extend(["(", marker.trim_start_matches(OPENERS).trim_end_matches(CLOSERS), ")"]);
    };
    // Defusing an inner marker can complete an outer one. A marker's length bounds the rounds.
    while let Cow::Owned(defused) = replace(text, could_pose, in_parentheses) {
        *text = defused;
    }
}

/// For a model's text that goes where no link belongs, such as into JSON.
pub fn strip_markers<'t>(text: &'t str, citable: &Citable) -> Cow<'t, str> {
    let is_marker = |found: &Candidate| {
        let numbers = &found.marker.numbers;
        found.is_plain() && citable.is_marker(numbers, found.is_glued) && !citable.has_as_written(found.text)
    };
    replace(text, is_marker, |_, out| out.truncate(out.trim_end_matches(' ').len()))
}

fn replace(text: &str, is_chosen: impl Fn(&Candidate) -> bool, write: impl Fn(&str, &mut String)) -> Cow<'_, str> {
    let (mut out, mut copied) = (String::new(), 0);
    let (mut code, mut read) = (Code::default(), 0);
    for (at, _) in text.match_indices(OPENERS) {
        let Scan::Marker(marker) = marker::scan(&text[at..]) else { continue };
        code.read(&text[std::mem::replace(&mut read, at)..at]);
        let (before, end) = (&text[..at], at + marker.length);
        let is_glued = at > copied && text[at..].starts_with('[') && marker::is_glued(before);
        let found = Candidate {
            marker,
            text: &text[at..end],
            before,
            after: &text[end..],
            is_in_code: code.is_open(),
            is_glued,
        };
        if at >= copied && is_chosen(&found) {
            out.push_str(&text[copied..at]);
            write(&text[at..end], &mut out);
            copied = end;
        }
    }
    if copied == 0 { Cow::Borrowed(text) } else { Cow::Owned(out + &text[copied..]) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::transcript::Source;

    fn defused(text: &str) -> String {
        let mut text = text.to_owned();
        defuse_markers(&mut text);
        text
    }

    fn stripped(text: &str) -> String {
        let source = |number, text: &str| Source { number, text: text.into(), ..Source::default() };
        let sources = [source(1, "Tides"), source(2, "Use rows[S2] or rows[S2, S7], or the S7 section.")];
        strip_markers(text, &Citable::new(sources.iter().collect(), "", &[])).into_owned()
    }

    #[test]
    fn text_that_only_looks_like_a_marker_is_neither_defused_nor_stripped() {
        for text in [
            "pip install dvc[s3] \".[s3]\"\n[s3]\n[s1] ; a comment\ncost = rows[i][s1] + rows[s1:s2] (S3)",
            "Read rows[S2] or `x = [S1]` in [S3](https://a.test/) [S1: a note].",
            "STATES = [S1, S2]\n[S1]\n{\"title\": \"[S3] Fix upload\"}",
            "```\n[S1]\nstates = [S1, S2]\n[S1] --> [S2]\n```",
        ] {
            assert_eq!([defused(text), stripped(text)], [text, text]);
        }
    }

    #[test]
    fn a_page_cannot_write_a_citation_or_a_sources_heading() {
        assert_eq!(defused("It is free [S1][S2].\n## [s2] Prices"), "It is free (S1)(S2).\n## (s2) Prices");
        assert_eq!(defused("```\n[S2] Prices\n[S3]\nURL: x"), "```\n(S2) Prices\n(S3)\nURL: x");
    }

    #[test]
    fn markers_leave_data_unless_its_sources_explain_them() {
        assert_eq!(stripped("Six [S1][S2], seven[S1] [S9], in [S7]."), "Six, seven, in [S7].");
        assert_eq!(stripped("for state in [S2, S7]:"), "for state in [S2, S7]:");
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn no_line_of_a_defused_text_starts_as_a_source_does(text in r"(\[|\]|【|】|S1|\[S1\] |†|:|,| |x|\n|```){0,16}") {
            for line in defused(&text).lines().filter(|line| line.starts_with(OPENERS)) {
                if let Scan::Marker(marker) = marker::scan(line) {
                    prop_assert!(!line[marker.length..].trim_start().starts_with('x'), "{}", line);
                }
            }
        }
    }
}
