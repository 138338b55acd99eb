//! Why an MCP server could not be used, in words. `rmcp`'s own messages often show its types.

use std::error::Error;

use rmcp::service::ClientInitializeError as StartError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::{ErrorData, ServiceError};

use crate::net;
use crate::util::text;

const NOT_MCP: &str = "its reply is not what MCP's streamable HTTP asks for, so check its URL";
const HUNG_UP: &str = "it closed the connection before it had answered";

pub fn in_words(error: &(dyn Error + 'static)) -> String {
    if let Some(error) = error.downcast_ref() {
        return match error {
            StartError::TransportError { error, .. } => in_words(&*error.error),
            StartError::JsonRpcError(error) => refusal(error),
            StartError::ConnectionClosed(_) | StartError::Cancelled => HUNG_UP.into(),
            StartError::NoCompatibleProtocolVersion { .. } => "it speaks no version of MCP that fx-proxy does".into(),
            _ => NOT_MCP.into(),
        };
    }
    if let Some(error) = error.downcast_ref() {
        return match error {
            ServiceError::TransportSend(error) => in_words(&*error.error),
            ServiceError::McpError(error) => refusal(error),
            ServiceError::TransportClosed => HUNG_UP.into(),
            ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. } => NOT_MCP.into(),
            other => other.to_string(),
        };
    }
    match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) if error.is_decode() => NOT_MCP.into(),
        Some(StreamableHttpError::Client(error)) => {
            net::tls_fault(error).map_or_else(|| text::root_cause(error), Into::into)
        }
        Some(StreamableHttpError::AuthRequired(_)) => "it answered 401, so check its token".into(),
        Some(StreamableHttpError::InsufficientScope(_)) => "it answered 403, so check what its token allows".into(),
        Some(
            StreamableHttpError::UnexpectedContentType(_)
            | StreamableHttpError::Deserialize(_)
            | StreamableHttpError::Sse(_),
        ) => NOT_MCP.into(),
        Some(StreamableHttpError::UnexpectedServerResponse(said)) => {
            said.strip_prefix("HTTP ").map_or_else(|| NOT_MCP.into(), |status| format!("it answered {status}"))
        }
        _ => text::root_cause(error),
    }
}

fn refusal(error: &ErrorData) -> String {
    format!("it answered with the error {}: {}", error.code.0, error.message)
}
