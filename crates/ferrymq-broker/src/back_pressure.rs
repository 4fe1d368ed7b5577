//! Tells the operator why producers are held back, without flooding the log.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::Settings;
use crate::clock::Now;

const REPEAT_AFTER: Duration = Duration::from_secs(60);

/// What there is no more of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shortage {
    Disk,
    Memory,
    /// A policy's limit on a destination.
    Destination,
}

/// When each shortage was last reported.
#[derive(Debug, Default)]
pub(crate) struct Warnings(Mutex<[Option<Instant>; 3]>);

impl Warnings {
    pub fn report(&self, shortage: Shortage, destination: &str, settings: &Settings, now: Now) {
        let last = &mut self.0.lock()[shortage as usize];
        if last.is_some_and(|time| now.instant < time + REPEAT_AFTER) {
            return;
        }
        *last = Some(now.instant);
        let reason = match shortage {
            Shortage::Disk => {
                format!("less than {} of the disk is free (min_free_disk)", settings.min_free_disk)
            }
            Shortage::Memory => {
                format!("messages take {} of memory (max_memory)", settings.max_memory)
            }
            Shortage::Destination => format!("{destination:?} is at its policy's limit"),
        };
        tracing::warn!("producers are held back until there is room: {reason}");
    }
}
