//! A failure in the shape of OpenAI's errors.

use schemars::JsonSchema;
use serde::Serialize;

use crate::util::failure::Failure;

#[derive(Serialize, JsonSchema)]
pub struct ErrorBody {
    pub(super) error: ErrorDetail,
}

#[derive(Serialize, JsonSchema)]
pub struct ErrorDetail {
    message: String,
    #[serde(rename = "type")]
    kind: &'static str,
    param: Option<String>,
    pub(super) code: Option<String>,
}

impl From<&Failure> for ErrorBody {
    fn from(failure: &Failure) -> Self {
        let kind = match failure.status.as_u16() {
            _ if failure.has_code("insufficient_quota") => "insufficient_quota",
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            400..500 => "invalid_request_error",
            _ => "server_error",
        };
        let Failure { message, param, code, .. } = failure.clone();
        Self { error: ErrorDetail { message, kind, param, code } }
    }
}
