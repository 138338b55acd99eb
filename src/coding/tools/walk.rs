//! The files under a folder, as ripgrep finds them. No link is followed.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use globset::{GlobBuilder, GlobMatcher};
use ignore::{DirEntry, WalkBuilder, WalkState};
use tokio_util::sync::CancellationToken;

use crate::coding::workspace::{ResolvedPath, Workspace};

const SKIPPED: &[&str] = &[".git", "node_modules", "dist", "build", "coverage", ".next", ".zig-cache", "zig-out"];
const MAX_FILES: usize = 100_000;
const MAX_TIME: Duration = Duration::from_secs(30);

pub fn is_skipped(folder: &OsStr) -> bool {
    SKIPPED.iter().any(|skipped| folder == *skipped)
}

/// Each thread gets a visitor of its own. Gives a warning if not all was seen, and otherwise nothing.
pub fn files<V: FnMut(&Path) + Send>(
    workspace: &Workspace,
    root: &ResolvedPath,
    stop: &CancellationToken,
    new_visitor: impl Fn() -> V,
) -> Result<String, String> {
    std::fs::symlink_metadata(&root.path).map_err(|error| root.fault(error))?;
    let (workspace, is_approved) = (workspace.clone(), workspace.is_protected(&root.path));
    let (passed_over, generated) = std::sync::mpsc::channel();
    let is_wanted = move |entry: &DirEntry| {
        let is_generated = entry.file_type().is_some_and(|kind| kind.is_dir()) && is_skipped(entry.file_name());
        if is_generated && entry.file_name() != ".git" {
            let _ = passed_over.send(workspace.shown(entry.path()));
        }
        !is_generated && (is_approved || !workspace.is_protected(entry.path()))
    };
    let (began, seen, unreadable, missed) =
        (Instant::now(), AtomicUsize::new(0), AtomicUsize::new(0), AtomicUsize::new(0));
    let mut walk = WalkBuilder::new(&root.path);
    walk.hidden(false).require_git(false).filter_entry(is_wanted).build_parallel().run(|| {
        let (mut visit, seen, unreadable, missed) = (new_visitor(), &seen, &unreadable, &missed);
        Box::new(move |entry| {
            if seen.load(Relaxed) >= MAX_FILES || began.elapsed() > MAX_TIME || stop.is_cancelled() {
                missed.fetch_add(1, Relaxed);
                return WalkState::Quit;
            }
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                    seen.fetch_add(1, Relaxed);
                    visit(entry.path());
                }
                Ok(_) => {}
                Err(error) => _ = unreadable.fetch_add(error.is_io().into(), Relaxed),
            }
            WalkState::Continue
        })
    });
    let warning = match (missed.into_inner(), unreadable.into_inner()) {
        (0, 0) => String::new(),
        (0, folders) => format!(" Folders that could not be read: {folders}."),
        _ => format!(" The search was cut after {} files. Name a narrower path.", seen.into_inner()),
    };
    Ok(warning + &skipped("Folders of generated files", generated.try_iter().collect()))
}

/// Names a few of the paths that were left out. Nothing, if there are none.
pub fn skipped(what: &str, mut paths: Vec<String>) -> String {
    paths.sort();
    let (count, some) = (paths.len(), paths[..paths.len().min(5)].join(", "));
    if count == 0 {
        String::new()
    } else {
        format!(" {what} were skipped: {count} ({some}). Give one as path to look in it.")
    }
}

/// A glob for the paths under a folder.
pub struct Pattern {
    glob: GlobMatcher,
    /// As in `.gitignore`, a pattern without a slash is for a name at any depth.
    is_for_name: bool,
}

impl Pattern {
    pub fn new(written: &str, root: &Path) -> Result<Self, String> {
        let written =
            Path::new(written.trim()).strip_prefix(root).ok().and_then(Path::to_str).unwrap_or(written.trim());
        if written.starts_with(['/', '~']) || written.split('/').any(|part| part == "..") {
            return Err("A pattern cannot leave its folder. Give that folder as path.".into());
        }
        // `*.py, *.js` means either.
        let choices: Vec<_> = written.split(',').map(|choice| choice.trim().trim_start_matches("./")).collect();
        let glob = if choices.len() == 1 || written.contains(['{', '[']) {
            choices.join(",")
        } else {
            format!("{{{}}}", choices.join(","))
        };
        let glob = GlobBuilder::new(&glob).literal_separator(true).build();
        Ok(Self {
            glob: glob.map_err(|error| error.to_string())?.compile_matcher(),
            is_for_name: !written.contains('/'),
        })
    }

    pub fn matches(&self, root: &Path, file: &Path) -> bool {
        let name = Path::new(file.file_name().unwrap_or_default());
        self.glob.is_match(if self.is_for_name { name } else { file.strip_prefix(root).unwrap_or(file) })
    }
}
