//! What each key has spent on each model, by UTC day. The counts hold no text.
//!
//! They are made in memory first, so that a run waits for no write, and a database that cannot be written lifts no quota.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Range};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sqlx::AssertSqlSafe;

use super::{Result, Store, today};

const KEPT_DAYS: i64 = 400;
/// How long a count waits for others to share its write.
const SAVE_DELAY: Duration = Duration::from_millis(100);
pub const COST_PER_DOLLAR: f64 = 1e9;

/// An empty key stands for all callers with no proxy key, and an empty model for all names that the upstream refused.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spender {
    pub day: i64,
    pub key: String,
    pub model: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Spending {
    pub runs: i64,
    pub input_tokens: i64,
    pub cached_tokens: i64,
    pub output_tokens: i64,
    pub searches: i64,
    /// In billionths of a dollar. `None` if nothing had a known cost.
    pub cost: Option<i64>,
}

impl AddAssign for Spending {
    fn add_assign(&mut self, more: Self) {
        self.runs += more.runs;
        self.input_tokens += more.input_tokens;
        self.cached_tokens += more.cached_tokens;
        self.output_tokens += more.output_tokens;
        self.searches += more.searches;
        self.cost = more.cost.map(|cost| cost.saturating_add(self.cost.unwrap_or(0))).or(self.cost);
    }
}

/// `None` matches everything.
pub struct Filter {
    pub key: Option<String>,
    pub model: Option<String>,
    pub days: Range<i64>,
}

#[derive(Default)]
pub(super) struct Unsaved {
    counts: Mutex<Counts>,
    /// Held by whoever is saving.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Counts {
    /// In order, so that replicas lock the rows in one order.
    waiting: BTreeMap<Spender, Spending>,
    saving: BTreeMap<Spender, Spending>,
}

impl Store {
    fn unsaved(&self) -> MutexGuard<'_, Counts> {
        self.unsaved_spending.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// It is stored a moment later.
    pub fn count_spending(&self, key: &str, model: &str, more: Spending) {
        let mut counts = self.unsaved();
        if counts.waiting.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let store = self.clone();
            runtime.spawn(async move {
                tokio::time::sleep(SAVE_DELAY).await;
                store.save_spending().await;
            });
        }
        *counts.waiting.entry(Spender { day: today(), key: key.into(), model: model.into() }).or_default() += more;
    }

    /// Stores what has been counted. What cannot be stored stays for the next call.
    pub async fn save_spending(&self) {
        let store = self.clone();
        // In a task, so that a caller who hangs up loses no count.
        let _ = tokio::spawn(async move {
            let _turn = store.unsaved_spending.turn.lock().await;
            let rows = store.start_saving();
            let outcome = if rows.is_empty() { Ok(()) } else { store.add_spending(rows).await };
            let Counts { waiting, saving } = &mut *store.unsaved();
            let saved = std::mem::take(saving);
            if let Err(error) = outcome {
                tracing::error!("usage is counted in memory until it can be stored: {error}");
                saved.into_iter().for_each(|(spender, more)| *waiting.entry(spender).or_default() += more);
            }
        })
        .await;
    }

    fn start_saving(&self) -> BTreeMap<Spender, Spending> {
        let mut counts = self.unsaved();
        counts.saving = std::mem::take(&mut counts.waiting);
        counts.saving.clone()
    }

    async fn add_spending(&self, rows: BTreeMap<Spender, Spending>) -> Result<()> {
        let sql = "INSERT INTO fx_spending AS s VALUES ($1, $2, $3, $4, $5, $6, $7, $8, NULLIF($9, -1))
            ON CONFLICT (day, key_name, model) DO UPDATE SET runs = s.runs + excluded.runs,
                input_tokens = s.input_tokens + excluded.input_tokens, cached_tokens = s.cached_tokens + excluded.cached_tokens,
                output_tokens = s.output_tokens + excluded.output_tokens, searches = s.searches + excluded.searches,
                cost = COALESCE(s.cost + excluded.cost, s.cost, excluded.cost)";
        self.transact(move |connection| {
            Box::pin(async move {
                for (Spender { day, key, model }, more) in rows {
                    let counts = [more.runs, more.input_tokens, more.cached_tokens, more.output_tokens, more.searches];
                    let insert = counts
                        .into_iter()
                        .fold(sqlx::query(sql).bind(day).bind(key).bind(model), |query, count| query.bind(count));
                    insert.bind(more.cost.unwrap_or(-1)).execute(&mut *connection).await?;
                }
                Ok(())
            })
        })
        .await
    }

    /// A key's tokens today, and its cost since `first_day`.
    pub async fn spent_by(&self, key: &str, first_day: i64) -> Result<(u64, i64)> {
        let (today, mut tokens, mut cost) = (today(), 0, 0);
        // Memory is read first. What is saved meanwhile then counts twice for this moment, and is never missed.
        {
            let counts = self.unsaved();
            for (spender, more) in counts.waiting.iter().chain(&counts.saving).filter(|(spender, _)| spender.key == key)
            {
                tokens += if spender.day == today { more.input_tokens + more.output_tokens } else { 0 };
                cost += more.cost.filter(|_| spender.day >= first_day).unwrap_or(0);
            }
        }
        let sql = "SELECT CAST(COALESCE(SUM(CASE WHEN day = $3 THEN input_tokens + output_tokens END), 0) AS BIGINT),
                   CAST(COALESCE(SUM(cost), 0) AS BIGINT) FROM fx_spending WHERE key_name = $1 AND day >= $2";
        let saved: (i64, i64) =
            sqlx::query_as(sql).bind(key).bind(first_day).bind(today).fetch_one(&self.readers).await?;
        Ok(((tokens + saved.0).unsigned_abs(), cost.saturating_add(saved.1)))
    }

    /// The stored rows that come after `after`.
    pub async fn spending(
        &self,
        filter: &Filter,
        after: Option<Spender>,
        limit: usize,
        newest_first: bool,
    ) -> Result<Vec<(Spender, Spending)>> {
        let (beyond, order, edge) = if newest_first { ("<", "DESC", i64::MAX) } else { (">", "ASC", i64::MIN) };
        let sql = format!(
            "SELECT day, key_name, model, runs, input_tokens, cached_tokens, output_tokens, searches, COALESCE(cost, -1) FROM fx_spending
             WHERE ($1 = '' OR key_name = $1) AND ($2 = '' OR LOWER(model) = LOWER($2)) AND day >= $3 AND day < $4
             AND (day, key_name, model) {beyond} ($5, $6, $7) ORDER BY day {order}, key_name {order}, model {order} LIMIT $8"
        );
        let Spender { day, key, model } =
            after.unwrap_or(Spender { day: edge, key: String::new(), model: String::new() });
        let select = sqlx::query_as(AssertSqlSafe(sql))
            .bind(filter.key.clone().unwrap_or_default())
            .bind(filter.model.clone().unwrap_or_default());
        let select = select.bind(filter.days.start).bind(filter.days.end).bind(day).bind(key).bind(model);
        let rows = select.bind(i64::try_from(limit).unwrap_or(i64::MAX)).fetch_all(&self.readers).await?;
        let read = |(day, key, model, runs, input_tokens, cached_tokens, output_tokens, searches, cost)| {
            let cost = Some(cost).filter(|cost| *cost >= 0);
            (Spender { day, key, model }, Spending { runs, input_tokens, cached_tokens, output_tokens, searches, cost })
        };
        Ok(rows.into_iter().map(read).collect())
    }

    pub(super) async fn forget_old_spending(&self) -> Result<()> {
        self.execute(sqlx::query("DELETE FROM fx_spending WHERE day < $1").bind(today() - KEPT_DAYS)).await.map(drop)
    }
}
