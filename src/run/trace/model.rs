//! A model whose every reply is a span.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use opentelemetry::trace::{Span, SpanKind, Status};
use opentelemetry::{Array, KeyValue, Value};

use super::{RunSpan, content, error_type, usage_attributes};
use crate::transcript::Usage;
use crate::upstream::{Delta, DeltaSink, Finish, Model, ModelInput, ModelReply, UpstreamModel};
use crate::util::failure::Failure;

pub struct TracedModel {
    model: Arc<dyn Model>,
    name: String,
    attributes: Vec<KeyValue>,
    run: RunSpan,
}

impl TracedModel {
    /// `wrap` makes the model that is asked.
    pub fn new(target: UpstreamModel, wrap: impl FnOnce(UpstreamModel) -> Arc<dyn Model>, run: RunSpan) -> Self {
        let upstream = target.upstream.settings();
        let host = upstream.base_url.host_str().unwrap_or_default();
        let attributes = vec![
            KeyValue::new("gen_ai.operation.name", "chat"),
            KeyValue::new("gen_ai.provider.name", upstream.name.as_deref().unwrap_or(host).to_owned()),
            KeyValue::new("gen_ai.request.model", target.name.clone()),
            KeyValue::new("server.address", host.to_owned()),
        ];
        Self { name: format!("chat {}", target.name), model: wrap(target), attributes, run }
    }
}

#[async_trait]
impl Model for TracedModel {
    async fn reply(&self, request: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<ModelReply, Failure> {
        let mut span = self.run.child(self.name.clone(), SpanKind::Client, SystemTime::now(), self.attributes.clone());
        let has_content = self.run.has_content && span.is_recording();
        if has_content {
            span.set_attributes(content::input(request));
        }
        let (mut usage, mut text) = (Usage::default(), String::new());
        let mut watching = |delta: Delta| {
            match delta {
                Delta::Usage(more) => usage += more,
                Delta::Text(more) if has_content => text.push_str(more),
                _ => {}
            }
            sink(delta);
        };
        let reply = self.model.reply(request, &mut watching).await;
        span.set_attributes(usage_attributes(&usage));
        match &reply {
            Ok(reply) => {
                let reason = finish_reason(reply);
                span.set_attribute(KeyValue::new(
                    "gen_ai.response.finish_reasons",
                    Value::Array(Array::String(vec![reason.into()])),
                ));
                span.set_attributes(has_content.then(|| content::output(&text, &reply.calls, reason)));
            }
            Err(failure) => {
                span.set_attribute(error_type(failure));
                span.set_status(Status::error(""));
            }
        }
        reply
    }

    async fn context_window(&self) -> Option<u64> {
        self.model.context_window().await
    }

    async fn count_tokens(&self, request: &ModelInput<'_>) -> Result<Option<u64>, Failure> {
        self.model.count_tokens(request).await
    }

    fn keeps_failing(&self) -> bool {
        self.model.keeps_failing()
    }
}

fn finish_reason(reply: &ModelReply) -> &'static str {
    match reply.finish {
        Finish::Length => "length",
        Finish::Filtered => "content_filter",
        _ if reply.calls.is_empty() => "stop",
        _ => "tool_call",
    }
}
