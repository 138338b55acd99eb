//! Finding a page's body by its structure. Every pass is linear in the size of the page.
//!
//! The body is the core, and whatever is of a piece with it and stands beside it, or beside an element above it.

use super::core::{Core, is_alike};
use super::measure::{Measure, share};
use super::tree::{Element, Node};
use super::{furniture, title};

/// Less prose than this is no body by itself.
const LEAST_ARTICLE: usize = 600;

/// Fewer links than this, in bytes, are a "see also".
const LEAST_MENU: usize = 300;

/// What a page says of itself.
pub struct Claims<'c> {
    pub title: &'c str,
    pub is_article: bool,
}

pub fn find(mut page: Element, claims: &Claims) -> Element {
    furniture::remove_landmarks(&mut page, claims.is_article);
    let mut main = declared_main(page);
    let measure = Measure::of(&main);
    let title = title::find(&main, claims.title);
    let core = Core::find(&main, &measure, title.as_deref());
    let is_article = claims.is_article && core.reference_marks == 0;
    // A listing has no core: its links and teasers are the content.
    let is_listing = measure.reference_marks == 0 && share(measure.prose, measure.text) < 0.15;
    if is_listing || is_main(&main) && !is_article {
        return main;
    }
    trim(&mut main, &measure, &core.path, title.as_deref(), is_article);
    if is_article {
        furniture::remove_inserts(&mut main);
    }
    main
}

pub fn is_main(element: &Element) -> bool {
    element.is("main") || element.has_role(&["main"])
}

/// The element that the page calls its main one, if the text bears that out.
fn declared_main(mut page: Element) -> Element {
    fn take(element: &mut Element, measure: &Measure, whole: &Measure) -> Option<Element> {
        let holds_enough = share(measure.prose, whole.prose) >= 0.4
            || share(measure.text, whole.text) >= 0.5
            || measure.rank == 6 && whole.prose - measure.prose < LEAST_ARTICLE;
        if is_main(element) && holds_enough {
            return Some(std::mem::take(element));
        }
        element.children.iter_mut().zip(&measure.children).find_map(|pair| match pair {
            (Node::Element(child), inner) if holds_enough => take(child, inner, whole),
            _ => None,
        })
    }
    if !page.descendants().any(is_main) {
        return page;
    }
    let whole = Measure::of(&page);
    take(&mut page, &whole, &whole).unwrap_or(page)
}

/// Removes what stands beside the way to the core and does not belong with it.
///
/// `path` has the child positions that lead from `parent` down to the core, and `title` those to the title if it is inside.
fn trim(parent: &mut Element, measure: &Measure, path: &[usize], title: Option<&[usize]>, is_article: bool) {
    let Some((&way, below)) = path.split_first() else { return };
    let (Some(Node::Element(kept)), Some(body)) = (parent.children.get(way), measure.children.get(way)) else { return };
    let (title_at, title_below) = match title {
        Some([at, rest @ ..]) => (Some(*at), (*at == way).then_some(rest)),
        _ => (None, None),
    };
    let belongs = |(at, (node, measure)): (usize, (&Node, &Measure))| match node {
        _ if at == way => true,
        Node::Text(_) => !is_article,
        Node::Element(element) => {
            // The first section holds the title, and the others follow it.
            let is_next_section = matches!(title_below, Some([_]))
                && at > way
                && (1..body.rank).contains(&measure.rank)
                && measure.fields == 0
                && (body.prose < LEAST_ARTICLE || measure.link_share() < 0.5);
            let is_under_title = title_at != Some(way) || is_next_section && !is_article;
            let neighbour = Neighbour { element, measure, body, is_under_title, is_twin: is_alike(element, kept) };
            let is_at_edge = title_at
                .is_some_and(|title| at < title || at > way && measure.rank == 0 && measure.linked > LEAST_MENU)
                || parent.is("body");
            if is_article {
                neighbour.belongs_to_article()
            } else {
                title_at == Some(at) || neighbour.belongs(is_at_edge)
            }
        }
    };
    let stays: Vec<_> = parent.children.iter().zip(&measure.children).enumerate().map(belongs).collect();
    if let Some(Node::Element(kept)) = parent.children.get_mut(way) {
        trim(kept, body, below, title_below, is_article);
    }
    let mut stays = stays.into_iter();
    parent.children.retain(|_| stays.next().unwrap_or(true));
}

/// An element beside the one that holds the core.
struct Neighbour<'n> {
    element: &'n Element,
    measure: &'n Measure,
    /// That of the one with the core.
    body: &'n Measure,
    /// The title is not in the one with the core. If it is, what stands beside that is seldom more of the body.
    is_under_title: bool,
    is_twin: bool,
}

impl Neighbour<'_> {
    /// `is_at_edge` is whether it stands where a site puts its menus.
    fn belongs(&self, is_at_edge: bool) -> bool {
        let Self { measure, .. } = self;
        let is_menu = !self.is_text() && measure.link_share() > 0.5 && self.density() < 0.15;
        let reads_as_body = measure.reference_marks > 0 || self.is_text() || self.density() > 0.8 && self.is_large();
        self.is_twin
            || self.is_under_title && !(is_menu && is_at_edge)
            || measure.prose > 0 && measure.link_share() < 0.3 && reads_as_body
    }

    /// Around an article stand teasers, bylines and forms, so only more of the same prose counts.
    fn belongs_to_article(&self) -> bool {
        let Self { measure, .. } = self;
        let is_clean = self.density() > 0.9 && measure.link_share() < 0.15 && measure.fields + measure.pictures == 0;
        let has_words = measure.prose + measure.data > 0 || self.element.find("p").is_some();
        let is_more = self.is_twin && has_words && measure.link_share() < 0.3
            || is_clean && (self.is_text() && !self.element.is("figure") || self.is_large())
            || self.is_instruction();

        (self.is_under_title || self.is_twin && self.element.is("section")) && is_more && !self.element.is("h1")
            || measure.reference_marks > 0 && self.belongs(true) && measure.fields == 0
    }

    /// Numbered steps, or a warning in a box of its own. A byline and a label are no sentences.
    fn is_instruction(&self) -> bool {
        let is_plain = self.measure.linked + self.measure.pictures + self.measure.fields + self.measure.prose == 0;
        is_plain && (self.element.is("ol") || self.element.text().trim_end().ends_with(['.', '!', '。']))
    }

    fn is_text(&self) -> bool {
        !self.measure.is_wrapper || matches!(&*self.element.name, "ul" | "ol" | "table")
    }

    fn is_large(&self) -> bool {
        // Comments can be long too, but each lies deep in wrappers of its own.
        share(self.measure.prose, self.body.prose) > 0.2 && self.measure.near_prose > 0.3 * self.measure.prose as f32
    }

    /// The share of its text that is not scraps or links.
    fn density(&self) -> f32 {
        share(self.measure.prose + self.measure.data + self.measure.headings, self.measure.text)
    }
}
