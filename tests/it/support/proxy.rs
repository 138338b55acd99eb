//! The `fx-proxy` binary, running as a child process.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{Client, MockServer, eventually};

/// A running server, which is killed on drop. It derefs to a `Client` that talks to it.
pub struct Proxy {
    client: Client,
    /// Its working folder. What it stores is in `data` there.
    pub folder: Arc<TempDir>,
    pub process: Child,
    log: tempfile::NamedTempFile,
}

impl Deref for Proxy {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl DerefMut for Proxy {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.client
    }
}

/// Settings that make a server listen on a free port, and use `mock` for every service.
pub(super) fn variables(mock: &MockServer) -> [(&'static str, String); 7] {
    [
        ("FX_LISTEN", "127.0.0.1:0".into()),
        ("FX_GATEWAY_BASE_URL", mock.url.clone()),
        ("DEFAULT_MODEL", "scripted".into()),
        ("SEARCH_PROVIDER", "searxng".into()),
        ("SEARCH_BASE_URL", mock.url.clone()),
        ("FX_AEM_ORIGIN", mock.url_of("/{ref}--{repo}--{org}")),
        ("FX_FETCH_ALLOW", mock.url.trim_start_matches("http://").into()),
    ]
}

impl Proxy {
    /// The command for the binary, with no variables but the usual ones and `settings`.
    /// The value of `FX_CONFIG` is the text of the config file, which is written for it.
    pub fn command(mock: &MockServer, folder: &Path, settings: &[(&str, &str)]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fx-proxy"));
        command.env_clear().current_dir(folder).kill_on_drop(true).envs(variables(mock)).env("FX_DATA_DIR", "data");
        for (name, value) in settings {
            if *name == "FX_CONFIG" {
                std::fs::write(folder.join("fx.toml"), value).unwrap();
            }
            command.env(name, if *name == "FX_CONFIG" { "fx.toml" } else { value });
        }
        command
    }

    pub async fn start(mock: &MockServer, settings: &[(&str, &str)]) -> Self {
        Self::start_in(Arc::new(TempDir::new().unwrap()), mock, settings).await
    }

    /// Starts the server in this working folder, and waits until it listens.
    pub async fn start_in(folder: Arc<TempDir>, mock: &MockServer, settings: &[(&str, &str)]) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let process = Self::command(mock, folder.path(), settings)
            .stdout(Stdio::null())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let mut proxy = Self { client: Client::new(String::new()), folder, process, log };
        eventually(async || {
            assert_eq!(proxy.process.try_wait().unwrap(), None, "{}", proxy.log());
            // The example request is printed after the address, so that line is whole.
            proxy.log().contains("curl")
        })
        .await;
        proxy.url =
            proxy.log().split_once("listening on ").unwrap().1.lines().next().unwrap().replace("0.0.0.0", "127.0.0.1");
        proxy
    }

    /// Kills the server as `kill -9` does, and starts another on the same data.
    pub async fn restart(mut self, mock: &MockServer, settings: &[(&str, &str)]) -> Self {
        self.process.kill().await.unwrap();
        Self::start_in(self.folder, mock, settings).await
    }

    /// Sends SIGTERM.
    #[cfg(unix)]
    pub fn terminate(&self) {
        self.signal(rustix::process::Signal::TERM);
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: rustix::process::Signal) {
        let pid = rustix::process::Pid::from_raw(self.process.id().unwrap() as i32).unwrap();
        rustix::process::kill_process(pid, signal).unwrap();
    }

    /// What the server has written to stderr so far.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// The contents of every file in the data folder, as one text to search.
    pub fn data_folder_text(&self) -> String {
        let files = walkdir::WalkDir::new(self.folder.path().join("data"))
            .into_iter()
            .flatten()
            .filter_map(|entry| std::fs::read(entry.path()).ok());
        files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
    }
}

pub struct CommandOutput {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a subcommand to its end, in a folder of its own.
pub async fn run_command(mock: &MockServer, settings: &[(&str, &str)], arguments: &[&str]) -> CommandOutput {
    let folder = tempfile::tempdir().unwrap();
    let output = Proxy::command(mock, folder.path(), settings).args(arguments).output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    CommandOutput { succeeded: output.status.success(), stdout: text(output.stdout), stderr: text(output.stderr) }
}
