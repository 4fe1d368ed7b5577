//! The broker's two times: the time of day, and one that never jumps.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::Instant;

/// Where a broker gets the time of day, for expiry and delivery delay. By default, the system.
#[derive(Debug, Clone, Default)]
pub struct Clock {
    origin: Option<(SystemTime, Instant)>,
}

impl Clock {
    /// A clock that shows `time` now and then follows tokio's, which a test can pause and advance.
    pub fn starting_at(time: SystemTime) -> Self {
        Self { origin: Some((time, Instant::now())) }
    }

    pub(crate) fn now(&self) -> Now {
        let instant = Instant::now();
        let time =
            self.origin.map_or_else(SystemTime::now, |(time, start)| time + (instant - start));
        Now { epoch_ms: milliseconds(time.duration_since(UNIX_EPOCH).unwrap_or_default()), instant }
    }
}

/// One reading of the clock, which the core logic is handed.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Now {
    /// For the times that messages state.
    pub epoch_ms: u64,
    /// For time-outs and back-off.
    pub instant: Instant,
}

impl Now {
    /// The time of day may jump, so a wait for it is checked again this often.
    const RECHECK: Duration = Duration::from_secs(10);
    /// Far beyond any real wait, and within what an `Instant` can hold.
    const LONGEST_WAIT: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

    pub fn after(self, wait: Duration) -> Instant {
        self.instant + wait.min(Self::LONGEST_WAIT)
    }

    /// When to look whether `epoch_ms` has come.
    pub fn check_for(self, epoch_ms: u64) -> Instant {
        self.after(Duration::from_millis(epoch_ms.saturating_sub(self.epoch_ms)).min(Self::RECHECK))
    }
}

pub(crate) fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
