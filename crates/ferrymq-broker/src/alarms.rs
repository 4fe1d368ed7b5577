//! One timer for the whole broker.

use std::collections::BTreeMap;
use std::sync::Weak;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::mailbox::Signal;
use crate::queue::Queue;

/// Who is to be woken.
#[derive(Debug)]
pub(crate) enum Alarm {
    Queue(Weak<Queue>),
    Link(Signal),
}

#[derive(Debug, Default)]
pub(crate) struct Alarms {
    pending: Mutex<BTreeMap<Instant, Vec<Alarm>>>,
    earlier: Notify,
}

impl Alarms {
    pub fn set(&self, due: Instant, alarm: Alarm) {
        let mut pending = self.pending.lock();
        if pending.first_key_value().is_none_or(|(first, _)| due < *first) {
            self.earlier.notify_one();
        }
        pending.entry(due).or_default().push(alarm);
    }

    /// Waits for the next alarms to fall due.
    pub async fn next(&self) -> Vec<Alarm> {
        loop {
            let due = match self.pending.lock().first_entry() {
                Some(first) if *first.key() <= Instant::now() => return first.remove(),
                first => first.map(|first| *first.key()),
            };
            match due {
                Some(due) => drop(tokio::time::timeout_at(due, self.earlier.notified()).await),
                None => self.earlier.notified().await,
            }
        }
    }
}
