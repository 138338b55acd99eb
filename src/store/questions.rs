//! The questions that keys with `insights` were asked, and feedback on answers.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::AssertSqlSafe;

use super::commit::Statement;
use super::{Result, Store, USUAL_RETENTION, after, now};
use crate::util::json;

pub const ANSWERED: &str = "answered";
pub const UNANSWERED: &str = "unanswered";
pub const FAILED: &str = "failed";

pub struct Question {
    pub id: String,
    pub owner: String,
    pub base: Option<String>,
    pub asked_at: i64,
    pub outcome: String,
    pub tokens: u64,
    pub details: Details,
    pub answer: String,
    pub feedback: Option<Feedback>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Details {
    pub question: String,
    pub model: String,
    pub sources: Vec<CitedSource>,
    /// Why it failed.
    pub error: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CitedSource {
    pub url: String,
    pub title: String,
    pub support: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Feedback {
    /// `up` or `down`.
    pub rating: String,
    pub comment: Option<String>,
}

/// An empty text matches everything.
#[derive(Clone, Default)]
pub struct Filter {
    pub owner: String,
    pub base: String,
    pub outcome: String,
    pub rating: String,
    pub times: std::ops::Range<i64>,
}

/// One page of a list.
pub struct Window {
    /// The time and the id of the question before it.
    pub after: Option<(i64, String)>,
    pub limit: usize,
    pub newest_first: bool,
    pub has_answers: bool,
}

/// The questions of one outcome on one day.
pub struct DayCount {
    pub day: i64,
    pub outcome: String,
    pub questions: i64,
    pub tokens: i64,
}

const MATCHES: &str = "($1 = '' OR owner = $1) AND ($2 = '' OR LOWER(base) = LOWER($2)) AND ($3 = '' OR outcome = $3)
    AND ($4 = '' OR rating = $4) AND asked_at >= $5 AND asked_at < $6 AND expires_at > $7";

impl Filter {
    /// Binds the parameters of `MATCHES`.
    fn query(&self, sql: String) -> Statement {
        let query = sqlx::query(AssertSqlSafe(sql));
        let query = [&self.owner, &self.base, &self.outcome, &self.rating].into_iter().fold(query, Statement::bind);
        query.bind(self.times.start).bind(self.times.end).bind(now())
    }
}

impl Store {
    pub async fn save_question(
        &self,
        question: Question,
        sender: Option<String>,
        retention: Option<Duration>,
    ) -> Result<()> {
        let sql =
            "INSERT INTO fx_questions (id, owner, sender, base, asked_at, expires_at, outcome, tokens, details, answer)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        let insert = sqlx::query(sql)
            .bind(question.id)
            .bind(question.owner)
            .bind(sender)
            .bind(question.base)
            .bind(question.asked_at)
            .bind(after(retention.unwrap_or(USUAL_RETENTION)))
            .bind(question.outcome)
            .bind(i64::from(u32::try_from(question.tokens).unwrap_or(u32::MAX)))
            .bind(json::to_vec(&question.details))
            .bind(question.answer.into_bytes());
        self.execute(insert).await.map(drop)
    }

    /// It replaces any earlier feedback. False if the owner has no such response or question.
    pub async fn save_feedback(&self, owner: &str, id: &str, feedback: &Feedback) -> Result<bool> {
        let update = |sql| sqlx::query(sql).bind(id).bind(owner).bind(now()).bind(json::to_vec(feedback));
        let turn = update("UPDATE fx_turns SET feedback = $4 WHERE id = $1 AND owner = $2 AND expires_at > $3");
        let question = update(
            "UPDATE fx_questions SET feedback = $4, rating = $5 WHERE id = $1 AND owner = $2 AND expires_at > $3",
        );
        Ok(self.execute(turn).await? + self.execute(question.bind(&feedback.rating)).await? > 0)
    }

    pub async fn time_of_question(&self, id: &str) -> Result<Option<i64>> {
        let select = sqlx::query_scalar("SELECT asked_at FROM fx_questions WHERE id = $1");
        Ok(select.bind(id).fetch_optional(&self.readers).await?)
    }

    pub async fn questions(&self, filter: &Filter, window: &Window) -> Result<Vec<Question>> {
        use sqlx::Row;
        let (beyond, order, edge) = if window.newest_first { ("<", "DESC", i64::MAX) } else { (">", "ASC", i64::MIN) };
        let answer = if window.has_answers { "answer" } else { "substr(answer, 1, 0)" };
        let sql = format!(
            "SELECT id, owner, base, asked_at, outcome, tokens, details, {answer}, feedback FROM fx_questions
             WHERE {MATCHES} AND (asked_at, id) {beyond} ($8, $9) ORDER BY asked_at {order}, id {order} LIMIT $10"
        );
        let (time, id) = window.after.clone().unwrap_or((edge, String::new()));
        let rows = filter.query(sql).bind(time).bind(id).bind(window.limit as i64).fetch_all(&self.readers).await?;
        let read = |row: sqlx::any::AnyRow| {
            let (answer, feedback): (Option<Vec<u8>>, Option<Vec<u8>>) = (row.try_get(7)?, row.try_get(8)?);
            Ok(Question {
                id: row.try_get(0)?,
                owner: row.try_get(1)?,
                base: row.try_get(2)?,
                asked_at: row.try_get(3)?,
                outcome: row.try_get(4)?,
                tokens: row.try_get::<i64, _>(5)?.unsigned_abs(),
                details: serde_json::from_slice(&row.try_get::<Vec<u8>, _>(6)?)?,
                answer: String::from_utf8_lossy(&answer.unwrap_or_default()).into_owned(),
                feedback: feedback.as_deref().map(serde_json::from_slice).transpose()?,
            })
        };
        rows.into_iter().map(read).collect()
    }

    pub async fn count_questions(&self, filter: &Filter) -> Result<Vec<DayCount>> {
        use sqlx::FromRow;
        let sql = format!(
            "SELECT asked_at / 86400000, outcome, COUNT(*), CAST(SUM(tokens) AS BIGINT) FROM fx_questions WHERE {MATCHES} GROUP BY 1, 2"
        );
        let read = |row| {
            let (day, outcome, questions, tokens) = FromRow::from_row(row)?;
            Ok(DayCount { day, outcome, questions, tokens })
        };
        filter.query(sql).fetch_all(&self.readers).await?.iter().map(read).collect()
    }

    /// Gives their number.
    pub(super) async fn erase_expired_questions(&self) -> Result<u64> {
        let sql = "DELETE FROM fx_questions WHERE id IN (SELECT id FROM fx_questions WHERE expires_at <= $1 LIMIT 500)";
        let mut erased = 0;
        while let more @ 1.. = self.execute(sqlx::query(sql).bind(now())).await? {
            erased += more;
        }
        Ok(erased)
    }
}
