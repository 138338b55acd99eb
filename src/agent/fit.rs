//! Estimates of tokens, and ways to shed some.

use std::sync::LazyLock;

use crate::transcript::ToolDeclaration;
use crate::transcript::{Content, Entry, Part};
use crate::upstream::ModelInput;

/// Markdown with links is denser in tokens than prose, and this also holds for CJK in UTF-8.
pub const BYTES_PER_TOKEN: usize = 3;
const IMAGE_TOKENS: usize = 1000;
/// What is left of a result that had to make room: enough to know what it was.
const STUB_CHARS: usize = 500;

pub fn text_tokens(text: &str) -> usize {
    text.len() / BYTES_PER_TOKEN
}

pub fn declaration_tokens(tool: &ToolDeclaration) -> usize {
    10 + text_tokens(&tool.description) + text_tokens(&tool.parameters.to_string())
}

/// About what a request's prompt costs.
pub fn estimate_tokens(request: &ModelInput) -> usize {
    text_tokens(request.system)
        + tokens(request.entries)
        + request.tools.iter().copied().map(declaration_tokens).sum::<usize>()
}

pub fn tokens(entries: &[Entry]) -> usize {
    entries.iter().map(entry_tokens).sum()
}

fn entry_tokens(entry: &Entry) -> usize {
    let content = |content: &Content| match content {
        Content::Text(text) => text_tokens(text),
        Content::Image { .. } => IMAGE_TOKENS,
    };
    let inner: usize = match entry {
        // Counted with the system message.
        Entry::Instruction(_) => 0,
        Entry::User(pieces) => pieces.iter().map(content).sum(),
        Entry::Compaction(compaction) => text_tokens(&compaction.render()),
        Entry::Assistant(reply) => {
            text_tokens(&reply.text) + reply.calls.iter().map(|call| 10 + text_tokens(&call.arguments)).sum::<usize>()
        }
        Entry::ToolResult(result) => {
            let headings = result.sources().map(|source| text_tokens(&source.url) + text_tokens(&source.title));
            result
                .parts
                .iter()
                .map(|part| text_tokens(part.text()))
                .chain(headings)
                .chain(result.images.iter().map(content))
                .sum()
        }
    };
    inner + 4
}

/// A count that tokenizers hardly go below: one for each word, for each three digits, and for each run of signs
/// that cannot join the word after it.
pub fn min_tokens(system: &str, entries: &[Entry]) -> usize {
    static PIECE: LazyLock<regex::Regex> = LazyLock::new(|| {
        crate::util::text::pattern(r"[[:punct:]]?([[:alpha:]]{1,32}|[^[:ascii:]]{1,12})|[0-9]{1,3}|[[:punct:]]{1,80}")
    });
    let count = |text: &str| PIECE.find_iter(text).count();
    let of_entry = |entry: &Entry| match entry {
        Entry::Instruction(_) => 0,
        Entry::User(pieces) => {
            pieces.iter().map(|piece| if let Content::Text(text) = piece { count(text) } else { 0 }).sum()
        }
        Entry::Assistant(reply) => {
            count(&reply.text) + reply.calls.iter().map(|call| count(&call.arguments)).sum::<usize>()
        }
        Entry::ToolResult(result) => count(&result.render()),
        Entry::Compaction(compaction) => count(&compaction.render()),
    };
    count(system) + entries.iter().map(of_entry).sum::<usize>()
}

/// Shortens tool results, oldest first, until `excess` tokens are gone. Gives the ids of their calls.
///
/// The results of the latest step share what room is left, as the model has not read them yet.
pub fn shorten_results(entries: &mut [Entry], excess: usize, callers_too: bool) -> Vec<String> {
    let is_clients = |part: &Part| matches!(part, Part::Client(_));
    let may_shorten = |entry: &&mut Entry| match entry {
        Entry::ToolResult(result) => callers_too || !result.parts.iter().any(is_clients),
        _ => false,
    };
    let latest = entries.iter().rposition(|entry| !matches!(entry, Entry::ToolResult(_))).map_or(0, |at| at + 1);
    let (older, latest) = entries.split_at_mut(latest);
    let (mut left, mut calls) = (excess, Vec::new());
    for entry in older.iter_mut().filter(may_shorten) {
        left = left.saturating_sub(shorten(entry, left, &mut calls));
    }
    let latest: Vec<_> = latest.iter_mut().filter(may_shorten).collect();
    let total: usize = latest.iter().map(|entry| entry_tokens(entry)).sum();
    for entry in latest {
        shorten(entry, (left * entry_tokens(entry)).div_ceil(total), &mut calls);
    }
    calls
}

/// Gives the tokens that it saved.
fn shorten(entry: &mut Entry, excess: usize, calls: &mut Vec<String>) -> usize {
    let before = entry_tokens(entry);
    if let (Entry::ToolResult(result), 1..) = (&mut *entry, excess) {
        let chars = result.chars();
        result.shorten((chars * before.saturating_sub(excess) / before).max(STUB_CHARS));
        calls.extend((result.chars() < chars).then(|| result.call_id.clone()));
    }
    before.saturating_sub(entry_tokens(entry))
}

/// Drops the oldest turns until `excess` tokens are gone, and says how many. Instructions, a summary and the latest turn stay.
pub fn drop_turns(entries: &mut Vec<Entry>, excess: usize) -> usize {
    let (mut freed, mut cut) = (0, 0);
    for (at, entry) in entries.iter().enumerate() {
        if matches!(entry, Entry::User(_)) {
            cut = at;
            if freed >= excess {
                break;
            }
        }
        freed += entry_tokens(entry);
    }
    let (turns, mut at) = (entries[..cut].iter().filter(|entry| matches!(entry, Entry::User(_))).count(), 0..);
    if turns > 0 {
        entries.retain(|entry| at.next() >= Some(cut) || matches!(entry, Entry::Instruction(_) | Entry::Compaction(_)));
    }
    turns
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transcript::{Part, ToolResult};

    fn result() -> Entry {
        Entry::ToolResult(ToolResult::new("a", vec![Part::Client("x".repeat(9000))]))
    }

    #[test]
    fn old_results_give_way_first_and_new_ones_share() {
        let mut entries = [result(), Entry::user("more"), result(), result()];
        assert!(shorten_results(&mut entries, 4800, false).is_empty());
        assert_eq!(shorten_results(&mut entries, 4800, true).len(), 3);
        let sizes: Vec<_> = entries.iter().map(|entry| entry_tokens(entry) / 100).collect();
        assert_eq!(sizes, [1, 0, 20, 20]);
        assert!(shorten_results(&mut [Entry::user("x".repeat(9000))], 100, true).is_empty());
    }

    #[test]
    fn whole_turns_are_dropped_but_never_the_last() {
        let rule = Entry::Instruction("rule".into());
        let mut entries =
            vec![rule.clone(), Entry::user("one"), result(), Entry::user("two"), result(), Entry::user("three")];
        assert_eq!(drop_turns(&mut entries, 100), 1);
        assert_eq!(entries[..2], [rule.clone(), Entry::user("two")]);
        assert_eq!([drop_turns(&mut entries, 1 << 20), drop_turns(&mut entries, 1 << 20)], [1, 0]);
        assert_eq!(entries, [rule, Entry::user("three")]);
    }
}
