//! What an admin can learn from the recorded questions: a list, a summary and an export.

mod export;
mod likeness;
mod summary;

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::export::export;
pub use self::summary::{Summary, summarise};
use crate::access;
use crate::store::Store;
use crate::store::questions::{ANSWERED, Details, FAILED, Feedback, Filter, Question, UNANSWERED, Window};
use crate::util::failure::Failure;
use crate::util::text;
use crate::wire::stores::shapes::PageOf;
use crate::wire::{Paging, QueryFields};

#[derive(Serialize, JsonSchema)]
pub struct QuestionObject {
    /// The response's id.
    id: String,
    object: &'static str,
    created_at: i64,
    key: String,
    kb: Option<String>,
    #[serde(flatten)]
    details: Details,
    answer: String,
    /// `answered`, `unanswered` or `failed`.
    outcome: String,
    tokens: u64,
    feedback: Option<Feedback>,
}

impl From<Question> for QuestionObject {
    fn from(Question { id, owner, base, asked_at, outcome, tokens, details, answer, feedback }: Question) -> Self {
        let key = access::key_name_of(&owner).into();
        Self {
            id,
            object: "question",
            created_at: asked_at / 1000,
            key,
            kb: base,
            details,
            answer,
            outcome,
            tokens,
            feedback,
        }
    }
}

pub fn filter(query: &HashMap<String, String>) -> Result<Filter, Failure> {
    let query = QueryFields(query);
    Ok(Filter {
        owner: query.name("key")?.map(access::owner_of).unwrap_or_default(),
        base: query.name("kb")?.unwrap_or_default().into(),
        outcome: query.word("outcome", &[ANSWERED, UNANSWERED, FAILED])?.unwrap_or_default().into(),
        rating: query.word("rating", &["up", "down"])?.unwrap_or_default().into(),
        times: query.period()?,
    })
}

pub async fn list(store: &Store, filter: &Filter, paging: Paging) -> Result<PageOf<QuestionObject>, Failure> {
    let mut window =
        Window { after: None, limit: paging.limit + 1, newest_first: paging.newest_first, has_answers: true };
    if let Some(id) = paging.after.map(|id| text::one_line(&id, 100)) {
        let unknown = || Failure::invalid("after", format!("The list has no question '{id}'."));
        window.after = Some((store.time_of_question(&id).await?.ok_or_else(unknown)?, id));
    }
    let mut questions = store.questions(filter, &window).await?;
    let has_more = questions.len() > paging.limit;
    questions.truncate(paging.limit);
    let [first_id, last_id] = [questions.first(), questions.last()].map(|question| Some(question?.id.clone()));
    Ok(PageOf { first_id, last_id, has_more, data: questions.into_iter().map(Into::into).collect() })
}
