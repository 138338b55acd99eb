//! How many passages go into one request. Servers state no limits, and differ in speed a thousandfold.

use std::time::Duration;

const FIRST_SIZE: usize = 8;
/// A search's query may have to wait behind a batch, so a batch should take no longer than this.
const BATCH_TIME: Duration = Duration::from_millis(1500);
/// How many batches must succeed after a refusal before a larger one is tried.
const CALM_BATCHES: u32 = 16;

pub struct Pace {
    /// It counts the landmark too.
    size: usize,
    max_size: usize,
    calm_batches_owed: u32,
}

impl Pace {
    pub fn new(max_size: usize) -> Self {
        Self { size: FIRST_SIZE.min(max_size), max_size, calm_batches_owed: 0 }
    }

    pub fn passages(&self) -> usize {
        (self.size - 1).max(1)
    }

    pub fn succeeded(&mut self, elapsed: Duration) {
        self.calm_batches_owed = self.calm_batches_owed.saturating_sub(1);
        if elapsed > BATCH_TIME {
            self.size = (self.size / 2).max(FIRST_SIZE.min(self.size));
        } else if elapsed < BATCH_TIME / 2 && self.calm_batches_owed == 0 {
            self.size = (self.size * 2).min(self.max_size);
        }
    }

    pub fn refused(&mut self, passages: usize) {
        (self.size, self.calm_batches_owed) = (passages.div_ceil(2).max(2), CALM_BATCHES);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_grow_to_the_limit_and_stay_small_for_a_while_after_a_refusal() {
        let mut pace = Pace::new(32);
        let mut after = |batches: u32, elapsed: Duration| {
            (0..batches).for_each(|_| pace.succeeded(elapsed));
            pace.passages()
        };
        assert_eq!([after(0, Duration::ZERO), after(5, Duration::ZERO), after(5, 2 * BATCH_TIME)], [7, 31, 7]);
        pace.refused(7);
        (1..CALM_BATCHES).for_each(|_| pace.succeeded(Duration::ZERO));
        assert_eq!(pace.passages(), 3);
        pace.succeeded(Duration::ZERO);
        assert_eq!(pace.passages(), 7);
    }
}
