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

use super::model::{Frame, Step, history_fault, say};

#[derive(Clone)]
pub struct World {
    pub url: String,
    state: Arc<Mutex<Inner>>,
    /// One weak reference for each model stream that is open.
    streams: Arc<()>,
}

#[derive(Default)]
struct Inner {
    script: VecDeque<Step>,
    pages: HashMap<String, VecDeque<Page>>,
    hits: Vec<Hit>,
}

#[derive(Clone, Debug)]
pub struct Hit {
    pub path: String,
    pub query: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Clone, Default)]
pub struct Page {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Vec<u8>,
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

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.to_owned()));
        self
    }
}

impl World {
    /// Its SearXNG always finds `/tides`.
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let world = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            state: Arc::default(),
            streams: Arc::default(),
        };
        let tides = world.serve(
            "/tides",
            Page::html(super::article(
                "Tides",
                "<p>High water at Oban is at 06:42 on Friday.<p>The ferry carries 120 cars.",
            )),
        );
        world.serve(
            "/search",
            Page::json(json!({"results": [{"url": tides, "title": "Tides", "content": "The tide table for Oban"}]})),
        );
        let router = axum::Router::new().fallback(answer).with_state(world.clone());
        tokio::spawn(async move { axum::serve(listener, router).await });
        world
    }

    /// The last step repeats.
    pub fn script(&self, steps: impl Into<Vec<Step>>) {
        self.state.lock().unwrap().script = steps.into().into();
    }

    pub fn serve(&self, path: &str, page: Page) -> String {
        self.serve_in_turn(path, [page])
    }

    /// The last page repeats.
    pub fn serve_in_turn(&self, path: &str, pages: impl Into<VecDeque<Page>>) -> String {
        self.state.lock().unwrap().pages.insert(path.to_owned(), pages.into());
        self.at(path)
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub fn hits(&self, prefix: &str) -> Vec<Hit> {
        self.state.lock().unwrap().hits.iter().filter(|hit| hit.path.starts_with(prefix)).cloned().collect()
    }

    pub fn model_requests(&self) -> Vec<Value> {
        self.hits("/v1/chat").iter().map(|hit| serde_json::from_slice(&hit.body).unwrap()).collect()
    }

    pub fn last_request(&self) -> Value {
        self.model_requests().pop().unwrap()
    }

    /// The tool results in the model's last request.
    pub fn results(&self) -> Vec<String> {
        let request = self.last_request();
        super::all(&request["messages"])
            .iter()
            .filter(|message| message["role"] == "tool")
            .map(|message| message["content"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The names of the tools in the model's last request.
    pub fn offered(&self) -> Vec<Value> {
        super::pluck(self.last_request()["tools"].as_array().into_iter().flatten(), "/function/name")
    }

    pub fn open_streams(&self) -> usize {
        Arc::weak_count(&self.streams)
    }

    fn model(&self, hit: &Hit) -> Response {
        let request: Value = serde_json::from_slice(&hit.body).unwrap();
        let mut step = match history_fault(super::all(&request["messages"])) {
            Some(fault) => Step::Refuse(400, fault.into()),
            None if hit.headers.get("authorization").is_some_and(|key| key == "Bearer rejected") => {
                Step::Refuse(401, "bad key".into())
            }
            None if request["max_tokens"] == 1 => say("."),
            None => next(&mut self.state.lock().unwrap().script).unwrap(),
        };
        let frames = loop {
            match step {
                Step::Decide(decide) => step = decide(&request),
                Step::Refuse(status, message) => {
                    return (StatusCode::from_u16(status).unwrap(), axum::Json(json!({"error": {"message": message}})))
                        .into_response();
                }
                Step::Stream(frames) => break frames,
            }
        };
        let open = Arc::downgrade(&self.streams);
        let frames = futures_util::stream::iter(frames).then(move |frame| {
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

fn next<T: Clone>(queue: &mut VecDeque<T>) -> Option<T> {
    if queue.len() > 1 { queue.pop_front() } else { queue.front().cloned() }
}

async fn answer(State(world): State<World>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let hit = Hit {
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        headers: head.headers,
        body,
    };
    world.state.lock().unwrap().hits.push(hit.clone());
    if hit.path == "/v1/chat/completions" {
        return world.model(&hit);
    }
    let addresses = [format!("{}?{}", hit.path, hit.query), hit.path.clone()];
    let Some(page) =
        addresses.iter().find_map(|address| world.state.lock().unwrap().pages.get_mut(address).and_then(next))
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let is_unchanged = page
        .headers
        .iter()
        .any(|(name, tag)| *name == "etag" && hit.headers.get("if-none-match").is_some_and(|known| known == tag));
    let response = Response::builder().status(if is_unchanged { 304 } else { page.status });
    page.headers
        .iter()
        .fold(response, |response, (name, value)| response.header(*name, value))
        .body(page.body.into())
        .unwrap()
}
