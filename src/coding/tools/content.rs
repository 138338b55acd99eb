//! Reading a file that may be anything.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use rustix::fs::OFlags;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// The path's links have been followed already, so one that is found here is new.
pub fn open(path: &Path) -> io::Result<File> {
    // Opening a FIFO would wait for a writer.
    let file =
        File::options().read(true).custom_flags((OFlags::NONBLOCK | OFlags::NOFOLLOW).bits() as i32).open(path)?;
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

/// At most `max_bytes` from the start, and the whole size.
pub fn read(path: &Path, max_bytes: usize) -> io::Result<(Vec<u8>, u64)> {
    let (file, mut bytes) = (open(path)?, Vec::new());
    let size = file.metadata()?.len();
    file.take(max_bytes as u64).read_to_end(&mut bytes)?;
    Ok((bytes, size))
}

/// `None` for what is binary, or not UTF-8.
pub fn as_text(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes.strip_prefix(BOM).unwrap_or(bytes)).ok().filter(|text| !text.contains('\0'))
}

pub fn shortened(line: &str, max_bytes: usize) -> String {
    marked_if_cut(&line[..line.floor_char_boundary(max_bytes)], line)
}

pub fn marked_if_cut(part: &str, line: &str) -> String {
    if part.len() == line.len() { part.to_owned() } else { format!("{part} (line cut: {} bytes in all)", line.len()) }
}
