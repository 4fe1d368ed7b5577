//! Finding a broker: at the start, and again whenever the connection is lost.

use std::io;

use ferrymq_amqp::types::performatives::Open;
use ferrymq_amqp::{Cause, Config};
use tokio::time::Instant;
use uuid::Uuid;

use super::{Broker, Phase, State, Token, broker};
use crate::backoff::Backoff;
use crate::connection_events::Audience;
use crate::hosts::{Host, Itinerary};
use crate::{ConnectionEvent, ConnectionEvents, ConnectionFactory, Error, ErrorKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Between two rounds of the hosts.
    Pausing,
    /// The driver is to open a socket for the attempt with this number.
    Dialing(u64),
    /// The broker's open is awaited.
    Greeting,
    Online,
}

pub(super) struct Dialing {
    pub stage: Stage,
    /// When the pause ends, or the attempt is overdue.
    pub deadline: Option<Instant>,
    /// Why the connection was last lost.
    pub loss: Option<Error>,
    pub audience: Audience,
    itinerary: Itinerary,
    backoff: Backoff,
    attempts: u64,
    /// How many rounds have begun since the connection was last open.
    rounds: u32,
    began_at: Instant,
    /// Tells ferrymq which connection this one replaces. Unlike the container id, nobody sees it.
    lineage: Uuid,
    /// The container id, unless there is a client id.
    name: Uuid,
}

impl Dialing {
    pub fn new(settings: &ConnectionFactory) -> Self {
        let now = Instant::now();
        let mut dialing = Self {
            stage: Stage::Pausing,
            deadline: None,
            loss: None,
            audience: Audience::default(),
            itinerary: Itinerary::new(settings.hosts[0].clone()),
            backoff: Backoff::default(),
            attempts: 0,
            rounds: 1,
            began_at: now,
            lineage: Uuid::new_v4(),
            name: Uuid::new_v4(),
        };
        // The first round has no pause, and those after it have the usual ones.
        dialing.backoff.next_attempt(&settings.failover.pauses);
        dialing.itinerary.start_round(&settings.hosts, settings.failover.is_shuffled);
        dialing
    }

    pub fn new_engine(&self, settings: &ConnectionFactory) -> ferrymq_amqp::Connection<Token> {
        let name = settings.client_id.clone().unwrap_or_else(|| format!("ID:{}", self.name));
        let defaults = Config::new(name);
        let config = Config {
            idle_timeout: Some(settings.idle_timeout),
            // Our own deadline covers these two, and comes first.
            handshake_timeout: settings.connect_timeout * 2,
            open_timeout: settings.connect_timeout * 2,
            close_timeout: settings.close_timeout.unwrap_or(settings.request_timeout),
            max_frame_size: settings.max_frame_size.unwrap_or(defaults.max_frame_size),
            ..defaults
        };
        let credentials = settings.credentials().clone();
        ferrymq_amqp::Connection::client(config, credentials, Instant::now().into_std())
    }
}

impl State {
    pub fn stage(&self) -> Stage {
        self.dialing.stage
    }

    pub fn host(&self) -> &Host {
        &self.dialing.itinerary.current
    }

    #[inline]
    pub fn is_online(&self) -> bool {
        self.dialing.stage == Stage::Online
    }

    pub fn events(&mut self) -> ConnectionEvents {
        let events = self.dialing.audience.join();
        if self.has_ended() {
            self.dialing.audience.dismiss();
        }
        events
    }

    /// The driver has a socket.
    pub fn on_dialed(&mut self) {
        // Another broker may hold the old name for as long as it believes in the old connection.
        if !self.broker.is_ferrymq {
            self.dialing.name = Uuid::new_v4();
        }
        let mut engine = self.dialing.new_engine(&self.settings);
        engine.succeed(&self.engine);
        let lineage = self.settings.failover.is_on.then_some(self.dialing.lineage);
        engine.open(|open| broker::introduce(self.settings.name_for(self.host()), lineage, open));
        (self.engine, self.dialing.stage) = (engine, Stage::Greeting);
    }

    pub fn on_unreachable(&mut self, cause: &io::Error) {
        let message = format!("cannot connect to {}: {cause}", self.host());
        self.fail_attempt(Error::new(ErrorKind::Connection, message));
    }

    pub(super) fn on_opened(&mut self, open: Open) {
        let Some(mut broker) = Broker::from_open(open).filter(|_| !self.has_ended()) else {
            return;
        };
        let dialing = &mut self.dialing;
        if self.settings.failover.takes_server_lists && !broker.alternatives.is_empty() {
            dialing.itinerary.announced = std::mem::take(&mut broker.alternatives);
        }
        self.broker = broker;
        (dialing.stage, dialing.deadline, dialing.rounds) = (Stage::Online, None, 0);
        if self.life.phase == Phase::Opening {
            dialing.backoff = Backoff::default();
            return self.life.enter(Phase::Open, &mut self.wakeups);
        }
        dialing.backoff.note_success();
        let Host { name, port, .. } = dialing.itinerary.current.clone();
        tracing::info!(host = name, port, "the connection is restored");
        dialing.audience.tell(&ConnectionEvent::Restored { host: name, port });
        self.restore_all();
    }

    pub(super) fn on_closed(&mut self, cause: Cause) {
        let error = match Error::disconnected(cause, self.is_online()) {
            Some(error) if self.life.phase < Phase::Leaving => error,
            outcome => return self.finish(outcome),
        };
        if !self.is_online() {
            return self.fail_attempt(error);
        }
        if !self.settings.failover.is_on || self.settings.failover.max_rounds == Some(0) {
            return self.finish(Some(error));
        }
        tracing::warn!(%error, "the connection is interrupted");
        self.dialing.audience.tell(&ConnectionEvent::Interrupted(error.clone()));
        self.pause();
        self.dialing.itinerary.follow(&error);
        self.dialing.loss = Some(error.clone());
        self.interrupt_all(&error);
    }

    /// Gives up on a broker that has stopped answering, in order to reconnect.
    pub(super) fn hang_up(&mut self, reason: &Error) {
        self.engine.lose_transport(io::Error::new(io::ErrorKind::TimedOut, reason.to_string()));
        self.handle_events();
    }

    pub(super) fn enforce_dialing_deadline(&mut self, now: Instant) {
        if self.dialing.deadline.take_if(|deadline| *deadline <= now).is_none() {
            return;
        }
        let what = match self.dialing.stage {
            Stage::Pausing => return self.dial_next(),
            Stage::Dialing(_) => format!("{} did not answer", self.host()),
            Stage::Greeting | Stage::Online => "the broker did not open the connection".to_owned(),
        };
        self.fail_attempt(Error::timeout(what, self.settings.connect_timeout));
    }

    pub(super) fn dial_next(&mut self) {
        self.dialing.itinerary.advance();
        self.dial_current();
    }

    fn dial_current(&mut self) {
        self.dialing.attempts += 1;
        let deadline = Instant::now() + self.settings.connect_timeout;
        self.enter_stage(Stage::Dialing(self.dialing.attempts), deadline);
    }

    fn fail_attempt(&mut self, error: Error) {
        tracing::debug!(%error, "an attempt to connect failed");
        let (failover, dialing) = (&self.settings.failover, &mut self.dialing);
        let is_first = self.life.phase == Phase::Opening;
        // After a loss, it may be our own old connection that has the client id.
        if error.kind() == ErrorKind::Security
            || is_first && error.kind() == ErrorKind::InvalidClientId
        {
            return self.finish(Some(error));
        }
        if failover.is_on {
            dialing.itinerary.follow(&error);
        }
        if dialing.itinerary.advance() {
            return self.dial_current();
        }
        let is_over = match if is_first { failover.max_first_rounds } else { failover.max_rounds } {
            Some(limit) => dialing.rounds >= limit,
            None => is_first && dialing.began_at.elapsed() >= self.settings.connect_timeout,
        };
        match (is_over, is_first) {
            (false, _) => self.pause(),
            (true, true) => self.finish(Some(error)),
            (true, false) => {
                self.finish(Some(error.leading_to(ErrorKind::Connection, "gave up reconnecting")));
            }
        }
    }

    /// Prepares the next round.
    fn pause(&mut self) {
        let (failover, dialing) = (&self.settings.failover, &mut self.dialing);
        dialing.rounds = dialing.rounds.saturating_add(1);
        dialing.itinerary.start_round(&self.settings.hosts, failover.is_shuffled);
        let end = dialing.backoff.next_attempt(&failover.pauses);
        self.enter_stage(Stage::Pausing, end);
    }

    fn enter_stage(&mut self, stage: Stage, deadline: Instant) {
        (self.dialing.stage, self.dialing.deadline) = (stage, Some(deadline));
        self.look_again_at(deadline);
    }
}
