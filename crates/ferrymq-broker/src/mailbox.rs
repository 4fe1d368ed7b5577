//! How other tasks tell a connection that one of its links needs attention.

use std::sync::Arc;
use std::task::Waker;

use ferrymq_amqp::LinkId;
use parking_lot::Mutex;

#[derive(Debug, Default)]
pub(crate) struct Mailbox(Mutex<Contents>);

#[derive(Debug, Default)]
struct Contents {
    links: Vec<LinkId>,
    waker: Option<Waker>,
}

impl Mailbox {
    /// Says that the connection is running, so that signalling itself does not schedule it again.
    pub fn stay_awake(&self) {
        self.0.lock().waker = None;
    }

    /// Moves the signalled links to `links`, and wakes `waker` at the next signal.
    pub fn collect(&self, links: &mut Vec<LinkId>, waker: &Waker) {
        let mut contents = self.0.lock();
        links.append(&mut contents.links);
        contents.waker = Some(waker.clone());
    }
}

/// The address of one link of one connection.
#[derive(Debug, Clone)]
pub(crate) struct Signal {
    pub mailbox: Arc<Mailbox>,
    pub link: LinkId,
}

impl Signal {
    pub fn send(&self) {
        let waker = {
            let mut contents = self.mailbox.0.lock();
            contents.links.push(self.link);
            contents.waker.take()
        };
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

/// Producers that wait for room.
#[derive(Debug, Default)]
pub(crate) struct Waiters(Vec<Signal>);

impl Waiters {
    pub fn add(&mut self, signal: &Signal) {
        // A link that has gone cannot withdraw, so the list is emptied now and then.
        // Those who still wait come back.
        if self.0.len() >= 1 << 20 {
            self.wake_all();
        }
        self.0.push(signal.clone());
    }

    pub fn wake_all(&mut self) {
        self.0.drain(..).for_each(|signal| signal.send());
    }
}
