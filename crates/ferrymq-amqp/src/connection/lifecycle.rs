//! Opening, closing, losing and timing out a connection (AMQP 1.0, 2.4).

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ferrymq_codec::Encode;
use ferrymq_codec::frame::Performative;

use super::{Connection, Handled, MIN_MAX_FRAME_SIZE, Phase, Step, fatal, shorten};
use crate::timers::{Alarm, MIN_IDLE_TIMEOUT};
use crate::types::definitions::{AmqpError, ConnectionError, Error};
use crate::types::performatives::{Close, Open};
use crate::{Cause, Event, Scope, error};

impl<T> Connection<T> {
    /// Sends our open, after `describe` has added a host name, capabilities or properties.
    pub fn open(&mut self, describe: impl FnOnce(&mut Open)) {
        if std::mem::replace(&mut self.open_sent, true) {
            return;
        }
        let mut open = self.plain_open();
        describe(&mut open);
        self.write(0, &Performative::Open(Box::new(open)));
    }

    /// Takes the place of `earlier`, whose ids and receipts then do nothing here. It must come
    /// before the first session.
    pub fn succeed(&mut self, earlier: &Self) {
        self.generation = earlier.generation;
    }

    fn plain_open(&self) -> Open {
        let announced = |limit: Duration| (limit / 2).as_millis().try_into().unwrap_or(u32::MAX);
        Open {
            container_id: self.config.container_id.clone(),
            hostname: None,
            max_frame_size: self.config.max_frame_size.into(),
            channel_max: self.config.channel_max.into(),
            idle_time_out: self.config.idle_timeout.map(announced),
            outgoing_locales: None,
            incoming_locales: None,
            offered_capabilities: None,
            desired_capabilities: None,
            properties: None,
        }
    }

    /// Closes the connection. Its links and sessions end at once, and [`Event::Closed`] follows
    /// when the peer has answered or the time for that is up.
    pub fn close(&mut self, error: Option<Error>) {
        match self.phase {
            Phase::Handshake(_) => self.fail_handshake(Cause::Local(error)),
            Phase::AwaitingOpen | Phase::Open | Phase::Answering if self.close_sent.is_none() => {
                if !std::mem::replace(&mut self.open_sent, true) {
                    let mut open = self.plain_open();
                    shorten(&mut open.container_id);
                    self.write(0, &Performative::Open(Box::new(open)));
                }
                let fitted = error.as_ref().map(|error| self.fit_error(error));
                let close = Performative::Close(Close { error: fitted });
                self.output.put_frame(0, |out| close.encode(out));
                let cause = Cause::Local(error);
                self.end_sessions(&cause);
                self.close_sent = Some(cause);
                self.timers.start_phase(self.config.close_timeout);
            }
            _ => {}
        }
    }

    /// Reports that the transport ended or failed. Input that has not been polled is dropped.
    pub fn lose_transport(&mut self, cause: io::Error) {
        let was_reported = self.is_over();
        self.phase = Phase::Gone;
        self.timers.start_heartbeats(None, None);
        if !was_reported {
            let with_error = self.close_sent.take().filter(|cause| !cause.is_clean());
            self.report_closed(with_error.unwrap_or_else(|| Cause::Lost(Arc::new(cause))));
        }
    }

    /// When [`tick`](Self::tick) is next due.
    pub fn deadline(&self) -> Option<Instant> {
        self.timers.deadline()
    }

    /// Sends heartbeats and enforces time-outs.
    pub fn tick(&mut self, now: Instant) {
        match self.timers.tick(now) {
            None => {}
            Some(Alarm::Heartbeat) if self.open_sent && self.close_sent.is_none() => {
                self.output.put_frame(0, |_| {});
            }
            Some(Alarm::Heartbeat) => {}
            Some(Alarm::PeerSilent) => {
                let limit = self.config.idle_timeout.unwrap_or_default();
                let problem = format!("the peer sent nothing for {limit:?}");
                self.abort(error(AmqpError::ResourceLimitExceeded, problem));
            }
            Some(Alarm::PhaseOverdue) => {
                let step = if self.close_sent.is_some() { "close" } else { "open" };
                let problem = format!("the peer did not {step} the connection in time");
                self.lose_transport(io::Error::new(io::ErrorKind::TimedOut, problem));
            }
        }
    }

    /// Closes without waiting for an answer, since the input cannot be trusted or will not come.
    pub(super) fn abort(&mut self, error: Error) {
        self.close(Some(error));
        if !self.is_over()
            && let Some(cause) = self.close_sent.clone()
        {
            self.phase = Phase::Lingering;
            self.report_closed(cause);
        }
    }

    pub(super) fn handle_open(&mut self, channel: u16, open: Box<Open>) -> Handled<T> {
        if matches!(self.phase, Phase::Open) {
            return Err(fatal(AmqpError::IllegalState, "the connection is already open"));
        }
        if channel != 0 {
            return Err(fatal(ConnectionError::FramingError, "an open must be on channel 0"));
        }
        if open.max_frame_size.0 < MIN_MAX_FRAME_SIZE {
            return Err(fatal(ConnectionError::FramingError, "max-frame-size is below 512"));
        }
        let theirs =
            open.idle_time_out.filter(|ms| *ms > 0).map(|ms| Duration::from_millis(ms.into()));
        if theirs.is_some_and(|limit| limit < MIN_IDLE_TIMEOUT) {
            let problem = format!("idle-time-out is below {MIN_IDLE_TIMEOUT:?}");
            return Err(fatal(AmqpError::InvalidField, problem));
        }
        self.phase = Phase::Open;
        self.peer_frame_size = open.max_frame_size.0;
        self.peer_channel_max = open.channel_max.0;
        self.timers.start_heartbeats(self.config.idle_timeout, theirs);
        Ok(Some(Event::Opened(open)))
    }

    pub(super) fn handle_close(&mut self, close: Close) -> Handled<T> {
        let cause = match self.close_sent.clone() {
            Some(ours) if close.error.is_none() => ours,
            _ => Cause::Peer(close.error),
        };
        self.phase = Phase::Answering;
        self.report_closed(cause);
        self.steps.push_back(Step::AnswerClose);
        Ok(None)
    }

    pub(super) fn answer_close(&mut self) {
        if matches!(self.phase, Phase::Answering) {
            self.close(None);
            self.phase = Phase::Closed;
        }
    }

    pub(super) fn report_closed(&mut self, cause: Cause) {
        self.end_sessions(&cause);
        self.report(Event::Closed(Box::new(cause)));
    }

    /// Whether [`Event::Closed`] has been queued.
    fn is_over(&self) -> bool {
        !matches!(self.phase, Phase::Handshake(_) | Phase::AwaitingOpen | Phase::Open)
    }

    fn end_sessions(&mut self, cause: &Cause) {
        let ids: Vec<_> = self.sessions.iter().map(|(_, session)| session.id).collect();
        for id in ids {
            self.drop_links(id, Scope::Connection, cause);
            self.report_ended(id, cause.clone());
            self.remove_session(id);
        }
    }
}
