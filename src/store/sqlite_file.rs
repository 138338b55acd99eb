//! The file of a SQLite database. SQLite goes on writing to one that was deleted, and all of that would be lost.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::util::files::{self, FileId};

pub struct SqliteFile {
    path: PathBuf,
    /// The file that new connections are to, and since when.
    current: Mutex<(FileId, Instant)>,
    /// False from when a new file is made until it has its tables.
    pub is_set_up: tokio::sync::Mutex<bool>,
    /// The write-ahead log still has text that was erased, because another program was reading it.
    pub has_erased_text: AtomicBool,
}

impl SqliteFile {
    pub fn open(path: &Path) -> std::io::Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            current: Mutex::new(create_if_missing(path)?),
            is_set_up: true.into(),
            has_erased_text: AtomicBool::new(false),
        })
    }

    fn current(&self) -> (FileId, Instant) {
        *self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn id(&self) -> FileId {
        self.current().0
    }

    pub fn is_at_path(&self, id: FileId) -> bool {
        files::id_of(&self.path).is_ok_and(|found| found == id)
    }

    /// Whether a connection of this age is to the current file.
    pub fn serves(&self, connection_age: Duration) -> bool {
        connection_age <= self.current().1.elapsed()
    }

    /// Moves on to the file that is at the path now, or to a new one.
    pub fn reopen(&self) -> std::io::Result<()> {
        *self.current.lock().unwrap_or_else(PoisonError::into_inner) = create_if_missing(&self.path)?;
        Ok(())
    }
}

/// SQLite gives its log and index files the permissions of the database.
fn create_if_missing(path: &Path) -> std::io::Result<(FileId, Instant)> {
    // Closing any handle of a file drops the process's locks on it, so one in use is left alone.
    if !path.exists() {
        files::open_private_file(path)?;
    }
    Ok((files::id_of(path)?, Instant::now()))
}
