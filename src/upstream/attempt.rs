//! One request to the upstream, from its headers to the end of its stream.

use std::time::Duration;

use http::{Method, StatusCode, header};
use secrecy::SecretString;
use tokio::time::{Instant, timeout};

use super::connection::Connection;
use super::decoder::Decoder;
use super::error::AttemptError;
use super::markup;
use super::model::{Delta, DeltaSink, ModelInput, ModelReply};
use crate::net;
use crate::util::failure::Failure;
use crate::util::text;

const MAX_ERROR_BYTES: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Attempt<'a> {
    pub connection: &'a Connection,
    pub key: Option<&'a SecretString>,
}

impl Attempt<'_> {
    /// `body` is `input` as the protocol encoded it.
    pub async fn run(
        &self,
        body: Vec<u8>,
        input: &ModelInput<'_>,
        sink: &mut DeltaSink<'_>,
    ) -> Result<ModelReply, AttemptError> {
        let response = match Box::pin(self.send(body)).await {
            Ok(response) => response,
            Err(error) => return recover_calls(error, input).inspect(|_| sink(Delta::Accepted)),
        };
        sink(Delta::Accepted);
        // JSON that the caller asked for can look like a tool call, so the decoder is told of no tools.
        let is_json = input.format.is_some() && !input.may_call_tools();
        let assembler = self.connection.protocol.assembler(self.connection.dialect());
        let mut decoder = Box::new(Decoder::new(assembler, if is_json { &[] } else { input.tools }));
        let transfer = self.read(response, &mut decoder, sink).await;
        decoder.finish(transfer, sink).or_else(|error| recover_calls(error, input))
    }

    async fn send(&self, body: Vec<u8>) -> Result<net::Response, AttemptError> {
        let request = self
            .connection
            .request(Method::POST, self.connection.protocol.path(), self.key)
            .map_err(AttemptError::permanent)?;
        let request = request
            .header(header::CONTENT_TYPE, "application/json")
            // A compressed stream arrives in lumps.
            .header(header::ACCEPT_ENCODING, "identity")
            .body(body);
        let idle = self.connection.settings.idle_timeout;
        let mut response = timeout(idle, net::send(request))
            .await
            .map_err(|_| self.timed_out())?
            .map_err(|error| self.connection.unreachable(&error))?;
        let status = response.status;
        if status.is_success() {
            // They would keep the connection's first read buffer alive for as long as the stream lasts.
            response.headers = Default::default();
            return Ok(response);
        }
        if status.is_redirection() {
            let message = format!(
                "The upstream answered {status}. A key follows no redirect: set {} to the final address.",
                self.connection.settings.url_setting()
            );
            return Err(AttemptError::permanent(Failure::bad_gateway(message)));
        }
        let body = timeout(ERROR_BODY_TIMEOUT, response.body(MAX_ERROR_BYTES)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        Err(self.connection.refusal(&response, &body.bytes, self.key))
    }

    async fn read(
        &self,
        mut response: net::Response,
        decoder: &mut Decoder<'_>,
        sink: &mut DeltaSink<'_>,
    ) -> Result<(), AttemptError> {
        let idle = self.connection.settings.idle_timeout;
        let mut last_event = Instant::now();
        // It is reset only when it fires, which is cheaper than on every chunk.
        let mut watchdog = std::pin::pin!(tokio::time::sleep(idle));
        while !decoder.is_over() {
            let chunk = tokio::select! {
                biased;
                chunk = response.chunk() => chunk,
                () = &mut watchdog => {
                    if last_event.elapsed() >= idle {
                        return Err(self.timed_out());
                    }
                    watchdog.as_mut().reset(last_event + idle);
                    continue;
                }
            };
            let dropped =
                |error| AttemptError::broken(format!("dropped the connection ({})", text::root_cause(&error)));
            let Some(chunk) = chunk.map_err(dropped)? else { break };
            if decoder.push(&chunk, sink)? {
                last_event = Instant::now();
            }
        }
        response.release();
        Ok(())
    }

    fn timed_out(&self) -> AttemptError {
        let settings = &self.connection.settings;
        let (seconds, setting) =
            (settings.idle_timeout.as_secs(), settings.setting("FX_UPSTREAM_IDLE_SECONDS", "idle_seconds"));
        let message = format!("The upstream sent nothing for {seconds} s ({setting}).");
        AttemptError::permanent(Failure::new(StatusCode::GATEWAY_TIMEOUT, message))
    }
}

/// We may be able to read calls that the upstream's own parser could not. Asking again often gives the same reply.
fn recover_calls(error: AttemptError, input: &ModelInput) -> Result<ModelReply, AttemptError> {
    let text = error.refused_text.as_deref().filter(|_| input.may_call_tools());
    match text.map(|text| markup::calls_in_refused_text(text, input.tools)) {
        Some(calls) if !calls.is_empty() => Ok(ModelReply { calls, ..ModelReply::default() }),
        _ => Err(error),
    }
}
