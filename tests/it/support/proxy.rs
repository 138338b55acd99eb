//! The `fx-proxy` binary, running as a child process.

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{Client, World, eventually};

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

/// Settings that make a server listen on a free port, and use `world` for every service.
pub(super) fn variables(world: &World) -> [(&'static str, String); 7] {
    [
        ("FX_LISTEN", "127.0.0.1:0".into()),
        ("FX_GATEWAY_BASE_URL", world.url.clone()),
        ("DEFAULT_MODEL", "scripted".into()),
        ("SEARCH_PROVIDER", "searxng".into()),
        ("SEARCH_BASE_URL", world.url.clone()),
        ("FX_AEM_ORIGIN", world.at("/{ref}--{repo}--{org}")),
        ("FX_FETCH_ALLOW", world.url.trim_start_matches("http://").into()),
    ]
}

impl Proxy {
    /// The binary in a bare environment where every service is the world. `FX_CONFIG` is given as its text.
    pub fn command(world: &World, folder: &Path, settings: &[(&str, &str)]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fx-proxy"));
        command.env_clear().current_dir(folder).kill_on_drop(true).envs(variables(world)).env("FX_DATA_DIR", "data");
        for (name, value) in settings {
            if *name == "FX_CONFIG" {
                std::fs::write(folder.join("fx.toml"), value).unwrap();
            }
            command.env(name, if *name == "FX_CONFIG" { "fx.toml" } else { value });
        }
        command
    }

    pub async fn start(world: &World, settings: &[(&str, &str)]) -> Self {
        Self::start_in(Arc::new(TempDir::new().unwrap()), world, settings).await
    }

    pub async fn start_in(folder: Arc<TempDir>, world: &World, settings: &[(&str, &str)]) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let process = Self::command(world, folder.path(), settings)
            .stdout(Stdio::null())
            .stderr(log.reopen().unwrap())
            .spawn()
            .unwrap();
        let mut proxy = Self { client: Client::new(String::new()), folder, process, log };
        eventually(async || {
            assert_eq!(proxy.process.try_wait().unwrap(), None, "{}", proxy.log());
            proxy.log().contains("curl")
        })
        .await;
        proxy.url =
            proxy.log().split_once("listening on ").unwrap().1.lines().next().unwrap().replace("0.0.0.0", "127.0.0.1");
        proxy
    }

    /// Kills the server as `kill -9` does, and starts another on the same data.
    pub async fn restart(mut self, world: &World, settings: &[(&str, &str)]) -> Self {
        self.process.kill().await.unwrap();
        Self::start_in(self.folder, world, settings).await
    }

    #[cfg(unix)]
    pub fn terminate(&self) {
        let pid = rustix::process::Pid::from_raw(self.process.id().unwrap() as i32).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap()
    }

    /// All that is in the data folder, as text.
    pub fn disk(&self) -> String {
        let files = walkdir::WalkDir::new(self.folder.path().join("data"))
            .into_iter()
            .flatten()
            .filter_map(|entry| std::fs::read(entry.path()).ok());
        files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
    }
}
