//! Parts of a page that its server sends late, at the end, for a script to move into place.
//!
//! React marks the place with `<template id="B:1">` or `"P:1"`, and gives the part the id `S:1`.

use std::collections::{HashMap, HashSet};

use super::tree::{END_OF_STAND_IN, Element, MAX_TREE_DEPTH, Node};

type Parts = HashMap<String, Vec<Node>>;

pub fn put_in_place(page: &mut Element) {
    let wanted: HashSet<_> = page.descendants().filter_map(part_for).collect();
    if !wanted.is_empty() {
        let mut parts = Parts::new();
        take_parts(page, &wanted, &mut parts);
        fill_places(page, &mut parts, 0);
    }
}

/// The id of the part that belongs in this element's place.
fn part_for(element: &Element) -> Option<String> {
    let (kind, number) = element.attr("id").filter(|_| element.is("template"))?.rsplit_once(':')?;
    Some(format!("{}S:{number}", kind.strip_suffix(['B', 'P'])?))
}

fn take_parts(parent: &mut Element, wanted: &HashSet<String>, parts: &mut Parts) {
    for child in parent.elements_mut() {
        take_parts(child, wanted, parts);
        if let Some(id) = child.attr("id").and_then(|id| wanted.get(id)) {
            parts.insert(id.clone(), std::mem::take(&mut child.children));
        }
    }
}

fn fill_places(parent: &mut Element, parts: &mut Parts, depth: usize) {
    let mut rest = std::mem::take(&mut parent.children);
    rest.reverse();
    while let Some(node) = rest.pop() {
        let Node::Element(mut child) = node else {
            parent.children.push(node);
            continue;
        };
        // Parts within parts must not make the tree deeper without end.
        match part_for(&child).filter(|_| depth < MAX_TREE_DEPTH).and_then(|id| parts.remove(&id)) {
            Some(part) => {
                if child.attr("id").is_some_and(|id| id.contains("B:")) {
                    let is_end = |node: &Node| matches!(node, Node::Element(end) if end.is(END_OF_STAND_IN));
                    let stand_in = rest.iter().rev().take(16).position(is_end).unwrap_or(0);
                    rest.truncate(rest.len() - stand_in);
                }
                rest.extend(part.into_iter().rev());
            }
            None => {
                fill_places(&mut child, parts, depth + 1);
                parent.children.push(Node::Element(child));
            }
        }
    }
}
