//! One request to the upstream, from its headers to the end of its stream.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode, header};
use tokio::time::{Instant, timeout};

use super::ChatModel;
use super::assembler::Assembler;
use super::fault::Fault;
use super::inline::Splitter;
use crate::failure::Failure;
use crate::model::{Declaration, Delta, Finish, Reply, Sink};
use crate::{net, sse, text};

const MAX_STREAM_BYTES: usize = 128 << 20;
const MAX_ERROR_BYTES: usize = 64 << 10;

impl ChatModel {
    pub(super) async fn attempt(
        &self,
        body: Bytes,
        tools: &[&Declaration],
        sink: &mut Sink<'_>,
    ) -> Result<Reply, Fault> {
        let response = Box::pin(self.send(body)).await?;
        sink(Delta::Accepted);

        let mut assembler = Assembler::default();
        let mut splitter = Splitter::new(tools);
        let mut split = |delta: Delta| match delta {
            Delta::Text(text) => splitter.push(text, sink),
            other => sink(other),
        };
        let read = self.read(response, &mut assembler, &mut split).await;
        let usage = assembler.usage;
        let reply = read.and_then(|()| assembler.finish());
        let written = splitter.finish(matches!(&reply, Ok(reply) if reply.finish == Finish::Complete), sink);
        if let Some(usage) = usage {
            sink(Delta::Usage(usage));
        }
        reply.map(|mut reply| {
            // A server that parses calls may leave their text in as well.
            if reply.calls.is_empty() {
                reply.calls = written;
            }
            reply
        })
    }

    async fn send(&self, body: Bytes) -> Result<reqwest::Response, Fault> {
        let upstream = &self.upstream;
        let request =
            upstream.http(Method::POST, upstream.completions_url.clone(), self.key.as_ref()).map_err(Fault::lasting)?;
        let request = request
            .header(header::CONTENT_TYPE, "application/json")
            // A compressed stream arrives in lumps.
            .header(header::ACCEPT_ENCODING, "identity")
            .body(body);
        let idle = upstream.settings.idle_timeout;
        let mut response = timeout(idle, request.send())
            .await
            .map_err(|_| silence(idle))?
            .map_err(|error| Fault { failure: upstream.unreachable(&error), may_pass: true })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if status.is_redirection() {
            let message = format!(
                "The upstream answered {status}. A key follows no redirect: set FX_GATEWAY_BASE_URL to the final address."
            );
            return Err(Fault::lasting(Failure::bad_gateway(message)));
        }
        let body = timeout(Duration::from_secs(5), net::read_body(&mut response, MAX_ERROR_BYTES)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        Err(Fault::refusal(status, response.headers(), &body.bytes))
    }

    async fn read(
        &self,
        mut response: reqwest::Response,
        assembler: &mut Assembler,
        sink: &mut Sink<'_>,
    ) -> Result<(), Fault> {
        let idle = self.upstream.settings.idle_timeout;
        let mut parser = sse::Parser::default();
        // A server that ignores `stream` sends one JSON document, which is read as one event.
        let mut document: Option<Vec<u8>> = None;
        let mut received = 0;
        let mut last_event = Instant::now();
        let mut watchdog = std::pin::pin!(tokio::time::sleep(idle));
        while !assembler.is_over() {
            let chunk = tokio::select! {
                biased;
                chunk = response.chunk() => chunk,
                () = &mut watchdog => {
                    if last_event.elapsed() >= idle {
                        return Err(silence(idle));
                    }
                    watchdog.as_mut().reset(last_event + idle);
                    continue;
                }
            };
            let chunk = chunk
                .map_err(|error| Fault::broken(format!("dropped the connection ({})", text::root_cause(&error))))?;
            let Some(chunk) = chunk else { break };
            if received == 0 && chunk.trim_ascii_start().starts_with(b"{") {
                document = Some(Vec::new());
            }
            received += chunk.len();
            if received > MAX_STREAM_BYTES {
                return Err(too_large(format!("its reply is larger than {} MiB", MAX_STREAM_BYTES >> 20)));
            }
            if let Some(document) = &mut document {
                document.extend_from_slice(&chunk);
                continue;
            }
            // Comments do not count as signs of life: a router sends them while its model hangs.
            let mut progressed = false;
            let pushed = parser.push(&chunk, |event| {
                progressed = true;
                assembler.push(event, sink);
            });
            pushed.map_err(too_large)?;
            if progressed {
                last_event = Instant::now();
            }
        }
        match document {
            Some(data) => assembler.push(sse::Event { data: &data, is_error: false }, sink),
            None => parser.finish(|event| assembler.push(event, sink)),
        }
        net::release(response);
        Ok(())
    }
}

fn silence(idle: Duration) -> Fault {
    let message = format!("The upstream sent nothing for {} s (FX_UPSTREAM_IDLE_SECONDS).", idle.as_secs());
    Fault::lasting(Failure::new(StatusCode::GATEWAY_TIMEOUT, message))
}

fn too_large(what: impl std::fmt::Display) -> Fault {
    Fault::lasting(Failure::bad_gateway(format!("The upstream was cut off: {what}.")))
}
