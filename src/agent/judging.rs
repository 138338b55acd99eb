//! The end of a run: the judge looks at the citations that have been checked by their words.

use super::Event;
use super::state::AgentLoop;
use crate::transcript::citations::{Evidence, Hearing};

/// So that an endless answer costs no endless judging.
const MAX_CITATIONS: usize = 64;

impl AgentLoop {
    pub(super) fn keep_for_judge(&mut self, evidence: &[Evidence]) {
        if self.plan.judge.is_some() {
            // Those of the latest reply come first, as it is the answer.
            self.to_judge.splice(0..0, evidence.iter().take(MAX_CITATIONS).cloned());
            self.to_judge.truncate(MAX_CITATIONS);
        }
    }

    pub(super) async fn judge_citations(&mut self) {
        let Some(judge) = self.plan.judge.clone() else { return };
        let evidence = std::mem::take(&mut self.to_judge);
        let hearing = Hearing::new(&self.citable(), evidence, &*judge);
        let findings = judge.judge(&hearing.cases).await;
        self.emitter.outbox().usage += findings.usage;
        self.emitter.emit(Event::Judged(hearing.decide(&findings.each)));
    }
}
