//! Parses HTML with `scraper`, a piece at a time, so that it can stop at a limit on depth, size or time.

use std::time::{Duration, Instant};

use ego_tree::NodeRef;
use html5ever::tendril::TendrilSink;
use scraper::{Html, HtmlTreeSink};

/// Parsing is quadratic in depth. Browsers stop nesting here too.
const MAX_PARSE_DEPTH: usize = 512;
const MAX_BYTES: usize = 8 << 20;
const MAX_NODES: usize = 500_000;
const MAX_TIME: Duration = Duration::from_secs(3);
const PIECE_BYTES: usize = 4096;

/// The page, and whether a limit cut it short.
pub fn parse(html: &str) -> (Html, bool) {
    let mut options = html5ever::ParseOpts::default();
    // So that `<noscript>` is read as markup: some forums put their whole text there.
    options.tree_builder.scripting_enabled = false;
    let mut parser = html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), options);
    let (began, mut rest) = (Instant::now(), html);
    while !rest.is_empty() {
        let window = &rest[..rest.floor_char_boundary(PIECE_BYTES)];
        let raw_text = first_raw_text(window);
        let (piece, after) = rest.split_at(raw_text.map_or(window.len(), |(_, start)| start));
        parser.process(piece.into());
        rest = after;

        let tree = &parser.tokenizer.sink.sink.0.borrow().tree;
        let open = std::iter::successors(Some(tree.root()), NodeRef::last_child).take(MAX_PARSE_DEPTH + 1);
        let (depth, innermost) = open.enumerate().last().unwrap_or((0, tree.root()));
        // Scripts and styles are half of a typical page, and the tokenizer is slow on them.
        let open_element = innermost.value().as_element().map(|element| element.name());
        if let Some((name, _)) = raw_text.filter(|(name, _)| open_element == Some(name)) {
            rest = &rest[raw_text_length(rest, name)..];
        }
        // Misnested tags make the parser clone them, so a few bytes can make many nodes.
        let too_many = tree.nodes().len() > MAX_NODES;
        if depth == MAX_PARSE_DEPTH || too_many || html.len() - rest.len() > MAX_BYTES || began.elapsed() > MAX_TIME {
            break;
        }
    }
    (parser.finish(), !rest.is_empty())
}

/// The first tag that may open a script or a style, and where its content starts.
fn first_raw_text(window: &str) -> Option<(&'static str, usize)> {
    memchr::memmem::find_iter(window.as_bytes(), b"<s").find_map(|at| {
        let name = ["script", "style"].into_iter().find(|name| window[at + 1..].starts_with(name))?;
        let end = at + window[at..].find('>')?;
        (!window[..end].ends_with('/') && !window[at..end].contains("math/tex")).then_some((name, end + 1))
    })
}

/// How much of its content can be skipped. After `<!--`, only the tokenizer knows where a script ends.
fn raw_text_length(content: &str, name: &str) -> usize {
    let is_stop = |at: &usize| {
        let rest = &content.as_bytes()[at + 1..];
        let closes = rest.first() == Some(&b'/')
            && rest.get(1..=name.len()).is_some_and(|tag| tag.eq_ignore_ascii_case(name.as_bytes()));
        closes || rest.starts_with(b"!--")
    };
    memchr::memchr_iter(b'<', content.as_bytes()).find(is_stop).unwrap_or(0)
}
