//! Files that only their owner can read.

use std::io;
use std::path::Path;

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
