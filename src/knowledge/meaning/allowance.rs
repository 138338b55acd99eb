//! How many passages of callers' sites the operator will pay to embed in a day.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

const DAY: Duration = Duration::from_secs(86_400);

pub struct Allowance {
    per_day: usize,
    /// When the day began, and what has been spent since.
    spent: Mutex<(Instant, usize)>,
}

/// Passages that are set aside for one site. Those that it does not use are given back.
pub struct Grant<'a> {
    allowance: &'a Allowance,
    day: Instant,
    pub unused: usize,
}

impl Allowance {
    pub fn new(per_day: usize) -> Self {
        Self { per_day, spent: Mutex::new((Instant::now(), 0)) }
    }

    /// All or nothing, so that one huge site cannot use up what the others need.
    pub fn take(&self, passages: usize) -> Result<Grant<'_>, String> {
        let (day, spent) = &mut *self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        if day.elapsed() >= DAY {
            (*day, *spent) = (Instant::now(), 0);
        }
        let left = self.per_day - *spent;
        if passages > left {
            return Err(format!(
                "The site has {passages} passages to embed, and {left} are left for callers' sites today (FX_EMBEDDING_SITE_PASSAGES)."
            ));
        }
        *spent += passages;
        Ok(Grant { allowance: self, day: *day, unused: passages })
    }
}

impl Drop for Grant<'_> {
    fn drop(&mut self) {
        let (day, spent) = &mut *self.allowance.spent.lock().unwrap_or_else(PoisonError::into_inner);
        if *day == self.day {
            *spent -= self.unused;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_what_was_used_counts_and_only_for_a_day() {
        let allowance = Allowance::new(10);
        allowance.take(8).unwrap().unused = 2;
        assert!(allowance.take(5).is_err() && allowance.take(4).is_ok());
        tokio::time::advance(DAY).await;
        assert!(allowance.take(10).is_ok());
    }
}
