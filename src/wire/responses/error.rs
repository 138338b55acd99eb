//! Failures in OpenAI's shapes.

use serde_json::{Value, json};

use crate::util::failure::Failure;

pub fn envelope(failure: &Failure) -> Value {
    let kind = match failure.status.as_u16() {
        _ if failure.has_code("insufficient_quota") => "insufficient_quota",
        401 => "authentication_error",
        403 => "permission_error",
        429 => "rate_limit_error",
        400..500 => "invalid_request_error",
        _ => "server_error",
    };
    json!({"error": {"message": failure.message, "type": kind, "param": failure.param, "code": failure.code}})
}

/// A Response's `error`, whose codes are a closed list. Codex runs a `server_error` again, and
/// not an `invalid_prompt`.
pub(super) fn in_response(failure: &Failure) -> Value {
    let code = match failure.status.as_u16() {
        429 => "rate_limit_exceeded",
        408 | 500.. => "server_error",
        _ => "invalid_prompt",
    };
    json!({"code": code, "message": failure.message})
}

/// The fields of an `error` event: flat for OpenAI's clients, nested for those of Open Responses.
pub(super) fn event(failure: &Failure) -> Value {
    let code = failure.code.clone().map_or_else(|| in_response(failure)["code"].take(), Value::from);
    let mut nested = envelope(failure)["error"].take();
    nested["code"] = code.clone();
    json!({"code": code, "message": failure.message, "param": failure.param, "error": nested})
}
