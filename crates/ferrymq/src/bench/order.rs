//! Checks that one consumer gets each producer's messages once and in order.

use anyhow::{Context, Result, bail, ensure};

use super::Options;
use super::payload::Stamp;

#[derive(Debug)]
pub struct OrderCheck {
    /// For each producer, the lowest sequence number that may come next.
    next: Vec<u64>,
    /// The distance between the messages that this consumer should get.
    stride: u64,
    gaps_allowed: bool,
    disorder_allowed: bool,
}

impl OrderCheck {
    pub fn new(options: &Options, consumer: u16) -> Self {
        let stride = options.shards();
        let next = vec![options.first_for(consumer); options.producers.into()];
        let disorder_allowed = options.allow_disorder;
        let gaps_allowed = disorder_allowed || options.consumers_compete();
        Self { next, stride, gaps_allowed, disorder_allowed }
    }

    /// Returns whether a later message has overtaken this one, where that is allowed.
    pub fn note(&mut self, Stamp { producer, sequence, .. }: Stamp) -> Result<bool> {
        let next = self.next.get_mut(usize::from(producer));
        let next = next.context("a message came from another run on the same destination")?;
        if sequence != *next {
            let message = || format!("message {sequence} of producer {producer}");
            if sequence % self.stride != *next % self.stride {
                bail!("{} arrived, though the queue or selector excludes it", message());
            }
            if sequence < *next {
                ensure!(self.disorder_allowed, "{} arrived twice or out of order", message());
                return Ok(true);
            }
            ensure!(self.gaps_allowed, "{} arrived in place of message {next}", message());
        }
        *next = sequence + self.stride;
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(arguments: &str, sequences: &[u64]) -> String {
        let mut check = OrderCheck::new(&Options::parse(arguments), 1);
        let mut stamps =
            sequences.iter().map(|&sequence| Stamp { producer: 0, sequence, sent_at: 0 });
        stamps
            .try_for_each(|stamp| check.note(stamp).map(drop))
            .map_or_else(|e| e.to_string(), |()| "ok".into())
    }

    #[test]
    fn only_competing_consumers_may_see_gaps() {
        assert_eq!(verdict("--consumers 2", &[0, 2, 5]), "ok");
        assert!(verdict("--consumers 2 topic://t", &[0, 2]).ends_with("in place of message 1"));
    }

    #[test]
    fn duplicates_and_disorder_are_noticed() {
        assert!(verdict("", &[0, 1, 1]).ends_with("twice or out of order"));
        assert!(verdict("--consumers 2", &[0, 2, 1]).ends_with("twice or out of order"));
    }

    #[test]
    fn allowed_disorder_is_counted() {
        let mut check = OrderCheck::new(&Options::parse("--allow-disorder"), 0);
        let note = |sequence| check.note(Stamp { producer: 0, sequence, sent_at: 0 }).unwrap();
        assert_eq!([0, 3, 1, 2, 4].map(note), [false, false, true, true, false]);
    }

    #[test]
    fn a_selector_that_the_broker_ignores_is_noticed() {
        assert_eq!(verdict("--consumers 3 --selectors", &[1, 4, 7]), "ok");
        assert!(verdict("--consumers 3 --selectors", &[1, 2]).ends_with("selector excludes it"));
    }
}
