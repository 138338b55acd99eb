//! Counts what each step and each run spends, and holds a key to its quota.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use http::StatusCode;

use super::public_key::hide_from_visitor;
use super::quota;
use crate::access::{Caller, Key};
use crate::agent::{Event, Outcome, estimate_tokens};
use crate::store::Store;
use crate::store::spending::{COST_PER_DOLLAR, Spending};
use crate::tools::{knowledge, web};
use crate::transcript::Usage;
use crate::upstream::{Delta, DeltaSink, Model, ModelInput, ModelReply, UpstreamModel};
use crate::util::failure::{CONTEXT_FULL, Failure};
use crate::util::text;

const MAX_NAME_CHARS: usize = 200;
const MAX_RATES: usize = 10_000;

#[derive(Clone)]
pub struct Meter {
    store: Option<Store>,
    /// The dollars that a token of each model last cost, by its upstream's own report.
    rates: Arc<Mutex<HashMap<String, f64>>>,
}

impl Meter {
    pub fn new(store: Option<Store>) -> Self {
        Self { store, rates: Arc::default() }
    }

    pub async fn check_quota(&self, key: Option<&Key>) -> Result<(), Failure> {
        match self.store.as_ref().zip(key) {
            Some((store, key)) => quota::check(store, &key.settings).await,
            None => Ok(()),
        }
    }

    fn rates(&self) -> MutexGuard<'_, HashMap<String, f64>> {
        self.rates.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn count(&self, key: Option<&Key>, model: &str, spending: Spending) {
        if let Some(store) = self.store.as_ref().filter(|_| spending != Spending::default()) {
            store.count_spending(key.map_or("", |key| &key.settings.name), text::clip(model, MAX_NAME_CHARS), spending);
        }
    }
}

/// Counts one run, under the model that it asked last.
pub struct RunCount {
    model: String,
    was_accepted: bool,
    searches: i64,
}

impl RunCount {
    pub fn new(model: String) -> Self {
        Self { model, was_accepted: false, searches: 0 }
    }

    pub fn observe(&mut self, event: &Event, meter: &Meter, caller: &Caller) {
        match event {
            Event::Accepted => self.was_accepted = true,
            Event::FellBack(fallback) => self.model.clone_from(&fallback.to),
            Event::ToolFinished(report) if report.error.is_none() => {
                self.searches +=
                    i64::from([web::SEARCH_TOOL, knowledge::SEARCH_TOOL].contains(&report.call.name.as_str()));
            }
            Event::Finished(summary) => {
                // Callers choose these names, and each would otherwise be a row.
                let is_doubtful = match &summary.outcome {
                    _ if self.was_accepted => false,
                    Outcome::Failed(failure) if failure.has_code(quota::SPENT) && failure.outage.is_none() => return,
                    Outcome::Failed(failure) => caller.is_external || is_refusal(failure),
                    Outcome::Cancelled => caller.is_external,
                    Outcome::Answered(_) | Outcome::Deferred(_) => false,
                };
                let run = Spending { runs: 1, searches: self.searches, ..Spending::default() };
                meter.count(caller.key.as_deref(), if is_doubtful { "" } else { &self.model }, run);
            }
            _ => {}
        }
    }
}

fn is_refusal(failure: &Failure) -> bool {
    failure.status.is_client_error() && failure.outage.is_none() && !failure.has_code(CONTEXT_FULL)
}

pub struct MeteredModel {
    pub model: UpstreamModel,
    pub meter: Meter,
    pub key: Option<Arc<Key>>,
}

#[async_trait]
impl Model for MeteredModel {
    async fn reply(&self, request: &ModelInput<'_>, sink: &mut DeltaSink<'_>) -> Result<ModelReply, Failure> {
        let quota_store =
            self.meter.store.as_ref().filter(|_| self.key.as_ref().is_some_and(|key| key.settings.has_quota()));
        if quota_store.is_some() {
            Box::pin(self.meter.check_quota(self.key.as_deref())).await?;
        }
        // The upstream is paid for the prompt even if the caller leaves before it has answered.
        let mut charge =
            Charge { of: self, request, was_accepted: false, reported: Usage::default(), prompts: 1, written_bytes: 0 };
        let mut counting = |mut delta: Delta| {
            match &mut delta {
                Delta::Accepted => charge.prompts += usize::from(std::mem::replace(&mut charge.was_accepted, true)),
                Delta::Text(text) | Delta::Reasoning(text) => charge.written_bytes += text.len(),
                Delta::TextWasThinking => {}
                Delta::Calling => charge.written_bytes += 4,
                // Some upstreams report nothing, which the estimate then stands for.
                Delta::Usage(usage) if usage.total() == 0 => {}
                Delta::Usage(usage) => {
                    usage.cost = self.cost_of(usage);
                    charge.reported += *usage;
                    (charge.prompts, charge.written_bytes) = (0, 0);
                }
            }
            sink(delta);
        };
        let reply = self.model.reply(request, &mut counting).await;
        // A refusal costs nothing. An upstream that timed out may have read the prompt.
        if !charge.was_accepted && reply.as_ref().is_err_and(|failure| failure.status != StatusCode::GATEWAY_TIMEOUT) {
            charge.prompts = 0;
        }
        drop(charge);
        // Other replicas must see it before the caller can ask again.
        if let Some(store) = quota_store {
            Box::pin(store.save_spending()).await;
        }
        let is_public = self.key.as_ref().is_some_and(|key| key.settings.public.is_some());
        reply.map_err(|failure| if is_public { hide_from_visitor(failure) } else { failure })
    }

    async fn context_window(&self) -> Option<u64> {
        self.model.context_window().await
    }

    async fn count_tokens(&self, request: &ModelInput<'_>) -> Result<Option<u64>, Failure> {
        self.model.count_tokens(request).await
    }

    fn keeps_failing(&self) -> bool {
        self.model.keeps_failing()
    }
}

impl MeteredModel {
    /// The upstream's own figure wins over the operator's prices.
    fn cost_of(&self, usage: &Usage) -> Option<f64> {
        let Some(cost) = usage.cost else { return self.model.prices.map(|prices| prices.cost_of(usage)) };
        let mut rates = self.meter.rates();
        if rates.len() == MAX_RATES {
            rates.clear();
        }
        rates.insert(self.model.name.clone(), cost / usage.total() as f64);
        Some(cost)
    }
}

/// What one step has spent. It is counted when this is dropped, with an estimate for what the upstream has not
/// reported. Otherwise hanging up before the end would be free.
struct Charge<'m> {
    of: &'m MeteredModel,
    request: &'m ModelInput<'m>,
    was_accepted: bool,
    reported: Usage,
    /// How many times the prompt was sent since the last report.
    prompts: usize,
    written_bytes: usize,
}

impl Drop for Charge<'_> {
    fn drop(&mut self) {
        let (MeteredModel { model, meter, key }, mut usage) = (self.of, self.reported);
        if self.prompts + self.written_bytes > 0 {
            let (input, output) = (self.prompts * estimate_tokens(self.request), self.written_bytes / 4);
            let estimate = Usage { input: input as u64, output: output as u64, ..Usage::default() };
            let at_last_rate = || Some(meter.rates().get(&model.name)? * estimate.total() as f64);
            usage +=
                Usage { cost: model.prices.map(|prices| prices.cost_of(&estimate)).or_else(at_last_rate), ..estimate };
        }
        // So that no upstream's nonsense can make a sum overflow.
        let count = |tokens: u64| i64::from(u32::try_from(tokens).unwrap_or(u32::MAX));
        let spending = Spending {
            input_tokens: count(usage.input),
            cached_tokens: count(usage.cached_input),
            output_tokens: count(usage.output),
            cost: usage.cost.map(|dollars| (dollars.clamp(0.0, 1e4) * COST_PER_DOLLAR).round() as i64),
            ..Spending::default()
        };
        meter.count(key.as_deref(), if self.was_accepted || key.is_some() { &model.name } else { "" }, spending);
    }
}
