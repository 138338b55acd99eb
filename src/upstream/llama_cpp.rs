//! llama.cpp silently drops a request's tools if the model's chat template has no place for them.

use http::Method;

use super::connection::Connection;

pub async fn template_lacks_tools(connection: &Connection) -> bool {
    let Ok(request) = connection.native_request(Method::GET, "props") else { return false };
    let properties = connection.metadata(request, None).await.unwrap_or_default();
    properties["chat_template_caps"]["supports_tools"] == false
}
