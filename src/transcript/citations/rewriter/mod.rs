//! Puts links in the place of one message's markers while it streams.

use super::images::ImageGuard;
use super::marker::{self, Form, Marker, OPENERS, Scan};
use super::{Citable, Citation, IsSeen, Origin, seen};
use crate::transcript::Source;
use crate::util::text::{self, Code};

/// How far ahead the end of a link is looked for.
const MAX_LINK_BYTES: usize = 2500;
/// Each makes a link and is checked against its source. Later markers stay as the model wrote them.
const MAX_CITATIONS: usize = 2000;
/// Those that cite nothing count too, as the text after each is searched for the end of a link.
const MAX_MARKERS: usize = 10 * MAX_CITATIONS;

pub struct Rewriter<'a> {
    citable: &'a Citable<'a>,
    images: Option<ImageGuard<'a>>,
    /// The text up to here was judged as an image's, so a marker that is dropped from it could change its URL.
    judged_until: usize,
    held: String,
    out: String,
    out_chars: usize,
    code: Code,
    /// Where the brackets that are open on this line start in `out`.
    open_brackets: Vec<usize>,
    /// Where a label that has just closed starts, and where it ends.
    label: Option<(usize, usize)>,
    parentheses: usize,
    markers: usize,
    citations: Vec<Citation>,
}

/// What the text ahead says, if there is enough of it.
type Ahead<T> = Option<T>;

impl<'a> Rewriter<'a> {
    pub fn new(citable: &'a Citable<'a>, is_seen: Option<IsSeen<'a>>) -> Self {
        Self {
            citable,
            images: is_seen.map(ImageGuard::new),
            judged_until: 0,
            held: String::new(),
            out: String::new(),
            out_chars: 0,
            code: Code::default(),
            open_brackets: Vec::new(),
            label: None,
            parentheses: 0,
            markers: 0,
            citations: Vec::new(),
        }
    }

    /// Gives the text that can be sent now.
    pub fn push<'t>(&'t mut self, text: &'t str) -> &'t str {
        if self.citable.is_empty() && self.images.is_none() {
            return text;
        }
        self.held.push_str(text);
        self.drain(false)
    }

    /// Lets go of what was held.
    pub fn finish(&mut self) -> &str {
        self.drain(true)
    }

    /// All that was sent, if there are sources.
    pub fn message(&self) -> &str {
        &self.out
    }

    pub fn citations(&self) -> &[Citation] {
        &self.citations
    }

    fn drain(&mut self, at_end: bool) -> &str {
        let (mut held, mut used, sent) = (std::mem::take(&mut self.held), 0, self.out.len());
        while used < held.len()
            && let Some(more) = self.advance(&held[used..], at_end)
        {
            used += more;
        }
        held.drain(..used);
        self.held = held;
        &self.out[sent..]
    }

    /// Uses up the start of `rest` and says how much.
    fn advance(&mut self, rest: &str, at_end: bool) -> Ahead<usize> {
        let first = rest.chars().next()?;
        // The usual cases come first: a space that must wait, and ordinary words.
        if rest == " " && !at_end && !self.citable.is_empty() {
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
        let may_cite = !self.citable.is_empty() && self.citations.len() < MAX_CITATIONS && self.markers < MAX_MARKERS;
        if (in_prose || self.code.in_span()) && self.out.len() >= self.judged_until && may_cite {
            match marker::scan(&rest[space..]) {
                Scan::Maybe if !at_end => return None,
                Scan::Marker(marker) if !self.is_in_code(rest, at_end)? => {
                    let length = self.marker_length(&marker, rest, space, at_end)?;
                    self.markers += 1;
                    if let Some(length) = length {
                        self.cite(&marker.numbers);
                        return Some(length);
                    }
                }
                _ => {}
            }
        }
        if let Some(images) = &mut self.images {
            let ruling = images.check(&self.out, &self.code, rest, at_end)?;
            if ruling.needs_space {
                self.write(" ");
            } else {
                self.judged_until = self.judged_until.max(self.out.len() + ruling.judged_bytes);
            }
        }
        let is_special = |c: char| OPENERS.contains(&c) || matches!(c, ']' | '(' | '（' | ')' | '<' | '\n' | '`');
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

    /// How much of `rest` the marker takes up with the space before it; nothing if it only looks like one.
    fn marker_length(&self, marker: &Marker, rest: &str, space: usize, at_end: bool) -> Ahead<Option<usize>> {
        let (end, after) = (space + marker.length, &rest[space + marker.length..]);
        let follows_citation = self.citations.last().is_some_and(|last| last.bytes.end == self.out.len());
        let is_glued = rest.starts_with(['[', '(']) && !follows_citation && marker::is_glued(&self.out);
        let dead_link = dead_link(after, at_end)?;
        if dead_link == 0 && self.is_in_label(after, at_end)? {
            return Some(None);
        }
        let means_source = || self.citable.means_sources(&marker.numbers);
        let ends_clause = after.is_empty() || after.starts_with(|c| ".,;:!?\n。、，".contains(c));
        let is_marker = match marker.form {
            Form::Plain if self.last_sent().trim_end_matches(' ').ends_with('=') => false,
            Form::Plain if dead_link == 0 => self.citable.is_marker(&marker.numbers, is_glued),
            Form::Plain | Form::Titled => means_source(),
            Form::LowerCase => !is_glued && (space > 0 || !marker::is_alone(&self.out, after)) && means_source(),
            Form::Parentheses => !is_glued && (ends_clause || self.out.ends_with(['.', '。'])) && means_source(),
        };
        Some(is_marker.then_some(end + dead_link))
    }

    /// Whether the brackets that have just closed are a link's label, or lie inside one.
    fn is_in_label(&self, after: &str, at_end: bool) -> Ahead<bool> {
        let mut depth = 0;
        let closes_outer = |c: char| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            depth < 0 || c == '\n'
        };
        let ahead =
            if self.open_brackets.is_empty() { "" } else { &after[..after.ceil_char_boundary(MAX_LINK_BYTES + 1)] };
        let after = match ahead.find(closes_outer) {
            _ if self.open_brackets.is_empty() || after.starts_with('(') => after,
            Some(end) if end <= MAX_LINK_BYTES && after[end..].starts_with(']') => &after[end + 1..],
            None if !at_end && after.len() <= MAX_LINK_BYTES => return None,
            _ => return Some(false),
        };
        (at_end || !after.is_empty()).then(|| after.starts_with('('))
    }

    /// The end of the message so far. Looking further back for each marker would take quadratic time.
    fn last_sent(&self) -> &str {
        &self.out[self.out.floor_char_boundary(self.out.len().saturating_sub(64))..]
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
                if end - start <= 2 * MAX_LINK_BYTES && self.citations.len() < MAX_CITATIONS {
                    self.note_link(start, closed);
                }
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
            .citable
            .by_number
            .values()
            .filter(|source| is_at(&source.url) || source.redirected_from.as_ref().is_some_and(is_at));
        if let Some(source) = found.min_by_key(|source| (source.url != target, source.number)).copied() {
            self.note(source, start, Origin::Link);
        }
    }

    fn cite(&mut self, numbers: &[u32]) {
        for source in
            numbers.iter().filter_map(|number| self.citable.by_number.get(number)).copied().collect::<Vec<_>>()
        {
            if self.has_just_cited(source.number) {
                continue;
            }
            if source.file.is_some() {
                self.note(source, self.out.len(), Origin::Marker);
                continue;
            }
            // Right after an opening parenthesis or `**`, a space would look wrong or break the bold.
            if self.out.trim_end_matches(['*', '_', '(']).ends_with(|c: char| !c.is_whitespace()) {
                self.write(" ");
            }
            let start = self.out.len();
            self.write(&link(source));
            self.note(source, start, Origin::Marker);
        }
    }

    fn has_just_cited(&self, number: u32) -> bool {
        let mut end = self.out.len();
        let touches = |citation: &&Citation| {
            let space = usize::from(!citation.bytes.is_empty());
            std::mem::replace(&mut end, citation.bytes.start.saturating_sub(space)) == citation.bytes.end
        };
        self.citations.iter().rev().take_while(touches).any(|citation| citation.number == number)
    }

    fn note(&mut self, source: &Source, start: usize, origin: Origin) {
        self.citations.push(Citation {
            url: source.url.clone(),
            title: source.title.clone(),
            file: source.file.clone(),
            span: self.out_chars - self.out[start..].chars().count()..self.out_chars,
            bytes: start..self.out.len(),
            number: source.number,
            origin,
        });
    }

    fn write(&mut self, text: &str) {
        self.code.read(text);
        self.out.push_str(text);
        self.out_chars += text.chars().count();
    }
}

/// The length of a link target that leads nowhere, such as `(#)`, at the start of the text; 0 if there is none.
fn dead_link(text: &str, at_end: bool) -> Ahead<usize> {
    if !(text.starts_with("()") || text.starts_with("(#") || text == "(") {
        return Some(0);
    }
    let line = first_line(text);
    line.find(')').map(|at| at + 1).or((at_end || line.len() < text.len()).then_some(0))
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
mod tests;
