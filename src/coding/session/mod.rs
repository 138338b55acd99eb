//! A conversation, and the file that it is added to as it goes.

mod digest;
mod log;

use std::fs::File;
use std::path::PathBuf;

use self::log::Line;
pub use self::log::list;
use super::workspace::Workspace;
use crate::agent::tokens;
use crate::transcript::{self, Assistant, Entry};

/// The context window to assume if the upstream does not report one.
const ASSUMED_WINDOW: usize = 96_000;

pub struct Session {
    pub id: String,
    workspace: Workspace,
    /// The session's locked file, which is created with its first entry.
    file: Option<File>,
    /// What is left of the turns that had to make room.
    digest: String,
    pieces: Vec<Entry>,
    /// Whether any turn has read web content, including turns that were compacted away.
    pub has_read_web: bool,
}

impl Session {
    pub fn new(workspace: &Workspace) -> Self {
        let id = format!("{}-{:06x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), rand::random::<u32>() >> 8);
        let workspace = workspace.clone();
        Self { id, workspace, file: None, digest: String::new(), pieces: Vec::new(), has_read_web: false }
    }

    /// By its id, or `last` for the latest of this workspace.
    pub fn resume(workspace: &Workspace, wanted: &str) -> Result<Self, String> {
        let id = match wanted.trim().to_ascii_lowercase() {
            word if word == "last" => {
                let latest = list(workspace)?.into_iter().find(|listed| listed.workspace == workspace.root);
                latest.ok_or("This folder has no session yet. `fx-agent sessions --all` lists those of others.")?.id
            }
            id => id,
        };
        let mut session = Self { id, ..Self::new(workspace) };
        let is_plain = session.id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if !is_plain || !session.path().is_file() {
            return Err(format!("There is no session '{wanted}'. `fx-agent sessions` lists them."));
        }
        let (file, lines) = log::open(&session.path()).map_err(|why| format!("Session {}: {why}.", session.id))?;
        lines.into_iter().for_each(|line| session.apply(line));
        session.file = Some(file);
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

    fn record(&mut self, line: Line) -> Result<(), String> {
        let path = self.path();
        let unwritable = |error| format!("The session cannot be saved in {}: {error}.", path.display());
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(log::create(&path, &self.workspace.root).map_err(unwritable)?),
        };
        let written = log::append(file, &line).map_err(unwritable);
        self.apply(line);
        written
    }

    fn apply(&mut self, line: Line) {
        match line {
            Line::Entries(entries) => {
                self.has_read_web |= transcript::sources(&entries).next().is_some();
                self.pieces.extend(entries);
            }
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
