//! A caller's opinion of a response.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::field::Field;
use crate::store::questions::Feedback;
use crate::util::failure::Failure;

const MAX_COMMENT_CHARS: usize = 2000;

#[derive(Serialize, JsonSchema)]
pub struct FeedbackObject {
    /// The response's id.
    id: String,
    object: &'static str,
    #[serde(flatten)]
    pub feedback: Feedback,
}

impl FeedbackObject {
    pub fn parse(id: &str, body: &Value) -> Result<Self, Failure> {
        let body = Field::root(body);
        let rating = body.word("rating", &["up", "down"])?.ok_or_else(|| body.missing("rating"))?;
        let comment = body.text("comment")?.map(str::trim).filter(|comment| !comment.is_empty());
        if comment.is_some_and(|comment| comment.chars().count() > MAX_COMMENT_CHARS) {
            return Err(Failure::invalid("comment", format!("'comment' can have {MAX_COMMENT_CHARS} characters.")));
        }
        let feedback = Feedback { rating: rating.into(), comment: comment.map(str::to_owned) };
        Ok(Self { id: id.to_owned(), object: "response.feedback", feedback })
    }
}
