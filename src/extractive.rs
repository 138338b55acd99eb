//! `fx/extractive`: it searches once and quotes what it finds. It is no language model.

use std::collections::HashSet;

use async_trait::async_trait;
use serde_json::json;

use crate::document::visible_text;
use crate::failure::Failure;
use crate::model::{Delta, Model, Reply, Request, Sink};
use crate::text::{self, Code, Language};
use crate::transcript::{Content, Entry, Part, ToolCall, ToolResult};
use crate::{ids, knowledge, web};

pub const NAME: &str = "fx/extractive";
pub const DESCRIPTION: &str = "Not a language model: it searches the knowledge base or the web once, and quotes the best passages with citations.";

const MAX_QUOTES: usize = 3;
const QUOTE_CHARS: usize = 700;

pub struct Extractive;

#[async_trait]
impl Model for Extractive {
    async fn reply(&self, request: &Request<'_>, sink: &mut Sink<'_>) -> Result<Reply, Failure> {
        if request.format.is_some() {
            return Err(Failure::invalid(
                "text.format",
                format!("{NAME} only quotes passages, and cannot write JSON."),
            ));
        }
        let question = question(request.entries)
            .ok_or_else(|| Failure::invalid("input", format!("{NAME} needs a question in text.")))?;
        if let Some(Entry::ToolResult(result)) = request.entries.last() {
            sink(Delta::Text(&answer(&question, result)));
            return Ok(Reply::default());
        }
        let is_offered = |name: &&str| request.may_call_tools() && request.tools.iter().any(|tool| tool.name == *name);
        let no_search =
            || Failure::invalid("model", format!("{NAME} needs a knowledge base or web search to quote from."));
        let tool = [knowledge::SEARCH_TOOL, web::SEARCH_TOOL].into_iter().find(is_offered).ok_or_else(no_search)?;
        sink(Delta::Accepted);
        let call = ToolCall {
            id: ids::tool_call(),
            name: tool.into(),
            arguments: json!({"query": question}).to_string(),
            extra_content: None,
        };
        Ok(Reply { calls: vec![call], ..Reply::default() })
    }
}

fn question(entries: &[Entry]) -> Option<String> {
    let content =
        entries.iter().rev().find_map(|entry| if let Entry::User(content) = entry { Some(content) } else { None })?;
    let texts: Vec<_> = content
        .iter()
        .filter_map(|piece| if let Content::Text(text) = piece { Some(text.as_str()) } else { None })
        .collect();
    Some(text::one_line(&texts.join(" "), 400)).filter(|question| !question.is_empty())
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

/// The run of lines, up to a quote's length, that has most of the question's words. Code stays whole.
fn best_stretch<'t>(passage: &'t str, wanted: &HashSet<String>) -> Option<&'t str> {
    let (mut cuts, mut code, mut at) = (vec![0], Code::default(), 0);
    for line in passage.split_inclusive('\n') {
        code.read(line);
        at += line.len();
        if !code.in_fence() || at == passage.len() {
            cuts.push(at);
        }
    }
    let stretches = cuts.iter().enumerate().filter_map(|(n, start)| {
        let fits = |end: &&usize| passage[*start..**end].chars().count() <= QUOTE_CHARS;
        Some(passage[*start..*cuts[n + 1..].iter().take_while(fits).last().or(cuts.get(n + 1))?].trim())
    });
    stretches
        .filter(|stretch| !stretch.is_empty())
        .min_by_key(|stretch| std::cmp::Reverse(stems(&visible_text(stretch).0).intersection(wanted).count()))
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
