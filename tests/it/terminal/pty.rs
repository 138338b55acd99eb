//! The agent in a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};

use super::*;

pub struct Terminal {
    pub agent: tokio::process::Child,
    keyboard: File,
    shown: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    pub fn open(user: &User, arguments: &[&str]) -> Self {
        Self::running(user, &[&[PROGRAM], arguments].concat())
    }

    pub fn running(user: &User, command: &[&str]) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        unlockpt(&keyboard).unwrap();
        let (name, not_ours) = (ptsname(&keyboard, []).unwrap(), rustix::fs::OFlags::NOCTTY.bits() as i32);
        let end =
            || File::options().read(true).write(true).custom_flags(not_ours).open(name.to_str().unwrap()).unwrap();
        // It must be the agent's controlling terminal, for Ctrl-C to be a signal.
        let mut command = user.command("setsid", &[&["--ctty"], command].concat());
        let agent = command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        let (shown, mut screen) = (Arc::<Mutex<Vec<u8>>>::default(), keyboard.try_clone().unwrap());
        let (written, mut buffer) = (shown.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(bytes @ 1..) = screen.read(&mut buffer) {
                written.lock().unwrap().extend(&buffer[..bytes]);
            }
        });
        Self { agent, keyboard, shown }
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Gives what was shown since the last call, up to the end of `wanted`.
    pub async fn shows(&self, wanted: &str) -> String {
        for _ in 0..2000 {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let mut shown = self.shown.lock().unwrap();
            if let Some(at) = memchr::memmem::find(&shown, wanted.as_bytes()) {
                return String::from_utf8(shown.drain(..at + wanted.len()).collect()).unwrap();
            }
        }
        panic!("{wanted:?} is not in {:?}", String::from_utf8_lossy(&self.shown.lock().unwrap()));
    }

    /// Types a line at the next prompt.
    pub async fn enter(&mut self, line: &str) {
        self.shows("> ").await;
        self.press(&format!("{line}\r"));
        // The editor leaves bracketed paste when it has the line.
        self.shows("\x1b[?2004l").await;
    }

    /// Gives what led up to the question.
    pub async fn answer(&mut self, keys: &str) -> String {
        let question = self.shows("Allow? ").await;
        self.press(keys);
        self.shows("\x1b[?2004l").await;
        question
    }
}
