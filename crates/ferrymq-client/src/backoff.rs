//! How long to wait before trying again.

use std::time::Duration;

use tokio::time::Instant;

/// The pauses between attempts to get a connection, session or link back.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pauses {
    /// Before the first attempt.
    pub initial: Duration,
    /// After the first failure.
    pub shortest: Duration,
    pub longest: Duration,
    pub factor: f64,
}

impl Default for Pauses {
    fn default() -> Self {
        let (shortest, longest) = (Duration::from_millis(50), Duration::from_secs(5));
        Self { initial: Duration::ZERO, shortest, longest, factor: 2.0 }
    }
}

/// The failures in a row of one connection, session or link.
#[derive(Debug, Default)]
pub(crate) struct Backoff {
    failures: i32,
    succeeded_at: Option<Instant>,
}

impl Backoff {
    pub fn note_success(&mut self) {
        self.succeeded_at = Some(Instant::now());
    }

    /// Notes a failure, and returns when to try again. Only a success that lasted ends the row, so
    /// a broker that accepts and at once drops us causes no hot loop.
    pub fn next_attempt(&mut self, pauses: &Pauses) -> Instant {
        let now = Instant::now();
        if self.succeeded_at.take().is_some_and(|then| now - then >= pauses.longest) {
            self.failures = 0;
        }
        let pause = pauses.after(self.failures);
        self.failures = self.failures.saturating_add(1);
        now + pause
    }
}

impl Pauses {
    /// A random time in the upper half, so that the clients of one broker do not come back at once.
    fn after(&self, failures: i32) -> Duration {
        if failures == 0 {
            return self.initial;
        }
        let grown = self.shortest.as_secs_f64() * self.factor.powi(failures - 1).min(f64::MAX);
        Duration::from_secs_f64(
            grown.min(self.longest.as_secs_f64()) * (1.0 - fastrand::f64() / 2.0),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_the_longest_and_vary() {
        let pauses = Pauses::default();
        assert_eq!(pauses.after(0), Duration::ZERO);
        for (failures, most) in [(1, 50), (2, 100), (4, 400), (8, 5000), (i32::MAX, 5000)] {
            let most = Duration::from_millis(most);
            let drawn = [(); 20].map(|()| pauses.after(failures));
            assert!(drawn.iter().all(|pause| (most / 2..=most).contains(pause)), "{drawn:?}");
            assert!(drawn.iter().any(|pause| *pause != drawn[0]));
        }
    }
}
