//! The questions as CSV, which a spreadsheet and `fx-proxy eval` can both read.

use futures_util::{Stream, StreamExt, stream};

use super::summary::supporting_pages;
use crate::access;
use crate::store::questions::{Filter, Question, Window};
use crate::store::{self, Store};
use crate::util::sheet;

const COLUMNS: [&str; 10] =
    ["question", "pages", "words", "answer", "outcome", "rating", "comment", "time", "key", "id"];
const BATCH: usize = 200;

/// The newest come first.
pub fn export(store: Store, filter: Filter) -> impl Stream<Item = Result<String, store::Error>> {
    let window = Window { after: None, limit: BATCH, newest_first: true, has_answers: true };
    let batches = stream::try_unfold((store, filter, window), async |(store, filter, window)| {
        let questions = store.questions(&filter, &window).await?;
        let Some(last) = questions.last() else { return Ok(None) };
        let window = Window { after: Some((last.asked_at, last.id.clone())), ..window };
        Ok(Some((questions.iter().map(row).collect(), (store, filter, window))))
    });
    // Excel takes a file for UTF-8 only if it starts with this mark.
    stream::iter([Ok(format!("\u{feff}{}", sheet::row(COLUMNS)))]).chain(batches)
}

fn row(question: &Question) -> String {
    let Question { id, owner, outcome, details, answer, feedback, .. } = question;
    let pages = Vec::from_iter(supporting_pages(details).into_keys()).join(" | ");
    let (rating, comment) =
        feedback.as_ref().map(|given| (given.rating.as_str(), given.comment.as_deref())).unwrap_or_default();
    let time = format!("{:.0}", jiff::Timestamp::from_millisecond(question.asked_at).unwrap_or_default());
    let key = access::key_name_of(owner);
    sheet::row([&details.question, &pages, "", answer, outcome, rating, comment.unwrap_or_default(), &time, key, id])
}
