//! Takes a reply's text apart while it streams. Only what may be markup is held back.

use super::calls;
use super::tags::{self, FIRST_CHARS, Found, Holds, Tag};
use crate::transcript::ToolCall;
use crate::transcript::ToolDeclaration;
use crate::upstream::model::{Delta, DeltaSink};
use crate::util::text::Code;

/// The most that is kept of the first line's indent.
const MAX_INDENT: usize = 32;
/// How much of a tag's body decides whether it holds a call.
const BODY_START_BYTES: usize = 200;

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    /// Nothing but space has come since the start, or since the last markup.
    #[default]
    Start,
    Text,
    Thinking(&'static Tag),
    Calls(&'static Tag),
    /// The reply starts like a call without tags.
    BareCalls,
}

#[derive(Default)]
pub struct Splitter<'a> {
    tools: &'a [&'a ToolDeclaration],
    place: Place,
    held: String,
    /// How much of `held` is known not to hold the closing tag.
    searched: usize,
    code: Code,
    /// The last character of text that is no space, once there is any.
    last_shown: Option<char>,
    follows_space: bool,
    has_markup: bool,
    /// The start of thinking was marked or talked about, so a closing tag alone means nothing.
    has_thinking_tag: bool,
    /// Kept until there is text, in case a call ends it.
    thoughts: String,
    calls: Vec<ToolCall>,
    /// How many of the calls had text after them.
    calls_before_text: usize,
}

/// The calls in a reply that the upstream's own parser refused. It may have been cut, so only whole ones count.
pub fn calls_in_refused_text(text: &str, tools: &[&ToolDeclaration]) -> Vec<ToolCall> {
    let mut splitter = Splitter::new(tools);
    splitter.push(text, &mut |_| {});
    let is_cut = matches!(splitter.place, Place::Calls(_)) && !text.trim_end().ends_with(['}', ']']);
    let is_sound = |call: &ToolCall| {
        calls::exists(&call.name, tools) && serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok()
    };
    Some(splitter.finish(&mut |_| {})).filter(|calls| !is_cut && calls.iter().all(is_sound)).unwrap_or_default()
}

impl<'a> Splitter<'a> {
    /// With no tools, calls are text: the caller may be parsing them.
    pub fn new(tools: &'a [&'a ToolDeclaration]) -> Self {
        Self { tools, ..Self::default() }
    }

    pub fn push(&mut self, text: &str, sink: &mut DeltaSink) {
        if self.place == Place::Text && self.held.is_empty() && !text.contains(FIRST_CHARS) {
            return self.show(text, sink);
        }
        self.held.push_str(text);
        self.drain(false, sink);
        if matches!(self.place, Place::Calls(_) | Place::BareCalls) {
            sink(Delta::Calling);
        }
    }

    /// Takes thinking, also that which the upstream sent in a field of its own.
    pub fn think(&mut self, thought: &str, sink: &mut DeltaSink) {
        if self.last_shown.is_none() && !self.tools.is_empty() {
            self.thoughts.push_str(thought);
        }
        sink(Delta::Reasoning(thought));
    }

    /// Lets go of what was held, and gives the calls that were found.
    pub fn finish(mut self, sink: &mut DeltaSink) -> Vec<ToolCall> {
        self.drain(true, sink);
        if self.calls.is_empty() && self.last_shown.is_none() { self.calls_ending_thoughts() } else { self.calls }
    }

    /// A call that the model went on thinking after was only a draft.
    fn calls_ending_thoughts(&self) -> Vec<ToolCall> {
        let mut inner = Splitter::new(self.tools);
        inner.held.clone_from(&self.thoughts);
        inner.drain(true, &mut |_| {});
        let last_line = self.thoughts.trim_end().rsplit('\n').next().unwrap_or_default();
        match inner.calls.split_off(inner.calls_before_text) {
            calls if calls.is_empty() => calls::bare(last_line, self.tools).unwrap_or_default(),
            calls => calls,
        }
    }

    fn drain(&mut self, at_end: bool, sink: &mut DeltaSink) {
        let (mut held, mut used) = (std::mem::take(&mut self.held), 0);
        while used < held.len()
            && let Some(more) = self.advance(&held[used..], at_end, sink)
        {
            used += more;
        }
        held.drain(..used);
        self.held = held;
    }

    /// Uses up the start of `rest` and says how much, or waits for more.
    fn advance(&mut self, rest: &str, at_end: bool, sink: &mut DeltaSink) -> Option<usize> {
        match self.place {
            Place::Start => self.at_start(rest, at_end),
            Place::Text => self.in_text(rest, at_end, sink),
            Place::Thinking(tag) => self.in_thinking(tag, rest, at_end, sink),
            Place::Calls(tag) => self.in_calls(tag, rest, at_end, sink),
            Place::BareCalls if !at_end => None,
            Place::BareCalls => {
                self.place = Place::Text;
                Some(calls::bare(rest, self.tools).map(|calls| self.calls.extend(calls)).map_or(0, |()| rest.len()))
            }
        }
    }

    fn at_start(&mut self, rest: &str, at_end: bool) -> Option<usize> {
        let text = rest.trim_start();
        let space = rest.len() - text.len();
        // Blank lines go; the indent of the first line stays.
        let blank = rest[..space].rfind('\n').map_or(0, |at| at + 1);
        let blank = blank.max(rest.ceil_char_boundary(space.saturating_sub(MAX_INDENT)));
        if blank > 0 || text.is_empty() {
            return (blank > 0).then_some(blank);
        }
        let (place, used) = match tags::find(text, at_end) {
            Found::Maybe => return None,
            Found::Open(tag) if tag.holds == Holds::Thinking => (Place::Thinking(tag), space + tag.open.len()),
            Found::Open(tag) if tag.holds == Holds::Nothing => (Place::Start, space + tag.open.len()),
            Found::Close(tag) if tag.holds == Holds::Thinking || !self.calls.is_empty() => {
                (Place::Start, space + tag.close.len())
            }
            Found::Open(_) => (Place::Text, space),
            _ if self.last_shown.is_none() && calls::starts_bare(text, self.tools).or(at_end.then_some(false))? => {
                (Place::BareCalls, space)
            }
            _ => (Place::Text, 0),
        };
        self.has_markup |= used > space;
        self.has_thinking_tag |= used > space;
        self.place = place;
        Some(used)
    }

    fn in_thinking(&mut self, tag: &Tag, rest: &str, at_end: bool, sink: &mut DeltaSink) -> Option<usize> {
        if rest.starts_with(tag.close) {
            self.place = Place::Start;
            return Some(tag.close.len());
        }
        let may_close =
            |at: &usize| rest[*at..].starts_with(tag.close) || !at_end && tag.close.starts_with(&rest[*at..]);
        let end = rest.match_indices(FIRST_CHARS).map(|(at, _)| at).find(may_close).unwrap_or(rest.len());
        (end > 0).then(|| self.think(&rest[..end], sink)).map(|()| end)
    }

    fn in_text(&mut self, rest: &str, at_end: bool, sink: &mut DeltaSink) -> Option<usize> {
        let found = tags::find(rest, at_end);
        let is_prose = !self.code.is_open();
        // A family's special tokens have bars. Its plain tags can be what the answer is about.
        let is_frame = |tag: &str| is_prose && self.has_markup && tag.contains('|');
        let used = match found {
            Found::Maybe => return None,
            Found::Open(tag)
                if is_prose
                    && tag.holds == Holds::Calls
                    && self.opens_calls(tag, &rest[tag.open.len()..], at_end)? =>
            {
                (self.place, self.searched) = (Place::Calls(tag), 0);
                return Some(0);
            }
            Found::Close(tag)
                if is_prose
                    && tag.holds == Holds::Thinking
                    && self.ends_thinking(&rest[tag.close.len()..], at_end)? =>
            {
                sink(Delta::TextWasThinking);
                (self.last_shown, self.code, self.has_thinking_tag) = (None, Code::default(), true);
                tag.close.len()
            }
            // `at_start` takes it from here.
            Found::Open(tag) if is_prose && tag.holds == Holds::Thinking && self.last_shown == Some('\n') => 0,
            Found::Open(tag) if tag.holds == Holds::Nothing && is_frame(tag.open) => tag.open.len(),
            Found::Close(tag) if is_frame(tag.close) => tag.close.len(),
            _ => {
                self.has_thinking_tag |= matches!(found, Found::Open(tag) if tag.holds == Holds::Thinking);
                let next = rest.match_indices(FIRST_CHARS).map(|(at, _)| at).find(|at| *at > 0).unwrap_or(rest.len());
                self.show(&rest[..next], sink);
                return Some(next);
            }
        };
        (self.place, self.has_markup) = (Place::Start, true);
        Some(used)
    }

    /// Whether a call may follow the tag, and not more of a sentence about it.
    fn opens_calls(&self, tag: &Tag, body: &str, at_end: bool) -> Option<bool> {
        if self.tools.is_empty() || tag.open.ends_with('=') {
            return Some(!self.tools.is_empty());
        }
        let start = &body[..body.floor_char_boundary(BODY_START_BYTES)];
        let (name, after) = calls::split_name(start.trim_start());
        match after.chars().next() {
            Some(_) if name.is_empty() => Some(after.starts_with(['<', '{', '[', '`', '"'])),
            Some(next) => Some("<{[(\n".contains(next) || calls::means_tool(name, self.tools)),
            None if at_end || start.len() < body.len() => Some(name.is_empty() || calls::means_tool(name, self.tools)),
            None => None,
        }
    }

    fn is_amid_sentence(&self) -> bool {
        self.last_shown.is_some_and(|last| !"\n.!?:。".contains(last))
    }

    /// Some templates put the opening tag in the prompt. A closing tag amid a sentence is only talked about.
    fn ends_thinking(&self, after: &str, at_end: bool) -> Option<bool> {
        if self.has_thinking_tag || self.is_amid_sentence() && self.follows_space {
            return Some(false);
        }
        (!self.is_amid_sentence() || at_end || !after.is_empty())
            .then(|| !self.is_amid_sentence() || after.starts_with(['\n', '\r']))
    }

    fn in_calls(&mut self, tag: &Tag, rest: &str, at_end: bool, sink: &mut DeltaSink) -> Option<usize> {
        let from = self.searched.saturating_sub(tag.close.len()).max(tag.open.len());
        self.searched = rest.len();
        let close = memchr::memmem::find(&rest.as_bytes()[from..], tag.close.as_bytes());
        let close = close.filter(|_| !tag.close.is_empty()).map(|at| from + at);
        // Models often stop before the closing tag.
        let end = close.or(at_end.then_some(rest.len()))?;
        let found = calls::in_tag(&rest[..end], &rest[tag.open.len()..end], self.tools);
        let length = close.map_or(end, |at| at + tag.close.len());
        if self.is_amid_sentence() && !found.iter().any(|call| calls::exists(&call.name, self.tools)) {
            // It is of no tool, so the sentence is about the tag.
            self.place = Place::Text;
            self.show(&rest[..length], sink);
        } else {
            self.calls.extend(found);
            (self.place, self.has_markup) = (Place::Start, true);
        }
        Some(length)
    }

    fn show(&mut self, text: &str, sink: &mut DeltaSink) {
        self.code.read(text);
        self.last_shown = text.trim_end_matches(' ').chars().next_back().or(self.last_shown);
        self.follows_space = text.ends_with(' ');
        self.calls_before_text = self.calls.len();
        self.thoughts = String::new();
        sink(Delta::Text(text));
    }
}

#[cfg(test)]
mod tests;
