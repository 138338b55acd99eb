//! `semantic_search`: files ranked by their best stretch of lines, as `find` ranks a page's passages.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{Definition, Job, Outcome, content, fitting, result, walk};
use crate::coding::workspace::{ResolvedPath, Workspace, Zone};
use crate::document;
use crate::util::text::Language;

const MAX_FILE_BYTES: usize = 100 << 10;
const MAX_TOTAL_BYTES: usize = 64 << 20;
const STRETCH_LINES: usize = 30;
const MAX_SHOWN: usize = 100;

pub const SEMANTIC_SEARCH: Definition = Definition {
    name: "semantic_search",
    description: "Rank the workspace's files by how well their words match a question. For when you lack an exact text.",
    properties: || json!({"query": {"type": "string", "minLength": 1, "maxLength": 400}, "path": {"type": "string"}}),
    required: &["query"],
    only_reads: true,
    prepare: |context, arguments| {
        let (workspace, path) = (context.workspace.clone(), arguments["path"].as_str());
        if workspace.locate(path.unwrap_or("."))?.zone == Zone::Outside {
            return Err("semantic_search is for the workspace only. Use grep_files.".into());
        }
        let query = with_word_breaks(arguments["query"].as_str().unwrap_or_default());
        Job::reading(context, "search", path, move |root, stop| search(&query, &workspace, root, stop))
    },
};

fn search(query: &str, workspace: &Workspace, root: &ResolvedPath, stop: &CancellationToken) -> Outcome {
    let ((sender, read), bytes_read, left_out) = (std::sync::mpsc::channel(), AtomicUsize::new(0), AtomicUsize::new(0));
    let visit = |path: &Path| {
        let has_room = bytes_read.load(Ordering::Relaxed) < MAX_TOTAL_BYTES;
        let file = has_room.then(|| content::read(path, MAX_FILE_BYTES).ok()).flatten();
        match file.filter(|(bytes, size)| bytes.len() as u64 == *size) {
            None => _ = left_out.fetch_add(1, Ordering::Relaxed),
            Some((bytes, _)) => content::as_text(&bytes).into_iter().for_each(|text| {
                bytes_read.fetch_add(text.len(), Ordering::Relaxed);
                let _ = sender.send((workspace.shown(path), text.to_owned()));
            }),
        }
    };
    let mut warning = walk::files(workspace, root, stop, || visit)?;
    if let count @ 1.. = left_out.into_inner() {
        warning += &format!(" Files skipped as over 100 KiB, or past 64 MiB in all: {count}.");
    }
    let mut files: Vec<(String, String)> = read.try_iter().collect();
    files.sort();

    let (mut places, mut stretches) = (Vec::new(), Vec::new());
    for (at, (name, text)) in files.iter().enumerate() {
        // A file's name counts towards each of its stretches.
        for (n, lines) in text.split('\n').collect::<Vec<_>>().chunks(STRETCH_LINES).enumerate() {
            places.push((at, n * STRETCH_LINES));
            stretches.push(with_word_breaks(&format!("{name} {name}\n{}", lines.join("\n"))));
        }
    }
    let mut ranked: Vec<_> = document::scores(query, &stretches, Language::ENGLISH).into_iter().zip(places).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut listed = std::collections::HashSet::new();
    ranked.retain(|(score, (file, _))| *score > 0.0 && listed.insert(*file));

    let show = |&(_, (file, first)): &(f32, (usize, usize))| best_line(query, &files[file], first);
    let (shown, count) = fitting(ranked.iter().take(MAX_SHOWN).map(show));
    let cut = if count < ranked.len() { format!(" Cut at the best {count}.") } else { String::new() };
    result(shown, format!("(Files that match: {} of {}.{cut}{warning})", ranked.len(), files.len()))
}

fn best_line(query: &str, (name, text): &(String, String), first: usize) -> String {
    let lines = || text.split('\n').skip(first).take(STRETCH_LINES);
    let scores = document::scores(query, &lines().map(with_word_breaks).collect::<Vec<_>>(), Language::ENGLISH);
    let best = scores.iter().enumerate().rev().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |(at, _)| at);
    format!("{name}:{}:{}", first + best + 1, content::shortened(lines().nth(best).unwrap_or_default().trim(), 200))
}

/// `retryAfter` is read as `retry_After` is: as itself, and as its parts.
fn with_word_breaks(text: &str) -> String {
    let (mut broken, mut follows_small) = (String::with_capacity(text.len() + text.len() / 8), false);
    for c in text.chars() {
        if std::mem::replace(&mut follows_small, c.is_ascii_lowercase()) && c.is_ascii_uppercase() {
            broken.push('_');
        }
        broken.push(c);
    }
    broken
}
