//! A conversation, and the file that it is added to as it goes.

mod digest;
mod log;
mod open_calls;

use std::fs::File;
use std::path::PathBuf;

use self::log::Line;
pub use self::log::list;
use self::open_calls::OpenCalls;
use super::state;
use super::undo::{Journal, Overwrite, Undone};
use super::workspace::Workspace;
use crate::agent::{Event, tokens};
use crate::transcript::{self, Assistant, Entry};

/// The context window to assume if the upstream does not report one.
pub const ASSUMED_WINDOW: usize = 96_000;

pub struct Session {
    pub id: String,
    workspace: Workspace,
    /// The session's locked file, which is created with its first entry.
    file: Option<File>,
    /// What is left of the turns that had to make room.
    digest: String,
    pieces: Vec<Entry>,
    open_calls: OpenCalls,
    /// Whether any turn has read web content, including turns that were compacted away.
    pub has_read_web: bool,
}

impl Session {
    pub fn new(workspace: &Workspace) -> Self {
        let id = format!("{}-{:06x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), rand::random::<u32>() >> 8);
        let workspace = workspace.clone();
        Self {
            id,
            workspace,
            file: None,
            digest: String::new(),
            pieces: Vec::new(),
            open_calls: OpenCalls::default(),
            has_read_web: false,
        }
    }

    /// `wanted` is an id, or `last` for the latest of this workspace.
    pub fn id_of(workspace: &Workspace, wanted: &str) -> Result<String, String> {
        let id = wanted.trim().to_ascii_lowercase();
        if id == "last" {
            let latest = list(workspace)?.into_iter().find(|listed| listed.workspace == workspace.root);
            return Ok(latest
                .ok_or("This folder has no session yet. `fx-agent sessions --all` lists those of others.")?
                .id);
        }
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let exists = is_plain && log::folder(workspace).join(format!("{id}.jsonl")).is_file();
        exists.then_some(id).ok_or_else(|| format!("There is no session '{wanted}'. `fx-agent sessions` lists them."))
    }

    pub fn resume(workspace: &Workspace, wanted: &str) -> Result<Self, String> {
        let mut session = Self { id: Self::id_of(workspace, wanted)?, ..Self::new(workspace) };
        let (file, lines) = log::open(&session.path()).map_err(|why| format!("Session {}: {why}.", session.id))?;
        lines.into_iter().for_each(|line| session.apply(line));
        session.file = Some(file);
        let closing = session.open_calls.closing_entries();
        if !closing.is_empty() {
            session.journal().remove_drafts();
        }
        session.add(closing)?;
        Ok(session)
    }

    fn path(&self) -> PathBuf {
        log::folder(&self.workspace).join(format!("{}.jsonl", self.id))
    }

    pub fn is_saved(&self) -> bool {
        self.file.is_some()
    }

    /// They are kept together or not at all, so no result is ever without its call.
    pub fn add(&mut self, entries: Vec<Entry>) -> Result<(), String> {
        if entries.is_empty() { Ok(()) } else { self.record(Line::Entries(entries)) }
    }

    /// Notes how far the calls have come, so that a session that is resumed after a crash can tell.
    pub fn follow(&mut self, event: &Event) -> Result<(), String> {
        match event {
            Event::ReplyEnded(ended) if !ended.calls.is_empty() => {
                self.record(Line::Calls { reply_id: ended.reply.reply_id, calls: ended.calls.clone() })
            }
            Event::ToolStarted(_) => self.record(Line::Started {}),
            _ => Ok(()),
        }
    }

    pub fn set_waiting(&mut self, is_waiting: bool) -> Result<(), String> {
        self.record(Line::Waiting(is_waiting))
    }

    pub fn journal(&self) -> Journal {
        Journal::of(&self.workspace, &self.id)
    }

    /// The model is told, or it would go on from files that are no longer there.
    pub fn undo(&mut self, overwrite: Overwrite) -> Result<Undone, String> {
        let undone = self.journal().undo(overwrite)?;
        self.add(Vec::from_iter(
            undone.note.clone().map(|text| Entry::Assistant(Assistant { text, ..Assistant::default() })),
        ))?;
        Ok(undone)
    }

    fn record(&mut self, line: Line) -> Result<(), String> {
        let path = self.path();
        let unwritable = |error| format!("The session cannot be saved in {}: {error}.", path.display());
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(log::create(&path, &self.workspace.root).map_err(unwritable)?),
        };
        // If a power cut lost one of these, a call that ran would seem not to have.
        let must_last = matches!(line, Line::Started {} | Line::Waiting(false));
        let written = state::append_line(file, &line)
            .and_then(|()| if must_last { file.sync_data() } else { Ok(()) })
            .map_err(unwritable);
        self.apply(line);
        written
    }

    fn apply(&mut self, line: Line) {
        match line {
            Line::Entries(entries) => {
                self.has_read_web |= transcript::sources(&entries).next().is_some();
                entries.iter().for_each(|entry| self.open_calls.follow(entry));
                self.pieces.extend(entries);
            }
            Line::Calls { reply_id, calls } => self.open_calls = OpenCalls::new(reply_id, calls),
            Line::Started {} => self.open_calls.start_next(),
            Line::Waiting(is_waiting) => self.open_calls.is_waiting = is_waiting,
            Line::Compacted { turns_kept, digest } => {
                let turns = self.turns();
                let dropped =
                    turns[..turns.len().saturating_sub(turns_kept)].iter().map(|turn| turn.len()).sum::<usize>();
                self.pieces.drain(..dropped);
                self.digest = digest;
            }
        }
    }

    fn turns(&self) -> Vec<&[Entry]> {
        self.pieces.chunk_by(|_, next| !matches!(next, Entry::User(_))).collect()
    }

    pub fn last_turn(&self) -> String {
        self.turns().last().map(|turn| digest::line(turn)).unwrap_or_default()
    }

    pub fn tokens(&self) -> usize {
        tokens(&self.pieces)
    }

    /// Past half of the window, the oldest turns give way until a quarter is used. Doing so seldom
    /// keeps the upstream's prompt cache warm. Gives the number of turns that went.
    pub fn compact(&mut self, window: Option<u64>) -> Result<usize, String> {
        let window = window.map_or(ASSUMED_WINDOW, |window| window as usize);
        let (turns, mut used) = (self.turns(), 0);
        let fits = |turn: &&&[Entry]| {
            used += tokens(turn);
            used <= window / 4
        };
        let turns_kept = turns.iter().rev().take_while(fits).count().max(1);
        let dropped = turns.len().saturating_sub(turns_kept);
        if self.tokens() <= window / 2 || dropped == 0 {
            return Ok(0);
        }
        let digest = digest::extend(&self.digest, &turns[..dropped], window / 4);
        self.record(Line::Compacted { turns_kept, digest }).map(|()| dropped)
    }

    pub fn transcript(&self) -> Result<Vec<Entry>, String> {
        // It quotes the model, so it stands as the model's words and not as the user's.
        let digest = Entry::Assistant(Assistant { text: self.digest.clone(), ..Assistant::default() });
        let recap = [Entry::user("What have we done so far?"), digest].into_iter().filter(|_| !self.digest.is_empty());
        transcript::assemble(recap.chain(self.pieces.iter().cloned()).collect()).map_err(|error| error.to_string())
    }
}
