//! Counters for Prometheus. No label takes its value from a caller.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Counters<const N: usize> = Family<[(&'static str, String); N], Counter>;

pub struct Metrics {
    registry: Registry,
    pub open_runs: Gauge,
    tasks: Gauge,
    runs: Counters<2>,
    tokens: Counters<2>,
    refusals: Counters<1>,
    tool_calls: Counters<4>,
    provider_requests: Counters<2>,
    fallbacks: Counters<3>,
    first_token: Histogram,
    run_time: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds = || Histogram::new(exponential_buckets(0.05, 2.0, 14));
        let mut all = Self {
            registry: Registry::with_prefix("fx"),
            open_runs: Gauge::default(),
            tasks: Gauge::default(),
            runs: Family::default(),
            tokens: Family::default(),
            refusals: Family::default(),
            tool_calls: Family::default(),
            provider_requests: Family::default(),
            fallbacks: Family::default(),
            first_token: seconds(),
            run_time: seconds(),
        };
        all.registry.register("open_runs", "Runs under way", all.open_runs.clone());
        all.registry.register("tasks", "Async tasks that are alive", all.tasks.clone());
        all.registry.register("runs", "Runs that have ended", all.runs.clone());
        all.registry.register("tokens", "Tokens that the upstream reported", all.tokens.clone());
        all.registry.register("http_errors", "Replies with an error status", all.refusals.clone());
        all.registry.register("tool_calls", "Calls of the server's tools", all.tool_calls.clone());
        all.registry.register("search_requests", "Requests to search providers", all.provider_requests.clone());
        all.registry.register("fallbacks", "Times that a run turned to another model", all.fallbacks.clone());
        all.registry.register("first_token_seconds", "From a run's start to its first text", all.first_token.clone());
        all.registry.register("run_seconds", "From a run's start to its end", all.run_time.clone());
        all
    }
}

fn count<const N: usize>(counters: &Counters<N>, labels: [(&'static str, &str); N], amount: u64) {
    counters.get_or_create(&labels.map(|(name, value)| (name, value.to_owned()))).inc_by(amount);
}

fn outcome(succeeded: bool) -> (&'static str, &'static str) {
    ("outcome", if succeeded { "ok" } else { "error" })
}

impl Metrics {
    /// `tokens` has the count of each kind.
    pub fn run_ended(&self, key: &str, stop_reason: &str, tokens: [(&str, u64); 3], elapsed: Duration) {
        count(&self.runs, [("key", key), ("stop_reason", stop_reason)], 1);
        for (kind, tokens) in tokens {
            count(&self.tokens, [("key", key), ("kind", kind)], tokens);
        }
        self.run_time.observe(elapsed.as_secs_f64());
    }

    pub fn first_token(&self, elapsed: Duration) {
        self.first_token.observe(elapsed.as_secs_f64());
    }

    pub fn tool_called(&self, tool: &str, provider: &str, succeeded: bool, cached: bool) {
        count(
            &self.tool_calls,
            [
                ("tool", tool),
                ("provider", provider),
                outcome(succeeded),
                ("cache", if cached { "hit" } else { "miss" }),
            ],
            1,
        );
    }

    pub fn provider_asked(&self, provider: &str, succeeded: bool) {
        count(&self.provider_requests, [("provider", provider), outcome(succeeded)], 1);
    }

    /// The models' names come from the config file.
    pub fn fell_back(&self, from: &str, to: &str, reason: &str) {
        count(&self.fallbacks, [("from", from), ("to", to), ("reason", reason)], 1);
    }

    pub fn refused(&self, status: http::StatusCode) {
        count(&self.refusals, [("status", status.as_str())], 1);
    }

    pub fn render(&self) -> String {
        self.tasks.set(tokio::runtime::Handle::current().metrics().num_alive_tasks() as i64);
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
