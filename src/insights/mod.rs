//! What an admin can learn from the database: what visitors asked, and who spent what.

mod export;
mod likeness;
mod summary;
mod usage;

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::export::export;
pub use self::summary::{Summary, summarise};
pub use self::usage::{UsageRow, usage};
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
    let questions = store.questions(filter, &window).await?.into_iter().map(QuestionObject::from).collect();
    Ok(PageOf::of(questions, paging.limit, |question| &question.id))
}
