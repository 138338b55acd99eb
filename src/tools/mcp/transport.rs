//! The HTTP client of an MCP session, which passes on only the messages that we have a use for.
//!
//! `rmcp` starts a task for every request and notification of a server, so a flood of them would fill the memory.

use std::collections::HashMap;
use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::{HeaderName, HeaderValue};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use serde::Deserialize;
use serde::de::IgnoredAny;
use sse_stream::Sse;
use url::Url;

use crate::net::{self, Redirect};
use crate::util::json;

const MAX_EVENT_BYTES: usize = 4 << 20;
/// `rmcp` parses a plain JSON reply before its values can be counted, so that must be smaller.
const MAX_JSON_BYTES: usize = 1 << 20;
const MAX_STREAM_BYTES: usize = 32 << 20;
/// What an event counts for besides its data.
const EVENT_BYTES: usize = 256;
/// The requests of a server, such as pings, that one session answers.
const MAX_REQUESTS: usize = 1000;
const MAX_REQUEST_BYTES: usize = 4096;
const MAX_REDIRECTS: usize = 5;

type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;
type Sent<T> = Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub struct BoundedClient {
    http: reqwest::Client,
    session: Arc<SessionState>,
}

#[derive(Default)]
struct SessionState {
    requests: AtomicUsize,
    was_flooded: AtomicBool,
    /// Where redirects have led, so that later messages go there at once.
    moved_to: OnceLock<Arc<str>>,
}

/// What tells the kinds of JSON-RPC message apart.
#[derive(Deserialize)]
struct Envelope {
    id: Option<IgnoredAny>,
    method: Option<IgnoredAny>,
}

impl SessionState {
    fn is_wanted(&self, message: &str) -> bool {
        match serde_json::from_str(message) {
            Ok(Envelope { method: Some(_), id }) => {
                id.is_some()
                    && message.len() <= MAX_REQUEST_BYTES
                    && self.requests.fetch_add(1, Ordering::Relaxed) < MAX_REQUESTS
            }
            _ => true,
        }
    }
}

impl BoundedClient {
    pub fn new(http: reqwest::Client) -> Self {
        Self { http, session: Arc::default() }
    }

    /// Sends the same request again to where a redirect points, but only within the origin, as it has the token.
    async fn following_redirects<T, F: Future<Output = Sent<T>>>(
        &self,
        uri: Arc<str>,
        send: impl Fn(Arc<str>) -> F,
    ) -> Sent<T> {
        let refused = |why: &'static str| Err(StreamableHttpError::Io(std::io::Error::other(why)));
        let mut next = self.session.moved_to.get().unwrap_or(&uri).clone();
        for hops in 0..=MAX_REDIRECTS {
            let sent = Box::pin(send(next.clone())).await;
            let Err(StreamableHttpError::Client(error)) = &sent else {
                if hops > 0 {
                    let _ = self.session.moved_to.set(next);
                }
                return sent;
            };
            let Some(Redirect(target)) = error.source().and_then(|source| source.downcast_ref()) else { return sent };
            if !Url::parse(&uri).is_ok_and(|own| own.origin() == target.origin()) || net::has_credentials(target) {
                return refused(
                    "it redirects to another origin, which its token does not follow, so give the final address",
                );
            }
            next = target.as_str().into();
        }
        refused("it redirects too many times")
    }

    fn bounded(&self, events: Events) -> Events {
        let (session, mut bytes) = (self.session.clone(), 0);
        let within_limit = events.take_while(move |event| {
            let data = event.as_ref().ok().and_then(|event| event.data.as_deref()).unwrap_or_default();
            bytes += EVENT_BYTES + data.len();
            let fits = bytes <= MAX_STREAM_BYTES && json::check_values(data.as_bytes()).is_ok();
            session.was_flooded.fetch_or(!fits, Ordering::Relaxed);
            std::future::ready(fits)
        });
        let session = self.session.clone();
        let is_wanted = move |event: &Sse| event.data.as_deref().is_none_or(|message| session.is_wanted(message));
        within_limit.filter(move |event| std::future::ready(event.as_ref().ok().is_none_or(&is_wanted))).boxed()
    }
}

impl StreamableHttpClient for BoundedClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session_id: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Sent<StreamableHttpPostResponse> {
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_sse_event_size, limits.max_json_response_size) = (MAX_EVENT_BYTES, MAX_JSON_BYTES);
        let post = |uri| {
            self.http.post_message_with_response_limits(
                uri,
                message.clone(),
                session_id.clone(),
                token.clone(),
                headers.clone(),
                limits,
            )
        };
        Ok(match self.following_redirects(uri, post).await? {
            StreamableHttpPostResponse::Sse(events, id) => StreamableHttpPostResponse::Sse(self.bounded(events), id),
            other => other,
        })
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session_id: Option<Arc<str>>,
        last_event_id: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Sent<Events> {
        // Otherwise the flood would be resumed.
        if self.session.was_flooded.load(Ordering::Relaxed) {
            return Err(StreamableHttpError::ServerDoesNotSupportSse);
        }
        let open = |uri| {
            let (session_id, last_event_id) = (session_id.clone(), last_event_id.clone());
            self.http.get_stream_with_max_sse_event_size(
                uri,
                session_id,
                last_event_id,
                token.clone(),
                headers.clone(),
                MAX_EVENT_BYTES,
            )
        };
        Ok(self.bounded(self.following_redirects(uri, open).await?))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session_id: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Sent<()> {
        let delete = |uri| self.http.delete_session(uri, session_id.clone(), token.clone(), headers.clone());
        self.following_redirects(uri, delete).await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use proptest::prelude::*;

    use super::*;

    const RESULT: &str = r#"{"id":1,"result":{"method":"a"}}"#;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, ..crate::util::testing::seeded() })]
        #[test]
        fn a_flood_reaches_the_session_only_up_to_a_limit_and_hides_no_result(pings in 0..3000usize, notices in 0..3000usize) {
            let client = BoundedClient::new(reqwest::Client::builder().tls_certs_only([]).build().unwrap());
            let flood = [(r#"{"id":1,"method":"ping"}"#, pings), (r#"{"method":"notifications/progress"}"#, notices), (RESULT, 1)];
            let events = flood.into_iter().flat_map(|(data, count)| std::iter::repeat_n(data, count));
            let events = futures_util::stream::iter(events).map(|data| Ok(Sse::default().data(data))).boxed();
            let passed: Vec<_> = client.bounded(events).map(|event| event.unwrap().data.unwrap()).collect().now_or_never().unwrap();
            prop_assert_eq!((passed.len(), passed.last().unwrap().as_str()), (pings.min(MAX_REQUESTS) + 1, RESULT));
        }
    }
}
