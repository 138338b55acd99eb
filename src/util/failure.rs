//! The error of a request: an HTTP status, a message, and what a client needs to react to it.

use std::time::Duration;

use http::StatusCode;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub status: StatusCode,
    pub message: String,
    /// A word for programs to match on.
    pub code: Option<String>,
    /// The request field at fault.
    pub param: Option<String>,
    pub retry_after: Option<Duration>,
    /// We have tried all that could help, so a client should not send the request again.
    pub do_not_retry: bool,
    /// Set if the model cannot answer now, whatever it is asked. Another model may.
    pub outage: Option<Outage>,
    /// The message has words of the upstream's or the model's. They may hold a prompt, and must not be logged.
    pub quotes_upstream: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outage {
    Down,
    /// A rate limit or a spent quota at the upstream.
    OverLimit,
}

pub const CONTEXT_FULL: &str = "context_length_exceeded";
/// The model, or its server, takes no tools.
pub const NO_TOOLS: &str = "tools_not_supported";

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            code: None,
            param: None,
            retry_after: None,
            do_not_retry: false,
            outage: None,
            quotes_upstream: false,
        }
    }

    pub fn invalid(param: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message).param(param)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, message).code("request_too_large")
    }

    pub fn bad_gateway(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    /// `size` completes the sentence "The input …".
    pub fn context_full(size: impl std::fmt::Display, window: u64) -> Self {
        let message = format!(
            "The input {size}, and so exceeds the context window of {window} tokens. Send less, or give the model a larger window. \
Only old turns and tool outputs can give way, and only with \"truncation\": \"auto\"."
        );
        Self::invalid("input", message).code(CONTEXT_FULL)
    }

    pub fn code(self, code: &str) -> Self {
        Self { code: Some(code.to_owned()), ..self }
    }

    pub fn param(self, param: impl Into<String>) -> Self {
        Self { param: Some(param.into()), ..self }
    }

    pub fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after: Some(wait), ..self }
    }

    pub fn do_not_retry(self) -> Self {
        Self { do_not_retry: true, ..self }
    }

    pub fn quoting_upstream(self) -> Self {
        Self { quotes_upstream: true, ..self }
    }

    /// What a log may say of it.
    pub fn cause_for_log(&self) -> String {
        match self.quotes_upstream {
            true => {
                "The upstream refused it, or gave a bad reply. Its words can quote a prompt, and are not logged.".into()
            }
            false => super::text::one_line(&self.message, 300),
        }
    }

    /// A load balancer takes 503 to mean that nothing was done, and sends the request to another replica.
    pub fn after_work(self) -> Self {
        let status = if self.status == StatusCode::SERVICE_UNAVAILABLE { StatusCode::BAD_GATEWAY } else { self.status };
        Self { status, ..self }
    }

    pub fn after_side_effects(self) -> Self {
        let message = format!("{} Tools were called before this failure, and may have had effects.", self.message);
        Self { message, retry_after: None, do_not_retry: true, ..self.after_work() }
    }

    /// Whether a server objected to what it was sent, and so may take other input.
    pub fn refuses_input(&self) -> bool {
        matches!(self.status.as_u16(), 400 | 413 | 422)
    }

    pub fn has_code(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }
}
