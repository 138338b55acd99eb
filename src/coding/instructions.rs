//! What the model is told of its job, the workspace and the user.

use std::io::{ErrorKind, Read};

use super::tools::memory;
use super::workspace::{ResolvedPath, Workspace};
use crate::document;
use crate::util::{console, text};

const ROLE: &str = "You are fx-agent, a coding agent in the user's terminal. Read the code before you change it, keep \
to its style, and change no more than the job needs. Check your work with the project's own build and tests. Use the file \
tools rather than the shell for reading, searching and editing. Keep commands plain: \
redirection and expansions need the user's approval, and long output is cut for you. If a call is denied, do not reach the same \
end another way. End with a short account of what you did, what you checked and what is left.";
const MAX_GUIDE_BYTES: usize = 64 << 10;
const MAX_MEMORY_CHARS: usize = 4000;

/// The files are read for each turn, so that a change to them counts at once.
pub fn all(workspace: &Workspace) -> Vec<String> {
    let place = format!(
        "The workspace is {}, on {}. Give paths relative to it.",
        workspace.root.display(),
        std::env::consts::OS
    );
    let optional = guides(workspace)
        .into_iter()
        .chain([memories(workspace)])
        .map(|part| part.inspect_err(|why| console::note(why)));
    [ROLE.to_owned(), place].into_iter().chain(optional.flatten()).collect()
}

/// The later ones are nearer to the workspace, and so win.
pub fn guides(workspace: &Workspace) -> Vec<Result<String, String>> {
    workspace.guides().into_iter().map(|place| guide(workspace, &place?)).collect()
}

fn guide(workspace: &Workspace, place: &ResolvedPath) -> Result<String, String> {
    // A cloned repository could link it to a private file, which would then go to the model.
    if !place.path.starts_with(workspace.project()) || workspace.is_protected(&place.path) {
        return Err("AGENTS.md was not read: it links to a file that needs approval.".into());
    }
    let mut bytes = Vec::new();
    let file = if place.path.is_file() { std::fs::File::open(&place.path) } else { Err(ErrorKind::NotFound.into()) };
    file.and_then(|file| file.take(MAX_GUIDE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("AGENTS.md was not read: {error}."))?;
    let cut =
        if bytes.len() > MAX_GUIDE_BYTES { "\n(It was cut at 64 KiB. Read the rest with read_file.)" } else { "" };
    if !cut.is_empty() {
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').unwrap_or(MAX_GUIDE_BYTES));
    }
    let text = document::typed_text(&bytes).map_err(|why| format!("AGENTS.md was not read: {why}."))?;
    Ok(format!("The project's {}, which you follow:\n\n{}{cut}", place.shown, text.trim()))
}

fn memories(workspace: &Workspace) -> Result<String, String> {
    let facts: String = memory::facts(workspace)?.iter().rev().map(|fact| format!("\n- {fact}")).collect();
    Ok(match text::clip(&facts, MAX_MEMORY_CHARS) {
        "" => String::new(),
        kept if kept == facts => format!("What you remember of the user:{kept}"),
        kept => format!("What you remember of the user:{kept}\n(Cut here. The memory tool lists more.)"),
    })
}
