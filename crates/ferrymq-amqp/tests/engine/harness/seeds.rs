//! Runs a random test once for each seed, and names the seed that fails.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// `FERRYMQ_TEST_SEEDS` replaces `count`, for a longer search.
pub fn for_seeds(count: u64, mut test: impl FnMut(&mut Rng)) {
    let count = std::env::var("FERRYMQ_TEST_SEEDS").map_or(count, |text| text.parse().unwrap());
    for seed in 0..count {
        let result = catch_unwind(AssertUnwindSafe(|| test(&mut Rng::with_seed(seed))));
        assert!(result.is_ok(), "failed with seed {seed}");
    }
}
