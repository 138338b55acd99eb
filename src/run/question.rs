//! Records a run's question and answer, for a key with `insights`.

use std::time::Duration;

use tokio::task::JoinHandle;

use super::admission::Admitted;
use super::storage::Storage;
use crate::agent::{Event, Goal, Outcome, Plan, Summary};
use crate::store::Store;
use crate::store::questions::{ANSWERED, CitedSource, Details, FAILED, Question, UNANSWERED};
use crate::transcript::citations::{Evidence, Support};
use crate::transcript::{Content, Entry};
use crate::util::text;

const MAX_QUESTION_CHARS: usize = 8000;
const MAX_ANSWER_CHARS: usize = 32_000;
const MAX_SOURCES: usize = 30;

pub struct QuestionRecorder {
    store: Store,
    retention: Option<Duration>,
    asked_at: i64,
    question: String,
    answer: String,
    /// Where in `answer` the reply that is being written starts.
    reply_start: usize,
    evidence: Vec<Evidence>,
}

impl QuestionRecorder {
    pub fn for_run(storage: &Storage, Admitted { caller, .. }: &Admitted, plan: &Plan) -> Option<Box<Self>> {
        caller.key_settings().filter(|key| key.records_questions && plan.goal == Goal::Answer)?;
        let question = plan.transcript.iter().rev().find_map(|entry| match entry {
            Entry::User(content) => Some(Vec::from_iter(content.iter().filter_map(Content::typed_text)).join("\n\n")),
            _ => None,
        })?;
        Some(Box::new(Self {
            store: storage.store.clone()?,
            retention: storage.retention_for(caller),
            asked_at: jiff::Timestamp::now().as_millisecond(),
            question: text::clip(question.trim(), MAX_QUESTION_CHARS).to_owned(),
            answer: String::new(),
            reply_start: 0,
            evidence: Vec::new(),
        }))
    }

    pub fn observe(&mut self, event: &Event) {
        match event {
            Event::Text(more) if self.answer.len() < 4 * MAX_ANSWER_CHARS => self.answer.push_str(more),
            Event::ReplyEnded(ended) if ended.phase.is_aside() => self.answer.truncate(self.reply_start),
            Event::ReplyEnded(ended) => {
                self.reply_start = self.answer.len();
                self.evidence.extend(ended.evidence.iter().cloned());
            }
            Event::Judged(judged) => self.evidence.iter_mut().for_each(|found| found.revise(judged)),
            _ => {}
        }
    }

    /// Saves it in a task, since a run also ends by being dropped.
    pub fn save(self, admitted: &Admitted, Summary { outcome, usage, .. }: &Summary) -> Option<JoinHandle<()>> {
        let is_supported = self.evidence.iter().any(|found| found.verdict.support == Support::Supported);
        let (outcome, error) = match outcome {
            // The answer comes in a later run.
            Outcome::Deferred(_) => return None,
            // Otherwise nothing would bound what a public key can have stored.
            Outcome::Failed(failure) if failure.has_code(super::quota::SPENT) && failure.outage.is_none() => {
                return None;
            }
            Outcome::Failed(failure) => (FAILED, Some(text::one_line(&failure.message, 300))),
            Outcome::Cancelled => (FAILED, Some("It was stopped, or the visitor left.".into())),
            Outcome::Answered(_) => (if is_supported { ANSWERED } else { UNANSWERED }, None),
        };
        let question = Question {
            id: admitted.response_id.clone(),
            owner: admitted.caller.owner.clone(),
            base: admitted.base.clone(),
            asked_at: self.asked_at,
            outcome: outcome.into(),
            tokens: usage.total(),
            answer: text::clip(&self.answer, MAX_ANSWER_CHARS).to_owned(),
            details: Details {
                model: admitted.model_name.clone(),
                sources: sources(&self.evidence),
                question: self.question,
                error,
            },
            feedback: None,
        };
        let sender = admitted.sender.clone();
        Some(tokio::runtime::Handle::try_current().ok()?.spawn(async move {
            if let Err(error) = self.store.save_question(question, sender, self.retention).await {
                tracing::warn!("a question could not be recorded: {error}");
            }
        }))
    }
}

fn sources(evidence: &[Evidence]) -> Vec<CitedSource> {
    let mut sources = Vec::new();
    for Evidence { url, title, verdict, .. } in evidence {
        let source =
            CitedSource { url: url.clone(), title: text::one_line(title, 200), support: verdict.support.name().into() };
        if sources.len() < MAX_SOURCES && !sources.contains(&source) {
            sources.push(source);
        }
    }
    sources
}
