//! One request to the upstream, from its headers to the end of its stream.

use std::time::Duration;

use http::{Method, StatusCode, header};
use tokio::time::{Instant, timeout};

use super::decoder::Decoder;
use super::fault::AttemptError;
use super::{ChatModel, markup};
use crate::net;
use crate::upstream::{Delta, DeltaSink, ModelInput, ModelReply};
use crate::util::failure::Failure;
use crate::util::text;

const MAX_ERROR_BYTES: usize = 64 << 10;

impl ChatModel {
    pub(super) async fn attempt(
        &self,
        body: Vec<u8>,
        request: &ModelInput<'_>,
        sink: &mut DeltaSink<'_>,
    ) -> Result<ModelReply, AttemptError> {
        let fault = match Box::pin(self.send(body)).await {
            Ok(response) => {
                sink(Delta::Accepted);
                // JSON that was asked for can look like a call. It is checked, so no markup passes as an answer.
                let is_json = request.format.is_some() && !request.may_call_tools();
                let mut decoder = Decoder::new(if is_json { &[] } else { request.tools });
                let reading = self.read(response, &mut decoder, sink).await;
                return decoder.finish(reading, sink).or_else(|fault| recover_calls(fault, request));
            }
            Err(fault) => fault,
        };
        recover_calls(fault, request).inspect(|_| sink(Delta::Accepted))
    }

    async fn send(&self, body: Vec<u8>) -> Result<net::Response, AttemptError> {
        let upstream = &self.upstream;
        let request = upstream
            .http(Method::POST, upstream.completions_url.clone(), self.key.as_ref())
            .map_err(AttemptError::permanent)?;
        let request = request
            .header(header::CONTENT_TYPE, "application/json")
            // A compressed stream arrives in lumps.
            .header(header::ACCEPT_ENCODING, "identity")
            .body(body);
        let idle = upstream.settings.idle_timeout;
        let mut response = timeout(idle, net::send(request))
            .await
            .map_err(|_| silence(idle))?
            .map_err(|error| AttemptError::retryable(upstream.unreachable(&error)))?;
        let status = response.status;
        if status.is_success() {
            response.headers = Default::default();
            return Ok(response);
        }
        if status.is_redirection() {
            let message = format!(
                "The upstream answered {status}. A key follows no redirect: set FX_GATEWAY_BASE_URL to the final address."
            );
            return Err(AttemptError::permanent(Failure::bad_gateway(message)));
        }
        let body = timeout(Duration::from_secs(5), response.body(MAX_ERROR_BYTES)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        Err(AttemptError::refusal(status, &response.headers, &body.bytes))
    }

    async fn read(
        &self,
        mut response: net::Response,
        decoder: &mut Decoder<'_>,
        sink: &mut DeltaSink<'_>,
    ) -> Result<(), AttemptError> {
        let idle = self.upstream.settings.idle_timeout;
        let mut last_event = Instant::now();
        let mut watchdog = std::pin::pin!(tokio::time::sleep(idle));
        while !decoder.is_over() {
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
            let chunk = chunk.map_err(|error| {
                AttemptError::broken(format!("dropped the connection ({})", text::root_cause(&error)))
            })?;
            let Some(chunk) = chunk else { break };
            if decoder.push(&chunk, sink)? {
                last_event = Instant::now();
            }
        }
        response.release();
        Ok(())
    }
}

/// We may be able to read calls that the upstream's own parser could not. Asking again often gives the same reply.
fn recover_calls(fault: AttemptError, request: &ModelInput) -> Result<ModelReply, AttemptError> {
    let text = fault.refused_text.as_deref().filter(|_| request.may_call_tools());
    match text.map(|text| markup::calls_in_refused_text(text, request.tools)) {
        Some(calls) if !calls.is_empty() => Ok(ModelReply { calls, ..ModelReply::default() }),
        _ => Err(fault),
    }
}

fn silence(idle: Duration) -> AttemptError {
    let message = format!("The upstream sent nothing for {} s (FX_UPSTREAM_IDLE_SECONDS).", idle.as_secs());
    AttemptError::permanent(Failure::new(StatusCode::GATEWAY_TIMEOUT, message))
}
