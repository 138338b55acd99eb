//! Shared by the unit tests.

use proptest::test_runner::{Config, RngSeed};

/// Property tests give the same cases on every run. `PROPTEST_CASES` asks for more of them.
pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
