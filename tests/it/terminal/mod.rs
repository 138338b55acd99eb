//! `fx-agent`.

mod commands;
mod everyday;
mod files;
mod permissions;
#[cfg(target_os = "linux")]
mod pty;
mod sandbox;
mod sessions;
mod settings;
#[cfg(target_os = "linux")]
mod shell;
mod undo;

use std::path::{Path, PathBuf};
use std::process::Stdio;

use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::support::*;

const PROGRAM: &str = env!("CARGO_BIN_EXE_fx-agent");
const SECRET: &str = "agents-key-123";
const YOLO: (&str, &str) = ("FX_PERMISSION_MODE", "yolo");

/// A user with a home folder, and a project in it.
struct User {
    mock: MockServer,
    home: PathBuf,
    work: PathBuf,
    variables: Vec<(&'static str, String)>,
    _folder: TempDir,
}

struct Output {
    code: i32,
    stdout: String,
    stderr: String,
}

impl User {
    async fn new(variables: &[(&'static str, &str)]) -> Self {
        let (mock, folder) = (MockServer::start().await, TempDir::new().unwrap());
        let home = folder.path().canonicalize().unwrap();
        std::fs::create_dir(home.join("work")).unwrap();
        let path = std::env::var("PATH").unwrap();
        let usual = [
            ("PATH", &*path),
            ("HOME", home.to_str().unwrap()),
            ("FX_API_KEY", SECRET),
            ("FX_MODEL", "scripted"),
            ("FX_GATEWAY_BASE_URL", &mock.url),
            ("SEARCH_PROVIDER", "searxng"),
            ("SEARCH_BASE_URL", &mock.url),
            ("FX_FETCH_ALLOW", mock.url.trim_start_matches("http://")),
        ];
        let variables = usual.iter().chain(variables).map(|(name, value)| (*name, value.to_string())).collect();
        Self { work: home.join("work"), mock, home, variables, _folder: folder }
    }

    fn set(&mut self, name: &'static str, value: &str) {
        self.variables.push((name, value.to_owned()));
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.work.join(path)).unwrap()
    }

    fn has(&self, path: &str) -> bool {
        self.work.join(path).symlink_metadata().is_ok()
    }

    fn command(&self, program: impl AsRef<Path>, arguments: &[&str]) -> Command {
        let mut command = Command::new(program.as_ref());
        command.args(arguments).env_clear().envs(self.variables.clone()).current_dir(&self.work).kill_on_drop(true);
        command
    }

    async fn run(&self, arguments: &[&str]) -> Output {
        Output::with_stdin(self.command(PROGRAM, arguments), "").await
    }

    /// What the model is told of each of these calls, with nobody there to approve any.
    async fn run_calls<const N: usize>(&self, calls: [Step; N]) -> [String; N] {
        self.mock.script([&calls[..], &[say("Done.")]].concat());
        let ran = self.run(&["ask", "Go."]).await;
        let was_denied = self
            .mock
            .tool_results()
            .iter()
            .any(|result| result.contains("permission_required") || result.contains("_denied"));
        assert_eq!((ran.code, &*ran.stdout), (if was_denied { 3 } else { 0 }, "Done.\n"), "{}", ran.stderr);
        self.mock.tool_results().try_into().unwrap()
    }
}

impl Output {
    async fn with_stdin(mut command: Command, input: &str) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
        let (output, text) = (child.wait_with_output().await.unwrap(), |bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// Asserts that the program failed, and gives its stderr.
    #[track_caller]
    fn refusal(self) -> String {
        assert_ne!(self.code, 0, "{}", self.stdout);
        self.stderr
    }
}

fn exec(command: &str) -> Step {
    call("terminal", json!({"action": "exec", "command": command}))
}

fn call_on_path(tool: &str, path: &str) -> Step {
    call(tool, json!({"path": path}))
}

fn write(path: &str, content: &str) -> Step {
    call("write_file", json!({"path": path, "content": content}))
}

/// A command that leaves a child behind, whose id it writes to the file `pid`.
const LINGERS: &str = "sleep 600 & echo $! > pid; wait";

async fn assert_lingering_child_ends(user: &User) {
    let pid = user.read("pid");
    let is_gone = async || {
        let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().await.unwrap().stdout;
        matches!(state.trim_ascii(), [] | [b'Z', ..])
    };
    eventually(is_gone).await;
}
