//! The JMS rules of one connection, on top of the AMQP engine. Nothing here does I/O.
//!
//! Handles name their part by a key of ours and never by the engine's id, and each link keeps its
//! description. Work of several steps, such as a rollback or a close, advances on the engine's
//! events and not in the caller's future, so cancelling a call cannot leave it half done.

mod acknowledgement;
mod broker;
mod conclusion;
mod deadlines;
mod dialing;
mod events;
mod inbox;
mod life;
mod links;
mod message_id;
mod outbox;
mod purpose;
mod resending;
mod restoration;
mod sessions;
mod temporary;
mod transaction;

use std::collections::{BTreeSet, HashMap};
use std::task::{Poll, Waker};

use ferrymq_amqp::{LinkMap, SessionId};
use ferrymq_jms::link::LinkNames;
use slab::Slab;
use tokio::time::Instant;
use uuid::Uuid;

pub(crate) use self::acknowledgement::{Ticket, Verdict};
use self::broker::Broker;
pub(crate) use self::conclusion::Goal;
use self::dialing::Dialing;
pub(crate) use self::dialing::Stage;
pub(crate) use self::inbox::{Handed, Probe};
use self::life::{Life, Phase};
use self::links::Link;
pub(crate) use self::message_id::MessageId;
use self::message_id::MessageIds;
pub(crate) use self::purpose::Purpose;
use self::sessions::Session;
use self::temporary::Temporary;
use crate::{ConnectionFactory, Destination, Error, ErrorKind, Result};

pub(crate) type SessionKey = usize;
pub(crate) type LinkKey = usize;

/// What the broker's answer to a delivery is about.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Token {
    /// The send with this number on its link.
    Send(u64),
    Declare,
    Discharge,
}

pub(crate) struct State {
    pub engine: ferrymq_amqp::Connection<Token>,
    pub settings: ConnectionFactory,
    pub broker: Broker,
    life: Life,
    dialing: Dialing,
    is_started: bool,
    sessions: Slab<Session>,
    links: Slab<Link>,
    session_keys: HashMap<SessionId, SessionKey>,
    link_keys: LinkMap<LinkKey>,
    link_names: LinkNames,
    own_session: Option<SessionKey>,
    temporaries: HashMap<Destination, Temporary>,
    /// Producers with a send that waits for credit or for room in the output.
    blocked: Vec<LinkKey>,
    /// Consumers that have been closed and are not gone yet.
    departing: BTreeSet<LinkKey>,
    message_ids: MessageIds,
    /// Where each message is encoded.
    scratch: Vec<u8>,
    /// The first failed send that nobody waited for, of the producers that are gone.
    unreported: Option<Error>,
    /// No deadline is earlier than this.
    next_deadline: Option<Instant>,
    /// The driver, while it has nothing to do.
    driver: Option<Waker>,
    /// The tasks to wake once the lock is free.
    wakeups: Vec<Waker>,
}

impl State {
    pub fn new(settings: ConnectionFactory) -> Self {
        let dialing = Dialing::new(&settings);
        let mut state = Self {
            engine: dialing.new_engine(&settings),
            dialing,
            settings,
            broker: Broker::default(),
            life: Life::new(None),
            is_started: true,
            sessions: Slab::new(),
            links: Slab::new(),
            session_keys: HashMap::new(),
            link_keys: LinkMap::default(),
            link_names: LinkNames::default(),
            own_session: None,
            temporaries: HashMap::new(),
            blocked: Vec::new(),
            departing: BTreeSet::new(),
            message_ids: MessageIds::new(Uuid::new_v4()),
            scratch: Vec::new(),
            unreported: None,
            next_deadline: None,
            driver: None,
            wakeups: Vec::new(),
        };
        state.dial_next();
        state
    }

    pub fn poll_opened(&mut self, waker: &Waker) -> Poll<Result<()>> {
        self.life.poll_opened("connection", waker)
    }

    pub fn poll_closed(&mut self, waker: &Waker) -> Poll<Result<()>> {
        self.life.poll_closed(waker)
    }

    pub fn has_ended(&self) -> bool {
        self.life.phase == Phase::Closed
    }

    pub fn set_started(&mut self, is_started: bool) -> Result<()> {
        self.life.check("connection")?;
        self.is_started = is_started;
        self.links.iter_mut().for_each(|(_, link)| link.life.notify(&mut self.wakeups));
        Ok(())
    }

    /// Begins to close the connection, and returns whether it had not ended yet.
    pub fn close(&mut self) -> bool {
        let had_ended = self.has_ended();
        self.life.enter(Phase::Closing, &mut self.wakeups);
        for key in self.session_list() {
            self.close_session(key);
        }
        self.advance_close();
        !had_ended
    }

    /// Ends the connection at once because its driver is gone. True if a goodbye is left to write.
    pub fn abandon(&mut self) -> bool {
        let was_opened = self.is_online() && !self.has_ended();
        for key in self.session_list() {
            self.end_session(key);
        }
        self.engine.close(None);
        self.finish(Some(Error::new(
            ErrorKind::Connection,
            "the connection's runtime has shut down",
        )));
        was_opened
    }

    pub fn park_driver(&mut self, waker: &Waker) {
        self.driver = Some(waker.clone());
    }

    #[inline]
    pub fn has_wakeups(&self) -> bool {
        !self.wakeups.is_empty()
    }

    pub fn take_wakeups(&mut self) -> Vec<Waker> {
        std::mem::take(&mut self.wakeups)
    }

    /// Has the driver write what is in the engine. Only the first of a burst pays for this.
    #[inline]
    fn wake_driver(&mut self) {
        if let Some(driver) = self.driver.take() {
            self.wakeups.push(driver);
        }
    }

    fn advance_close(&mut self) {
        if self.life.phase == Phase::Closing
            && self.sessions.iter().all(|(_, session)| session.life.phase >= Phase::Leaving)
        {
            self.life.enter(Phase::Leaving, &mut self.wakeups);
            if self.is_online() {
                self.engine.close(None);
            } else {
                self.finish(self.unheard());
            }
            self.wake_driver();
        }
    }

    /// Records the end of the connection, and with it of everything else.
    fn finish(&mut self, failure: Option<Error>) {
        if self.life.phase == Phase::Closed {
            return;
        }
        if let Some(error) = failure.as_ref().filter(|_| self.life.phase == Phase::Open) {
            tracing::debug!(%error, "the connection has ended");
        }
        self.life.failure.clone_from(&failure);
        self.life.enter(Phase::Closed, &mut self.wakeups);
        self.dialing.audience.dismiss();
        for key in self.session_list() {
            self.finish_session(key, failure.clone());
        }
    }

    fn link_list(&self) -> Vec<LinkKey> {
        self.links.iter().map(|(key, _)| key).collect()
    }

    fn session_list(&self) -> Vec<SessionKey> {
        self.sessions.iter().map(|(key, _)| key).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::{Destination, SessionMode};

    #[tokio::test]
    async fn dropped_handles_leave_nothing_behind() -> anyhow::Result<()> {
        let broker = ferrymq_broker::Broker::in_memory().await?;
        let connection = crate::connect(broker.url()).await?;
        let queue = Destination::queue("work");
        for mode in [SessionMode::DupsOk, SessionMode::Individual, SessionMode::Transacted] {
            connection.producer(&queue).await?.send("text").pipelined().await?;
            connection.session(mode).await?.consumer(&queue).await?.receive().await?;
        }
        connection.requester(&queue).await?;
        connection.unsubscribe("unknown").await.expect_err("there is no such subscription");
        connection.delete_temporary(&connection.temporary_topic().await?).await?;

        connection.handle.shared.with(|state| {
            assert_eq!((state.sessions.len(), state.session_keys.len()), (1, 1), "its own");
            assert!(state.links.is_empty() && state.temporaries.is_empty());
            assert!(state.departing.is_empty() && state.blocked.is_empty());
        });
        Ok(())
    }
}
