//! Putting a turn's changes back.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::Path;

use super::state::State;
use super::{Change, Journal, Status};
use crate::coding::workspace::resolve;

const NOT_COMMANDS: &str = "This covers the file tools only, and not what commands did.";
const CHANGED: &str = "you or a command changed it afterwards";

/// What becomes of a file that has changed since the file tools wrote it.
#[derive(Clone, Copy, PartialEq)]
pub enum Overwrite {
    Never,
    /// It is put back too, and what it held is kept as a copy.
    KeepingCopy,
}

pub struct Undone {
    pub report: String,
    /// What to tell the model, if anything was put back.
    pub note: Option<String>,
    pub is_whole: bool,
}

/// A line for each file, by its name and by whether the change was a move.
#[derive(Default)]
struct Outcomes {
    restored: BTreeMap<(String, bool), String>,
    left: BTreeMap<(String, bool), String>,
    /// Where the text is that was overwritten, or that could not be put back.
    copies: BTreeMap<String, String>,
}

impl Journal {
    /// Puts back the latest turn that changed a file. If an undo left some of that, it is tried again first.
    pub fn undo(&self, overwrite: Overwrite) -> Result<Undone, String> {
        let changes = self.changes()?;
        for turn in changes.chunk_by(|a, b| a.turn == b.turn).rev() {
            let outcomes = self.undo_turn(turn, overwrite)?;
            if !outcomes.restored.is_empty() || turn.iter().any(|change| change.status == Status::Made) {
                return Ok(outcomes.report(&turn[0].turn.prompt, overwrite));
            }
        }
        Err(format!("There is nothing to undo in this session. {NOT_COMMANDS}"))
    }

    fn undo_turn(&self, turn: &[Change], overwrite: Overwrite) -> Result<Outcomes, String> {
        let (mut outcomes, interrupted) = (Outcomes::default(), changed_between_edits(turn));
        for change in turn.iter().rev() {
            let key = (self.shown(&change.path), change.from.is_some());
            let outcome = match overwrite == Overwrite::Never && interrupted.contains(&*change.path) {
                true => Err(io::Error::other(CHANGED)),
                false => self.put_back(change, overwrite, &mut outcomes.copies),
            };
            let status = if outcome.is_ok() { Status::Undone } else { Status::Left };
            match outcome {
                Ok(done) => outcomes.restored.extend(done.map(|done| (key, done))),
                Err(why) => {
                    let copy = self.copies.path_of(&change.before);
                    let copy = copy.map(|copy| format!("Its earlier text is in {}", copy.display()));
                    outcomes.copies.extend(copy.map(|copy| (key.0.clone(), copy)));
                    outcomes.left.insert(key.clone(), format!("Left {}: {why}", key.0));
                }
            }
            if status != change.status {
                self.write(&Change { status, ..change.clone() })
                    .map_err(|error| format!("{}: {error}", self.path.display()))?;
            }
        }
        Ok(outcomes)
    }

    /// Says what it did, if that is worth a line.
    fn put_back(
        &self,
        change: &Change,
        overwrite: Overwrite,
        copies: &mut BTreeMap<String, String>,
    ) -> io::Result<Option<String>> {
        let (path, name) = (Path::new(&change.path), self.shown(&change.path));
        for folder in [Some(path), change.from.as_deref().map(Path::new)].into_iter().flatten().filter_map(Path::parent)
        {
            if resolve(folder)? != folder {
                return Err(io::Error::other("its folder now leads elsewhere"));
            }
        }
        if let Some(from) = &change.from {
            return self.move_back(path, from).map(|()| Some(format!("Moved {name} back to {}", self.shown(from))));
        }
        // What the agent wrote is kept too, so an undo loses nothing.
        match self.copies.keep(path)? {
            now if now == change.before => return Ok(None),
            // One that has gained files stays.
            State::Folder if change.before == State::Missing => {
                return Ok(std::fs::remove_dir(path).ok().map(|()| format!("Removed {name}/")));
            }
            now if change.after.as_ref() == Some(&now) => {}
            now @ (State::File { .. } | State::Missing) if overwrite == Overwrite::KeepingCopy => {
                if let Some(copy) = self.copies.path_of(&now) {
                    copies.entry(name.clone()).or_insert(format!("What it held is in {}", copy.display()));
                }
            }
            _ if change.after.is_none() => {
                return Err(io::Error::other("the agent died while changing it, so it may have changed since"));
            }
            _ => return Err(io::Error::other(CHANGED)),
        }
        self.copies.restore(&change.before, path)?;
        Ok(Some(format!("{} {name}", if change.before == State::Missing { "Removed" } else { "Restored" })))
    }

    fn move_back(&self, path: &Path, from: &str) -> io::Result<()> {
        if Path::new(from).symlink_metadata().is_ok() {
            return Err(io::Error::other(format!("it came from {}, where there is a file again", self.shown(from))));
        }
        Path::new(from).parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::rename(path, from)
    }
}

/// The files that something else changed between two edits. To undo only the later edit would leave one half undone.
fn changed_between_edits(turn: &[Change]) -> HashSet<&str> {
    let (mut written, mut changed) = (HashMap::new(), HashSet::new());
    for change in turn {
        if change.from.is_some() {
            written.clear();
        } else if written
            .insert(&change.path, change.after.as_ref())
            .flatten()
            .is_some_and(|last| *last != change.before)
        {
            changed.insert(change.path.as_str());
        }
    }
    changed
}

impl Outcomes {
    fn report(self, prompt: &str, overwrite: Overwrite) -> Undone {
        let all = || self.restored.iter().chain(&self.left);
        let mut report = format!("The turn \"{prompt}\":\n");
        for ((name, is_move), line) in all() {
            let copy = self.copies.get(name).filter(|_| !is_move).map(|copy| format!(". {copy}"));
            report += &format!("  {line}{}\n", copy.unwrap_or_default());
        }
        if !self.left.is_empty() && overwrite == Overwrite::Never {
            report += "To put back a changed file all the same, undo again with --force.\n";
        }
        let lines = Vec::from_iter(all().map(|(_, line)| line.as_str())).join(". ");
        Undone {
            report: format!("{report}{NOT_COMMANDS}\n"),
            note: (!self.restored.is_empty())
                .then(|| format!("(The user has undone my file changes for \"{prompt}\". {lines}.)")),
            is_whole: self.left.is_empty(),
        }
    }
}
