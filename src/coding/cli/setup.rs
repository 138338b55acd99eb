//! `fx-agent setup`. The key is never an argument, where other users and the shell's history would see it.

use std::io::{BufRead, Read, Write};

use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::app::command::CommandResult;
use crate::coding::config;
use crate::util::console::{note, say};

const MAX_KEY_BYTES: usize = 16 << 10;

pub fn run() -> CommandResult {
    let saved = config::save_key(&read_unseen()?)?;
    saved.winner.iter().for_each(|variable| note(&format!("{variable} is set, and wins over the saved key.")));
    Ok(say(&format!(
        "The key is saved in {}, for {} only. `fx-agent doctor` tries it.\n",
        saved.path.display(),
        saved.origin
    ))?)
}

fn read_unseen() -> CommandResult<String> {
    let (stdin, mut line) = (std::io::stdin(), String::new());
    let modes = tcgetattr(&stdin).ok();
    if let Some(mut silent) = modes.clone() {
        silent.local_modes = (silent.local_modes - LocalModes::ECHO) | LocalModes::ECHONL;
        tcsetattr(&stdin, OptionalActions::Now, &silent)?;
        write!(std::io::stderr(), "API key (it is not shown): ")?;
    }
    let read = stdin.lock().take(MAX_KEY_BYTES as u64).read_line(&mut line);
    modes.map_or(Ok(()), |modes| tcsetattr(&stdin, OptionalActions::Now, &modes))?;
    match read? {
        MAX_KEY_BYTES => Err("a key is shorter than 16 KiB".into()),
        _ if line.trim().is_empty() => Err("no key was given, so nothing was saved".into()),
        _ => Ok(line),
    }
}
