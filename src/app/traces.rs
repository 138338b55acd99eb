//! Starts the exporter of traces.

use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::config::{ConfigError, traces};
use crate::run::Traces;

/// Spans are sent in batches from a thread of their own, so a slow collector holds up no run.
pub fn start(settings: &traces::Settings) -> Result<Traces, ConfigError> {
    let protocol = if settings.is_json { Protocol::HttpJson } else { Protocol::HttpBinary };
    let exporter = SpanExporter::builder().with_http().with_protocol(protocol).build();
    let exporter = exporter.map_err(|error| ConfigError(format!("OTEL_EXPORTER_OTLP_ENDPOINT: {error}")))?;
    let resource =
        if settings.has_name { Resource::builder() } else { Resource::builder().with_service_name("fx-proxy") };
    let provider = SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build();
    Ok(Traces { provider, has_content: settings.has_content })
}
