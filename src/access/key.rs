//! A proxy key and its limits. Rates and concurrency are counted by each replica for itself.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use governor::clock::{Clock, DefaultClock};
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter};
use http::StatusCode;
use unicode_normalization::UnicodeNormalization;
use wildmatch::WildMatch;

use crate::util::failure::Failure;
use crate::util::strategy::Strategy;
use crate::util::text;

#[derive(Clone, Debug, Default)]
pub struct KeySettings {
    pub name: String,
    /// SHA-256 of each of its secrets, in lower-case hexadecimal.
    pub digests: Vec<String>,
    /// In Unix milliseconds.
    pub expires_at: Option<i64>,
    pub requests_per_minute: Option<NonZeroU32>,
    pub tokens_per_day: Option<u64>,
    pub dollars_per_month: Option<f64>,
    pub stored_bytes: Option<u64>,
    pub concurrent_runs: Option<usize>,
    /// Patterns with `*`. `None` allows all.
    pub models: Option<Vec<String>>,
    pub knowledge: Option<Vec<String>>,
    pub tools: Option<Vec<String>>,
    pub origins: Option<Vec<String>>,
    /// These two are defaults that a request can replace, unless the key is public.
    pub model: Option<String>,
    pub base: Option<String>,
    pub instructions: Option<String>,
    pub steps: Option<u32>,
    pub max_output_tokens: Option<u64>,
    pub strategy: Option<Strategy>,
    pub is_admin: bool,
    pub stores_nothing: bool,
    pub records_questions: bool,
    pub retention: Option<Duration>,
    pub public: Option<PublicKeyLimits>,
}

/// The limits that only a public key has, which anyone can read from a web page.
#[derive(Clone, Debug)]
pub struct PublicKeyLimits {
    pub max_input_chars: usize,
    pub requests_per_minute_per_address: NonZeroU32,
}

/// What stands for a key in stored data.
pub fn owner_of(key_name: &str) -> String {
    format!("key:{}", String::from_iter(key_name.trim().nfc()))
}

pub fn key_name_of(owner: &str) -> &str {
    owner.strip_prefix("key:").unwrap_or_default()
}

pub fn allows(patterns: Option<&Vec<String>>, name: &str) -> bool {
    patterns
        .is_none_or(|patterns| patterns.iter().any(|pattern| WildMatch::new_case_insensitive(pattern).matches(name)))
}

impl KeySettings {
    /// Whose stored responses its callers see.
    pub fn owner(&self) -> String {
        owner_of(&self.name)
    }

    pub fn has_quota(&self) -> bool {
        self.tokens_per_day.is_some() || self.dollars_per_month.is_some()
    }

    pub fn allows_model(&self, name: &str) -> bool {
        allows(self.models.as_ref(), name)
    }

    pub fn allows_base(&self, name: &str) -> bool {
        allows(self.knowledge.as_ref(), name)
    }

    pub fn allows_tool(&self, name: &str) -> bool {
        allows(self.tools.as_ref(), name)
    }
}

pub struct Key {
    pub settings: KeySettings,
    rate: Option<Arc<DefaultDirectRateLimiter>>,
    rate_by_address: Option<Arc<DefaultKeyedRateLimiter<IpAddr>>>,
    open_runs: Arc<AtomicUsize>,
}

/// One of a key's runs, which counts until this is dropped.
pub struct OpenRun(Arc<AtomicUsize>);

impl Drop for OpenRun {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Key {
    /// It goes on with the counts of the key that had its name `before`. A rate that has changed starts afresh.
    pub(super) fn new(settings: KeySettings, before: Option<&Self>) -> Self {
        let by_address = |key: &KeySettings| key.public.as_ref().map(|limits| limits.requests_per_minute_per_address);
        let rate = before
            .filter(|old| old.settings.requests_per_minute == settings.requests_per_minute)
            .and_then(|old| old.rate.clone());
        let by_visitor = before
            .filter(|old| by_address(&old.settings) == by_address(&settings))
            .and_then(|old| old.rate_by_address.clone());
        Self {
            rate: rate.or_else(|| Some(RateLimiter::direct(Quota::per_minute(settings.requests_per_minute?)).into())),
            rate_by_address: by_visitor
                .or_else(|| Some(RateLimiter::keyed(Quota::per_minute(by_address(&settings)?)).into())),
            open_runs: before.map(|old| old.open_runs.clone()).unwrap_or_default(),
            settings,
        }
    }

    pub(super) fn permit_origin(&self, origin: Option<&str>) -> Result<(), Failure> {
        match origin.filter(|origin| !allows(self.settings.origins.as_ref(), origin)) {
            Some(origin) => {
                Err(Failure::forbidden(format!("This key may not be used from {}.", text::one_line(origin, 200))))
            }
            None => Ok(()),
        }
    }

    /// Counts one request. The address comes first, so that one visitor cannot use up the key's rate.
    pub fn count_request(&self, address: Option<IpAddr>) -> Result<(), Failure> {
        let now = DefaultClock::default().now();
        if let Some((limiter, address)) = self.rate_by_address.as_ref().zip(address) {
            if rand::random_ratio(1, 1000) {
                limiter.retain_recent();
            }
            limiter
                .check_key(&subscriber(address))
                .map_err(|wait| too_many("requests a minute from your address", wait.wait_time_from(now)))?;
        }
        self.rate.iter().try_for_each(|limiter| {
            limiter.check().map_err(|wait| too_many("requests a minute", wait.wait_time_from(now)))
        })
    }

    pub fn start_run(&self) -> Result<OpenRun, Failure> {
        let (others, run) = (self.open_runs.fetch_add(1, Ordering::Relaxed), OpenRun(self.open_runs.clone()));
        if self.settings.concurrent_runs.is_some_and(|most| others >= most) {
            return Err(too_many("concurrent runs", Duration::from_secs(2)));
        }
        Ok(run)
    }
}

/// One IPv6 subscriber has a whole /64.
fn subscriber(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) => IpAddr::V6((u128::from(address) >> 64 << 64).into()),
        v4 => v4,
    }
}

fn too_many(what: &str, wait: Duration) -> Failure {
    Failure::new(StatusCode::TOO_MANY_REQUESTS, format!("This key's limit on {what} is reached."))
        .code("rate_limit_exceeded")
        .retry_after(wait)
}
