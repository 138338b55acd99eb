//! When a run compacts its transcript, and what it keeps beside the summary.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use super::state::AgentLoop;
use super::{Compacted, Event, fit};
use crate::transcript::citations::SeenUrls;
use crate::transcript::{self, Compaction, Content, Entry, Extent, Source};
use crate::util::failure::Failure;
use crate::util::text;

/// A client carries the item in every request, so these bound its size.
const MAX_SOURCES: usize = 200;
const MAX_SOURCE_BYTES: usize = 64 << 10;
/// The user's own words that a client may keep are an eighth of what was compacted, within these bounds.
const RETAINED_TOKENS: (usize, usize) = (200, 8000);

impl AgentLoop {
    /// Replaces all but the latest entries with a summary, if the prompt has passed the request's threshold.
    pub(super) async fn compact_if_due(&mut self) -> Result<(), Failure> {
        // Our requests for a better reply, and a direct search's sources, stand in the transcript for this run only.
        let is_rewritten = self.json_retries > 0 || self.asked_again || !self.set_aside.is_empty();
        match self.plan.compacting.threshold.filter(|_| !is_rewritten) {
            Some(threshold) => Box::pin(self.compact_past(threshold)).await,
            None => Ok(()),
        }
    }

    async fn compact_past(&mut self, threshold: u64) -> Result<(), Failure> {
        let Some(model) = self.plan.model() else { return Ok(()) };
        let room = model.context_window().await.map_or(u64::MAX, |window| window - (window / 5).min(8192));
        let threshold = usize::try_from(threshold.min(room)).unwrap_or(usize::MAX);
        let transcript = &self.plan.transcript;
        if self.fixed_tokens + fit::tokens(transcript) <= threshold {
            return Ok(());
        }
        let is_recent = recent_entries(transcript, threshold / 2);
        let older = transcript.iter().enumerate().filter(|(at, entry)| !is_recent(*at) && entry.compaction().is_none());
        // Instructions and tools can pass the threshold by themselves. A summary at every step would not help.
        if older.map(|(_, entry)| fit::tokens(std::slice::from_ref(entry))).sum::<usize>() <= threshold / 8 {
            return Ok(());
        }
        let recent = transcript
            .iter()
            .enumerate()
            .filter(|(at, entry)| is_recent(*at) && !matches!(entry, Entry::Instruction(_)));
        let recent: Vec<_> = instructions(transcript).chain(recent.map(|(_, entry)| entry.clone())).collect();
        // The question is summarised too if work that was done for it is.
        let end = (0..transcript.len()).rfind(|at| !is_recent(*at)).map_or(0, |at| at + 1);
        let compaction = Compaction { recent, ..self.compact(end, threshold / 4).await? };

        let pieces = vec![Entry::Compaction(Box::new(compaction.clone()))];
        self.plan.transcript = transcript::assemble(pieces).map_err(|orphan| Failure::internal(orphan.to_string()))?;
        self.plan.compacting.has_private_text = compaction.has_private_text;
        self.calls.forget_results();
        self.progress.next_step_tokens = (self.fixed_tokens + fit::tokens(&self.plan.transcript)) as u64;
        self.emitter.emit(Event::Compacted(Box::new(Compacted { compaction, retained: Vec::new() })));
        Ok(())
    }

    pub(super) async fn compact_all(&mut self) -> Result<(), Failure> {
        let compaction = self.compact(self.plan.transcript.len(), usize::MAX).await?;
        let retained = instructions(&self.plan.transcript).chain(latest_messages(&self.plan.transcript)).collect();
        self.emitter.emit(Event::Compacted(Box::new(Compacted { compaction, retained })));
        Ok(())
    }

    /// Summarises the entries before `end`, in at most about `max_tokens`.
    async fn compact(&mut self, end: usize, max_tokens: usize) -> Result<Compaction, Failure> {
        self.emitter.emit(Event::Compacting);
        let summary = self.summarise(end, max_tokens).await?;
        let (plan, entries) = (&self.plan, &self.plan.transcript);
        let seen_urls: BTreeSet<_> = SeenUrls::of(&plan.instructions, entries).among(&summary).collect();
        let has_read_private_text = transcript::results(entries).any(|(_, result)| result.is_private == Some(true));
        Ok(Compaction {
            sources: kept_sources(&entries[..end], &summary),
            last_source_number: transcript::last_source_number(entries),
            seen_urls: seen_urls.into_iter().map(str::to_owned).collect(),
            has_private_text: plan.compacting.has_private_text || has_read_private_text,
            has_outside_text: (plan.restricts_urls)(entries),
            tools: plan.compacting.loaded_tools.clone(),
            found_tools: BTreeSet::from_iter(transcript::found_tools(entries)).into_iter().cloned().collect(),
            recent: Vec::new(),
            summary,
        })
    }
}

/// A test of which positions stay word for word: the latest turn, or if that is too large its question and its last step.
fn recent_entries(entries: &[Entry], max_tokens: usize) -> impl Fn(usize) -> bool + use<> {
    let question_end = entries.iter().rposition(|entry| matches!(entry, Entry::User(_))).map_or(0, |at| at + 1);
    let question = question_end.saturating_sub(1)..question_end;
    let last_step =
        entries.iter().rposition(|entry| matches!(entry, Entry::Assistant(_))).filter(|at| *at >= question_end);
    let first_step = entries[question_end..].iter().position(|entry| matches!(entry, Entry::Assistant(_)));
    let steps_from = match last_step {
        Some(last) if fit::tokens(&entries[question.start..]) > max_tokens => last,
        _ => first_step.map_or(entries.len(), |at| question_end + at),
    };
    move |at| question.contains(&at) || at >= steps_from
}

/// Each once, however many turns repeated it.
fn instructions(entries: &[Entry]) -> impl Iterator<Item = Entry> {
    let mut texts = HashSet::new();
    entries.iter().filter(move |entry| matches!(entry, Entry::Instruction(text) if texts.insert(text))).cloned()
}

/// As many as fit, without their files and images.
fn latest_messages(entries: &[Entry]) -> Vec<Entry> {
    let mut room = (fit::tokens(entries) / 8).clamp(RETAINED_TOKENS.0, RETAINED_TOKENS.1);
    let typed = entries.iter().rev().filter_map(|entry| match entry {
        Entry::User(content) => Some(content.iter().filter_map(Content::typed_text).collect::<Vec<_>>().join("\n\n")),
        _ => None,
    });
    let fitting = typed.filter(|text| !text.trim().is_empty()).map_while(|text| {
        room = room.checked_sub(4 + fit::text_tokens(&text))?;
        Some(Entry::user(text))
    });
    Vec::from_iter(fitting).into_iter().rev().collect()
}

/// First those that the summary cites, then those that answers did, and within each group the latest.
fn kept_sources<'e>(entries: &'e [Entry], summary: &str) -> Vec<Source> {
    static MARKER: LazyLock<regex::Regex> = LazyLock::new(|| text::pattern(r"\bS([0-9]{1,9})\b"));
    let cited = |text| MARKER.captures_iter(text).filter_map(|found| found[1].parse::<u32>().ok());
    let answers =
        entries.iter().filter_map(|entry| if let Entry::Assistant(reply) = entry { Some(&*reply.text) } else { None });
    let (in_summary, in_answers): (HashSet<_>, HashSet<_>) =
        (cited(summary).collect(), answers.flat_map(cited).collect());
    let mut sources: Vec<_> = transcript::sources(entries).collect();
    sources.reverse();
    sources.sort_by_key(|source| (!in_summary.contains(&source.number), !in_answers.contains(&source.number)));

    let (mut room, mut texts, mut numbers) = (MAX_SOURCE_BYTES, HashSet::new(), HashSet::new());
    let keep = |source: &'e Source| {
        let is_first = numbers.insert(source.number);
        match room.checked_sub(source.text.len()).filter(|_| texts.insert((source.number, &source.text))) {
            Some(left) => {
                room = left;
                Some(source.clone())
            }
            // As a snippet, its lack of a claim's words is not held against the claim.
            None => is_first.then(|| Source { text: String::new(), extent: Extent::Snippet, ..source.clone() }),
        }
    };
    sources.into_iter().filter_map(keep).take(MAX_SOURCES).collect()
}
