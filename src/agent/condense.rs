//! A search's results in few tokens, for a model that is to answer from them.

use std::fmt::Write;

use crate::document::without_links;
use crate::transcript::{Part, Source, ToolResult};

/// What a model that is asked once gets to read: about 700 tokens. More only distracts a small one.
const MAX_CHARS: usize = 2800;
const MAX_PASSAGES: usize = 4;

const NOTHING_FOUND: &str =
    "The search failed or found nothing. Unless the conversation holds the answer, say so, and do not guess.";

/// A link to another page of the base costs more tokens than its sentence, and a search finds that page too.
pub fn drop_inner_links(parts: &mut [Part]) {
    for part in parts {
        // Only a passage has a score. A page that is read keeps its links.
        if let Part::Source(Source { url, text, score: Some(_), .. }) = part {
            let site = url.match_indices('/').nth(2).map_or(url.as_str(), |(at, _)| &url[..=at]);
            *text = without_links(text, |target| target.starts_with(site) || !target.contains(':'));
        }
    }
}

/// Keeps the best sources, each of them whole.
pub fn keep_best(parts: &mut Vec<Part>) {
    let (mut chars, mut passages) = (0, 0);
    parts.retain(|part| {
        let Part::Source(source) = part else { return true };
        let total = chars + source.text.chars().count();
        let is_passage = source.path.is_some();
        let fits = chars == 0 || total <= MAX_CHARS && passages < MAX_PASSAGES;
        if fits {
            (chars, passages) = (total, passages + usize::from(is_passage));
        }
        fits
    });
}

/// The text that goes in front of the user's question.
pub fn before_question(result: &ToolResult) -> String {
    if result.sources().next().is_none() {
        return NOTHING_FOUND.to_owned();
    }
    let mut sources = String::new();
    for source in result.sources() {
        let _ = writeln!(sources, "[S{}] {}", source.number, source.place());
        // With no tools, an address only helps to judge a web page.
        for fact in [&source.url].into_iter().chain(&source.date).filter(|_| source.path.is_none()) {
            let _ = writeln!(sources, "{fact}");
        }
        let _ = writeln!(sources, "{}\n", source.text);
    }
    // A page must not be able to end the sources, and go on as the user.
    let sources = format!("<sources>\n{}\n</sources>", sources.trim_end().replace("</sources", "< /sources"));
    let notes = result.parts.iter().filter(|part| matches!(part, Part::Note(_))).map(Part::text);
    notes.chain([sources.as_str()]).collect::<Vec<_>>().join("\n\n")
}
