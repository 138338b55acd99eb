//! What is at a path, and the copies from which a file is restored.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::util::{files, ids};

const MAX_FILE_BYTES: u64 = 64 << 20;
/// For all sessions together. The oldest go first.
const MAX_BYTES: u64 = 512 << 20;
const MAX_FILES: usize = 10_000;
const MAX_AGE: Duration = Duration::from_secs(30 * 86_400);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Missing,
    Folder,
    Link(String),
    File {
        digest: String,
        mode: u32,
    },
    /// Too large to keep, or no regular file.
    Unkept {
        bytes: u64,
        modified: (i64, i64),
    },
}

impl State {
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(read(path)?.0)
    }
}

/// With its content, if it is a file.
pub fn read(path: &Path) -> io::Result<(State, Vec<u8>)> {
    let facts = match path.symlink_metadata() {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok((State::Missing, Vec::new()));
        }
        other => other?,
    };
    let mut content = Vec::new();
    let state = if facts.is_dir() {
        State::Folder
    } else if facts.is_symlink() {
        State::Link(path.read_link()?.to_string_lossy().into_owned())
    } else if facts.is_file() && facts.len() <= MAX_FILE_BYTES {
        File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut content)?;
        State::File { digest: ids::digest(&content), mode: facts.permissions().mode() & 0o7777 }
    } else {
        State::Unkept { bytes: facts.len(), modified: (facts.mtime(), facts.mtime_nsec()) }
    };
    Ok((state, content))
}

/// A folder in which each copy is named by its digest. The journals lie beside them, and age with them.
pub struct Copies(pub PathBuf);

impl Copies {
    pub fn keep(&self, path: &Path) -> io::Result<State> {
        let (state, content) = read(path)?;
        if let State::File { digest, .. } = &state {
            files::create_private_folder(&self.0)?;
            files::replace(&self.0.join(digest), &mut &content[..], Some(0o600))?;
            self.forget_oldest()?;
        }
        Ok(state)
    }

    /// `None` if it is no file, or is no longer kept.
    pub fn path_of(&self, state: &State) -> Option<PathBuf> {
        let State::File { digest, .. } = state else { return None };
        Some(self.0.join(digest)).filter(|copy| copy.is_file())
    }

    /// In the place of whatever is at `path`.
    pub fn restore(&self, state: &State, path: &Path) -> io::Result<()> {
        let clear = || if path.symlink_metadata().is_ok() { fs::remove_file(path) } else { Ok(()) };
        match state {
            State::Missing => clear(),
            State::Folder => fs::create_dir_all(path),
            State::Link(target) => clear().and_then(|()| std::os::unix::fs::symlink(target, path)),
            State::Unkept { .. } => Err(io::Error::other("it was over 64 MiB or no regular file, and was not kept")),
            State::File { mode, .. } => {
                let copy = self.path_of(state).ok_or_else(|| io::Error::other("its copy is no longer kept"))?;
                files::replace(path, &mut File::open(copy)?, Some(*mode))
            }
        }
    }

    fn forget_oldest(&self) -> io::Result<()> {
        let facts = |entry: fs::DirEntry| {
            entry.metadata().and_then(|facts| Ok((facts.modified()?, facts.len(), entry.path()))).ok()
        };
        let mut kept = Vec::from_iter(fs::read_dir(&self.0)?.flatten().filter_map(facts));
        kept.sort_by_key(|(modified, ..)| std::cmp::Reverse(*modified));
        let mut total = 0;
        for (newer, (modified, bytes, path)) in kept.into_iter().enumerate() {
            total += bytes;
            if total > MAX_BYTES
                || newer >= MAX_FILES
                || SystemTime::now().duration_since(modified).is_ok_and(|age| age > MAX_AGE)
            {
                // Another agent may have been quicker.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_copies_give_way() {
        let folder = tempfile::tempdir().unwrap();
        for (name, bytes, days) in [("new", MAX_BYTES - 9, 1), ("small", 9, 2), ("beyond", 1, 3), ("old", 0, 31)] {
            let file = File::create(folder.path().join(name)).unwrap();
            file.set_len(bytes).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
        }
        Copies(folder.path().into()).forget_oldest().unwrap();
        assert_eq!(
            ["new", "small", "beyond", "old"].map(|name| folder.path().join(name).exists()),
            [true, true, false, false]
        );
    }
}
