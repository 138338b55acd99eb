//! Files that only their owner can read, and files that are replaced whole.

use std::fs::Metadata;
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

const DRAFT_PREFIX: &str = ".fx-draft-";

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// Opens a file to add to it, creating it and its folder if need be.
pub fn open_private_file(path: &Path) -> io::Result<std::fs::File> {
    path.parent().map_or(Ok(()), create_private_folder)?;
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).append(true).create(true).open(path)
}

/// Tells a file from another that is later put at the same path, for as long as the first is open.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileId(u64, u64);

#[cfg(unix)]
pub fn id_of(path: &Path) -> io::Result<FileId> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|facts| FileId(facts.dev(), facts.ino()))
}

/// Here an open file cannot be deleted.
#[cfg(not(unix))]
pub fn id_of(path: &Path) -> io::Result<FileId> {
    path.metadata().map(|_| FileId::default())
}

/// Readers see the old content or the new, never a part. Without a `mode`, the file keeps its own.
pub fn replace(path: &Path, content: &mut dyn io::Read, mode: Option<u32>) -> io::Result<()> {
    draft_for(path, content, mode)?.persist(path).map(drop).map_err(|error| error.error)
}

/// The first half of `replace`. The content is on the disk, and `persist` then needs no more space.
pub fn draft_for(path: &Path, content: &mut dyn io::Read, mode: Option<u32>) -> io::Result<NamedTempFile> {
    let (folder, old) = (path.parent().ok_or(io::ErrorKind::IsADirectory)?, path.symlink_metadata().ok());
    match &old {
        Some(old) if !old.is_file() => return Err(io::Error::other("it is not a regular file")),
        Some(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        _ => std::fs::create_dir_all(folder)?,
    }
    let file = write_draft(folder, content, old, mode)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Removes what `replace` left in this file's folder when its process died.
pub fn remove_drafts_beside(path: &Path) {
    let entries = path.parent().into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let drafts = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX));
    drafts.for_each(|draft| drop(std::fs::remove_file(draft.path())));
}

/// A temporary file with the content, and with the owner and mode that it is to have in the end.
#[cfg(unix)]
fn write_draft(
    folder: &Path,
    content: &mut dyn io::Read,
    old: Option<Metadata>,
    mode: Option<u32>,
) -> io::Result<NamedTempFile> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let mode = mode.or(old.as_ref().map(|old| old.mode() & 0o7777)).map(std::fs::Permissions::from_mode);
    // The umask applies to this, which is right for a new file alone.
    let first_mode = mode.clone().unwrap_or(std::fs::Permissions::from_mode(0o666));
    let mut file = tempfile::Builder::new().prefix(DRAFT_PREFIX).permissions(first_mode).tempfile_in(folder)?;
    io::copy(content, &mut file)?;
    if let Some(old) = old {
        // Only root can give a file away.
        let _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
    }
    mode.map_or(Ok(()), |mode| file.as_file().set_permissions(mode))?;
    Ok(file)
}

#[cfg(not(unix))]
fn write_draft(
    folder: &Path,
    content: &mut dyn io::Read,
    _: Option<Metadata>,
    _: Option<u32>,
) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder)?;
    io::copy(content, &mut file).map(|_| file)
}
