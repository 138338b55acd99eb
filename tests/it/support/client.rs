//! An HTTP client for the server under test.

use http::{HeaderMap, Method};
use serde_json::{Value, json};

use super::{Events, World};

/// The bearer token that a client sends until `use_key` changes it.
pub const KEY: &str = "callers-key-123";

pub struct Client {
    pub url: String,
    /// They go with every request. The first is `authorization`.
    pub headers: Vec<(&'static str, String)>,
    http: reqwest::Client,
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

impl Client {
    pub fn new(url: String) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { url, headers: vec![("authorization", format!("Bearer {KEY}"))], http }
    }

    pub fn use_key(&mut self, key: &str) {
        self.headers[0].1 = format!("Bearer {key}");
    }

    pub fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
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
