//! Commands under way. Each has a session of its own, so it cannot reach the user's terminal, and
//! a process group, which ends with it.

mod output;
mod signals;

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, kill_process_group, waitid};
use tokio_util::sync::CancellationToken;

pub use self::output::{Output, readable};
pub use self::signals::end_with_this_program;

/// The hidden command that a child is started with. Rust can start no session without `unsafe`, so we do it from within.
pub const DETACH: &str = "detached";

/// How long to wait for a process's first or last output.
pub const MOMENT: Duration = Duration::from_millis(300);
/// For a process to clean up, as git does with its lock files.
pub const GRACE: Duration = Duration::from_secs(2);
const MAX_SESSIONS: usize = 16;
/// How soon a wait notices that its turn was stopped.
const TICK: Duration = Duration::from_millis(25);
/// Nobody is there to page, to read colours or to type a password.
const UNATTENDED: [(&str, &str); 7] = [
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PYTHONUNBUFFERED", "1"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
}

#[derive(Default)]
pub struct State {
    pub output: Output,
    /// How far the model has read.
    pub cursor: usize,
    /// Where a wait for a text starts to look: after the last such wait, or the last input.
    pub awaited: usize,
    pub exit: Option<Exit>,
    /// No process of the group has the output open any more.
    pub is_closed: bool,
}

pub fn has_ended(state: &mut State) -> bool {
    state.exit.is_some() && state.is_closed
}

pub struct Process {
    pub command: String,
    /// It is reaped only when this is dropped, so until then its id is no other process's.
    child: Child,
    input: Mutex<Option<ChildStdin>>,
    shared: Arc<(Mutex<State>, Condvar)>,
    /// A second TERM would hit the commands that clean up after the first.
    termination: Once,
}

pub struct Processes {
    /// The variables that hold our keys.
    hidden: Vec<String>,
    started: Mutex<Vec<Weak<Process>>>,
    /// The last id given, and those that outlast their call.
    sessions: Mutex<(u64, BTreeMap<u64, Arc<Process>>)>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The child's side. It returns only if the shell cannot be started.
pub fn detach(script: &str) -> io::Error {
    let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
    rustix::process::setsid().map_or_else(Into::into, |_| Command::new(shell).args(["-c", "--", script]).exec())
}

impl Processes {
    pub fn new(hidden: Vec<String>) -> Self {
        // A command could otherwise read the hidden variables in /proc.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
        Self { hidden, started: Mutex::default(), sessions: Mutex::default() }
    }

    pub fn spawn(&self, command: &str, script: &str, folder: &Path, input: Stdio) -> io::Result<Arc<Process>> {
        let (reader, writer) = io::pipe()?;
        let mut shell = Command::new(crate::util::isolate::own_program());
        shell.args([DETACH, "--", script]).current_dir(folder).envs(UNATTENDED);
        self.hidden.iter().for_each(|name| _ = shell.env_remove(name));
        let mut child = shell.stdin(input).stdout(writer.try_clone()?).stderr(writer).spawn()?;
        let input = child.stdin.take().into();
        let process = Arc::new(Process {
            command: command.to_owned(),
            child,
            input,
            shared: Arc::default(),
            termination: Once::new(),
        });
        process.watch(reader)?;
        let mut started = lock(&self.started);
        started.retain(|process| process.strong_count() > 0);
        started.push(Arc::downgrade(&process));
        Ok(process)
    }

    pub fn start_session(&self, command: &str, script: &str, folder: &Path) -> io::Result<(u64, Arc<Process>)> {
        let (last, sessions) = &mut *lock(&self.sessions);
        if sessions.len() == MAX_SESSIONS {
            return Err(io::Error::other(format!("{MAX_SESSIONS} sessions are open, which is the limit. Close one")));
        }
        let process = self.spawn(command, script, folder, Stdio::piped())?;
        *last += 1;
        sessions.insert(*last, process.clone());
        Ok((*last, process))
    }

    pub fn sessions(&self) -> BTreeMap<u64, Arc<Process>> {
        lock(&self.sessions).1.clone()
    }

    pub fn close_session(&self, id: u64) {
        lock(&self.sessions).1.remove(&id);
    }

    pub fn end_all(&self) {
        let (all, began): (Vec<_>, _) =
            (lock(&self.started).iter().filter_map(Weak::upgrade).collect(), Instant::now());
        all.iter().for_each(|process| process.ask_to_end());
        all.iter().for_each(|process| process.end(GRACE.saturating_sub(began.elapsed())));
        lock(&self.sessions).1.clear();
    }
}

impl Process {
    fn watch(&self, mut output: io::PipeReader) -> io::Result<()> {
        fn update((state, changed): &(Mutex<State>, Condvar), change: impl FnOnce(&mut State)) {
            change(&mut lock(state));
            changed.notify_all();
        }
        let (shared, mut buffer) = (self.shared.clone(), vec![0; 64 << 10]);
        std::thread::Builder::new().spawn(move || {
            while let Ok(bytes @ 1..) = output.read(&mut buffer) {
                update(&shared, |state| state.output.push(&buffer[..bytes]));
            }
            update(&shared, |state| state.is_closed = true);
        })?;
        let (shared, pid) = (self.shared.clone(), Pid::from_child(&self.child));
        let wait = move || waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
        std::thread::Builder::new().spawn(move || {
            if let Ok(Some(status)) = rustix::io::retry_on_intr(wait) {
                let exit = status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal));
                update(&shared, |state| state.exit = exit);
            }
        })?;
        Ok(())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.shared.0)
    }

    /// False if the time ran out, or the turn was stopped.
    pub fn wait(&self, most: Duration, stop: &CancellationToken, mut is_done: impl FnMut(&mut State) -> bool) -> bool {
        let (began, mut state) = (Instant::now(), self.state());
        while !is_done(&mut state) {
            if stop.is_cancelled() || began.elapsed() >= most {
                return false;
            }
            state = self.shared.1.wait_timeout(state, TICK).unwrap_or_else(PoisonError::into_inner).0;
        }
        true
    }

    pub fn signal(&self, signal: Signal) {
        // In its first moment it has no group of its own.
        let pid = Pid::from_child(&self.child);
        let _ =
            kill_process_group(pid, signal).or_else(|_| kill_process(pid, signal).and(kill_process_group(pid, signal)));
    }

    /// It fails rather than wait for a process that is not reading.
    pub fn write(&self, text: &str) -> io::Result<()> {
        let mut state = self.state();
        state.awaited = state.output.total;
        let mut input = lock(&self.input);
        let input = input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        rustix::io::ioctl_fionbio(&*input, true)?;
        input.write_all(text.as_bytes())
    }

    fn ask_to_end(&self) {
        lock(&self.input).take();
        self.termination.call_once(|| self.signal(Signal::TERM));
    }

    /// It gets its grace even if the turn was stopped.
    pub fn end(&self, grace: Duration) {
        let never = CancellationToken::new();
        self.ask_to_end();
        self.wait(grace, &never, has_ended);
        self.signal(Signal::KILL);
        self.wait(MOMENT, &never, has_ended);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        // One that has become another user's, as under sudo, cannot be killed and is not waited for.
        self.wait(Duration::from_secs(1), &CancellationToken::new(), |state| state.exit.is_some());
        let _ = self.child.try_wait();
    }
}
