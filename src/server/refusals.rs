//! Logs why requests were refused, at a rate that a flood cannot raise.

use std::num::NonZeroU32;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::util::failure::Failure;
use crate::util::text;

const LINES_PER_MINUTE: NonZeroU32 = NonZeroU32::new(30).expect("it is not 0");

/// By key, so that one caller's flood hides no other's refusal.
static LINES: LazyLock<DefaultKeyedRateLimiter<String>> =
    LazyLock::new(|| RateLimiter::keyed(Quota::per_minute(LINES_PER_MINUTE)));
static LEFT_OUT: AtomicU64 = AtomicU64::new(0);

/// `key` is empty for a caller with no proxy key.
pub fn log(failure: &Failure, key: &str, request_id: Option<&str>) {
    if LINES.check_key(&key.to_owned()).is_err() {
        LEFT_OUT.fetch_add(1, Ordering::Relaxed);
        return;
    }
    tracing::info!(
        status = failure.status.as_u16(),
        key,
        request_id,
        code = failure.code.as_deref().map(|code| text::clip(code, 60)),
        cause = failure.cause_for_log(),
        left_out = Some(LEFT_OUT.swap(0, Ordering::Relaxed)).filter(|count| *count > 0),
        "request refused"
    );
}
