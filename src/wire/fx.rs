//! The `fx` field, which we add to the answers of both APIs: how the run went, and the verdicts on its citations.

use schemars::JsonSchema;
use serde::Serialize;

use crate::agent::{Fallback, Summary, ToolReport, Truncation};
use crate::transcript::Extent;
use crate::transcript::citations::{Evidence, Origin};

pub const AGENT: &str = "fx";
pub const RUNTIME: &str = "native";

#[derive(Default, Serialize, JsonSchema)]
pub struct FxField {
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fallbacks: Vec<Fallback>,
    tools: Vec<FxTool>,
    citations: Vec<FxCitation>,
}

#[derive(Serialize, JsonSchema)]
struct FxTool {
    tool: String,
    provider: Option<&'static str>,
    ms: u64,
    cached: bool,
    error: Option<String>,
}

// It keeps its evidence, as a judge may still change the verdict.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(into = "CitationFields")]
#[schemars(with = "CitationFields")]
struct FxCitation {
    evidence: Evidence,
    item_id: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct CitationFields {
    url: String,
    title: String,
    headings: Vec<String>,
    #[serde(flatten)]
    file: Option<CitedFile>,
    item_id: Option<String>,
    start_index: usize,
    end_index: usize,
    origin: &'static str,
    claim: String,
    support: &'static str,
    checked_by: &'static str,
    quote: Option<String>,
    source: &'static str,
    unmatched_numbers: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct CitedFile {
    file_id: String,
    filename: String,
    page: Option<u32>,
}

impl From<FxCitation> for CitationFields {
    fn from(
        FxCitation { evidence: Evidence { url, title, headings, file, span, origin, claim, verdict, .. }, item_id }: FxCitation,
    ) -> Self {
        Self {
            url,
            title,
            headings,
            file: file.map(|file| CitedFile { file_id: file.id.clone(), filename: file.name.clone(), page: file.page }),
            item_id,
            start_index: span.start,
            end_index: span.end,
            origin: if origin == Origin::Matched { "matched" } else { "model" },
            claim,
            support: verdict.support.name(),
            checked_by: if verdict.is_judged { "judge" } else { "words" },
            quote: verdict.quote,
            source: if verdict.extent == Extent::Page { "page" } else { "snippet" },
            unmatched_numbers: verdict.unmatched_numbers,
        }
    }
}

impl FxField {
    pub fn new() -> Self {
        Self { agent: AGENT, runtime: RUNTIME, ..Self::default() }
    }

    pub fn add_tool(&mut self, report: &ToolReport) {
        self.tools.push(FxTool {
            tool: report.call.name.clone(),
            provider: report.provider,
            ms: report.elapsed.as_millis() as u64,
            cached: report.cached,
            error: report.error.clone(),
        });
    }

    /// `item_id` names the message that the spans are in.
    pub fn add_citations(&mut self, evidence: Vec<Evidence>, item_id: Option<&str>) {
        self.citations
            .extend(evidence.into_iter().map(|evidence| FxCitation { evidence, item_id: item_id.map(str::to_owned) }));
    }

    pub fn revise_citations(&mut self, judged: &[Evidence]) {
        self.citations.iter_mut().for_each(|citation| citation.evidence.revise(judged));
    }

    pub fn set_summary(&mut self, summary: &Summary) {
        (self.stop_reason, self.cost) = (Some(summary.outcome.name()), summary.usage.cost);
        self.truncation = Some(summary.truncation.clone()).filter(|cut| *cut != Truncation::default());
        self.strategy = Some(summary.strategy.name());
        (self.model_requests, self.tool_calls) = (summary.model_requests, summary.tool_calls);
    }
}
