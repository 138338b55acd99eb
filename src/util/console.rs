//! Writing to a terminal. Text from pages and models loses its control codes here.

use std::io::{self, ErrorKind, Write};

use crate::util::text;

/// The command's result, on stdout. A reader that has seen enough, such as `head`, is no error.
pub fn say(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text::printable(text).as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// A line on stderr.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", text::printable(text));
}
