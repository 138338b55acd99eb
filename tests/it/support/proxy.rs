//! The server under test, and a client for it.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use http::{HeaderMap, Method};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};

use super::{Events, World, eventually};

pub const KEY: &str = "callers-key-123";

pub struct Proxy {
    pub url: String,
    pub folder: Arc<TempDir>,
    pub process: Child,
    log: tempfile::NamedTempFile,
    /// They go with every request.
    pub headers: Vec<(&'static str, String)>,
    client: reqwest::Client,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Reply {
    pub async fn of(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn error(mut self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        assert!(
            ["message", "type", "param", "code"].iter().all(|field| self.body["error"].get(field).is_some()),
            "{}",
            self.body
        );
        self.body["error"].take()
    }
}

impl Proxy {
    /// The binary in a bare environment where every service is the world. `FX_CONFIG` is given as its text.
    pub fn command(world: &World, folder: &Path, settings: &[(&str, &str)]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fx-proxy"));
        command.env_clear().current_dir(folder).kill_on_drop(true).envs([
            ("FX_LISTEN", "127.0.0.1:0"),
            ("FX_DATA_DIR", "data"),
            ("FX_GATEWAY_BASE_URL", &world.url),
            ("DEFAULT_MODEL", "scripted"),
            ("SEARCH_PROVIDER", "searxng"),
            ("SEARCH_BASE_URL", &world.url),
            ("FX_AEM_ORIGIN", &world.at("/{ref}--{repo}--{org}")),
            ("FX_FETCH_ALLOW", world.url.trim_start_matches("http://")),
        ]);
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
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut proxy = Self {
            url: String::new(),
            folder,
            process,
            log,
            headers: vec![("authorization", format!("Bearer {KEY}"))],
            client,
        };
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

    pub fn use_key(&mut self, key: &str) {
        self.headers[0].1 = format!("Bearer {key}");
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }

    pub async fn get(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        Reply::of(self.request(Method::DELETE, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        Reply::of(self.request(Method::POST, path).json(&body)).await
    }

    /// A request that has an input unless `body` gives one.
    pub async fn create(&self, body: Value) -> Reply {
        self.post("/v1/responses", with_input(body)).await
    }

    pub async fn ask(&self, body: Value) -> Value {
        self.create(body).await.ok()
    }

    pub async fn open(&self, mut body: Value) -> Events {
        body["stream"] = true.into();
        Events::new(self.request(Method::POST, "/v1/responses").json(&with_input(body)).send().await.unwrap())
    }

    pub async fn stream(&self, body: Value) -> Value {
        self.open(body).await.finish().await
    }

    /// What the model is shown when it calls one tool.
    pub async fn tool_result(&self, world: &World, tool: &str, arguments: Value) -> String {
        world.script([super::call(tool, arguments), super::say(".")]);
        self.ask(json!({})).await;
        world.results().remove(0)
    }
}

fn with_input(mut body: Value) -> Value {
    body.as_object_mut().unwrap().entry("input").or_insert("When is high water?".into());
    body
}
