//! `usage`, and our own `fx` field.

use serde::Serialize;
use serde_json::{Value, json};

use crate::agent::{Summary, ToolReport, Truncation};
use crate::transcript::citations::{Evidence, Origin};
use crate::transcript::{Extent, Usage};

#[derive(Default, Serialize)]
pub struct Facts {
    stop_reason: Option<&'static str>,
    strategy: Option<&'static str>,
    model_requests: u32,
    tool_calls: u64,
    agent: &'static str,
    runtime: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    truncation: Option<Truncation>,
    tools: Vec<ToolFact>,
    citations: Vec<Value>,
}

#[derive(Serialize)]
struct ToolFact {
    tool: String,
    provider: Option<&'static str>,
    ms: u64,
    cached: bool,
    error: Option<String>,
}

pub const AGENT: &str = "fx";
pub const RUNTIME: &str = "native";

impl Facts {
    pub fn new() -> Self {
        Self { agent: AGENT, runtime: RUNTIME, ..Self::default() }
    }

    pub fn add_tool(&mut self, report: &ToolReport) {
        self.tools.push(ToolFact {
            tool: report.call.name.clone(),
            provider: report.provider,
            ms: report.elapsed.as_millis() as u64,
            cached: report.cached,
            error: report.error.clone(),
        });
    }

    /// `item_id` is that of the message that the spans count in.
    pub fn add_citations(&mut self, evidence: Vec<Evidence>, item_id: Option<&str>) {
        self.citations.extend(evidence.into_iter().map(|evidence| {
            json!({
                "url": evidence.url,
                "item_id": item_id,
                "start_index": evidence.span.start,
                "end_index": evidence.span.end,
                "origin": if evidence.origin == Origin::Matched { "matched" } else { "model" },
                "claim": evidence.claim,
                "support": evidence.verdict.support.name(),
                "checked_by": "words",
                "quote": evidence.verdict.quote,
                "source": if evidence.verdict.extent == Extent::Page { "page" } else { "snippet" },
                "unmatched_numbers": evidence.verdict.unmatched_numbers,
            })
        }));
    }

    pub fn conclude(&mut self, summary: &Summary) {
        (self.stop_reason, self.cost) = (Some(summary.outcome.name()), summary.usage.cost);
        self.truncation = Some(summary.truncation.clone()).filter(|cut| *cut != Truncation::default());
        self.strategy = Some(summary.strategy.name());
        (self.model_requests, self.tool_calls) = (summary.model_requests, summary.tool_calls);
    }
}

pub fn usage(usage: &Usage) -> Value {
    json!({
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cached_input, "cache_write_tokens": usage.cache_write},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.total(),
    })
}
