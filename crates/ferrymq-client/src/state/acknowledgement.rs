//! What becomes of a message once the application has it, in each session mode.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ferrymq_amqp::Receipt;
use ferrymq_amqp::types::definitions::ErrorCondition;
use ferrymq_amqp::types::messaging::{Accepted, DeliveryState, Modified, Rejected};
use tokio::time::Instant;

use super::{LinkKey, Phase, SessionKey, State};
use crate::{Error, ErrorKind, Result, SessionMode};

/// A dups-ok batch is large enough to make its frame and its write negligible.
const BATCH_SIZE: usize = 256;
const BATCH_DELAY: Duration = Duration::from_millis(100);
/// The error condition of a message that the application rejects.
const REJECTED: &str = "ferrymq:rejected";
/// Keeps a rejection within the smallest frame that a broker may have.
const MAX_REASON_SIZE: usize = 400;

pub(super) const ACCEPTED: DeliveryState = DeliveryState::Accepted(Accepted {});

/// Numbers the messages that a session hands over for the application to acknowledge.
pub(crate) type Ticket = u64;

/// The application's word on one message.
pub(crate) enum Verdict<'a> {
    Consumed,
    Failed,
    Rejected(&'a str),
}

#[derive(Default)]
pub(super) struct Unacknowledged {
    /// In client and individual mode.
    messages: BTreeMap<Ticket, (LinkKey, Receipt)>,
    /// Those that went back to the broker in an interruption, until the application is told.
    stale: BTreeSet<Ticket>,
    next_ticket: Ticket,
    /// Tickets below this one were issued before the last recovery.
    recovered: Ticket,
    /// In dups-ok mode.
    batch: Vec<(LinkKey, Receipt)>,
}

/// The outcome that counts an attempt.
pub(super) fn failed(undeliverable_here: bool) -> DeliveryState {
    DeliveryState::Modified(Modified {
        delivery_failed: Some(true),
        undeliverable_here: undeliverable_here.then_some(true),
        message_annotations: None,
    })
}

fn stale() -> Error {
    Error::illegal_state("the consumer was interrupted, and the broker has taken the message back")
}

impl State {
    pub fn acknowledge_all(&mut self, key: SessionKey) -> Result<()> {
        self.sessions[key].life.check("session")?;
        self.acknowledge_batch(key);
        if !self.sessions[key].unacknowledged.stale.is_empty() {
            // All or none, since a caller who undoes its work on an error counts on getting it again.
            self.fail_unacknowledged(key);
            return Err(stale());
        }
        let messages = std::mem::take(&mut self.sessions[key].unacknowledged.messages);
        let mut outcome = Ok(());
        for (link, receipt) in messages.into_values() {
            outcome = outcome.and(self.settle_held(link, receipt, &ACCEPTED));
        }
        outcome
    }

    pub fn decide(&mut self, key: SessionKey, ticket: Ticket, verdict: Verdict<'_>) -> Result<()> {
        let session = &mut self.sessions[key];
        session.life.check("session")?;
        let state = match verdict {
            Verdict::Consumed if session.mode == SessionMode::Client => {
                return self.acknowledge_all(key);
            }
            Verdict::Consumed => ACCEPTED,
            Verdict::Failed => failed(false),
            Verdict::Rejected(reason) => {
                let reason = &reason[..reason.floor_char_boundary(MAX_REASON_SIZE)];
                let error = ferrymq_amqp::error(ErrorCondition::Custom(REJECTED.into()), reason);
                DeliveryState::Rejected(Rejected { error: Some(error) })
            }
        };
        match session.unacknowledged.messages.remove(&ticket) {
            Some((link, receipt)) => self.settle_held(link, receipt, &state),
            None if session.unacknowledged.stale.remove(&ticket) => Err(stale()),
            None if ticket < session.unacknowledged.recovered => Err(Error::illegal_state(
                "the session has recovered since the message was received",
            )),
            None if matches!(verdict, Verdict::Consumed) => Ok(()),
            None => Err(Error::illegal_state("the message has already been settled")),
        }
    }

    #[inline]
    pub(super) fn note_handed_over(&mut self, key: LinkKey, receipt: Receipt) -> Option<Ticket> {
        let link = &mut self.links[key];
        let session_key = link.session;
        let session = &mut self.sessions[session_key];
        let unacknowledged = &mut session.unacknowledged;
        match session.mode {
            SessionMode::Auto => {
                self.engine.settle(receipt, &ACCEPTED);
                self.wake_driver();
            }
            SessionMode::DupsOk => {
                link.inbox.held += 1;
                unacknowledged.batch.push((key, receipt));
                match unacknowledged.batch.len() {
                    1 => self.look_again_at(Instant::now() + BATCH_DELAY),
                    BATCH_SIZE.. => self.acknowledge_batch(session_key),
                    _ => {}
                }
            }
            SessionMode::Client | SessionMode::Individual => {
                link.inbox.held += 1;
                let ticket = unacknowledged.next_ticket;
                unacknowledged.next_ticket += 1;
                unacknowledged.messages.insert(ticket, (key, receipt));
                return Some(ticket);
            }
            SessionMode::Transacted => {
                link.inbox.held += 1;
                if let Some(state) = session.transaction.enlist_receipt() {
                    self.engine.settle(receipt, state);
                }
                // It leaves with the commit, or else soon enough for the broker to time out a
                // transaction that is abandoned.
                if link.inbox.held == 1 {
                    self.look_again_at(Instant::now() + BATCH_DELAY);
                }
            }
        }
        None
    }

    pub(super) fn acknowledge_batch(&mut self, key: SessionKey) {
        let Some(session) = self.sessions.get_mut(key) else { return };
        for (link, receipt) in std::mem::take(&mut session.unacknowledged.batch) {
            // A message that went back is a duplicate, which this mode allows.
            let _ = self.settle_held(link, receipt, &ACCEPTED);
        }
    }

    /// Gives back every unacknowledged message as a failed attempt.
    pub(super) fn fail_unacknowledged(&mut self, key: SessionKey) {
        let unacknowledged = &mut self.sessions[key].unacknowledged;
        unacknowledged.recovered = unacknowledged.next_ticket;
        unacknowledged.stale.clear();
        for (link, receipt) in std::mem::take(&mut unacknowledged.messages).into_values() {
            // If its consumer is gone, so is the message.
            let _ = self.settle_held(link, receipt, &failed(false));
        }
    }

    /// The broker has taken back what the link had handed over.
    pub(super) fn void_held(&mut self, key: LinkKey, error: &Error) {
        let link = &mut self.links[key];
        if std::mem::take(&mut link.inbox.held) == 0 {
            return;
        }
        let session = &mut self.sessions[link.session];
        session.transaction.doom(error);
        let Unacknowledged { messages, stale, batch, .. } = &mut session.unacknowledged;
        batch.retain(|(link, _)| *link != key);
        stale
            .extend(messages.extract_if(.., |_, (link, _)| *link == key).map(|(ticket, _)| ticket));
    }

    /// Notes that the link holds `count` messages fewer.
    #[inline]
    pub(super) fn let_go(&mut self, key: LinkKey, count: usize) {
        let link = &mut self.links[key];
        link.inbox.held -= count;
        if link.inbox.held == 0 && !link.life.is_live() {
            self.advance_link(key);
            self.forget_link(key);
        }
    }

    #[inline]
    fn settle_held(&mut self, key: LinkKey, receipt: Receipt, state: &DeliveryState) -> Result<()> {
        let life = &self.links[key].life;
        let outcome = if life.phase == Phase::Closed {
            let outcome = "the message has gone back to the broker";
            Err(life.why_not_live("consumer").leading_to(ErrorKind::IllegalState, outcome))
        } else {
            self.engine.settle(receipt, state);
            self.wake_driver();
            Ok(())
        };
        self.let_go(key, 1);
        outcome
    }
}
