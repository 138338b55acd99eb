//! What the file tools replaced or deleted, so that a turn can be put back. It lives in `FX_HOME`, and knows nothing of git.

mod diff;
mod restore;
mod state;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

pub use self::restore::{Overwrite, Undone};
use self::state::{Copies, State};
use super::state::append_line;
use super::workspace::Workspace;
use crate::util::{files, ids, text};

/// What a call is about to do.
pub enum Effect {
    /// It creates, replaces or deletes what is at this path.
    Change(PathBuf),
    Move {
        from: PathBuf,
        to: PathBuf,
    },
}

/// A line of a session's journal. It is written before the change, and again with each later state of affairs.
#[derive(Clone, Serialize, Deserialize)]
struct Change {
    id: String,
    turn: Turn,
    path: String,
    /// If set, the change is that it was moved to `path` from here.
    from: Option<String>,
    before: State,
    /// `None` if the agent died amid the change.
    after: Option<State>,
    status: Status,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Turn {
    id: String,
    prompt: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Made,
    Undone,
    /// An undo found that it had changed since. A later one tries again.
    Left,
}

/// The changes of one session.
pub struct Journal {
    workspace: Workspace,
    path: PathBuf,
    copies: Copies,
    turn: Turn,
}

/// The journal of the turn that is under way, as the tools share it.
#[derive(Default)]
pub struct Keeper(Mutex<Option<Journal>>);

impl Keeper {
    pub fn start_turn(&self, journal: Journal, prompt: &str) {
        let turn = Turn { id: ids::random("turn"), prompt: text::one_line(prompt, 60) };
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Journal { turn, ..journal });
    }

    /// Does `act` once what it would destroy is safe. If that cannot be kept, it does nothing.
    pub fn keeping<T>(&self, effect: Option<Effect>, act: impl FnOnce() -> T) -> Result<T, String> {
        let Some(effect) = effect else { return Ok(act()) };
        let journal = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let journal = journal.as_ref().ok_or("No turn is under way.")?;
        let unkept = |error| format!("Nothing was changed, as a copy for undo could not be kept: {error}.");
        let changes = journal.prepare(effect).map_err(unkept)?;
        let outcome = act();
        // The change has been made, so an error here must not say otherwise. An undo will find it doubtful.
        let _ = journal.complete(changes);
        Ok(outcome)
    }
}

impl Journal {
    pub fn of(workspace: &Workspace, session: &str) -> Self {
        let folder = workspace.state.join("undo");
        Self {
            workspace: workspace.clone(),
            path: folder.join(format!("{session}.jsonl")),
            copies: Copies(folder),
            turn: Turn::default(),
        }
    }

    fn write(&self, change: &Change) -> io::Result<()> {
        let mut file = files::open_private_file(&self.path)?;
        append_line(&mut file, change)?;
        file.sync_data()
    }

    /// In order, each in its latest state.
    fn changes(&self) -> Result<Vec<Change>, String> {
        let bytes = match std::fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            other => other.map_err(|error| format!("{}: {error}", self.path.display()))?,
        };
        let (mut changes, mut places) = (BTreeMap::new(), std::collections::HashMap::new());
        for change in bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice::<Change>(line).ok())
        {
            let next = places.len();
            changes.insert(*places.entry(change.id.clone()).or_insert(next), change);
        }
        Ok(changes.into_values().filter(|change| change.status != Status::Undone).collect())
    }

    fn prepare(&self, effect: Effect) -> io::Result<Vec<Change>> {
        let (path, from) = match effect {
            Effect::Change(path) => (path, None),
            Effect::Move { from, to } => (to, Some(from)),
        };
        let name = |path: &Path| path.to_string_lossy().into_owned();
        let change = |path: &Path, from, before| Change {
            id: ids::random("change"),
            turn: self.turn.clone(),
            path: name(path),
            from,
            before,
            after: None,
            status: Status::Made,
        };
        let new_folders = Vec::from_iter(path.ancestors().skip(1).take_while(|folder| !folder.exists()));
        let mut changes =
            Vec::from_iter(new_folders.into_iter().rev().map(|folder| change(folder, None, State::Missing)));
        changes.push(change(&path, None, self.copies.keep(&path)?));
        changes.extend(from.map(|from| change(&path, Some(name(&from)), State::Missing)));
        changes.iter().try_for_each(|change| self.write(change))?;
        Ok(changes)
    }

    fn complete(&self, changes: Vec<Change>) -> io::Result<()> {
        let moving = changes.last().filter(|last| last.from.is_some()).cloned();
        let has_moved = moving
            .as_ref()
            .and_then(|last| last.from.as_ref())
            .is_some_and(|from| Path::new(from).symlink_metadata().is_err());
        for change in changes {
            let is_moved_to = has_moved && moving.as_ref().is_some_and(|last| last.path == change.path);
            // Once a move has been undone, nothing is at its destination.
            let after = if is_moved_to { State::Missing } else { State::of(Path::new(&change.path))? };
            let is_made = if change.from.is_some() { has_moved } else { after != change.before };
            self.write(&Change {
                after: Some(after),
                status: if is_made { Status::Made } else { Status::Undone },
                ..change
            })?;
        }
        Ok(())
    }

    /// A crash amid a write leaves its temporary file in the user's folder.
    pub fn remove_drafts(&self) {
        let unfinished = self.changes().unwrap_or_default().into_iter().filter(|change| change.after.is_none());
        unfinished.for_each(|change| files::remove_drafts_beside(Path::new(&change.path)));
    }

    pub fn can_undo(&self) -> bool {
        self.changes().is_ok_and(|changes| changes.iter().any(|change| change.status == Status::Made))
    }

    fn shown(&self, path: &str) -> String {
        self.workspace.shown(Path::new(path))
    }
}
