//! How the files that a session changed differ from what they were before it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use similar::TextDiff;

use super::Journal;
use super::state::{self, State};

const SCOPE: &str =
    "It shows the files that the file tools touched, as they are now, and no other that a command changed.";

/// A file as the session found it, and where it is now.
struct Original {
    name: PathBuf,
    state: State,
    now_at: PathBuf,
}

impl Journal {
    pub fn diff(&self) -> Result<String, String> {
        let (mut originals, mut report) = (Vec::<Original>::new(), String::new());
        let changes = self.changes()?;
        for change in &changes {
            let path = PathBuf::from(&change.path);
            if let Some(from) = &change.from {
                report += &format!("Moved {} to {}\n", self.shown(from), self.shown(&change.path));
                for file in &mut originals {
                    if let Ok(rest) = file.now_at.strip_prefix(from) {
                        file.now_at = path.iter().chain(rest).collect();
                    }
                }
            } else if originals.iter().all(|file| file.now_at != path) {
                originals.push(Original { name: path.clone(), state: change.before.clone(), now_at: path });
            }
        }
        report.extend(
            originals
                .iter()
                .map(|file| self.diff_of(file).unwrap_or_else(|error| format!("{}: {error}\n", file.now_at.display()))),
        );
        Ok(format!("{}{SCOPE}\n", if report.is_empty() { "This session has changed no file.\n" } else { &report }))
    }

    fn diff_of(&self, Original { name, state, now_at }: &Original) -> std::io::Result<String> {
        let ((now, new), shown) = (state::read(now_at)?, self.workspace.shown(now_at));
        let old = match (state, &now) {
            _ if *state == now => return Ok(String::new()),
            (State::Missing, State::Folder) => return Ok(String::new()),
            (State::Missing, State::File { .. }) => Some(Vec::new()),
            (_, State::File { .. } | State::Missing) => self.copies.path_of(state).map(std::fs::read).transpose()?,
            _ => None,
        };
        let texts = old.as_ref().map(|old| [old, &new].map(|bytes| encoding_rs::UTF_8.decode(bytes).0));
        let Some([old, new]) = texts.filter(|[old, new]| old != new && !old.contains('\0') && !new.contains('\0'))
        else {
            return Ok(format!("{shown} has changed, which cannot be shown as text.\n"));
        };
        let label = |side: &str, state: &State, path: &Path| match state {
            State::Missing => "/dev/null".into(),
            _ => format!("{side}/{}", self.workspace.shown(path).trim_start_matches('/')),
        };

        let diff = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&*old, &*new);
        Ok(diff.unified_diff().header(&label("a", state, name), &label("b", &now, now_at)).to_string())
    }
}
