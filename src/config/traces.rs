//! Whether to send traces. OpenTelemetry's SDK reads the rest of the `OTEL_*` variables itself.

use std::collections::HashMap;

use super::ConfigError;

#[derive(Clone, Debug)]
pub struct Settings {
    pub is_json: bool,
    pub has_content: bool,
    /// The operator has named the service.
    pub has_name: bool,
}

pub fn read(variables: &HashMap<String, String>) -> Result<Option<Settings>, ConfigError> {
    let get = |name: &str| variables.get(name).map(|value| value.to_ascii_lowercase());
    let of_exporter =
        |name| get(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or(get(&format!("OTEL_EXPORTER_OTLP_{name}")));
    let is_wanted = match get("OTEL_TRACES_EXPORTER").as_deref() {
        _ if get("OTEL_SDK_DISABLED").is_some_and(|value| value == "true") => false,
        None => of_exporter("ENDPOINT").is_some(),
        Some("otlp") => true,
        Some("none") => false,
        Some(_) => return Err(ConfigError("OTEL_TRACES_EXPORTER: expected otlp or none".into())),
    };
    let is_json = match of_exporter("PROTOCOL").as_deref() {
        _ if !is_wanted => return Ok(None),
        None | Some("http/protobuf") => false,
        Some("http/json") => true,
        Some(_) => {
            let why = "expected http/protobuf or http/json. A collector takes those on port 4318";
            return Err(ConfigError(format!("OTEL_EXPORTER_OTLP_PROTOCOL: {why}")));
        }
    };
    let content = get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
    Ok(Some(Settings {
        is_json,
        has_content: matches!(content.as_deref(), Some("true" | "span_only" | "span_and_event")),
        has_name: get("OTEL_SERVICE_NAME").is_some()
            || get("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name=")),
    }))
}
