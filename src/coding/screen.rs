//! What the user sees of a turn. The model's text goes to stdout, and all else to stderr.

use std::collections::VecDeque;
use std::io::Write;

use crate::agent::{Activity, Event, ToolReport};
use crate::transcript::Part;
use crate::util::{console, text};

const LINE_CHARS: usize = 200;
/// Of the end of a command's output.
const OUTPUT_LINES: usize = 5;

#[derive(Clone, Copy)]
pub enum Tone {
    Dim = 2,
    Bold = 1,
    Red = 31,
    Green = 32,
}

pub struct Screen {
    /// The model's text is shown as it comes.
    is_live: bool,
    has_colour: bool,
    is_amid_line: bool,
    is_thinking: bool,
    running: VecDeque<String>,
    /// The line for the oldest running call is the last one shown.
    is_announced: bool,
}

impl Screen {
    pub fn new(is_live: bool, has_colour: bool) -> Self {
        Self {
            is_live,
            has_colour,
            is_amid_line: false,
            is_thinking: false,
            running: VecDeque::new(),
            is_announced: false,
        }
    }

    pub(super) fn show(&mut self, event: &Event) {
        let was_thinking = std::mem::replace(&mut self.is_thinking, matches!(event, Event::Reasoning(_)));
        match event {
            Event::Reasoning(_) if self.is_live && !was_thinking => self.aside("Thinking…"),
            Event::Text(text) if self.is_live && !text.is_empty() => {
                let _ = console::say(text);
                self.is_amid_line = !text.ends_with('\n');
            }
            Event::ToolStarted(activity) => {
                self.running.push_back(text::one_line(&describe(activity), LINE_CHARS));
                self.announce();
            }
            Event::ToolFinished(report) => {
                if let (Some(_), [Part::Client(output), _]) = (&report.facts, &report.result.parts[..]) {
                    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
                    for line in &lines[lines.len().saturating_sub(OUTPUT_LINES)..] {
                        self.aside(&format!("  │ {}", text::clip(line, LINE_CHARS)));
                    }
                }
                let (tone, outcome) = outcome(report);
                self.line(tone, &format!("  {}", text::one_line(&outcome, LINE_CHARS)));
                self.running.pop_front();
                self.is_announced = false;
                self.announce();
            }
            Event::Finished(_) => (self.running, self.is_announced) = Default::default(),
            _ => {}
        }
    }

    /// Calls run side by side but finish in order, so each is shown once those before it are done.
    fn announce(&mut self) {
        if let Some(call) = self.running.front().cloned().filter(|_| !self.is_announced) {
            self.is_announced = true;
            self.line(Tone::Bold, &format!("• {call}"));
        }
    }

    pub fn aside(&mut self, text: &str) {
        self.line(Tone::Dim, text);
    }

    pub(super) fn line(&mut self, tone: Tone, text: &str) {
        self.end_line();
        let text = text::printable(text);
        let _ = match self.has_colour {
            true => writeln!(std::io::stderr(), "\x1b[{}m{text}\x1b[0m", tone as u8),
            false => writeln!(std::io::stderr(), "{text}"),
        };
    }

    pub(super) fn end_line(&mut self) {
        if std::mem::take(&mut self.is_amid_line) {
            let _ = console::say("\n");
        }
    }
}

fn describe(activity: &Activity) -> String {
    match activity {
        Activity::Local { tool, subject } => format!("{tool} {subject}"),
        Activity::ToolSearch { query } => format!("tool_search {query}"),
        Activity::Remote(remote) => remote.name.clone(),
        Activity::Search { query } | Activity::PassageSearch { query } => format!("web_search {query}"),
        Activity::OpenPage { url } | Activity::FindInPage { url, .. } => format!("web_fetch {url}"),
    }
}

fn outcome(report: &ToolReport) -> (Tone, String) {
    let has_failed = report.facts.as_ref().is_some_and(|facts| facts["exit_code"] != 0);
    match (&report.error, report.result.parts.last()) {
        // What follows is advice for the model.
        (Some(error), _) => (Tone::Red, error.split(" Do not work around").next().unwrap_or(error).to_owned()),
        (None, Some(Part::Note(note))) => {
            let bare = note.strip_prefix('(').and_then(|note| note.strip_suffix(')')).unwrap_or(note);
            (if has_failed { Tone::Red } else { Tone::Dim }, bare.to_owned())
        }
        (None, _) => (Tone::Dim, format!("Sources: {}.", report.result.sources().count())),
    }
}
