//! The folders that indexes live in.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::manifest::{FORMAT, Manifest};
use crate::util::files;
use crate::util::files::FileId;

const LOCK: &str = "lock";
const MANIFEST: &str = "pages.json";
const REQUEST: &str = "refresh.json";

/// One index's folder, which no other process uses while this exists.
pub struct IndexFolder {
    folder: PathBuf,
    /// Its modification time is the base's last use.
    lock: File,
    lock_id: FileId,
}

/// A file that is on the disk, and has not yet replaced the old one.
pub struct Draft {
    file: tempfile::NamedTempFile,
    path: PathBuf,
}

impl Draft {
    pub fn save(self) -> io::Result<()> {
        self.file.persist(self.path).map(drop).map_err(|error| error.error)
    }
}

impl IndexFolder {
    pub fn lock(folder: &Path) -> io::Result<Self> {
        files::create_private_folder(folder)?;
        let lock = File::create(folder.join(LOCK))?;
        lock.try_lock()?;
        Ok(Self { folder: folder.to_owned(), lock, lock_id: files::id_of(&folder.join(LOCK))? })
    }

    /// Where tantivy keeps its files.
    pub fn segments(&self) -> PathBuf {
        self.folder.join("index")
    }

    pub fn mark_used(&self) {
        let _ = self.lock.set_modified(SystemTime::now());
    }

    /// The request that a command has left for us.
    pub fn take_request<T: DeserializeOwned>(&self) -> Option<T> {
        let json = std::fs::read(self.folder.join(REQUEST)).ok()?;
        std::fs::remove_file(self.folder.join(REQUEST)).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Whether it was deleted, or something else put in its place.
    pub fn is_gone(&self) -> bool {
        match files::id_of(&self.folder.join(LOCK)) {
            Ok(id) => id != self.lock_id || !self.segments().exists(),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        }
    }

    /// `None` if there is none, or one that is damaged or of another format.
    pub fn manifest(&self) -> io::Result<Option<Manifest>> {
        let json = match std::fs::read(self.folder.join(MANIFEST)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read?,
        };
        Ok(serde_json::from_slice(&json).ok().filter(|manifest: &Manifest| manifest.format == FORMAT))
    }

    pub fn draft(&self, manifest: &Manifest) -> io::Result<Draft> {
        let path = self.folder.join(MANIFEST);
        Ok(Draft { file: files::draft_for(&path, &mut &serde_json::to_vec(manifest)?[..], None)?, path })
    }

    pub fn clear(&self) -> io::Result<()> {
        let _ = std::fs::remove_file(self.folder.join(MANIFEST));
        let _ = std::fs::remove_dir_all(self.segments());
        std::fs::create_dir(self.segments())
    }
}

/// Leaves a request for the process that has the folder open. False if none has.
pub fn leave_request(folder: &Path, request: &impl Serialize) -> io::Result<bool> {
    if !File::open(folder.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_err()) {
        return Ok(false);
    }
    let path = folder.join(REQUEST);
    let file = files::draft_for(&path, &mut &serde_json::to_vec(request)?[..], None)?;
    Draft { file, path }.save().map(|()| true)
}

pub fn folders(parent: &Path) -> impl Iterator<Item = PathBuf> {
    std::fs::read_dir(parent).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn last_use(folder: &Path) -> Option<SystemTime> {
    folder.join(LOCK).metadata().and_then(|facts| facts.modified()).ok()
}

pub fn unused_for(parent: &Path, time: Duration) -> impl Iterator<Item = PathBuf> {
    folders(parent)
        .filter(move |folder| last_use(folder).and_then(|at| at.elapsed().ok()).is_some_and(|age| age > time))
}

/// Removes it even from under a search.
pub fn erase(folder: &Path) -> io::Result<()> {
    std::fs::remove_dir_all(folder).or_else(|error| if folder.exists() { Err(error) } else { Ok(()) })
}

/// One that a search or another process still holds stays until the next sweep.
pub fn remove(folder: &Path) {
    let lock = File::open(folder.join(LOCK));
    if lock.iter().all(|lock| lock.try_lock().is_ok()) {
        let _ = std::fs::remove_dir_all(folder);
    }
}

/// The folders in `parent` that lie beyond the limits, counting from the one used last.
pub fn least_used(parent: &Path, max_count: usize, max_bytes: u64) -> Vec<PathBuf> {
    let size = |folder: &PathBuf| -> u64 {
        walkdir::WalkDir::new(folder).into_iter().filter_map(|entry| Some(entry.ok()?.metadata().ok()?.len())).sum()
    };
    let mut folders: Vec<_> = folders(parent).collect();
    folders.sort_by_cached_key(|folder| std::cmp::Reverse(last_use(folder)));
    let mut total = 0;
    let fits = |folder: &&PathBuf| {
        total += size(folder);
        total <= max_bytes
    };
    let kept = folders.iter().take(max_count).take_while(fits).count().max(1);
    folders.split_off(kept.min(folders.len()))
}
