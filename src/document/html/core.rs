//! A page's core: the element that holds the most paragraphs side by side.

use super::measure::{Measure, measured_children};
use super::tree::Element;
use crate::util::text;

/// After this much prose since the title, an element counts for half. Comments can be longer than their article.
const HALF_WEIGHT_AFTER: f32 = 3000.0;

#[derive(Default)]
pub struct Core {
    /// The positions that lead down to it.
    pub path: Vec<usize>,
    pub reference_marks: usize,
    score: f32,
}

struct Search<'s> {
    best: Core,
    title: Option<&'s [usize]>,
    path: Vec<usize>,
    /// How much prose has been passed since the title, once that has come.
    since_title: Option<usize>,
}

impl Core {
    /// `title` is the way down to the page's title.
    pub fn find(root: &Element, measure: &Measure, title: Option<&[usize]>) -> Self {
        let mut search = Search { best: Self::default(), title, path: Vec::new(), since_title: None };
        search.look_in(root, measure);
        search.best
    }
}

impl Search<'_> {
    fn look_in(&mut self, element: &Element, measure: &Measure) {
        let lateness = self.since_title.unwrap_or(0) as f32 / HALF_WEIGHT_AFTER;
        let own = measure.prose - measure.children.iter().map(|inner| inner.prose).sum::<usize>();
        self.since_title =
            self.since_title.or((self.title == Some(&self.path)).then_some(0)).map(|passed| passed + own);
        for (at, child, inner) in measured_children(element, measure) {
            self.path.push(at);
            self.look_in(child, inner);
            self.path.pop();
        }
        let declared = if element.attr("itemprop") == Some("articleBody") { 2.0 } else { 1.0 };
        let score = declared * measure.near_prose * (1.0 - measure.link_share()) / (1.0 + lateness);
        if score > self.best.score && measure.is_wrapper && !matches!(&*element.name, "ul" | "ol" | "li") {
            self.best = Core { path: self.path.clone(), reference_marks: measure.reference_marks, score };
        }
    }
}

/// Whether one template made both. Their classes are compared, not read.
pub fn is_alike(one: &Element, other: &Element) -> bool {
    let classes = [one, other].map(|element| text::clip(element.attr("class")?, 200).split_ascii_whitespace().next());
    one.name == other.name && classes[0] == classes[1] && (classes[0].is_some() || !one.is("div"))
}
