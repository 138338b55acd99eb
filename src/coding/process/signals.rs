use std::io;
use std::sync::Arc;

use rustix::process::Signal;
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

use super::Processes;

/// A process group outlives its parent, so the signals that would end this program end the commands first.
pub fn end_with_this_program(processes: &Arc<Processes>) -> io::Result<()> {
    for number in
        [Signal::TERM, Signal::HUP, Signal::QUIT].map(Signal::as_raw).into_iter().filter(|number| !is_ignored(*number))
    {
        let (mut signals, processes) = (tokio::signal::unix::signal(number.into())?, processes.clone());
        let modes = tcgetattr(io::stdin());
        tokio::spawn(async move {
            signals.recv().await;
            processes.end_all();
            // The line editor may be in the midst of a line.
            let _ = modes.and_then(|modes| tcsetattr(io::stdin(), OptionalActions::Now, &modes));
            std::process::exit(128 + number);
        });
    }
    Ok(())
}

/// As `nohup` arranges. Only Linux tells.
fn is_ignored(signal: i32) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}
