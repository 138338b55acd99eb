//! A model for natural language inference, behind the `/predict` of Text Embeddings Inference.

use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use crate::net::Net;
use crate::transcript::citations::{Case, Finding, Findings, Judge};
use crate::upstream::endpoint::{Endpoint, EndpointSettings};
use crate::util::breaker::Breaker;
use crate::util::failure::Failure;

const SERVICE: &str = "The judge";
/// Few enough that a model on a CPU gets through the first claims of a long answer in time.
const BATCH: usize = 8;

pub struct Classifier {
    endpoint: Endpoint,
    patience: Duration,
    breaker: Breaker,
}

#[derive(Deserialize)]
struct Label {
    label: String,
    score: f32,
}

impl Classifier {
    pub fn new(settings: EndpointSettings, patience: Duration, net: &Net) -> Self {
        Self { endpoint: Endpoint::new(SERVICE, settings, net), patience, breaker: Breaker::new(SERVICE) }
    }
}

#[async_trait]
impl Judge for Classifier {
    fn reads_passages(&self) -> bool {
        false
    }

    async fn judge(&self, cases: &[Case]) -> Findings {
        let (deadline, mut findings) = (Instant::now() + self.patience, Findings::default());
        for batch in cases.chunks(BATCH) {
            let classifying = classify(self.endpoint.clone(), batch.to_vec());
            match self.breaker.call(deadline - Instant::now(), classifying).await {
                Some(found) => findings.each.extend(found.into_iter().map(Some)),
                None => return Findings { fault: self.breaker.fault(), ..findings },
            }
        }
        findings
    }
}

async fn classify(endpoint: Endpoint, cases: Vec<Case>) -> Result<Vec<Finding>, Failure> {
    let pairs: Vec<_> = cases.iter().map(|case| [&case.premise, &case.hypothesis]).collect();
    let rows: Vec<Vec<Label>> = endpoint.post(&json!({"inputs": pairs, "truncate": true})).await?;
    let rows = endpoint.in_order(rows.into_iter().enumerate().collect(), cases.len())?;
    let findings: Option<_> = rows.iter().map(|labels| finding(labels)).collect();
    findings.ok_or_else(|| endpoint.nonsense("has no score from 0 to 1 for the label entailment"))
}

/// A model with only two labels cannot tell a contradiction from silence.
fn finding(labels: &[Label]) -> Option<Finding> {
    let score = |name: &str| labels.iter().find(|each| each.label.eq_ignore_ascii_case(name)).map(|each| each.score);
    let found = Finding { entailment: score("entailment")?, contradiction: score("contradiction").unwrap_or(0.0) };
    labels.iter().all(|each| (0.0..=1.0).contains(&each.score)).then_some(found)
}
