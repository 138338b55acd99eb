//! What a key may spend: tokens in a day, and dollars in a month.

use std::time::Duration;

use http::StatusCode;

use crate::access::KeySettings;
use crate::store::Store;
use crate::store::spending::COST_PER_DOLLAR;
use crate::util::dates::{self, DAY_MS};
use crate::util::failure::Failure;

pub const SPENT: &str = "insufficient_quota";

pub async fn check(store: &Store, key: &KeySettings) -> Result<(), Failure> {
    if !key.has_quota() {
        return Ok(());
    }
    let now = jiff::Timestamp::now().as_millisecond();
    let month = dates::month_of(now / DAY_MS);
    let (tokens, cost) = store.spent_by(&key.name, month.start).await?;
    let (message, free_on) = match (key.dollars_per_month, key.tokens_per_day) {
        (Some(limit), _) if cost as f64 >= limit * COST_PER_DOLLAR => (
            format!("This key has spent its ${limit} for this month. The count starts again on the 1st, by UTC."),
            month.end,
        ),
        (_, Some(limit)) if tokens >= limit => (
            format!("This key has spent its {limit} tokens for today. The count starts again at midnight UTC."),
            now / DAY_MS + 1,
        ),
        _ => return Ok(()),
    };
    let wait = Duration::from_millis((free_on * DAY_MS - now).unsigned_abs());
    Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, message).code(SPENT).retry_after(wait).do_not_retry())
}
