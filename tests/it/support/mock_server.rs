//! One loopback server that plays the model, the search engine and every site.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use super::model::{Frame, Step, history_error, say};

/// Answers Chat Completions from a script and any other path from its pages, and records every request.
///
/// The key `rejected` gets a 401. A request for one token, with which the server checks a key, uses up no step.
#[derive(Clone)]
pub struct MockServer {
    pub url: String,
    state: Arc<Mutex<Inner>>,
    /// One weak reference for each model stream that is open.
    streams: Arc<()>,
}

#[derive(Default)]
struct Inner {
    script: VecDeque<Step>,
    pages: HashMap<String, VecDeque<Page>>,
    services: HashMap<String, fn(&Value) -> Page>,
    requests: Vec<ReceivedRequest>,
}

#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// What the mock sends for a path. One with an `etag` header answers a matching `If-None-Match` with 304.
#[derive(Clone, Default)]
pub struct Page {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
    never_comes: bool,
}

impl Page {
    pub fn new(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status: 200, body: body.into(), ..Self::default() }.header("content-type", content_type)
    }

    pub fn html(body: impl Into<Vec<u8>>) -> Self {
        Self::new("text/html", body)
    }

    pub fn markdown(body: &str) -> Self {
        Self::new("text/markdown", body)
    }

    pub fn json(body: Value) -> Self {
        Self::new("application/json", body.to_string())
    }

    pub fn redirect(to: &str) -> Self {
        Self::default().status(302).header("location", to)
    }

    /// The connection stays open, and nothing is sent.
    pub fn hang() -> Self {
        Self { never_comes: true, ..Self::default() }
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }
}

impl MockServer {
    /// It starts with one page, `/tides`, and a SearXNG at `/search` that always finds it.
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mock = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
            streams: Arc::default(),
        };
        let tides = mock.serve(
            "/tides",
            Page::html(super::article(
                "Tides",
                "<p>High water at Oban is at 06:42 on Friday.<p>The ferry carries 120 cars.",
            )),
        );
        mock.serve(
            "/search",
            Page::json(json!({"results": [{"url": tides, "title": "Tides", "content": "The tide table for Oban"}]})),
        );
        let router = axum::Router::new().fallback(handle).with_state(mock.clone());
        tokio::spawn(async move { axum::serve(listener, router).await });
        mock
    }

    /// Sets the model's next replies, in order. The last one repeats.
    pub fn script(&self, steps: impl Into<Vec<Step>>) {
        self.state.lock().unwrap().script = steps.into().into();
    }

    /// Serves `page` at `path`, which may have a query, and gives its URL.
    pub fn serve(&self, path: &str, page: Page) -> String {
        self.serve_in_order(path, [page])
    }

    /// Like `serve`, with one page for each request. The last one repeats.
    pub fn serve_in_order(&self, path: &str, pages: impl Into<VecDeque<Page>>) -> String {
        self.state.lock().unwrap().pages.insert(path.to_owned(), pages.into());
        self.url_of(path)
    }

    /// Answers each JSON request to `path` with the page that `service` makes of it, and gives the URL.
    pub fn serve_with(&self, path: &str, service: fn(&Value) -> Page) -> String {
        self.state.lock().unwrap().services.insert(path.to_owned(), service);
        self.url_of(path)
    }

    pub fn url_of(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    /// The requests so far whose path starts with `prefix`, oldest first.
    pub fn requests_to(&self, prefix: &str) -> Vec<ReceivedRequest> {
        self.state
            .lock()
            .unwrap()
            .requests
            .iter()
            .filter(|received| received.path.starts_with(prefix))
            .cloned()
            .collect()
    }

    /// The same as JSON.
    pub fn bodies_to(&self, prefix: &str) -> Vec<Value> {
        self.requests_to(prefix).iter().map(|received| serde_json::from_slice(&received.body).unwrap()).collect()
    }

    /// The bodies of the Chat Completions requests so far, oldest first.
    pub fn model_requests(&self) -> Vec<Value> {
        self.bodies_to("/v1/chat")
    }

    pub fn last_model_request(&self) -> Value {
        self.model_requests().pop().unwrap()
    }

    /// The tool results in the model's last request.
    pub fn tool_results(&self) -> Vec<String> {
        let request = self.last_model_request();
        super::as_list(&request["messages"])
            .iter()
            .filter(|message| message["role"] == "tool")
            .map(|message| message["content"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The names of the tools in the model's last request.
    pub fn offered_tools(&self) -> Vec<Value> {
        super::pluck(self.last_model_request()["tools"].as_array().into_iter().flatten(), "/function/name")
    }

    /// How many of the model's replies are neither finished nor dropped by the server.
    pub fn open_streams(&self) -> usize {
        Arc::weak_count(&self.streams)
    }

    fn model_reply(&self, received: &ReceivedRequest) -> Response {
        let request: Value = serde_json::from_slice(&received.body).unwrap();
        let mut step = match history_error(super::as_list(&request["messages"])) {
            Some(fault) => Step::HttpError(400, fault.into()),
            None if received.headers.get("authorization").is_some_and(|key| key == "Bearer rejected") => {
                Step::HttpError(401, "bad key".into())
            }
            None if request["max_tokens"] == 1 => say("."),
            None => next_or_last(&mut self.state.lock().unwrap().script).unwrap(),
        };
        let frames = loop {
            match step {
                Step::Decide(decide) => step = decide(&request),
                Step::HttpError(status, message) => {
                    return (StatusCode::from_u16(status).unwrap(), axum::Json(json!({"error": {"message": message}})))
                        .into_response();
                }
                Step::Stream(frames) => break frames,
            }
        };
        let open = Arc::downgrade(&self.streams);
        let frames = futures_util::stream::iter(frames).then(move |frame| {
            // Captured, so that it lives as long as the stream.
            let _ = &open;
            async move {
                match frame {
                    Frame::Data(data) => return Ok::<_, Infallible>(format!("data: {data}\n\n")),
                    Frame::Wait(signal) => signal.notified().await,
                    Frame::Hang => std::future::pending().await,
                }
                Ok(": awake\n\n".into())
            }
        });
        Body::from_stream(frames).into_response()
    }
}

/// Takes the first element, but never the last one, which is cloned.
fn next_or_last<T: Clone>(queue: &mut VecDeque<T>) -> Option<T> {
    if queue.len() > 1 { queue.pop_front() } else { queue.front().cloned() }
}

async fn handle(State(mock): State<MockServer>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let received = ReceivedRequest {
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        headers: head.headers,
        body,
    };
    mock.state.lock().unwrap().requests.push(received.clone());
    if received.path == "/v1/chat/completions" {
        return mock.model_reply(&received);
    }
    let addresses = [format!("{}?{}", received.path, received.query), received.path.clone()];
    let service = mock.state.lock().unwrap().services.get(&received.path).copied();
    let served = || {
        addresses.iter().find_map(|address| mock.state.lock().unwrap().pages.get_mut(address).and_then(next_or_last))
    };
    let Some(page) = service.map(|service| service(&serde_json::from_slice(&received.body).unwrap())).or_else(served)
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    if page.never_comes {
        return std::future::pending().await;
    }
    let is_unchanged = page
        .headers
        .iter()
        .any(|(name, tag)| *name == "etag" && received.headers.get("if-none-match").is_some_and(|known| known == tag));
    let response = Response::builder().status(if is_unchanged { 304 } else { page.status });
    page.headers
        .iter()
        .fold(response, |response, (name, value)| response.header(*name, value))
        .body(page.body.into())
        .unwrap()
}
