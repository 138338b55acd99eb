//! A page as a plain tree of elements and text, which the later steps prune and rearrange.

use html5ever::LocalName;
use scraper::{Html, StrTendril};

type ParsedNode<'t> = ego_tree::NodeRef<'t, scraper::Node>;

/// Deeper elements give only their text, which bounds every recursion over the tree.
pub const MAX_TREE_DEPTH: usize = 150;
/// Many steps read all that is inside each element, so a node costs more the deeper it is. This bounds the sum of the
/// nodes' depths, where text counts as a node for each `TEXT_BYTES_A_NODE`.
const MAX_DEPTH_SUM: usize = 12_000_000;
const TEXT_BYTES_A_NODE: usize = 32;
/// They are searched one by one.
const MAX_ATTRIBUTES: usize = 100;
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
    /// Also says whether all of the page is in it.
    pub fn root_of(page: &Html) -> (Self, bool) {
        let mut depth_sum = 0;
        (
            Self { children: children(page.tree.root(), 0, &mut depth_sum), ..Self::default() },
            depth_sum <= MAX_DEPTH_SUM,
        )
    }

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

fn children(parent: ParsedNode, depth: usize, depth_sum: &mut usize) -> Vec<Node> {
    let mut nodes = Vec::with_capacity(parent.children().count());
    for parsed in parent.children() {
        if *depth_sum > MAX_DEPTH_SUM {
            break;
        }
        let node = convert(parsed, depth, depth_sum);
        let text_bytes = if let Some(Node::Text(text)) = &node { text.len() } else { 0 };
        *depth_sum += depth * (1 + text_bytes / TEXT_BYTES_A_NODE);
        nodes.extend(node);
    }
    nodes
}

fn convert(node: ParsedNode, depth: usize, depth_sum: &mut usize) -> Option<Node> {
    match node.value() {
        scraper::Node::Text(text) => Some(Node::Text(text.text.clone())),
        scraper::Node::Element(_) if depth > MAX_TREE_DEPTH => Some(Node::Text(text_of(node))),
        scraper::Node::Comment(comment) if &**comment == END_OF_STAND_IN => {
            Some(Node::Element(Element { name: END_OF_STAND_IN.into(), is_inline: true, ..Element::default() }))
        }
        scraper::Node::Element(parsed) => {
            let attributes = parsed.attrs.iter().take(MAX_ATTRIBUTES);
            let attributes = attributes.map(|(name, value)| (name.local.clone(), value.clone())).collect();
            let mut element = Element { name: parsed.name.local.clone(), attributes, ..Element::default() };
            fill(&mut element, node, depth, depth_sum);
            Some(Node::Element(element))
        }
        _ => None,
    }
}

fn text_of(parent: ParsedNode) -> StrTendril {
    parent.descendants().filter_map(|node| node.value().as_text()).map(|text| &**text).collect()
}

fn fill(element: &mut Element, node: ParsedNode, depth: usize, depth_sum: &mut usize) {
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
        for inner in node.descendants().skip(1).take(6) {
            let Some(part) = inner.value().as_element() else { continue };
            let title = (part.name() == "title").then(|| ("title", text_of(inner)));
            // The namespace is ignored, since `href` is often `xlink:href`.
            let value_of = |name| part.attrs().find(|(key, _)| *key == name).map(|(_, value)| value.into());
            let shape = ["href", "d"].into_iter().filter_map(|name| Some((name, value_of(name)?)));
            element.attributes.extend(shape.chain(title).map(|(name, value)| (name.into(), value)));
        }
    } else if !is_textless {
        element.children = children(node, depth + 1, depth_sum);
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
