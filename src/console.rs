//! Writing to a terminal. Text from pages and models loses its control codes here.

use std::io::{ErrorKind, Write};

use super::Outcome;
use crate::text;

/// The command's result, on stdout. A reader that has seen enough, such as `head`, is no error.
pub fn say(text: &str) -> Outcome {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text::printable(text).as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A line on stderr.
pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text::printable(text));
}
