//! `read_file`, `list_files` and `file_info`.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Context, Definition, Job, Outcome, content, done, fitting, result, walk};
use crate::agent::{ToolError, parse_arguments};
use crate::coding::workspace::ResolvedPath;

const NOT_UTF8: &str =
    " (It is not UTF-8. \u{fffd} stands for bytes that cannot be shown, and an edit can only match and add ASCII.)";
const MAX_LINES: usize = 400;
const MAX_LINE_BYTES: usize = 2000;
const MAX_FILE_BYTES: usize = 10 << 20;
const MAX_ENTRIES: usize = 100;

pub const READ_FILE: Definition = Definition {
    name: "read_file",
    description: "Read up to 400 lines of a text file. Each comes after its number and a tab, which are not in the file.",
    properties: || {
        json!({
            "path": {"type": "string"},
            "start_line": {"type": "integer", "minimum": 1},
            "line_count": {"type": "integer", "minimum": 1, "maximum": MAX_LINES},
        })
    },
    required: &["path"],
    only_reads: true,
    prepare: |context, arguments| {
        let ReadArguments { path, start_line, line_count } = parse_arguments(arguments)?;
        let (start, count) = (start_line.unwrap_or(1), line_count.unwrap_or(MAX_LINES));
        Job::reading(context, "read", Some(&path), move |place, _| read(place, start, count))
    },
};

pub const LIST_FILES: Definition = Definition {
    name: "list_files",
    description: "List one folder, by default the workspace. A folder ends in /, a link in @.",
    properties: || json!({"path": {"type": "string"}}),
    required: &[],
    only_reads: true,
    prepare: |context, arguments| at_path(context, &arguments, list),
};

pub const FILE_INFO: Definition = Definition {
    name: "file_info",
    description: "Give a path's type, size, mode and time of last change.",
    properties: || json!({"path": {"type": "string"}}),
    required: &["path"],
    only_reads: true,
    prepare: |context, arguments| at_path(context, &arguments, describe),
};

#[derive(Deserialize)]
struct ReadArguments {
    path: String,
    start_line: Option<usize>,
    line_count: Option<usize>,
}

fn at_path(context: &Arc<Context>, arguments: &Value, look: fn(&ResolvedPath) -> Outcome) -> Result<Job, ToolError> {
    Job::reading(context, "read", arguments["path"].as_str(), move |place, _| look(place))
}

fn read(place: &ResolvedPath, start: usize, count: usize) -> Outcome {
    let (mut bytes, size) = content::read(&place.path, MAX_FILE_BYTES).map_err(|error| place.fault(error))?;
    let is_cut = size > MAX_FILE_BYTES as u64;
    if is_cut {
        bytes.truncate(bytes.iter().rposition(u8::is_ascii).unwrap_or(0));
    }
    let (text, _, has_faults) = encoding_rs::UTF_8.decode(&bytes);
    if text.contains('\0') {
        return done(format!("(A binary file: {size} bytes.)"));
    }
    let numbered = text.lines().zip(1..).skip(start - 1).take(count);
    let (shown, lines) = fitting(
        numbered.map(|(line, number): (_, usize)| format!("{number}\t{}", content::shortened(line, MAX_LINE_BYTES))),
    );
    let (total, next) = (text.lines().count(), start.saturating_add(lines));
    let within = if is_cut { format!(" in the first 10 MiB of {size} bytes") } else { String::new() };
    let note = match lines {
        0 if total == 0 => "(The file is empty.)".into(),
        0 => format!("(start_line is past the end: there are {total} lines{within}.)"),
        _ if next > total => format!("(Lines {start} to {total} of {total}{within}.)"),
        _ => format!("(Lines {start} to {} of {total}{within}. Cut here: go on with start_line={next}.)", next - 1),
    };
    let beyond = if is_cut && next > total { " For later lines, run sed -n with their range." } else { "" };
    result(shown, [note.as_str(), beyond, if has_faults { NOT_UTF8 } else { "" }].concat())
}

fn list(place: &ResolvedPath) -> Outcome {
    let (mut names, mut skipped) = (Vec::new(), Vec::new());
    for entry in std::fs::read_dir(&place.path).map_err(|error| place.fault(error))?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        match entry.file_type() {
            Ok(kind) if kind.is_dir() && walk::is_skipped(&entry.file_name()) => skipped.push(name),
            Ok(kind) if kind.is_dir() => names.push(name + "/"),
            Ok(kind) if kind.is_symlink() => names.push(name + "@"),
            _ => names.push(name),
        }
    }
    names.sort();
    let (total, (shown, count)) = (names.len(), fitting(names.into_iter().take(MAX_ENTRIES)));
    let note = match total {
        0 if skipped.is_empty() => "The folder is empty.".to_owned(),
        _ if count < total => format!("Cut at {count} of {total} entries. Use glob_files to find the others."),
        _ => format!("Entries: {total}."),
    };
    result(shown, format!("({note}{})", walk::skipped("Folders of git's or generated files", skipped)))
}

fn describe(place: &ResolvedPath) -> Outcome {
    let facts = std::fs::symlink_metadata(&place.path).map_err(|error| place.fault(error))?;
    let kind = match facts.file_type() {
        kind if kind.is_dir() => "folder",
        kind if kind.is_file() => "file",
        _ => "special file",
    };
    let modified = jiff::Timestamp::try_from(facts.modified()?)?;
    let extension = place.path.extension().map(|extension| format!(", extension {}", extension.display()));
    done(format!(
        "{}: {kind}, {} bytes, mode {:o}, modified {modified:.0}{}",
        place.shown,
        facts.len(),
        facts.permissions().mode() & 0o7777,
        extension.unwrap_or_default()
    ))
}
