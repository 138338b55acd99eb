//! Work on hostile input, kept from stalling or ending the server.
//!
//! A thread cannot be stopped, so work that has no bound of its own runs in a child process.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Semaphore;

/// A child runs at a low priority, so on a busy machine it may need far longer than its CPU time.
const CHILD_SECONDS: u64 = 20;
const CHILD_MEMORY_BYTES: u64 = 256 << 20;
const MAX_OUTPUT_BYTES: u64 = 32 << 20;

/// A kind of work that a child process does.
#[derive(Clone, Copy, PartialEq)]
pub struct Job {
    pub name: &'static str,
    pub cpu_seconds: u64,
}

/// The hidden command that a child is started with.
pub const COMMAND: &str = "isolated-job";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it took longer than {CHILD_SECONDS} s")]
    TimedOut,
    #[error("the parser crashed")]
    Crashed,
    #[error("it needed more than {0} s of CPU or {mib} MiB of memory, or crashed the parser", mib = CHILD_MEMORY_BYTES >> 20)]
    TooCostly(u64),
    #[error("the helper process failed (see FX_HELPER_PROGRAM): {0}")]
    Helper(#[from] std::io::Error),
}

/// Runs work that blocks, and whose input is our own, off the async threads.
pub async fn blocking<T: Send + 'static, E: std::fmt::Display>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, String> {
    let task = tokio::task::spawn_blocking(move || work().map_err(|error| error.to_string()));
    task.await.map_err(|error| error.to_string())?
}

#[derive(Clone)]
pub struct Workers {
    program: PathBuf,
    threads: Arc<Semaphore>,
    children: Arc<Semaphore>,
}

impl Workers {
    pub fn new(program: PathBuf) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, |n| n.get().max(2));
        let slots = || Arc::new(Semaphore::new(cores));
        Self { program, threads: slots(), children: slots() }
    }

    /// Runs work that ends by itself off the async threads.
    pub async fn in_thread<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
        // The permit travels with the work, which outlives a caller that gives up.
        let permit = self.threads.clone().acquire_owned().await;
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            work()
        });
        task.await.map_err(|_| Error::Crashed)
    }

    /// Gives `input` to the named job in a child process, and reads its result.
    pub async fn in_child<T: DeserializeOwned>(&self, job: Job, input: &[u8]) -> Result<T, Error> {
        let _permit = self.children.acquire().await;
        let mut child = tokio::process::Command::new(&self.program)
            .args([COMMAND, job.name])
            .env_clear()
            // A bare name is looked up in the child's PATH.
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("RAYON_NUM_THREADS", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let (mut stdin, stdout) = child.stdin.take().zip(child.stdout.take()).ok_or(Error::Crashed)?;
        let exchange = async {
            stdin.write_all(input).await.ok()?;
            drop(stdin);
            let mut output = Vec::new();
            stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output).await.ok()?;
            serde_json::from_slice(&output).ok()
        };
        tokio::time::timeout(Duration::from_secs(CHILD_SECONDS), exchange)
            .await
            .map_err(|_| Error::TimedOut)?
            .ok_or(Error::TooCostly(job.cpu_seconds))
    }
}

/// On Linux this name still works after an upgrade has replaced the file.
pub fn own_program() -> PathBuf {
    let lasting = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
    lasting.or_else(|| std::env::current_exe().ok()).unwrap_or_else(|| "fx-proxy".into())
}

/// The child's side: limits this process, then answers one job.
pub fn serve_job<T: Serialize>(job: Job, work: impl FnOnce(&[u8]) -> T) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, setrlimit};
        // A lower limit already set stays.
        let limits = [(Resource::Data, CHILD_MEMORY_BYTES), (Resource::Cpu, job.cpu_seconds), (Resource::Core, 0)];
        for (resource, limit) in limits {
            let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
        }
        let _ = rustix::process::nice(10);
    }
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    std::io::stdout().write_all(&serde_json::to_vec(&work(&input))?)
}
