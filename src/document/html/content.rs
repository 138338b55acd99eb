//! Finding a page's main content. Every pass is linear in the size of the page.

use super::clutter;
use super::measure::{Measure, measured_children, share};
use super::tree::{Clutter, Element, Node};

/// With this much prose of its own, a page is not just the thread of its comments.
const LEAST_ARTICLE: usize = 600;
/// The most text that is given up as a teaser or a sign-off around an article's body.
const MOST_TRIMMED: usize = 800;

/// On a page this short, a line that is lost costs more than one that is not needed.
const SHORT_PAGE: usize = 800;

pub fn main_content(mut page: Element) -> Element {
    remove_clutter(&mut page);
    let main = declared_body(page).unwrap_or_else(declared_main);
    let measure = Measure::of(&main);
    let (score, path) =
        best(&main, &measure, &|element, inner| is_wrapper(element).then(|| body_score(inner))).unwrap_or_default();
    // A listing has no body: its links and teasers are the content.
    let least = if is_main(&main) { 0.2 } else { 0.1 };
    let is_listing = score < measure.text as f32 * least;
    let is_reference = is_main(&main) && measure.reference_marks > 0 && measure.sections > 0;
    if is_listing || is_reference || measure.text < SHORT_PAGE {
        return main;
    }
    let mut body = take(main, path);
    let path = innermost_body(&body, &Measure::of(&body));
    body = take(body, path);
    remove_link_blocks(&mut body);
    body
}

fn remove_clutter(page: &mut Element) {
    clutter::mark(page, false, false);
    prune(page, |element, inner, page| {
        let holds_most = page.prose > 300 && share(inner.prose, page.prose) > 0.5 || share(inner.text, page.text) > 0.7;
        let holds_article = inner.has_title && share(inner.prose, page.prose) > 0.15;
        match element.clutter {
            Some(Clutter::Hidden) => share(inner.prose, page.prose) < 0.8 && share(inner.text, page.text) < 0.7,
            Some(Clutter::Likely) => !holds_most && !holds_article,
            _ => false,
        }
    });
    if !page.descendants().any(|element| element.clutter == Some(Clutter::Discussion)) {
        return;
    }
    let measure = Measure::of(page);
    if measure.prose - discussion_prose(page, &measure) > LEAST_ARTICLE {
        prune(page, |element, inner, _| is_discussion(element, inner));
    }
}

fn is_discussion(element: &Element, measure: &Measure) -> bool {
    !measure.has_title && element.clutter == Some(Clutter::Discussion)
}

fn discussion_prose(element: &Element, measure: &Measure) -> usize {
    if is_discussion(element, measure) {
        return measure.prose;
    }
    measured_children(element, measure).map(|(_, child, inner)| discussion_prose(child, inner)).sum()
}

/// An element that can be a whole body, as one paragraph or one list cannot.
fn is_wrapper(element: &Element) -> bool {
    !element.is_inline()
        && !matches!(&*element.name, "p" | "pre" | "blockquote" | "li" | "ul" | "dl" | "dd" | "table" | "tbody" | "tr")
}

fn is_main(element: &Element) -> bool {
    element.is("main") || element.attr("role") == Some("main")
}

/// The one element that schema.org markup calls the article's body. A thread has one for each post.
fn declared_body(page: Element) -> Result<Element, Element> {
    let is_body = |element: &Element| element.attr("itemprop") == Some("articleBody");
    if page.descendants().filter(|element| is_body(element)).count() != 1 {
        return Err(page);
    }
    let whole = Measure::of(&page);
    match best(&page, &whole, &|element, inner| {
        (is_body(element) && share(inner.prose, whole.prose) > 0.3).then_some(0.0)
    }) {
        Some((_, path)) => Ok(take(page, path)),
        None => Err(page),
    }
}

/// The element that the page calls its main one, if the text bears that out.
fn declared_main(page: Element) -> Element {
    if !page.descendants().any(is_main) {
        return page;
    }
    let whole = Measure::of(&page);
    let holds_enough = |inner: &Measure| share(inner.prose, whole.prose) >= 0.4 || share(inner.text, whole.text) >= 0.5;
    let found =
        best(&page, &whole, &|element, inner| (is_main(element) && holds_enough(inner)).then_some(inner.text as f32));
    take(page, found.unwrap_or_default().1)
}

/// Prose counts for an element; links and scraps of text count against it.
fn body_score(measure: &Measure) -> f32 {
    let other = measure.text - measure.prose;
    let linked = measure.linked.min(other);
    measure.prose as f32 - linked as f32 - 0.3 * (other - linked) as f32
}

/// The way down to a wrapper that holds all of the body but a few lines around it.
fn innermost_body(element: &Element, measure: &Measure) -> Vec<usize> {
    let holds_body = |(_, child, inner): &(usize, &Element, &Measure)| {
        is_wrapper(child)
            && share(inner.prose, measure.prose) > 0.8
            && (measure.text - measure.linked) - (inner.text - inner.linked) < MOST_TRIMMED
            && inner.reference_marks == measure.reference_marks
            // Paragraphs, lists and tables that stand beside the wrapper are the body's own.
            && !measured_children(element, measure).any(|(_, other, own)| matches!(&*other.name, "p" | "table" | "ul" | "ol" | "dl") && own.prose > 0)
    };
    measured_children(element, measure).find(holds_body).map_or_else(Vec::new, |(at, child, inner)| {
        let mut path = innermost_body(child, inner);
        path.push(at);
        path
    })
}

/// In an article, a block that is all links leads elsewhere. Where links are many, they are content.
fn remove_link_blocks(body: &mut Element) {
    prune(body, |element, inner, body| {
        let is_article = share(body.linked, body.text) < 0.3 && body.reference_marks == 0;
        let is_block = matches!(&*element.name, "div" | "p" | "ul" | "ol" | "section");
        is_article && is_block && inner.prose == 0 && inner.linked > 30 && share(inner.linked, inner.text) > 0.7
    });
}

/// Removes the elements that `is_unwanted` picks, given their measure and the root's.
fn prune(root: &mut Element, is_unwanted: impl Fn(&Element, &Measure, &Measure) -> bool) {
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

/// The best score in this subtree, and the way to it, last step first.
fn best(
    element: &Element,
    measure: &Measure,
    score: &impl Fn(&Element, &Measure) -> Option<f32>,
) -> Option<(f32, Vec<usize>)> {
    let mut found = score(element, measure).map(|score| (score, Vec::new()));
    for (at, child, inner) in measured_children(element, measure) {
        if let Some((score, mut path)) =
            best(child, inner, score).filter(|(score, _)| found.as_ref().is_none_or(|(top, _)| score > top))
        {
            path.push(at);
            found = Some((score, path));
        }
    }
    found
}

fn take(mut element: Element, mut path: Vec<usize>) -> Element {
    while let Some(at) = path.pop() {
        if let Node::Element(child) = element.children.swap_remove(at) {
            element = child;
        }
    }
    element
}
