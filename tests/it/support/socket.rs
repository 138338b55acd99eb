//! A WebSocket client for `/v1/responses`.

use futures_util::{SinkExt, StreamExt};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};

use super::{Client, check_stream};

pub struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Client {
    /// The error is the status of the refusal.
    pub async fn open_socket(&self) -> Result<Socket, u16> {
        let mut request = format!("{}/v1/responses", self.url.replace("http", "ws")).into_client_request().unwrap();
        for (name, value) in &self.headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        match connect_async(request).await {
            Ok((stream, _)) => Ok(Socket(stream)),
            Err(Error::Http(refusal)) => Err(refusal.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }
}

impl Socket {
    pub async fn send_text(&mut self, text: &str) {
        self.0.send(text.into()).await.unwrap();
    }

    /// Starts a turn. If `body` has no input, it is "When is high water?".
    pub async fn send(&mut self, mut body: Value) {
        body["type"] = "response.create".into();
        self.send_text(&super::client::with_input(body).to_string()).await;
    }

    /// `None` once the server has closed the socket.
    pub async fn next(&mut self) -> Option<Value> {
        match self.0.next().await?.unwrap() {
            Message::Text(text) => Some(serde_json::from_str(&text).unwrap()),
            Message::Close(_) => None,
            other => panic!("{other:?}"),
        }
    }

    /// The frames up to the one that ends a turn.
    pub async fn read_turn(&mut self) -> Vec<Value> {
        let mut frames = Vec::new();
        loop {
            frames.push(self.next().await.expect("the socket stays open"));
            let kind = frames.last().unwrap()["type"].as_str().unwrap();
            if ["response.completed", "response.incomplete", "response.failed", "error"].contains(&kind) {
                return frames;
            }
        }
    }

    /// Runs a turn, checks its events with `check_stream`, and gives its Response.
    pub async fn ask(&mut self, body: Value) -> Value {
        self.send(body).await;
        let events = self.read_turn().await;
        assert_ne!(events[0]["type"], "error", "{}", events[0]);
        check_stream(&events)
    }

    /// Asserts that the next frame is a refusal with this status, and gives its `error` object.
    pub async fn refusal(&mut self, status: u16) -> Value {
        let mut frame = self.next().await.unwrap();
        assert_eq!((&frame["type"], &frame["status"]), (&"error".into(), &status.into()), "{frame}");
        frame["error"].take()
    }
}
