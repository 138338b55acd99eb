//! HTML to a plain tree, within limits on depth, size and time.

use std::time::{Duration, Instant};

use dom_query::{LocalName, NodeData, NodeRef};
use html5ever::tendril::{StrTendril, TendrilSink};

/// Parsing is quadratic in depth. Browsers stop nesting here too.
const MAX_PARSE_DEPTH: usize = 512;
/// Deeper elements give only their text, which bounds every recursion over the tree.
pub const MAX_TREE_DEPTH: usize = 150;
const MAX_BYTES: usize = 8 << 20;
const MAX_NODES: usize = 500_000;
const COUNT_INTERVAL: Duration = Duration::from_millis(40);
const MAX_TIME: Duration = Duration::from_secs(3);
const PIECE_BYTES: usize = 4096;
/// They hold nothing that a reader sees as text.
const TEXTLESS: &[&str] =
    &["script", "style", "svg", "template", "iframe", "object", "canvas", "video", "audio", "select", "textarea"];

const INLINE: &[&str] = &[
    "a", "abbr", "acronym", "b", "bdi", "bdo", "big", "br", "button", "cite", "code", "data", "del", "dfn", "em",
    "font", "i", "img", "input", "ins", "kbd", "label", "mark", "math", "nobr", "picture", "q", "rp", "rt", "ruby",
    "s", "samp", "small", "source", "span", "strike", "strong", "sub", "sup", "time", "tt", "u", "var", "wbr",
];
const BLOCKS: &[&str] = &[
    "address",
    "article",
    "aside",
    "blockquote",
    "body",
    "caption",
    "center",
    "dd",
    "details",
    "div",
    "dl",
    "dt",
    "fieldset",
    "figcaption",
    "figure",
    "footer",
    "form",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "header",
    "hr",
    "legend",
    "li",
    "main",
    "menu",
    "nav",
    "ol",
    "p",
    "pre",
    "section",
    "summary",
    "table",
    "tbody",
    "td",
    "tfoot",
    "th",
    "thead",
    "tr",
    "ul",
];
/// React writes this comment after the stand-in for a part that it sends later. It is kept as an element.
pub const END_OF_STAND_IN: &str = "/$";

#[derive(Debug)]
pub enum Node {
    Text(StrTendril),
    Element(Element),
}

#[derive(Debug, Default)]
pub struct Element {
    pub name: LocalName,
    attributes: Vec<(LocalName, StrTendril)>,
    pub children: Vec<Node>,
    is_inline: bool,
}

impl Element {
    pub fn with_text(name: &str, text: &str) -> Self {
        let children = vec![Node::Text(text.into())];
        Self { name: name.into(), attributes: Vec::new(), children, is_inline: INLINE.contains(&name) }
    }

    pub fn has_class(&self, names: &[&str]) -> bool {
        self.attr("class").is_some_and(|class| class.split_ascii_whitespace().any(|name| names.contains(&name)))
    }

    pub fn has_role(&self, roles: &[&str]) -> bool {
        self.attr("role").is_some_and(|role| roles.contains(&role))
    }

    pub fn set_role(&mut self, role: &str) {
        self.attributes.insert(0, ("role".into(), role.into()));
    }

    /// Whether it has words of its own, between its child elements.
    pub fn has_own_text(&self) -> bool {
        self.children.iter().any(|child| matches!(child, Node::Text(text) if !text.trim().is_empty()))
    }

    pub fn attr(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| &**key == name).map(|(_, value)| &**value)
    }

    pub fn is(&self, name: &str) -> bool {
        &*self.name == name
    }

    pub fn heading_level(&self) -> Option<usize> {
        match self.name.as_bytes() {
            [b'h', level @ b'1'..=b'6'] => Some(usize::from(level - b'0')),
            _ => None,
        }
    }

    /// A table with a head holds data. One that lays out a page has none.
    pub fn has_table_head(&self) -> bool {
        self.is("table") && self.elements().take(4).any(|child| child.is("thead"))
    }

    pub fn is_inline(&self) -> bool {
        self.is_inline
    }

    /// The `¶` or `#` beside a heading.
    pub fn is_permalink(&self) -> bool {
        self.is("a")
            && self.attr("href").is_some_and(|href| href.starts_with('#'))
            && !self.text().contains(char::is_alphanumeric)
    }

    pub fn elements_mut(&mut self) -> impl Iterator<Item = &mut Element> {
        self.children.iter_mut().filter_map(|child| match child {
            Node::Element(element) => Some(element),
            Node::Text(_) => None,
        })
    }

    pub fn elements(&self) -> impl DoubleEndedIterator<Item = &Element> {
        self.children.iter().filter_map(|child| match child {
            Node::Element(element) => Some(element),
            Node::Text(_) => None,
        })
    }

    /// This element and all inside it, in document order.
    pub fn descendants(&self) -> impl Iterator<Item = &Element> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let next = stack.pop()?;
            stack.extend(next.elements().rev());
            Some(next)
        })
    }

    pub fn find(&self, name: &str) -> Option<&Element> {
        self.descendants().find(|element| element.is(name))
    }

    pub fn text(&self) -> String {
        fn collect(element: &Element, out: &mut String) {
            for child in &element.children {
                match child {
                    Node::Text(text) => out.push_str(text),
                    Node::Element(child) => collect(child, out),
                }
            }
        }
        let mut out = String::new();
        collect(self, &mut out);
        out
    }
}

/// The tree, and whether a limit cut it short.
pub fn parse(html: &str) -> (Element, bool) {
    let mut options = html5ever::ParseOpts::default();
    // So that `<noscript>` is read as markup: some forums put their whole text there.
    options.tree_builder.scripting_enabled = false;
    let mut parser = html5ever::parse_document(dom_query::Document::default(), options);
    let (began, mut counted, mut rest) = (Instant::now(), Instant::now(), html);
    while !rest.is_empty() {
        let window = &rest[..rest.floor_char_boundary(PIECE_BYTES)];
        let raw_text = first_raw_text(window);
        let (piece, after) = rest.split_at(raw_text.map_or(window.len(), |(_, start)| start));
        parser.process(piece.into());
        rest = after;
        let root = parser.tokenizer.sink.sink.root();
        let open = std::iter::successors(Some(root), NodeRef::last_child).take(MAX_PARSE_DEPTH + 1);
        let (depth, innermost) = open.enumerate().last().unwrap_or((0, root));
        let too_deep = depth == MAX_PARSE_DEPTH;
        // Scripts and styles are half of a typical page, and the tokenizer is slow on them.
        if let Some((name, _)) = raw_text.filter(|(name, _)| innermost.has_name(name)) {
            rest = &rest[raw_text_length(rest, name)..];
        }
        // Misnested tags make the parser clone them, so a few bytes can make many nodes.
        let mut too_many = false;
        if counted.elapsed() > COUNT_INTERVAL {
            too_many = root.descendants_it().nth(MAX_NODES).is_some();
            counted = Instant::now();
        }
        if too_deep || too_many || html.len() - rest.len() > MAX_BYTES || began.elapsed() > MAX_TIME {
            break;
        }
    }
    let document = parser.finish();
    (Element { children: children(&document.root(), 0), ..Element::default() }, !rest.is_empty())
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

fn children(parent: &NodeRef, depth: usize) -> Vec<Node> {
    if depth > MAX_TREE_DEPTH {
        return vec![Node::Text(parent.text())];
    }
    let convert = |node: NodeRef| {
        let mut converted = node.query(|node| match &node.data {
            NodeData::Text { contents } => Some(Node::Text(contents.clone())),
            NodeData::Comment { contents } if &**contents == END_OF_STAND_IN => {
                Some(Node::Element(Element { name: END_OF_STAND_IN.into(), is_inline: true, ..Element::default() }))
            }
            NodeData::Element(element) => {
                let attributes =
                    element.attrs.iter().map(|attribute| (attribute.name.local.clone(), attribute.value.clone()));
                Some(Node::Element(Element {
                    name: element.name.local.clone(),
                    attributes: attributes.collect(),
                    ..Element::default()
                }))
            }
            _ => None,
        })??;
        if let Node::Element(element) = &mut converted {
            fill(element, &node, depth);
        }
        Some(converted)
    };
    parent.children_it(false).filter_map(convert).collect()
}

fn fill(element: &mut Element, node: &NodeRef, depth: usize) {
    if element.is("script") && element.attr("type").is_some_and(|kind| kind.starts_with("math/tex")) {
        element.name = "span".into();
    }
    let by_role = match element.attr("role") {
        Some("table" | "grid") => "table",
        Some("rowgroup") => "tbody",
        Some("row") => "tr",
        Some("cell" | "gridcell") => "td",
        Some("columnheader" | "rowheader") => "th",
        _ => "",
    };
    if !by_role.is_empty() && (element.is("div") || element.is("span")) {
        element.name = by_role.into();
    }
    let is_textless = TEXTLESS.contains(&&*element.name);
    element.is_inline = is_textless || INLINE.contains(&&*element.name);
    if element.is("svg") {
        // What can tell one icon from another.
        for inner in node.descendants_it().take(6) {
            let title = inner.has_name("title").then(|| ("title", inner.text()));
            let shape = ["href", "d"].into_iter().filter_map(|name| Some((name, inner.attr(name)?)));
            element.attributes.extend(shape.chain(title).map(|(name, value)| (name.into(), value)));
        }
    } else if !is_textless {
        element.children = children(node, depth + 1);
    }
    // An element that we do not know, such as a site's own, is inline where it stands in a sentence.
    if element.is("p") || element.has_own_text() {
        make_unknown_inline(element);
    }
}

fn make_unknown_inline(parent: &mut Element) {
    for child in parent.elements_mut().filter(|child| !child.is_inline && !BLOCKS.contains(&&*child.name)) {
        child.is_inline = true;
        make_unknown_inline(child);
    }
}
