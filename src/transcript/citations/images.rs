//! Keeps a message from making its reader's client load a URL that the model made up.
//!
//! Such a URL can carry private text. A space is put into its markup, which then loads nothing.

use std::collections::HashSet;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use url::Url;

use crate::util::text::Code;

/// How far ahead the end of an image is looked for. One that is longer is not trusted.
const MAX_IMAGE_BYTES: usize = 2500;
/// How much of a message is parsed in all, to be sure of its fences.
const MAX_PARSED_BYTES: usize = 64 << 20;
const LOADING_TAGS: &[&str] = &[
    "img", "image", "video", "audio", "source", "track", "iframe", "embed", "object", "script", "link", "input", "use",
    "feimage", "body", "table", "td", "th",
];
const LOADING_ATTRIBUTES: &[&str] = &["src", "srcset", "href", "poster", "data", "background"];

/// Whether a URL came from anyone but the model.
pub type IsSeen<'a> = &'a (dyn Fn(&str) -> bool + Sync);

pub struct ImageGuard<'a> {
    is_seen: IsSeen<'a>,
    /// Each `![name]` takes its URL from a definition anywhere in the message.
    references: Labels,
    unseen_definitions: Labels,
    /// There was a `![` whose label is too tangled to tell where it ends.
    has_open_label: bool,
    parsed_bytes: usize,
}

/// `None` among them stands for a label that renderers might match with any other.
#[derive(Default)]
struct Labels(HashSet<Option<String>>);

impl Labels {
    fn has(&self, label: &Option<String>) -> bool {
        self.0.contains(label) || self.0.contains(&None) || label.is_none() && !self.0.is_empty()
    }
}

fn plain_label(label: &str) -> Option<String> {
    let is_plain = !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_plain.then(|| label.to_ascii_lowercase())
}

#[derive(Default)]
pub struct Ruling {
    pub needs_space: bool,
    /// This much of the text ahead was judged, and must be sent as it is.
    pub judged_bytes: usize,
}

enum Markup {
    Harmless,
    LoadsUnseen,
    Reference(Option<String>),
    OpenLabel,
    UnseenDefinition,
}

/// The markup and its length, or `None` if the text ends before it does.
type Reading = Option<(Markup, usize)>;

impl<'a> ImageGuard<'a> {
    pub fn new(is_seen: IsSeen<'a>) -> Self {
        Self {
            is_seen,
            references: Labels::default(),
            unseen_definitions: Labels::default(),
            has_open_label: false,
            parsed_bytes: 0,
        }
    }

    /// Rules on the place between `sent` and `rest`, or gives `None` to wait for more text.
    pub fn check(&mut self, sent: &str, code: &Code, rest: &str, at_end: bool) -> Option<Ruling> {
        let read = match (sent.as_bytes().last(), rest.as_bytes().first()) {
            (Some(b'!'), Some(b'[')) => Self::image,
            (Some(b'<'), Some(letter)) if letter.is_ascii_alphabetic() => Self::tag,
            (Some(b']'), Some(b':')) => Self::definition,
            (Some(b']'), Some(b'(')) if self.has_open_label => Self::target,
            (Some(b'l' | b'L'), Some(b'(')) if is_in_style(sent) => Self::style_url,
            _ => return Some(Ruling::default()),
        };
        if code.in_fence() && self.is_fenced(sent) {
            return Some(Ruling::default());
        }
        let ahead = &rest[..rest.floor_char_boundary(MAX_IMAGE_BYTES)];
        if code.in_span() {
            let line = ahead.split(['\n', '|']).next().unwrap_or_default();
            match line.find('`').map(|at| at + line[at..].bytes().take_while(|byte| *byte == b'`').count()) {
                Some(end) if (end < ahead.len() || at_end) && self.is_in_span(sent, &line[..end]) => {
                    return Some(Ruling { needs_space: false, judged_bytes: end });
                }
                end if end.unwrap_or(line.len()) == rest.len() && !at_end => return None,
                _ => {}
            }
        }
        let (markup, judged_bytes) = match read(self, ahead) {
            Some(found) => found,
            None if ahead.len() < rest.len() => (Markup::LoadsUnseen, 0),
            // The page that shows the message may complete what it leaves open.
            None if at_end => read(self, &format!("{ahead} \"' \"'>]\n.\n")).unwrap_or((Markup::LoadsUnseen, 0)),
            None => return None,
        };
        let needs_space = match markup {
            Markup::Harmless => false,
            Markup::LoadsUnseen => true,
            Markup::UnseenDefinition => {
                let head = &sent[sent.floor_char_boundary(sent.len().saturating_sub(100))..sent.len() - 1];
                let label = head.rsplit_once('[').and_then(|(_, label)| plain_label(label));
                let is_used = self.references.has(&label);
                self.unseen_definitions.0.extend((!is_used).then_some(label));
                is_used
            }
            Markup::Reference(label) => self.note_reference(label),
            Markup::OpenLabel => {
                self.has_open_label = true;
                self.note_reference(None)
            }
        };
        Some(Ruling { needs_space, judged_bytes })
    }

    /// Whether it has an unseen URL already.
    fn note_reference(&mut self, label: Option<String>) -> bool {
        let is_unseen = self.unseen_definitions.has(&label);
        self.references.0.insert(label);
        is_unseen
    }

    /// Whether `rest` is the end of a code span that is open in `sent`.
    fn is_in_span(&mut self, sent: &str, rest: &str) -> bool {
        self.parsed_bytes += sent.len();
        let is_the_span = |(event, range): (Event, std::ops::Range<usize>)| {
            // A bar ends a table's cell, and the span with it.
            matches!(event, Event::Code(code) if !code.contains(['|', '\n']))
                && range.start < sent.len()
                && range.end == sent.len() + rest.len()
                && !sent[range.start..].contains('\n')
        };
        self.parsed_bytes <= MAX_PARSED_BYTES
            && Parser::new(&format!("{sent}{rest}")).into_offset_iter().any(is_the_span)
    }

    /// From the `(` of a style's `url(…)`.
    fn style_url(&self, text: &str) -> Reading {
        let end = text.find(')')?;
        let is_unseen = self.is_unseen(text[1..end].trim_matches([' ', '"', '\'']));
        Some((if is_unseen { Markup::LoadsUnseen } else { Markup::Harmless }, end + 1))
    }

    /// A fence also ends with its quote or list item, and is none within HTML, so a real parser decides.
    fn is_fenced(&mut self, sent: &str) -> bool {
        self.parsed_bytes += sent.len();
        let is_open_fence = |(event, range): (Event, std::ops::Range<usize>)| {
            matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))) && range.end == sent.len()
        };
        self.parsed_bytes <= MAX_PARSED_BYTES && Parser::new(sent).into_offset_iter().any(is_open_fence)
    }

    /// From the `[` of `![label](url)`.
    fn image(&self, text: &str) -> Reading {
        let end = 1 + text[1..].find([']', '[', '\\', '`', '<', '\n'])?;
        let Some(after) = text[end..].strip_prefix(']') else { return Some((Markup::OpenLabel, 0)) };
        match after.chars().next()? {
            '(' => self.target(after).map(|(markup, length)| (markup, end + 1 + length)),
            '[' => Some((Markup::Reference(None), end + 2)),
            _ => Some((Markup::Reference(plain_label(&text[1..end])), end + 2)),
        }
    }

    /// From the `:` of `[name]: url`.
    fn definition(&self, text: &str) -> Reading {
        self.target(text).map(|found| match found {
            (Markup::LoadsUnseen, length) => (Markup::UnseenDefinition, length),
            // Prose has this form too, and its markers are still markers.
            (other, length) => (other, if self.references.0.is_empty() { 0 } else { length }),
        })
    }

    /// From the character before a Markdown URL.
    fn target(&self, text: &str) -> Reading {
        let rest = text[1..].trim_start_matches(is_gap);
        if rest.starts_with("data:") {
            return Some((Markup::Harmless, text.len() - rest.len() + 1));
        }
        let mut depth = 0;
        let ends_url = |c: char| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            c.is_ascii_whitespace() || depth < 0 && text.starts_with('(')
        };
        let end = if rest.starts_with('<') { rest.find('>')? } else { rest.find(ends_url)? };
        let is_unseen = self.is_unseen(rest[..end].trim_start_matches('<'));
        Some((if is_unseen { Markup::LoadsUnseen } else { Markup::Harmless }, text.len() - rest.len() + end + 1))
    }

    /// From the name of an HTML tag.
    fn tag(&self, text: &str) -> Reading {
        let (name, mut rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric())?);
        if !LOADING_TAGS.iter().any(|tag| tag.eq_ignore_ascii_case(name)) {
            return Some((Markup::Harmless, name.len() + 1));
        }
        loop {
            // A `>` at the head of a line may only be the mark of a quote.
            let ends_tag = |at: usize| !rest[..at].trim_end_matches([' ', '>']).ends_with('\n');
            let (at, mark) = rest.match_indices(['=', '>']).find(|(at, mark)| *mark == "=" || ends_tag(*at))?;
            if mark == ">" {
                return Some((Markup::Harmless, text.len() - rest.len() + at));
            }
            let before = &rest[..at];
            rest = rest[at + 1..].trim_start_matches(is_gap);
            let value;
            (value, rest) = match rest.chars().next()? {
                quote @ ('"' | '\'') => rest[1..].split_once(quote)?,
                _ => rest.split_at(rest.find(|c: char| c.is_ascii_whitespace() || c == '>')?),
            };

            let attribute = before.trim_end_matches(is_gap).to_ascii_lowercase();
            let urls =
                if attribute.ends_with("srcset") { value.split([' ', ',', '\n']).collect() } else { vec![value] };
            let loads = LOADING_ATTRIBUTES.iter().any(|name| attribute.ends_with(name));
            if loads && urls.iter().any(|url| self.is_unseen(url)) {
                return Some((Markup::LoadsUnseen, 0));
            }
        }
    }

    fn is_unseen(&self, written: &str) -> bool {
        let url = written.replace("&amp;", "&");
        // An entity or an escape can spell a scheme, or hide where a URL ends.
        let hides_start = url
            .split('?')
            .next()
            .is_some_and(|start| start.contains("&#") || start.contains('&') && start.contains(';'));
        let is_absolute = hides_start || names_a_host(&url) || names_a_host(&url.replace(['\\', '>', ' '], ""));
        is_absolute && (url.contains('\\') || !(self.is_seen)(&url))
    }
}

fn is_in_style(sent: &str) -> bool {
    let ends_in_url = sent.as_bytes().last_chunk().is_some_and(|end: &[u8; 3]| end.eq_ignore_ascii_case(b"url"));
    let recent = || sent[sent.floor_char_boundary(sent.len().saturating_sub(MAX_IMAGE_BYTES))..].to_ascii_lowercase();
    ends_in_url && recent().split('<').skip(1).any(|tag| tag.contains("style"))
}

/// Markup can go on in the next line of a quote.
fn is_gap(c: char) -> bool {
    c.is_ascii_whitespace() || c == '>'
}

/// On a page of either scheme, since `https:a.test` is relative on one of them.
fn names_a_host(url: &str) -> bool {
    ["http://page.invalid/", "https://page.invalid/"]
        .iter()
        .flat_map(|page| Url::parse(page))
        .any(|page| page.join(url).is_ok_and(|joined| joined.has_host() && joined.host() != page.host()))
}
