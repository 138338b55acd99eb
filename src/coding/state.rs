//! The JSON files in `FX_HOME`. People edit them, so a broken one is reported and left as it is.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::document;
use crate::util::files;

const MAX_BYTES: usize = 1 << 20;

/// A file that is missing or empty holds the defaults.
pub fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T, String> {
    read_with(path, ToString::to_string)
}

/// The parser's own report can quote the file.
pub fn read_secret<T: DeserializeOwned + Default>(path: &Path) -> Result<T, String> {
    read_with(path, |error| format!("it cannot be understood at line {}", error.line()))
}

fn read_with<T: DeserializeOwned + Default>(
    path: &Path,
    report: fn(&serde_json::Error) -> String,
) -> Result<T, String> {
    let broken = |why: String| format!("{}: {why}. The file was left as it is; mend or remove it.", path.display());
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(broken(error.to_string())),
        _ if bytes.len() > MAX_BYTES => return Err(broken("it is larger than 1 MiB".into())),
        _ => {}
    }
    let text = document::typed_text(&bytes).map_err(|why| broken(why.to_string()))?;
    if text.trim().is_empty() {
        return Ok(T::default());
    }
    serde_json::from_str(&text).map_err(|error| broken(report(&error)))
}

/// Other agents may be changing the file too, so they take turns.
pub fn update<T: DeserializeOwned + Serialize + Default, R>(
    path: &Path,
    change: impl FnOnce(&mut T) -> Result<R, String>,
) -> Result<R, String> {
    let unwritable = |error: std::io::Error| format!("{} cannot be written: {error}", path.display());
    let turn = files::open_private_file(&path.with_file_name("lock")).map_err(unwritable)?;
    turn.lock().map_err(unwritable)?;
    let mut content = read(path)?;
    let outcome = change(&mut content)?;
    let json = serde_json::to_string_pretty(&content).map_err(|error| error.to_string())? + "\n";
    if json.len() > MAX_BYTES {
        return Err(format!("{} would grow past 1 MiB, so it was not changed.", path.display()));
    }
    let target = super::workspace::resolve(path).map_err(unwritable)?;
    files::replace(&target, &mut json.as_bytes(), Some(0o600)).map_err(unwritable)?;
    Ok(outcome)
}

/// Adds a line to a file of JSON lines. After a torn line, it starts a new one.
pub fn append_line(file: &mut File, line: &impl Serialize) -> std::io::Result<()> {
    let mut last = *b"\n";
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    let mut bytes = if last == *b"\n" { Vec::new() } else { b"\n".into() };
    serde_json::to_writer(&mut bytes, line)?;
    bytes.push(b'\n');
    file.write_all(&bytes)
}

/// The `version` field of a file that we write. One from a later release is refused.
#[derive(Debug, Default)]
pub struct Version<const LATEST: u32 = 1>;

impl<const LATEST: u32> Serialize for Version<LATEST> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(LATEST)
    }
}

impl<'de, const LATEST: u32> serde::Deserialize<'de> for Version<LATEST> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            known if (1..=LATEST).contains(&known) => Ok(Self),
            other => Err(serde::de::Error::custom(format!("version {other} needs a newer fx-agent"))),
        }
    }
}
