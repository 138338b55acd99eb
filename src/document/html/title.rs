//! Finding the heading that is a page's title. A site's name is often an `<h1>` too.

use super::tree::{Element, Node};
use crate::util::text;

/// The positions that lead down to the heading that `<title>` starts with, or else to the first of the highest.
pub fn find(root: &Element, title: &str) -> Option<Vec<usize>> {
    let mut best = None;
    // The page's name is followed by the site's.
    let ends = title
        .match_indices(['|', '-', '–', '—', '·', ':', '•'])
        .map(|(at, _)| at)
        .filter(|at| title[..*at].ends_with(' ') || title[*at..].starts_with(": "));
    let names: Vec<_> = ends.chain([title.len()]).map(|end| letters(&title[..end])).collect();
    look_in(root, &names, &mut Vec::new(), &mut best);
    best.map(|(_, path)| path)
}

/// Whether a heading matches the title, and how high it ranks.
type Fitness = (bool, usize);

fn look_in(element: &Element, title: &[String], path: &mut Vec<usize>, best: &mut Option<(Fitness, Vec<usize>)>) {
    if let Some(level) = element.heading_level() {
        let (words, whole) = (letters(&element.text()), title.last().map_or("", String::as_str));
        let matches = title.contains(&words) && (level <= 2 || words.len() * 2 > whole.len())
            || !whole.is_empty() && words.starts_with(whole);
        if !words.is_empty() && best.as_ref().is_none_or(|(top, _)| (matches, 6 - level) > *top) {
            *best = Some(((matches, 6 - level), path.clone()));
        }
        return;
    }
    for (at, child) in element.children.iter().enumerate() {
        if let Node::Element(child) = child {
            path.push(at);
            look_in(child, title, path, best);
            path.pop();
        }
    }
}

pub fn letters(text: &str) -> String {
    text::clip(text.trim(), 300).chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
