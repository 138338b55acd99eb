//! An HTTP client for the server under test.

use http::{HeaderMap, Method};
use serde_json::{Value, json};

use super::{EventStream, MockServer};

/// The bearer token that a client sends until `use_key` changes it.
pub const KEY: &str = "callers-key-123";

pub struct Client {
    pub url: String,
    /// They go with every request. The first is `authorization`.
    pub headers: Vec<(&'static str, String)>,
    http: reqwest::Client,
}

/// A whole reply. A body that is not JSON is kept as a JSON string.
pub struct HttpReply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl HttpReply {
    pub async fn send(request: reqwest::RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, body: serde_json::from_str(&text).unwrap_or(text.into()) }
    }

    /// Asserts a 200, and gives the body.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.body
    }

    /// Asserts this status and OpenAI's error envelope, and gives the `error` object.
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

    pub async fn get(&self, path: &str) -> HttpReply {
        HttpReply::send(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> HttpReply {
        HttpReply::send(self.request(Method::DELETE, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> HttpReply {
        HttpReply::send(self.request(Method::POST, path).json(&body)).await
    }

    /// Posts to `/v1/responses`. If `body` has no input, it is "When is high water?".
    pub async fn create(&self, body: Value) -> HttpReply {
        self.post("/v1/responses", with_input(body)).await
    }

    /// Like `create`, but asserts a 200 and gives the Response.
    pub async fn ask(&self, body: Value) -> Value {
        self.create(body).await.ok()
    }

    /// Like `create`, as a stream. It returns once the headers have come.
    pub async fn open_stream(&self, mut body: Value) -> EventStream {
        body["stream"] = true.into();
        EventStream::new(self.request(Method::POST, "/v1/responses").json(&with_input(body)).send().await.unwrap())
    }

    /// Reads a whole stream, checks it with `check_stream`, and gives its Response.
    pub async fn stream(&self, body: Value) -> Value {
        self.open_stream(body).await.final_response().await
    }

    /// Replaces the script with one call of this tool, runs it, and gives the result that the model is shown.
    pub async fn tool_result(&self, mock: &MockServer, tool: &str, arguments: Value) -> String {
        mock.script([super::call(tool, arguments), super::say(".")]);
        self.ask(json!({})).await;
        mock.tool_results().remove(0)
    }
}

pub(super) fn with_input(mut body: Value) -> Value {
    body.as_object_mut().unwrap().entry("input").or_insert("When is high water?".into());
    body
}
