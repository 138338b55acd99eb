//! A run as a trace, in OpenTelemetry's GenAI conventions. None of it runs unless traces are turned on.

mod content;
mod model;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Span, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_http::HeaderExtractor;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};

pub use self::model::TracedModel;
use crate::agent::{Event, Summary, ToolReport};
use crate::transcript::Usage;
use crate::util::failure::Failure;

const AGENT: &str = "fx-proxy";

#[derive(Clone)]
pub struct Traces {
    pub provider: SdkTracerProvider,
    /// Prompts, answers, and the arguments and results of tools go into spans.
    pub has_content: bool,
}

/// The caller's span, from its `traceparent` header.
#[derive(Clone, Default)]
pub struct TraceParent(Context);

impl TraceParent {
    pub fn of(headers: &http::HeaderMap) -> Self {
        Self(TraceContextPropagator::new().extract_with_context(&Context::new(), &HeaderExtractor(headers)))
    }
}

/// The span of one run. It ends when the last clone is dropped, if not before.
#[derive(Clone)]
pub struct RunSpan {
    tracer: Arc<SdkTracer>,
    context: Context,
    has_content: bool,
}

impl RunSpan {
    pub fn start(traces: &Traces, parent: &TraceParent, response_id: &str, model: &str) -> Self {
        let tracer = traces.provider.tracer(AGENT);
        let attributes = [
            KeyValue::new("gen_ai.operation.name", "invoke_agent"),
            KeyValue::new("gen_ai.agent.name", AGENT),
            KeyValue::new("gen_ai.request.model", model.to_owned()),
            KeyValue::new("gen_ai.response.id", response_id.to_owned()),
        ];
        let span = tracer
            .span_builder(format!("invoke_agent {AGENT}"))
            .with_kind(SpanKind::Server)
            .with_attributes(attributes);
        let context = parent.0.with_span(span.start_with_context(&tracer, &parent.0));
        Self { tracer: Arc::new(tracer), context, has_content: traces.has_content }
    }

    fn child(&self, name: String, kind: SpanKind, start: SystemTime, attributes: Vec<KeyValue>) -> impl Span + use<> {
        let span = self.tracer.span_builder(name).with_kind(kind).with_start_time(start).with_attributes(attributes);
        span.start_with_context(&*self.tracer, &self.context)
    }

    /// For a request that is refused before its loop starts.
    pub fn fail(&self, failure: &Failure) {
        self.context.span().set_attribute(error_type(failure));
        self.context.span().set_status(Status::error(""));
    }
}

/// Makes spans of a run's events.
pub struct EventTracer {
    run: RunSpan,
    /// Calls finish in the order in which they started.
    tool_starts: VecDeque<SystemTime>,
}

impl EventTracer {
    pub fn new(run: RunSpan, key_name: Option<&str>, base: Option<&str>) -> Self {
        let key = key_name.map(|name| KeyValue::new("fx.key", name.to_owned()));
        let base = base.map(|name| KeyValue::new("gen_ai.data_source.id", name.to_owned()));
        run.context.span().set_attributes(key.into_iter().chain(base));
        Self { run, tool_starts: VecDeque::new() }
    }

    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::ToolStarted(_) => self.tool_starts.push_back(SystemTime::now()),
            Event::ToolFinished(report) => self.tool_finished(report),
            Event::Finished(summary) => self.finished(summary),
            _ => {}
        }
    }

    fn tool_finished(&mut self, ToolReport { call, result, elapsed, error, .. }: &ToolReport) {
        let mut attributes = vec![
            KeyValue::new("gen_ai.operation.name", "execute_tool"),
            KeyValue::new("gen_ai.tool.name", call.name.clone()),
            KeyValue::new("gen_ai.tool.call.id", call.id.clone()),
        ];
        if self.run.has_content {
            attributes.push(content::attribute("gen_ai.tool.call.arguments", &call.arguments));
            attributes.push(content::attribute("gen_ai.tool.call.result", &result.render()));
        }
        let start = self.tool_starts.pop_front().unwrap_or_else(SystemTime::now);
        let mut span = self.run.child(format!("execute_tool {}", call.name), SpanKind::Internal, start, attributes);
        if error.is_some() {
            span.set_attribute(KeyValue::new("error.type", "tool_error"));
            span.set_status(Status::error(""));
        }
        span.end_with_timestamp(start + *elapsed);
    }

    fn finished(&self, Summary { outcome, usage, .. }: &Summary) {
        let span = self.run.context.span();
        span.set_attribute(KeyValue::new("fx.stop_reason", outcome.name()));
        span.set_attributes(usage_attributes(usage));
        outcome.failure().into_iter().for_each(|failure| self.run.fail(failure));
        span.end();
    }
}

/// An upstream's message can quote the prompt, so a span has only the code or the status.
fn error_type(failure: &Failure) -> KeyValue {
    KeyValue::new("error.type", failure.code.as_deref().unwrap_or(failure.status.as_str()).to_owned())
}

fn usage_attributes(usage: &Usage) -> [KeyValue; 3] {
    [
        ("gen_ai.usage.input_tokens", usage.input),
        ("gen_ai.usage.cache_read.input_tokens", usage.cached_input),
        ("gen_ai.usage.output_tokens", usage.output),
    ]
    .map(|(name, tokens)| KeyValue::new(name, i64::try_from(tokens).unwrap_or(i64::MAX)))
}
