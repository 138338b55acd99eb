//! How much text of each kind an element holds.

use super::tree::{Element, Node};

/// The least unlinked text that makes a paragraph of an element meant for one, and of any other.
const LEAST_PARAGRAPH: usize = 30;
const LEAST_LOOSE_TEXT: usize = 80;

/// Lengths are in bytes, which weighs a CJK character about as a short word.
#[derive(Default)]
pub struct Measure {
    pub text: usize,
    pub linked: usize,
    /// Text in paragraphs, lists and code.
    pub prose: usize,
    /// The same, halved for each wrapper that lies between.
    pub near_prose: f32,
    /// It could be a whole body, as one paragraph could not.
    pub is_wrapper: bool,
    /// Text in cells that is too short to be prose.
    pub data: usize,
    /// Text in headings.
    pub headings: usize,
    /// Code, definitions and headings that can be linked to: the marks of documentation.
    pub reference_marks: usize,
    /// Places to type in.
    pub fields: usize,
    pub pictures: usize,
    /// The level of its highest heading, counted so that more is higher. It is 0 with none.
    pub rank: usize,
    /// One for each child node.
    pub children: Vec<Measure>,
    /// Inline text that no block has claimed yet, and the linked part of it.
    loose: (usize, usize),
}

impl Measure {
    pub fn of(element: &Element) -> Self {
        Self::inside(element, false)
    }

    pub fn link_share(&self) -> f32 {
        share(self.linked, self.text)
    }

    fn inside(element: &Element, in_link: bool) -> Self {
        let in_link = in_link
            || element.is("a")
                && element.attr("href").is_some_and(|href| !href.starts_with('#') && !href.starts_with("mailto:"));
        let is_field = element.is("textarea")
            || element.is("input")
                && matches!(element.attr("type"), None | Some("text" | "email" | "search" | "password"));
        let mut total = Self {
            reference_marks: usize::from(is_reference_mark(element)),
            fields: usize::from(is_field),
            pictures: usize::from(element.is("img")),
            children: Vec::with_capacity(element.children.len()),
            ..Self::default()
        };
        for child in &element.children {
            let inner = match child {
                Node::Text(text) => {
                    // Indentation does not count, and a space is assumed after every five letters.
                    let letters = text.bytes().filter(|byte| *byte > b' ').count();
                    let length = letters + letters.div_ceil(5);
                    let linked = if in_link { length } else { 0 };
                    Self { text: length, linked, loose: (length, linked), ..Self::default() }
                }
                Node::Element(child) => Self::inside(child, in_link),
            };
            total.add(inner);
        }
        if !element.is_inline() {
            total.claim_loose_text(element);
        }
        let is_text = matches!(&*element.name, "p" | "pre" | "blockquote" | "dl" | "figure");
        total.is_wrapper = !is_text && element.heading_level().is_none() && (!element.is_inline() || total.prose > 0);
        total
    }

    fn add(&mut self, inner: Self) {
        self.text += inner.text;
        self.linked += inner.linked;
        self.prose += inner.prose;
        let is_one_block = !inner.is_wrapper || inner.children.iter().all(|part| part.prose == 0);
        self.near_prose += if is_one_block { inner.near_prose } else { inner.near_prose / 2.0 };
        self.data += inner.data;
        self.headings += inner.headings;
        self.reference_marks += inner.reference_marks;
        self.fields += inner.fields;
        self.pictures += inner.pictures;
        self.rank = self.rank.max(inner.rank);
        self.loose = (self.loose.0 + inner.loose.0, self.loose.1 + inner.loose.1);
        self.children.push(inner);
    }

    fn claim_loose_text(&mut self, block: &Element) {
        let (text, linked) = std::mem::take(&mut self.loose);
        let least = match &*block.name {
            "pre" => 1,
            "p" | "li" | "dt" | "dd" => LEAST_PARAGRAPH,
            _ => LEAST_LOOSE_TEXT,
        };
        if let Some(level) = block.heading_level().filter(|_| self.text > 0) {
            (self.headings, self.rank) = (self.text, 7 - level);
        } else if text - linked >= least && share(linked, text) < 0.6 {
            self.prose += text;
            self.near_prose += text as f32;
        } else if block.is("td") || block.is("th") {
            self.data += text - linked;
        }
    }
}

fn is_reference_mark(element: &Element) -> bool {
    matches!(&*element.name, "pre" | "code" | "kbd" | "tt" | "math") && !element.children.is_empty()
        || element.is("dt") && element.attr("id").is_some()
        || element.heading_level().is_some() && element.elements().any(Element::is_permalink)
}

pub fn share(part: usize, whole: usize) -> f32 {
    part as f32 / whole.max(1) as f32
}

/// The child elements with their positions and measures.
pub fn measured_children<'e>(
    element: &'e Element,
    measure: &'e Measure,
) -> impl Iterator<Item = (usize, &'e Element, &'e Measure)> {
    element.children.iter().zip(&measure.children).enumerate().filter_map(|(at, pair)| match pair {
        (Node::Element(child), measure) => Some((at, child, measure)),
        _ => None,
    })
}

/// Removes the elements that `is_unwanted` picks, given their measure and the root's.
pub fn prune(root: &mut Element, is_unwanted: impl Fn(&Element, &Measure, &Measure) -> bool) {
    fn walk(element: &mut Element, measure: &Measure, is_unwanted: &dyn Fn(&Element, &Measure) -> bool) {
        let mut measures = measure.children.iter();
        element.children.retain_mut(|child| match (child, measures.next()) {
            (Node::Element(child), Some(inner)) if is_unwanted(child, inner) => false,
            (Node::Element(child), Some(inner)) => {
                walk(child, inner, is_unwanted);
                true
            }
            _ => true,
        });
    }
    let whole = Measure::of(root);
    walk(root, &whole, &|element, inner| is_unwanted(element, inner, &whole));
}
