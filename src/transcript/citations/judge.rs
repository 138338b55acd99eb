//! A model that reads a claim beside its source. It sees what words cannot: a paraphrase, or a denial.

use async_trait::async_trait;

use super::support::{Checker, Finding, Grounds};
use super::{Citable, Evidence};
use crate::transcript::Usage;

#[async_trait]
pub trait Judge: Send + Sync {
    /// Whether it can read a whole passage. A small model does better with only the sentences that matter.
    fn reads_passages(&self) -> bool;

    /// It ends within a bounded time, with what it has by then.
    async fn judge(&self, cases: &[Case]) -> Findings;
}

#[derive(Clone)]
pub struct Case {
    /// What the source says.
    pub premise: String,
    /// The claim.
    pub hypothesis: String,
}

#[derive(Default)]
pub struct Findings {
    /// In the order of the cases. The last may be missing.
    pub each: Vec<Option<Finding>>,
    pub usage: Usage,
    /// Why some are missing, as a sentence.
    pub fault: Option<String>,
}

/// Citations that are put to the judge.
#[derive(Default)]
pub struct Hearing {
    pub cases: Vec<Case>,
    citations: Vec<(Evidence, Grounds)>,
}

impl Hearing {
    pub fn new(citable: &Citable, evidence: Vec<Evidence>, judge: &dyn Judge) -> Self {
        let (mut checker, mut hearing) = (Checker::new(&citable.sources, citable.question), Self::default());
        // A table or code is no statement.
        for found in evidence.into_iter().filter(|found| !found.is_block) {
            let is_heard = hearing.citations.iter().any(|(known, _)| known.is_same_claim(&found));
            if !is_heard && let Some((case, grounds)) = checker.case(&found.claim, found.number, judge.reads_passages())
            {
                hearing.cases.push(case);
                hearing.citations.push((found, grounds));
            }
        }
        hearing
    }

    /// The evidence that has a finding, with its new verdict.
    pub fn decide(self, findings: &[Option<Finding>]) -> Vec<Evidence> {
        let heard = self.citations.into_iter().zip(findings);
        heard
            .filter_map(|((evidence, grounds), finding)| {
                Some(Evidence { verdict: grounds.weigh((*finding)?), ..evidence })
            })
            .collect()
    }
}

/// Gives it a true claim and a false one, and says what it found.
pub async fn check_judge(judge: &dyn Judge) -> Result<String, String> {
    let case = |claim: &str| Case { premise: "The library is closed on Sundays.".into(), hypothesis: claim.into() };
    let Findings { each, fault, .. } =
        judge.judge(&["The library is not open on Sundays.", "The library is open every day."].map(case)).await;
    match (&each[..], fault) {
        (_, Some(fault)) => Err(fault),
        ([Some(right), Some(wrong)], _) if right.entailment > wrong.entailment => {
            Ok("it tells a true claim from a false one".into())
        }
        _ => Err("The judge cannot tell a simple true claim from a false one.".into()),
    }
}
