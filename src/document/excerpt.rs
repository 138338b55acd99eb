//! The part of a document that a model asked for.

use serde::Deserialize;
use serde_json::{Value, json};

use super::passages::natural_end;
use super::{Document, Section, scores, visible_text};
use crate::util::text::{self, Language};

const DEFAULT_CHARS: usize = 12_000;
const MAX_FOUND: usize = 5;
const GAP: &str = "\n\n(…)\n\n";

/// The arguments that every reading tool shares.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Window {
    max_chars: Option<usize>,
    offset: Option<usize>,
    find: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Excerpt {
    pub text: String,
    /// Where the text starts, if it is one stretch.
    pub offset: Option<usize>,
    /// What was left out, and how to get it.
    pub note: Option<String>,
}

impl Window {
    /// The schema of a tool that takes a window and the one argument that names its document.
    pub fn schema(name: &str, property: Value) -> Value {
        let properties = json!({
            name: property,
            "find": {"type": "string", "maxLength": 400, "description": "Optional: only passages that match this"},
            "offset": {"type": "integer", "minimum": 0, "description": "Optional: character to go on from"},
            "max_chars": {"type": "integer", "minimum": 500, "maximum": 23_500, "description": "Optional: up to 23500"},
        });
        json!({"type": "object", "properties": properties, "required": [name]})
    }
}

impl Document {
    /// The window on the section that a link to `anchor` leads to, unless it asks for another part.
    pub fn window_at(&self, anchor: &str, asked: &Window) -> Option<Window> {
        if asked.find.as_ref().is_some_and(|phrase| !phrase.trim().is_empty()) || asked.offset > Some(0) {
            return None;
        }
        let named = self.sections.iter().find(|section| section.anchor.as_deref() == Some(anchor));
        let place = named
            .map(|section| section.offset)
            .or_else(|| Some(self.anchors.iter().find(|(id, _)| id == anchor)?.1))?;
        let first_word = self.markdown.len() - self.markdown.get(place..)?.trim_start().len();
        let start = self.markdown[..first_word].rfind('\n').map_or(0, |at| at + 1);
        let level =
            self.sections.iter().find(|section| section.offset == start).map_or(usize::MAX, |section| section.level);
        // Several terms can share one definition.
        let is_end = |section: &&Section| {
            section.offset > start
                && section.level <= level
                && self.markdown[start..section.offset].trim().contains('\n')
        };
        let end = self.sections.iter().find(is_end).map_or(self.markdown.len(), |section| section.offset);
        let max_chars = self.markdown[start..end].chars().count().min(asked.max_chars.unwrap_or(DEFAULT_CHARS));
        Some(Window { max_chars: Some(max_chars), offset: Some(self.markdown[..start].chars().count()), find: None })
    }

    /// `room` is the most characters that the result has left for the text.
    pub fn excerpt(&self, window: &Window, room: usize) -> Excerpt {
        let max_chars = window.max_chars.unwrap_or(DEFAULT_CHARS).min(room);
        let mut excerpt = match window.find.as_deref().map(str::trim).filter(|phrase| !phrase.is_empty()) {
            Some(phrase) => self.find(phrase, max_chars),
            None => self.stretch(window.offset.unwrap_or(0), max_chars),
        };
        let notes: Vec<_> = excerpt.note.iter().chain(&self.notice).map(String::as_str).collect();
        excerpt.note = (!notes.is_empty()).then(|| format!("({})", notes.join(" ")));
        excerpt
    }

    fn stretch(&self, offset: usize, max_chars: usize) -> Excerpt {
        let total = self.markdown.chars().count();
        let rest = &self.markdown[text::byte_offset(&self.markdown, offset)..];
        let mut text = text::clip(rest, max_chars);
        let note = if text.len() < rest.len() {
            text = &text[..natural_end(text, 20)];
            let end = offset + text.chars().count();
            Some(format!(
                "Characters {offset} to {end} of {total}. To go on, call again with offset={end}, or use find."
            ))
        } else if total == 0 {
            Some("The page has no text.".to_owned())
        } else {
            text.is_empty().then(|| format!("The offset is past the end: the page has {total} characters."))
        };
        Excerpt { text: text.to_owned(), offset: Some(offset), note }
    }

    fn find(&self, phrase: &str, max_chars: usize) -> Excerpt {
        let passages: Vec<_> = self.passages().into_iter().map(|passage| passage.range).collect();
        let language = self.language.as_deref().and_then(Language::from_tag).unwrap_or(Language::ENGLISH);
        let texts: Vec<_> = passages.iter().map(|range| visible_text(&self.markdown[range.clone()]).0).collect();
        let mut ranked: Vec<_> =
            scores(phrase, &texts, language).into_iter().zip(passages).filter(|(score, _)| *score > 0.0).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));

        let least = ranked.first().map_or(0.0, |(best, _)| best * 0.3);
        let (mut pieces, mut offsets, mut room) = (Vec::new(), Vec::new(), max_chars);
        for (_, range) in ranked.into_iter().take(MAX_FOUND).take_while(|(score, _)| *score >= least) {
            let passage = &self.markdown[range.clone()];
            let piece = if pieces.is_empty() { around_match(passage, phrase, room) } else { passage };
            let Some(left) = room.checked_sub(piece.chars().count()) else { break };
            room = left.saturating_sub(GAP.len());
            pieces.push(piece);
            offsets.push(self.markdown[..range.start].chars().count().to_string());
        }
        let total = self.markdown.chars().count();
        let note = match offsets.is_empty() {
            true => {
                format!("Nothing in the page's {total} characters matches. Try other words, or read it without find.")
            }
            false => format!("The best matches, from offset {} of {total} characters.", offsets.join(", ")),
        };
        Excerpt { text: pieces.join(GAP), offset: None, note: Some(note) }
    }
}

/// As much of a passage as fits, starting near the phrase or its longest word.
fn around_match<'p>(passage: &'p str, phrase: &str, max_chars: usize) -> &'p str {
    if text::clip(passage, max_chars).len() == passage.len() {
        return passage;
    }
    let (lower, phrase) = (passage.to_ascii_lowercase(), phrase.to_ascii_lowercase());
    let longest_word =
        || phrase.split(' ').filter_map(|word| Some((word.len(), lower.find(word)?))).max().map(|(_, at)| at);
    let at = lower.find(&phrase).or_else(longest_word).unwrap_or(0);
    text::clip(&passage[passage.floor_char_boundary(at.saturating_sub(max_chars / 3))..], max_chars)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page() -> Document {
        let filler = "Ropes and sails 中文 need care in bad weather.\n\n".repeat(100);
        Document {
            markdown: format!("{filler}The [harbour](https://a.test/zebra) master has `--port`.\n\n{filler}"),
            ..Document::default()
        }
    }

    #[test]
    fn following_the_offsets_reads_the_whole_page_once() {
        let (page, mut read, mut offset) = (page(), String::new(), Some(0));
        while offset.is_some() {
            let excerpt = page.excerpt(&Window { offset, ..Window::default() }, 700);
            read.push_str(&excerpt.text);
            offset = excerpt.note.and_then(|note| note.split_once("offset=")?.1.split(',').next()?.parse().ok());
        }
        assert_eq!(read, page.markdown);
    }

    #[test]
    fn find_takes_phrases_and_questions_but_not_link_targets() {
        let find = |phrase: &str| page().excerpt(&Window { find: Some(phrase.into()), ..Window::default() }, 500).text;
        assert!(find("who are the Harbour masters?").contains("--port") && find("--").contains("--port"));
        assert_eq!(find("zebra"), "");
    }
}
