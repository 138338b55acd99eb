//! A session's file: a header, then one line of JSON for each thing that happened. It only grows.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

use crate::coding::state::{Version, append_line};
use crate::coding::workspace::Workspace;
use crate::transcript::{Entry, ToolCall};
use crate::util::{files, text};

const LOCK_WAIT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct Header<V> {
    version: V,
    workspace: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Entries(Vec<Entry>),
    Compacted {
        turns_kept: usize,
        digest: String,
    },
    /// The model has asked for these calls. Their entries follow as each one ends.
    Calls {
        reply_id: Option<u64>,
        calls: Vec<ToolCall>,
    },
    /// The next of them is about to start.
    Started {},
    /// Whether that call waits for the user's approval.
    Waiting(bool),
}

pub struct Listed {
    pub id: String,
    pub workspace: PathBuf,
    pub changed: SystemTime,
    pub first_question: String,
}

pub fn folder(workspace: &Workspace) -> PathBuf {
    workspace.state.join("sessions")
}

pub fn create(path: &Path, workspace: &Path) -> io::Result<File> {
    let mut file = files::open_private_file(path)?;
    file.lock()?;
    append_line(&mut file, &Header { version: Version::<1>, workspace: workspace.display().to_string() })?;
    Ok(file)
}

/// A line that cannot be read was torn by a crash or a full disk, and is skipped.
pub fn open(path: &Path) -> io::Result<(File, Vec<Line>)> {
    let (file, began) = (files::open_private_file(path)?, Instant::now());
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_WAIT => std::thread::sleep(LOCK_WAIT / 40),
            Err(TryLockError::WouldBlock) => return Err(io::Error::other("it is in use by another fx-agent")),
            other => break other?,
        }
    }
    let (mut lines, mut read) = (BufReader::new(&file).split(b'\n'), Vec::new());
    let _: Header<Version> = parse(&lines.next().transpose()?.unwrap_or_default())?;
    for line in lines {
        read.extend(parse::<Line>(&line?).ok());
    }
    Ok((file, read))
}

fn parse<T: serde::de::DeserializeOwned>(line: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line))
}

/// Those of every workspace, latest first.
pub fn list(workspace: &Workspace) -> Result<Vec<Listed>, String> {
    let entries = match std::fs::read_dir(folder(workspace)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        other => other.map_err(|error| format!("{}: {error}", folder(workspace).display()))?,
    };
    let mut sessions: Vec<_> = entries.flatten().filter_map(|entry| listed(&entry.path())).collect();
    sessions.sort_by(|a, b| (b.changed, &b.id).cmp(&(a.changed, &a.id)));
    Ok(sessions)
}

fn listed(path: &Path) -> Option<Listed> {
    let id = path.file_name()?.to_str()?.strip_suffix(".jsonl")?.to_owned();
    let file = File::open(path).ok()?;
    let mut lines = BufReader::new(&file).split(b'\n').map_while(Result::ok);
    // One of a newer version is listed too, so that `last` does not pass over it in silence.
    let header: Header<u32> = parse(&lines.next()?).ok()?;
    let first_question = match lines.next().and_then(|line| parse(&line).ok()) {
        Some(Line::Entries(entries)) => text::one_line(super::digest::question(&entries), 60),
        _ => String::new(),
    };
    Some(Listed {
        id,
        workspace: header.workspace.into(),
        changed: file.metadata().ok()?.modified().ok()?,
        first_question,
    })
}
