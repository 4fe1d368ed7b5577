//! What the producers and consumers of a run share.

use std::time::{Duration, Instant, SystemTime};

use hdrhistogram::Histogram;
use tokio::sync::watch;

use super::Options;
use super::payload::{Payloads, Stamp};

/// The totals so far. Each connection adds to them once per read or write, not once per message.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// By this run, or by the earlier ones that it drains.
    pub sent: u64,
    pub confirmed: u64,
    pub received: u64,
    /// Acknowledged deliveries, which include those left by an earlier run.
    pub acknowledged: u64,
    /// In nanoseconds since the Unix epoch.
    pub first_arrival: Option<u64>,
    pub finished_producers: u16,
    /// The user has asked for an early end.
    pub stopping: bool,
}

pub struct Run {
    pub options: Options,
    pub payloads: Payloads,
    pub counts: watch::Sender<Counts>,
    /// Whether everything has been sent and received. Consumers wait on this alone.
    pub complete: watch::Sender<bool>,
    started: Instant,
    /// The start, in nanoseconds since the Unix epoch.
    pub start: u64,
}

impl Run {
    /// Starts the clock.
    pub fn start(options: Options, payloads: Payloads) -> Self {
        let inherited = options.inherited();
        let sent = inherited.end - inherited.start;
        let finished_producers = options.drain.into();
        let counts = Counts { sent, confirmed: sent, finished_producers, ..Counts::default() };
        Self {
            options,
            payloads,
            counts: watch::Sender::new(counts),
            complete: watch::Sender::default(),
            started: Instant::now(),
            start: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64,
        }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// The time of a stamp that is made `elapsed` after the start.
    pub fn time_at(&self, elapsed: Duration) -> u64 {
        self.start + elapsed.as_nanos() as u64
    }

    /// The deliveries that the broker still owes.
    pub fn owed(&self, counts: &Counts) -> u64 {
        (counts.sent * self.options.copies()).saturating_sub(counts.received)
    }

    pub fn update(&self, change: impl FnOnce(&mut Counts)) {
        self.counts.send_if_modified(|counts| {
            let before = *counts;
            change(counts);
            if counts.finished_producers == self.options.producers && self.owed(counts) == 0 {
                self.complete.send_if_modified(|complete| !std::mem::replace(complete, true));
            }
            *counts != before
        });
    }
}

/// What one side of a run has seen.
#[derive(Debug)]
pub struct Tally {
    /// The sum of the messages' fingerprints.
    pub fingerprint: u64,
    pub out_of_order: u64,
    /// In microseconds.
    pub latency: Histogram<u64>,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            fingerprint: 0,
            out_of_order: 0,
            latency: Histogram::new(3).expect("three digits are supported"),
        }
    }
}

impl Tally {
    pub fn note_message(&mut self, stamp: Stamp) {
        self.fingerprint = self.fingerprint.wrapping_add(stamp.fingerprint());
    }

    pub fn note_latency(&mut self, sent_at: u64, now: u64) {
        self.latency += now.saturating_sub(sent_at) / 1000;
    }

    pub fn merge(&mut self, other: &Self) {
        self.fingerprint = self.fingerprint.wrapping_add(other.fingerprint);
        self.out_of_order += other.out_of_order;
        self.latency += &other.latency;
    }
}
