//! OpenTelemetry traces, as a collector gets them.

use crate::support::*;
use crate::{assert_has, assert_lacks};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";
const PARENT: &str = "b7ad6b7169203331";

/// The spans of one run, in the order in which they ended.
async fn spans_of(script: Vec<Step>, more: &[(&str, &str)]) -> Vec<Value> {
    let mock = MockServer::start().await;
    mock.script(script);
    let collector = mock.serve("/traces", Page::json(json!({})));
    let settings = [
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &*collector),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_BSP_SCHEDULE_DELAY", "20"),
    ];
    let mut proxy = Proxy::start(&mock, &[&settings, more].concat()).await;
    proxy.headers.push(("traceparent", format!("00-{TRACE}-{PARENT}-01")));
    proxy.create(json!({"input": "When is high water at Kerrera?"})).await;
    eventually(async || json!(mock.bodies_to("/traces")).to_string().contains("invoke_agent")).await;
    let batches = mock.bodies_to("/traces");
    batches.iter().flat_map(|batch| as_list(&batch["resourceSpans"][0]["scopeSpans"][0]["spans"])).cloned().collect()
}

fn attribute(span: &Value, name: &str) -> String {
    as_list(&span["attributes"])
        .iter()
        .find(|pair| pair["key"] == name)
        .map(|pair| pair["value"].to_string())
        .unwrap_or_default()
}

#[tokio::test]
async fn a_run_joins_its_callers_trace_without_its_text() {
    let spans = spans_of(vec![search("Kerrera"), say("Kerrera, at six [S1].")], &[]).await;
    assert_eq!(
        pluck(&spans, "/name"),
        ["chat scripted", "execute_tool web_search", "chat scripted", "invoke_agent fx-proxy"]
    );
    let run = spans[3]["spanId"].as_str().unwrap();
    assert_eq!(pluck(&spans, "/parentSpanId"), [run, run, run, PARENT]);
    assert_eq!(pluck(&spans, "/traceId"), [TRACE; 4]);
    assert_has!(attribute(&spans[0], "gen_ai.usage.input_tokens"), "100");
    assert_has!(attribute(&spans[3], "gen_ai.usage.input_tokens"), "200");
    assert_lacks!(json!(spans), "Kerrera", KEY);
}

#[tokio::test]
async fn text_is_in_spans_only_if_it_is_asked_for() {
    let spans = spans_of(
        vec![search("tides"), say("At six.")],
        &[("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")],
    )
    .await;
    assert_has!(attribute(&spans[0], "gen_ai.input.messages"), "Kerrera");
    assert_has!(attribute(&spans[1], "gen_ai.tool.call.result"), "tide table");
    assert_has!(attribute(&spans[2], "gen_ai.output.messages"), "At six.");
}

#[tokio::test]
async fn a_failure_marks_its_spans_without_the_upstreams_words() {
    let spans = spans_of(vec![http_error(400, "Bad prompt: Kerrera")], &[]).await;
    assert_eq!(pluck(&spans, "/status/code"), [2, 2]);
    assert_lacks!(json!(spans), "Kerrera");
}

#[tokio::test]
async fn a_protocol_that_is_not_spoken_stops_the_start() {
    let settings = [("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1"), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")];
    assert_has!(
        run_command(&MockServer::start().await, &settings, &["serve"]).await.stderr,
        "OTEL_EXPORTER_OTLP_PROTOCOL",
        "4318"
    );
}
