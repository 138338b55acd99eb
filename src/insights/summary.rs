//! The figures of the owner's page.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Serialize;

use super::likeness;
use crate::store::Store;
use crate::store::questions::{ANSWERED, DayCount, Details, Filter, Question, UNANSWERED, Window};
use crate::util::failure::Failure;
use crate::util::isolate::Workers;
use crate::util::{dates, text};

/// The groups and the pages come from so many of the latest questions. The days count all.
const MAX_READ: usize = 10_000;
const BATCH: usize = 500;
const MAX_ROWS: usize = 50;
const MAX_WORDINGS: usize = 10;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "InsightsSummary")]
pub struct Summary {
    object: &'static str,
    /// The days that had a question, by UTC.
    days: Vec<Day>,
    unanswered: Vec<Group>,
    cited_pages: Vec<CitedPage>,
    /// The last two cover only the latest questions, as there are too many.
    is_partial: bool,
}

#[derive(Default, Serialize, JsonSchema)]
struct Day {
    day: String,
    answered: i64,
    unanswered: i64,
    failed: i64,
    tokens: i64,
}

#[derive(Serialize, JsonSchema)]
struct Group {
    count: usize,
    /// Some of its wordings, the latest first.
    questions: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct CitedPage {
    url: String,
    title: String,
    /// The answers that it supported.
    count: usize,
}

pub async fn summarise(store: &Store, filter: &Filter, workers: &Workers) -> Result<Summary, Failure> {
    let mut window = Window { after: None, limit: BATCH, newest_first: true, has_answers: false };
    let (mut unanswered, mut pages, mut read) = (Vec::new(), HashMap::new(), 0);
    while read < MAX_READ {
        let questions = store.questions(filter, &window).await?;
        let Some(last) = questions.last() else { break };
        (window.after, read) = (Some((last.asked_at, last.id.clone())), read + questions.len());
        for Question { outcome, details, .. } in &questions {
            unanswered.extend((outcome == UNANSWERED).then(|| text::one_line(&details.question, 300)));
            for (url, title) in supporting_pages(details) {
                pages
                    .entry(url.to_owned())
                    .or_insert(CitedPage { url: url.into(), title: title.into(), count: 0 })
                    .count += 1;
            }
        }
    }
    let mut cited_pages = Vec::from_iter(pages.into_values());
    cited_pages.sort_by(|a, b| b.count.cmp(&a.count).then(a.url.cmp(&b.url)));
    cited_pages.truncate(MAX_ROWS);
    let grouped = workers.in_thread(move || groups(&unanswered)).await;
    Ok(Summary {
        object: "insights.summary",
        days: days(store.count_questions(filter).await?),
        unanswered: grouped.map_err(|error| Failure::internal(error.to_string()))?,
        cited_pages,
        is_partial: read >= MAX_READ,
    })
}

/// Their titles, by their URLs with no section.
pub fn supporting_pages(details: &Details) -> BTreeMap<&str, &str> {
    let supporting = details.sources.iter().filter(|source| source.support == "supported");
    supporting.map(|source| (source.url.split('#').next().unwrap_or_default(), source.title.as_str())).collect()
}

fn days(counts: Vec<DayCount>) -> Vec<Day> {
    let mut days = BTreeMap::new();
    for DayCount { day, outcome, questions, tokens } in counts {
        let sums = days.entry(day).or_insert_with(|| Day { day: dates::of_day(day), ..Day::default() });
        sums.tokens += tokens;
        match outcome.as_str() {
            ANSWERED => sums.answered += questions,
            UNANSWERED => sums.unanswered += questions,
            _ => sums.failed += questions,
        }
    }
    days.into_values().collect()
}

fn groups(questions: &[String]) -> Vec<Group> {
    let describe = |members: Vec<usize>| {
        let mut seen = std::collections::HashSet::new();
        let wordings = members.iter().map(|at| &questions[*at]).filter(|question| seen.insert(question.to_lowercase()));
        Group { count: members.len(), questions: wordings.take(MAX_WORDINGS).cloned().collect() }
    };
    likeness::group(&Vec::from_iter(questions.iter().map(String::as_str)))
        .into_iter()
        .take(MAX_ROWS)
        .map(describe)
        .collect()
}
