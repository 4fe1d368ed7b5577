//! Time-outs. One timer serves them all: it is set for the earliest, and then all are looked at.

use tokio::time::Instant;

use super::{Life, State};
use crate::Error;

impl State {
    pub fn next_deadline(&self) -> Option<Instant> {
        self.next_deadline
    }

    pub fn enforce_deadlines(&mut self, now: Instant) {
        let is_overdue = |life: &Life| life.deadline.is_some_and(|deadline| deadline <= now);
        let limit = self.settings.request_timeout;
        self.enforce_dialing_deadline(now);
        // What has been open is worth a new connection, where it starts from a known state.
        let is_stuck = |life: &Life| is_overdue(life) && life.is_established();
        if self.settings.failover.is_on
            && self.is_online()
            && (self.sessions.iter().any(|(_, session)| is_stuck(&session.life))
                || self.links.iter().any(|(_, link)| is_stuck(&link.life)))
        {
            self.hang_up(&Error::timeout("the broker did not answer", limit));
        }
        for key in self.session_list() {
            self.acknowledge_batch(key);
            if self.sessions.get(key).is_some_and(|session| is_overdue(&session.life)) {
                self.fail_session(key, Error::timeout("the broker did not answer", limit));
            }
        }
        for key in self.link_list() {
            self.expire_sends(key, now);
            self.enforce_inbox_deadlines(key, now);
            if let Some(link) = self.links.get(key).filter(|link| is_overdue(&link.life)) {
                let what = format!("the broker did not answer {}", link.purpose);
                self.fail_link(key, Error::timeout(what, limit));
            }
        }
        self.restore_due(now);

        let sessions = self
            .sessions
            .iter()
            .flat_map(|(_, session)| [session.life.deadline, session.life.retry_at]);
        let links = self.links.iter().flat_map(|(_, link)| {
            [link.life.deadline, link.life.retry_at, link.outbox.deadline(), link.inbox.deadline()]
        });
        self.next_deadline = sessions.chain(links).chain([self.dialing.deadline]).flatten().min();
    }

    /// The deadline for a request that goes out now. The driver is woken to write it.
    pub(super) fn request_deadline(&mut self) -> Instant {
        let deadline = Instant::now() + self.settings.request_timeout;
        self.look_again_at(deadline);
        self.wake_driver();
        deadline
    }

    #[inline]
    pub(super) fn look_again_at(&mut self, deadline: Instant) {
        if self.next_deadline.is_none_or(|next| deadline < next) {
            self.next_deadline = Some(deadline);
            self.wake_driver();
        }
    }
}
