//! The answer of a run that has no model: the best of what the search found, word for word.

use std::collections::HashSet;

use crate::document::visible_text;
use crate::transcript::{Entry, Part, ToolResult};
use crate::upstream::{Delta, DeltaSink, ModelReply};
use crate::util::failure::Failure;
use crate::util::text::{self, Code, Language};

const MAX_QUOTES: usize = 3;
const QUOTE_CHARS: usize = 700;

pub fn reply(question: &str, transcript: &[Entry], sink: &mut DeltaSink) -> Result<ModelReply, Failure> {
    let Some(Entry::ToolResult(result)) = transcript.last() else {
        return Err(Failure::invalid("input", "Quoting needs a question in text."));
    };
    if let Some(cause) = result.error() {
        return Err(Failure::bad_gateway(cause).code("search_failed").quoting_upstream());
    }
    sink(Delta::Text(&answer(question, result)));
    Ok(ModelReply::default())
}

fn answer(question: &str, result: &ToolResult) -> String {
    let wanted = stems(question);
    let best = result.sources().filter_map(|source| source.score).fold(0.0, f32::max);
    let good = result.sources().filter(|source| source.score.is_none_or(|score| score >= best * 0.75));
    let quotes =
        good.filter_map(|source| Some(quote(best_stretch(&source.text, &wanted)?, source.number))).take(MAX_QUOTES);
    let notes = result.parts.iter().filter(|part| matches!(part, Part::Note(_))).map(|note| note.text().to_owned());
    let paragraphs: Vec<_> = quotes.chain(notes).collect();
    if paragraphs.is_empty() { "Nothing was found to quote.".into() } else { paragraphs.join("\n\n") }
}

fn stems(text: &str) -> HashSet<String> {
    let mut stems = HashSet::new();
    text::words(text, |word| stems.extend((!text::is_stop_word(word)).then(|| Language::ENGLISH.stem(word))));
    stems
}

/// The run of sentences, up to a quote's length, that has most of the question's words.
fn best_stretch<'t>(passage: &'t str, wanted: &HashSet<String>) -> Option<&'t str> {
    let cuts = cuts(passage);
    let stretches = cuts.iter().enumerate().filter_map(|(n, start)| {
        let fits = |end: &&usize| passage[*start..**end].chars().count() <= QUOTE_CHARS;
        Some(passage[*start..*cuts[n + 1..].iter().take_while(fits).last().or(cuts.get(n + 1))?].trim())
    });
    stretches
        .filter(|stretch| !stretch.is_empty())
        .min_by_key(|stretch| std::cmp::Reverse(stems(&visible_text(stretch).0).intersection(wanted).count()))
}

/// Where a quote may start or end: between sentences, but not within code, a link or a table's row.
fn cuts(passage: &str) -> Vec<usize> {
    let (mut cuts, mut code, mut read) = (vec![0], Code::default(), 0);
    for start in text::sentences(passage).into_iter().skip(1).map(|sentence| sentence.start) {
        code.read(&passage[read..start]);
        read = start;
        let line = passage[..start].rsplit('\n').next().unwrap_or_default();
        if !code.is_open() && !line.starts_with('|') && line.rfind('[') <= line.rfind(']') {
            cuts.push(start);
        }
    }
    cuts.push(passage.len());
    cuts
}

fn quote(stretch: &str, number: u32) -> String {
    let mut code = Code::default();
    code.read(stretch);
    let last = stretch.lines().last().unwrap_or_default();
    // A marker inside code would not be read as one.
    let before_marker = match code.in_fence() {
        true => "\n> ```\n> ",
        false if code.is_open() || last.contains("```") || last.starts_with('|') => "\n>\n> ",
        false => " ",
    };
    format!("> {}{before_marker}[S{number}]", stretch.replace('\n', "\n> ").replace("> \n", ">\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quote_has_whole_sentences_however_its_source_is_wrapped() {
        let wrapped = "The ferry sails when the tide is\nhigh. ".repeat(30);
        let quoted = |passage: &str| best_stretch(passage, &stems("berth")).unwrap().to_owned();
        let quote = quoted(&format!("`berth`\n\n{wrapped}"));
        assert!(quote.starts_with("`berth`\n\nThe ferry") && quote.ends_with("high."), "{quote}");
        assert!((QUOTE_CHARS - 50..=QUOTE_CHARS).contains(&quote.len()));
        for whole in ["```\nBook. Then berth.\n```", "See [Chapter 2. The berth](a).", "| Pier. Old | berth |"] {
            assert!(quoted(&format!("{wrapped}\n\n{whole}\n\n{wrapped}")).contains(whole), "{whole}");
        }
    }
}
