//! One producer on a connection of its own.

use std::time::Duration;

use anyhow::{Result, ensure};
use ferrymq_amqp::types::messaging::{DeliveryState, Outcome};
use ferrymq_amqp::{Event, LinkId, Outgoing};
use ferrymq_jms::link::ProducerLink;
use tokio::time::sleep;

use super::Options;
use super::payload::Stamp;
use super::run::{Counts, Run, Tally};
use super::transaction::Transactions;
use super::wire::{Token, Wire, strip_capabilities};

/// The timer may wake a paced producer this late. Any further delay is the broker's back
/// pressure, and counts as latency: otherwise a stall would hide the messages that it held up.
const TIMER_SLACK: Duration = Duration::from_millis(2);

pub struct Producer {
    index: u16,
    wire: Wire,
    /// One for each queue.
    links: Vec<LinkId>,
    transactions: Option<Transactions>,
    /// How many messages to send; lowered to `sent` when the time is up.
    quota: u64,
    sent: u64,
    confirmed: u64,
    tally: Tally,
    head: Vec<u8>,
}

impl Producer {
    pub async fn attach(options: &Options, index: u16) -> Result<Self> {
        let mut wire = Wire::open(options).await?;
        let session = wire.begin().await?;
        let mut links = Vec::new();
        for queue in 0..options.queues.unwrap_or(1) {
            let mut attach = ProducerLink::To(options.target(queue)).attach(&mut wire.names);
            if options.address.is_some() {
                strip_capabilities(&mut attach);
            }
            links.push(wire.attach(session, attach).await?);
        }
        Ok(Self {
            index,
            links,
            transactions: Transactions::start(&mut wire, session, options.transaction).await?,
            wire,
            quota: options.quota(index),
            sent: 0,
            confirmed: 0,
            tally: Tally::default(),
            head: Vec::new(),
        })
    }

    /// Sends until the run is over and everything is confirmed.
    pub async fn run(mut self, run: &Run) -> Result<(Wire, Tally)> {
        let mut totals = run.counts.subscribe();
        loop {
            let (sent, confirmed, elapsed) = (self.sent, self.confirmed, run.elapsed());
            self.take_outcomes(run.time_at(elapsed))?;

            let counts = *totals.borrow_and_update();
            if counts.stopping || run.options.time_limit().is_some_and(|limit| elapsed >= limit) {
                self.quota = self.sent;
            }
            let room = self.room_in_backlog(run, &counts);
            self.send(run, room, elapsed);
            let is_finished = self.confirmed == self.quota
                && self.transactions.as_ref().is_none_or(Transactions::is_settled);
            run.update(|counts| {
                counts.sent += self.sent - sent;
                counts.confirmed += self.confirmed - confirmed;
                counts.finished_producers += u16::from(is_finished);
            });
            if is_finished {
                return Ok((self.wire, self.tally));
            }

            let is_backlogged = self.sent - sent == room;
            let pause = self.due(&run.options).and_then(|due| due.checked_sub(elapsed));
            tokio::select! {
                biased;
                () = self.wire.exchange() => {}
                _ = totals.changed(), if is_backlogged => {}
                // Made only when polled, as most runs are not paced.
                () = async { sleep(pause.unwrap_or_default()).await }, if pause.is_some() => {}
            }
        }
    }

    fn take_outcomes(&mut self, now: u64) -> Result<()> {
        while let Some(event) = self.wire.poll_event()? {
            let Event::Settled { token, state, .. } = event else { continue };
            match (token, &mut self.transactions) {
                (Token::Message { sent_at }, transactions) => {
                    ensure!(is_accepted(&state), "the broker did not accept a message: {state:?}");
                    self.confirmed += 1;
                    if transactions.is_none() {
                        self.tally.note_latency(sent_at, now);
                    }
                }
                (request, Some(transactions)) => {
                    transactions.answered(request, state)?;
                    if let Token::Commit { sent_at } = request {
                        self.tally.note_latency(sent_at, now);
                    }
                }
                (_, None) => unreachable!("only a transaction makes requests"),
            }
        }
        Ok(())
    }

    fn room_in_backlog(&self, run: &Run, counts: &Counts) -> u64 {
        // The consumers cannot get the start of a transaction until it has been finished.
        if run.options.consumers == 0
            || self.transactions.as_ref().is_some_and(Transactions::has_work)
        {
            return u64::MAX;
        }
        let room = run.options.backlog.saturating_sub(run.owed(counts));
        match self.transactions {
            Some(_) if room > 0 => u64::MAX,
            _ => room.div_ceil(run.options.copies()),
        }
    }

    fn send(&mut self, run: &Run, room: u64, elapsed: Duration) {
        let (first, now) = (self.sent, run.time_at(elapsed));
        let room = self.transactions.as_ref().map_or(room, |open| room.min(open.room().into()));
        let end = (first.saturating_add(room))
            .min(self.confirmed + u64::from(run.options.window))
            .min(self.quota);
        while self.sent < end {
            let sequence = run.options.first + self.sent;
            let link = self.links[(sequence % self.links.len() as u64) as usize];
            if !self.wire.connection.can_send(link) {
                break;
            }
            let sent_at = match self.due(&run.options) {
                None => now,
                Some(due) if due > elapsed => break,
                Some(due) => now.min(run.time_at(due + TIMER_SLACK)),
            };
            let stamp = Stamp { producer: self.index, sequence, sent_at };
            let tail = run.payloads.write(stamp, &mut self.head);
            let state = self.transactions.as_ref().and_then(|open| open.state(None));
            let token = Some(Token::Message { sent_at });
            self.wire.connection.send(link, Outgoing { head: &self.head, tail, state, token });
            self.tally.note_message(stamp);
            self.sent += 1;
        }
        if let Some(transactions) = &mut self.transactions {
            let (work, is_last) = ((self.sent - first) as u32, self.sent == self.quota);
            transactions.advance(&mut self.wire.connection, work, is_last, now);
        }
    }

    /// When the next message of a paced run is due. The producers take turns.
    fn due(&self, options: &Options) -> Option<Duration> {
        let rate = options.rate?;
        let turn = self.sent * u64::from(options.producers) + u64::from(self.index);
        let due = Duration::from_secs(turn) / rate;
        Some(options.time_limit().map_or(due, |limit| due.min(limit)))
    }
}

fn is_accepted(state: &Option<DeliveryState>) -> bool {
    match state {
        Some(DeliveryState::TransactionalState(state)) => {
            matches!(state.outcome, Some(Outcome::Accepted(_)))
        }
        state => matches!(state, Some(DeliveryState::Accepted(_))),
    }
}
