//! Parses HTML with `scraper`, a piece at a time, so that it can stop at a limit on depth, size or time.

use std::cell::Cell;
use std::time::{Duration, Instant};

use ego_tree::{NodeId, NodeRef};
use html5ever::TokenizerResult;
use html5ever::tokenizer::{BufferQueue, Token, TokenSink, TokenSinkResult, Tokenizer};
use html5ever::tree_builder::{TreeBuilder, TreeBuilderOpts};
use scraper::{Html, HtmlTreeSink, Node};

/// Parsing is quadratic in depth. Browsers stop nesting here too.
const MAX_PARSE_DEPTH: usize = 512;
const MAX_BYTES: usize = 8 << 20;
const MAX_NODES: usize = 500_000;
/// Each attribute counts as its value and `ATTRIBUTE_BYTES` more.
const MAX_ATTRIBUTE_BYTES: usize = 32 << 20;
const ATTRIBUTE_BYTES: usize = 48;
const MAX_TIME: Duration = Duration::from_secs(2);
const PIECE_BYTES: usize = 4096;

/// The page, and whether a limit cut it short.
pub fn parse(html: &str) -> (Html, bool) {
    // So that `<noscript>` is read as markup: some forums put their whole text there.
    let options = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let builder = TreeBuilder::new(HtmlTreeSink::new(Html::new_document()), options);
    let tokenizer = Tokenizer::new(BoundedBuilder { builder, attribute_bytes: Cell::new(0) }, Default::default());
    let input = BufferQueue::default();
    let (began, mut rest) = (Instant::now(), html);
    while !rest.is_empty() {
        let window = &rest[..rest.floor_char_boundary(PIECE_BYTES)];
        let raw_text = first_raw_text(window);
        let (piece, after) = rest.split_at(raw_text.map_or(window.len(), |(_, start)| start));
        input.push_back(piece.into());
        while !matches!(tokenizer.feed(&input), TokenizerResult::Done) {}
        rest = after;

        let tree = &tokenizer.sink.builder.sink.0.borrow().tree;
        let open = std::iter::successors(Some(tree.root()), NodeRef::last_child).take(MAX_PARSE_DEPTH + 1);
        let (depth, innermost) = open.enumerate().last().unwrap_or((0, tree.root()));
        // Scripts and styles are half of a typical page, and the tokenizer is slow on them.
        let open_element = innermost.value().as_element().map(|element| element.name());
        if let Some((name, _)) = raw_text.filter(|(name, _)| open_element == Some(name)) {
            rest = &rest[raw_text_length(rest, name)..];
        }
        let is_too_large = tokenizer.sink.is_full() || html.len() - rest.len() > MAX_BYTES;
        if depth == MAX_PARSE_DEPTH || is_too_large || began.elapsed() > MAX_TIME {
            break;
        }
    }
    tokenizer.end();
    let is_cut = !rest.is_empty() || tokenizer.sink.is_full();
    (tokenizer.sink.builder.sink.0.into_inner(), is_cut)
}

/// A tree builder that takes no more tokens once its tree is full.
///
/// It is checked after every token. A tag that is left open is copied into each later paragraph with all of its
/// attributes, so four bytes can add megabytes.
struct BoundedBuilder {
    builder: TreeBuilder<NodeId, HtmlTreeSink>,
    attribute_bytes: Cell<usize>,
}

impl BoundedBuilder {
    fn nodes(&self) -> usize {
        self.builder.sink.0.borrow().tree.values().len()
    }

    fn is_full(&self) -> bool {
        self.nodes() > MAX_NODES || self.attribute_bytes.get() > MAX_ATTRIBUTE_BYTES
    }
}

impl TokenSink for BoundedBuilder {
    type Handle = NodeId;

    fn process_token(&self, token: Token, line: u64) -> TokenSinkResult<NodeId> {
        if self.is_full() || matches!(token, Token::ParseError(_)) {
            return TokenSinkResult::Continue;
        }
        let known = self.nodes();
        let result = self.builder.process_token(token, line);
        let page = self.builder.sink.0.borrow();
        let added = page.tree.values().rev().take(self.nodes() - known).filter_map(Node::as_element);
        let bytes: usize =
            added.flat_map(|element| &element.attrs).map(|(_, value)| ATTRIBUTE_BYTES + value.len()).sum();
        self.attribute_bytes.update(|total| total + bytes);
        result
    }

    fn end(&self) {
        self.builder.end();
    }

    fn adjusted_current_node_present_but_not_in_html_namespace(&self) -> bool {
        self.builder.adjusted_current_node_present_but_not_in_html_namespace()
    }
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
