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
    /// Text in paragraphs, code and data cells.
    pub prose: usize,
    /// Code blocks, definitions with an `id` and headings with a permalink: the marks of documentation.
    pub reference_marks: usize,
    pub sections: usize,
    pub has_title: bool,
    /// One for each child node.
    pub children: Vec<Measure>,
    /// Inline text that no block has claimed yet, and the linked part of it.
    loose: (usize, usize),
}

impl Measure {
    pub fn of(element: &Element) -> Self {
        Self::inside(element, false)
    }

    fn inside(element: &Element, in_link: bool) -> Self {
        let in_link = in_link || element.is("a") && element.attr("href").is_some_and(|href| !href.starts_with('#'));
        let has_permalink = element.heading_level().is_some() && element.elements().any(Element::is_permalink);
        let mut total = Self {
            has_title: element.is("h1"),
            sections: usize::from(element.heading_level() > Some(1) || has_permalink),
            children: Vec::with_capacity(element.children.len()),
            reference_marks: usize::from(
                element.is("pre") || element.is("dt") && element.attr("id").is_some() || has_permalink,
            ),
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
            total.text += inner.text;
            total.linked += inner.linked;
            total.prose += inner.prose;
            total.reference_marks += inner.reference_marks;
            total.sections += inner.sections;
            total.has_title |= inner.has_title;
            total.loose = (total.loose.0 + inner.loose.0, total.loose.1 + inner.loose.1);
            total.children.push(inner);
        }
        if !element.is_inline() {
            let (text, linked) = std::mem::take(&mut total.loose);
            let least = match &*element.name {
                "td" | "th" | "pre" => 1,
                "p" | "li" | "dt" | "dd" => LEAST_PARAGRAPH,
                _ => LEAST_LOOSE_TEXT,
            };
            if text - linked >= least && share(linked, text) < 0.6 {
                total.prose += text;
            }
        }
        total
    }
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
