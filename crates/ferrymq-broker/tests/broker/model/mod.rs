//! Random use of the whole broker, compared after every step with a model of what it may do.
//!
//! A failure prints its seed and steps. `FERRYMQ_TEST_SEED` sets the first seed, and
//! `FERRYMQ_TEST_SEEDS` how many are tried.

mod oracle;
mod steps;
mod world;

use std::panic::catch_unwind;

use fastrand::Rng;

use self::world::{DEAD, World};
use crate::harness::*;

const STEPS: usize = 300;

#[derive(Clone, Copy)]
enum Storage {
    Memory,
    Folder,
    /// A folder, and a cache of a few messages.
    Paged,
}

#[test]
fn random_use_causes_no_loss_duplicate_or_disorder() {
    for_seeds(10, Storage::Memory);
}

#[test]
fn nor_does_it_with_a_folder_and_restarts() {
    for_seeds(3, Storage::Folder);
}

#[test]
fn nor_with_the_backlog_on_disk() {
    for_seeds(6, Storage::Paged);
}

fn for_seeds(count: u64, storage: Storage) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let first = number("FERRYMQ_TEST_SEED").unwrap_or(0);
    for seed in first..first + number("FERRYMQ_TEST_SEEDS").unwrap_or(count) {
        println!("seed {seed}");
        assert!(catch_unwind(|| run(seed, storage)).is_ok(), "failed with seed {seed}");
    }
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn run(seed: u64, storage: Storage) {
    let settings = with_policy(|policy| {
        policy.max_attempts = Some(oracle::MAX_ATTEMPTS);
        policy.dead_letter_queue = Some(DEAD.to_owned());
        policy.expiry_queue = Some(DEAD.to_owned());
    });
    let broker = match storage {
        Storage::Memory => TestBroker::with(settings).await,
        Storage::Folder => TestBroker::in_folder(settings).await,
        Storage::Paged => {
            let max_cache = ByteSize::kib([2, 8, 64][seed as usize % 3]);
            TestBroker::in_folder(Settings { max_cache, ..settings }).await
        }
    };
    let mut world = World::new(Rng::with_seed(seed), broker).await;
    for _ in 0..STEPS {
        world.step().await;
    }
    world.finish().await;
    assert!(world.deliveries > STEPS / 10, "the run has tested next to nothing");
}
