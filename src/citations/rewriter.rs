//! Rewrites one message while it streams.

use std::collections::HashMap;

use super::marker::{self, OPENERS, Scan};
use super::{Citation, SeenUrls, seen};
use crate::text::{self, Code};
use crate::transcript::Source;

/// How far ahead the end of a link is looked for.
const MAX_LINK_BYTES: usize = 2500;

#[derive(Debug, PartialEq)]
pub enum Piece {
    Text(String),
    /// It follows the text that it spans.
    Citation(Citation),
}

pub struct Rewriter<'a> {
    by_number: HashMap<u32, &'a Source>,
    /// If set, only these may be shown as images, which a client loads unasked.
    image_urls: Option<&'a SeenUrls>,
    held: String,
    out: String,
    out_chars: usize,
    sent: usize,
    code: Code,
    /// Where the brackets that are open on this line start in `out`.
    open_brackets: Vec<usize>,
    /// Where a label that has just closed starts, and where it ends.
    label: Option<(usize, usize)>,
    parentheses: usize,
    citations: Vec<Citation>,
}

/// What the text ahead says, if there is enough of it.
type Ahead<T> = Option<T>;

impl<'a> Rewriter<'a> {
    pub fn new(sources: impl Iterator<Item = &'a Source>, image_urls: Option<&'a SeenUrls>) -> Self {
        Self {
            by_number: sources.map(|source| (source.number, source)).collect(),
            image_urls,
            held: String::new(),
            out: String::new(),
            out_chars: 0,
            sent: 0,
            code: Code::default(),
            open_brackets: Vec::new(),
            label: None,
            parentheses: 0,
            citations: Vec::new(),
        }
    }

    pub fn push(&mut self, text: &str, emit: &mut impl FnMut(Piece)) {
        if self.by_number.is_empty() && self.image_urls.is_none() {
            return emit(Piece::Text(text.to_owned()));
        }
        self.held.push_str(text);
        self.drain(false, emit);
    }

    /// Lets go of what was held, and gives the message as it was sent with its citations.
    pub fn finish(mut self, emit: &mut impl FnMut(Piece)) -> (String, Vec<Citation>) {
        self.drain(true, emit);
        (self.out, self.citations)
    }

    fn drain(&mut self, at_end: bool, emit: &mut impl FnMut(Piece)) {
        let mut held = std::mem::take(&mut self.held);
        let (mut used, known) = (0, self.citations.len());
        while used < held.len()
            && let Some(more) = self.advance(&held[used..], at_end)
        {
            used += more;
        }
        held.drain(..used);
        self.held = held;
        if self.sent < self.out.len() {
            emit(Piece::Text(self.out[self.sent..].to_owned()));
            self.sent = self.out.len();
        }
        self.citations[known..].iter().for_each(|citation| emit(Piece::Citation(citation.clone())));
    }

    /// Uses up the start of `rest` and says how much.
    fn advance(&mut self, rest: &str, at_end: bool) -> Ahead<usize> {
        let first = rest.chars().next()?;
        // The usual cases come first: a space that must wait, and ordinary words.
        if rest == " " && !at_end && !self.by_number.is_empty() {
            return None;
        }
        let words = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b" .,".contains(byte)).count();
        let words = rest[..words].strip_suffix(' ').unwrap_or(&rest[..words]);
        if !words.is_empty() && !self.out.ends_with('<') {
            self.write(words);
            return Some(words.len());
        }
        let in_prose = !self.code.is_open() && !self.code.is_escaped();
        // The space before a marker waits with it, so that a dropped marker leaves no gap.
        let space = usize::from(first == ' ');
        if (in_prose || self.code.in_span()) && !self.by_number.is_empty() {
            match marker::scan(&rest[space..]) {
                Scan::Maybe if !at_end => return None,
                Scan::Marker { numbers, length }
                    if !self.is_in_code(rest, at_end)? && !self.is_in_label(&rest[space + length..], at_end)? =>
                {
                    self.cite(&numbers);
                    return Some(space + length);
                }
                _ => {}
            }
        }
        if self.starts_unseen_image(rest, at_end)? {
            self.write(" ");
        }
        let is_special = |c: char| OPENERS.contains(&c) || matches!(c, ']' | '(' | ')' | '<' | '\n' | '`');
        let length = match rest.find(is_special) {
            Some(0) => first.len_utf8(),
            next => {
                let plain = &rest[..next.unwrap_or(rest.len())];
                plain.strip_suffix(' ').unwrap_or(plain).len().max(first.len_utf8())
            }
        };
        self.write(&rest[..length]);
        self.follow_links(first, in_prose);
        Some(length)
    }

    /// Whether the brackets that have just closed are a link's label, or lie inside one.
    fn is_in_label(&self, after: &str, at_end: bool) -> Ahead<bool> {
        let mut depth = 0;
        let closes_outer = |c: char| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            depth < 0 || c == '\n'
        };
        let after = match after.find(closes_outer).filter(|_| !self.open_brackets.is_empty()) {
            _ if self.open_brackets.is_empty() || after.starts_with('(') => after,
            Some(end) if end <= MAX_LINK_BYTES && after[end..].starts_with(']') => &after[end + 1..],
            None if !at_end && after.len() <= MAX_LINK_BYTES => return None,
            _ => return Some(false),
        };
        (at_end || !after.is_empty()).then(|| after.starts_with('('))
    }

    /// Whether `rest` would make an image of an unseen URL. Code is no exception: renderers differ
    /// on where it ends.
    fn starts_unseen_image(&self, rest: &str, at_end: bool) -> Ahead<bool> {
        let Some(seen) = self.image_urls else { return Some(false) };
        if self.out.ends_with('<') && rest.starts_with(['i', 'I']) {
            return (at_end || rest.len() > 1).then(|| rest[1..].starts_with(['m', 'M']));
        }
        if !(self.out.ends_with('!') && rest.starts_with('[')) {
            return Some(false);
        }
        let line = first_line(rest);
        let is_seen = line.split_once(']').and_then(|(label, rest)| match rest.strip_prefix('(') {
            Some(rest) if !label[1..].contains(['[', '\\', '`', '<']) => {
                rest.split_once(')').map(|(url, _)| seen.contains(url))
            }
            _ => (!rest.is_empty()).then_some(false),
        });
        is_seen.or((at_end || line.len() < rest.len()).then_some(false)).map(|is_seen| !is_seen)
    }

    /// A backtick that is not closed on its line opens no code.
    fn is_in_code(&self, rest: &str, at_end: bool) -> Ahead<bool> {
        if !self.code.in_span() {
            return Some(self.code.is_open());
        }
        let line = first_line(rest);
        if line.contains('`') { Some(true) } else { (at_end || line.len() < rest.len()).then_some(false) }
    }

    /// Notes a link that the model writes, once its first character `c` is in `out`.
    fn follow_links(&mut self, c: char, in_prose: bool) {
        let end = self.out.len();
        match (c, self.label) {
            ('\n', _) => (self.open_brackets, self.label, self.parentheses) = (Vec::new(), None, 0),
            _ if !in_prose => {}
            ('(', Some((_, closed))) if self.parentheses > 0 || closed + 1 == end => self.parentheses += 1,
            (')', Some((start, closed))) if self.parentheses == 1 => {
                (self.label, self.parentheses) = (None, 0);
                self.note_link(start, closed);
            }
            (')', _) => self.parentheses = self.parentheses.saturating_sub(1),
            ('[', _) if self.parentheses == 0 => self.open_brackets.push(end - 1),
            (']', _) if self.parentheses == 0 => self.label = self.open_brackets.pop().map(|start| (start, end)),
            _ => {}
        }
    }

    fn note_link(&mut self, start: usize, label_end: usize) {
        let target = self.out[label_end + 1..self.out.len() - 1].split_whitespace().next().unwrap_or_default();
        let Some(wanted) = seen::key(target).filter(|_| target.contains("://") && !self.out[..start].ends_with('!'))
        else {
            return;
        };
        let is_at = |url: &String| seen::key(url).as_ref() == Some(&wanted);
        let found = self
            .by_number
            .values()
            .filter(|source| is_at(&source.url) || source.redirected_from.as_ref().is_some_and(is_at));
        if let Some(source) = found.min_by_key(|source| (source.url != target, source.number)).copied() {
            self.note(source, start, true);
        }
    }

    fn cite(&mut self, numbers: &[u32]) {
        for source in numbers.iter().filter_map(|number| self.by_number.get(number)).copied().collect::<Vec<_>>() {
            if self.has_just_cited(source.number) {
                continue;
            }
            // Right after an opening parenthesis or `**`, a space would look wrong or break the bold.
            if self.out.trim_end_matches(['*', '_', '(']).ends_with(|c: char| !c.is_whitespace()) {
                self.write(" ");
            }
            let start = self.out.len();
            self.write(&link(source));
            self.note(source, start, false);
        }
    }

    fn has_just_cited(&self, number: u32) -> bool {
        let mut end = self.out.len();
        let touches = |citation: &&Citation| {
            std::mem::replace(&mut end, citation.bytes.start.saturating_sub(1)) == citation.bytes.end
        };
        self.citations.iter().rev().take_while(touches).any(|citation| citation.number == number)
    }

    fn note(&mut self, source: &Source, start: usize, written_as_link: bool) {
        self.citations.push(Citation {
            url: source.url.clone(),
            title: source.title.clone(),
            span: self.out_chars - self.out[start..].chars().count()..self.out_chars,
            bytes: start..self.out.len(),
            number: source.number,
            written_as_link,
        });
    }

    fn write(&mut self, text: &str) {
        self.code.read(text);
        self.out.push_str(text);
        self.out_chars += text.chars().count();
    }
}

fn first_line(text: &str) -> &str {
    text[..text.floor_char_boundary(MAX_LINK_BYTES)].split('\n').next().unwrap_or_default()
}

fn link(source: &Source) -> String {
    let host =
        url::Url::parse(&source.url).ok().and_then(|url| Some(url.host_str()?.trim_start_matches("www.").to_owned()));
    let label = host.filter(|_| source.path.is_none()).unwrap_or_else(|| text::one_line(&source.title, 80));
    // A page chooses its title and URL, so neither may break out of the link.
    let label = label.replace('[', "(").replace(']', ")").replace(['<', '>', '`', '\\', '|'], "");
    let mut target = String::with_capacity(source.url.len());
    for c in source.url.chars() {
        match c {
            '(' | ')' | ' ' | '<' | '>' | '`' | '\\' | '|' => target.push_str(&format!("%{:02X}", c as u32)),
            _ => target.push(c),
        }
    }
    format!("([{label}]({target}))")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::Entry;
    use proptest::prelude::*;

    /// The text that is sent, and the text under each citation.
    fn rewrite(text: &str, size: usize) -> (String, Vec<String>) {
        let source = |number, url: &str| Source { number, url: url.into(), ..Source::default() };
        let sources = [source(1, "https://www.a.test/"), source(2, "https://b.test/x_(y)")];
        let seen = SeenUrls::of(&[Entry::user("https://seen.test/i.png")]);
        let (mut sent, mut spans) = (String::new(), Vec::new());
        let mut emit = |piece| match piece {
            Piece::Text(more) => sent.push_str(&more),
            Piece::Citation(Citation { span, .. }) => {
                spans.push(sent.chars().take(span.end).skip(span.start).collect())
            }
        };
        let mut rewriter = Rewriter::new(sources.iter(), Some(&seen));
        for piece in text.chars().collect::<Vec<_>>().chunks(size) {
            rewriter.push(&String::from_iter(piece), &mut emit);
        }
        rewriter.finish(&mut emit);
        (sent, spans)
    }

    const A: &str = "([a.test](https://www.a.test/))";
    const B: &str = "([b.test](https://b.test/x_%28y%29))";

    #[test]
    fn markers_become_links_and_unknown_ones_vanish() {
        let expected = format!("😀 {A} {B}. No. In [0, 1) too {A}");
        assert_eq!(
            rewrite("😀[S1][s2, S1]. No [S9]. In [0, 1) too [S1]", 1),
            (expected, vec![A.into(), B.into(), A.into()])
        );
    }

    #[test]
    fn a_marker_is_found_after_a_stray_backtick_in_bold_and_in_a_nested_list() {
        assert_eq!(rewrite("it`s **[S1]**\n- a\n\n    b [S1]", 1).0, format!("it`s **{A}**\n- a\n\n    b {A}"));
    }

    #[test]
    fn code_labels_and_ordinary_brackets_stay() {
        for text in [
            "`a[S1]` b[1] [See] \\[S1]",
            "~~~\n[S1]\n~~~ ",
            "[S1](https://c.test) [a [S1] b](https://c.test)",
            "a\n\n    b[S1]\n[S",
        ] {
            assert_eq!(rewrite(text, 1), (text.to_owned(), vec![]));
        }
    }

    #[test]
    fn a_written_link_is_cited_if_it_was_retrieved() {
        let link = "[the `x` page](https://b.test/x_(y)#top)";
        assert_eq!(rewrite(&format!("é {link} [no](https://c.test)"), 2).1, [link]);
    }

    #[test]
    fn only_seen_images_stay_images() {
        let cases = [
            ("![a](https://seen.test/i.png)", "![a](https://seen.test/i.png)"),
            ("![a](https://seen.test/i.png?secret)", "! [a](https://seen.test/i.png?secret)"),
            ("![a][ref] `![b](https://c.test)", "! [a][ref] `! [b](https://c.test)"),
            ("![S9][a](https://c.test) <IMG src=x>", "! [a](https://c.test) < IMG src=x>"),
            ("> ```\n\n![a](https://c.test)", "> ```\n\n! [a](https://c.test)"),
        ];
        for (text, expected) in cases {
            assert_eq!(rewrite(text, 1).0, expected);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_split_gives_the_same_message(
            text in r"(\[S1\]|\[S9\]|【S2】|\[|\]|\(|\)|S1|https://www\.a\.test/|`|```|!|<im|\\| |\n|😀){0,16}",
            size in 1..6usize,
        ) {
            prop_assert_eq!(rewrite(&text, size), rewrite(&text, 1000));
        }
    }
}
