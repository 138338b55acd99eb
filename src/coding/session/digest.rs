//! A line for each turn that no longer fits. No model is asked.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::transcript::citations::{Citable, strip_markers};
use crate::transcript::{self, Content, Entry};
use crate::util::text;

const MAX_LINES: usize = 24;

/// The latest lines that fit, oldest first.
pub fn extend(digest: &str, turns: &[&[Entry]], max_bytes: usize) -> String {
    let lines: Vec<_> = digest.lines().map(str::to_owned).chain(turns.iter().map(|turn| line(turn))).collect();
    let mut bytes = 0;
    let fits = |line: &&String| {
        bytes += line.len();
        bytes <= max_bytes
    };
    let kept = lines.iter().rev().take(MAX_LINES).take_while(fits).count().max(1);
    lines[lines.len().saturating_sub(kept)..].join("\n")
}

pub fn question(turn: &[Entry]) -> &str {
    match turn.first() {
        Some(Entry::User(content)) if let Some(Content::Text(text)) = content.first() => text,
        _ => "",
    }
}

pub fn line(turn: &[Entry]) -> String {
    let replies =
        || turn.iter().filter_map(|entry| if let Entry::Assistant(reply) = entry { Some(reply) } else { None });
    let edits =
        replies().flat_map(|reply| &reply.calls).filter(|call| matches!(&*call.name, "write_file" | "edit_file"));
    let path = |arguments| Some(serde_json::from_str::<Value>(arguments).ok()?["path"].as_str()?.to_owned());
    let files: BTreeSet<_> = edits.filter_map(|call| path(&call.arguments)).collect();
    let answer = replies().rfind(|reply| !reply.text.is_empty()).map_or("", |reply| &reply.text);
    let parts = [
        ("You asked", question(turn).to_owned()),
        ("I worked on", Vec::from_iter(files).join(", ")),
        (
            "I said",
            strip_markers(answer, &Citable::new(transcript::sources(turn).collect(), question(turn), turn))
                .into_owned(),
        ),
    ];
    let said = parts.iter().filter(|(_, what)| !what.is_empty());
    said.map(|(label, what)| format!("{label}: {}", text::one_line(what, 200))).collect::<Vec<_>>().join(" | ")
}
