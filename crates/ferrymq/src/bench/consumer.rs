//! The consumers of one connection.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use ferrymq_amqp::types::messaging::{Accepted, DeliveryState, Outcome};
use ferrymq_amqp::{Connection, Delivery, Event, LinkId, LinkMap, Receipt};
use ferrymq_jms::link::{Consume, ConsumerLink};

use super::order::OrderCheck;
use super::run::{Run, Tally};
use super::transaction::Transactions;
use super::wire::{Token, Wire, strip_capabilities};
use super::{Options, payload};

pub struct Consumers {
    wire: Wire,
    consumers: Vec<Consumer>,
    /// The place in `consumers` of each receiving link and coordinator.
    places: LinkMap<usize>,
    tally: Tally,
}

struct Consumer {
    index: u16,
    link: LinkId,
    order: OrderCheck,
    transactions: Option<Transactions>,
    unacknowledged: VecDeque<Receipt>,
    /// The credit that it may still grant.
    allowance: u64,
}

impl Consumers {
    pub async fn attach(options: &Options, indexes: impl Iterator<Item = u16>) -> Result<Self> {
        let mut wire = Wire::open(options).await?;
        let (mut consumers, mut places) = (Vec::new(), LinkMap::default());
        for (place, index) in indexes.enumerate() {
            let consumer = Consumer::attach(&mut wire, options, index).await?;
            places.insert(consumer.link, place);
            if let Some(transactions) = &consumer.transactions {
                places.insert(transactions.coordinator, place);
            }
            consumers.push(consumer);
        }
        Ok(Self { wire, consumers, places, tally: Tally::default() })
    }

    /// Receives until the run is complete and everything is acknowledged.
    pub async fn run(mut self, run: &Run) -> Result<(Wire, Tally)> {
        let mut complete = run.complete.subscribe();
        loop {
            let now = run.time_at(run.elapsed());
            let received = self.take_events(run, now)?;
            let is_last = *complete.borrow_and_update();
            let connection = &mut self.wire.connection;
            let acknowledged: u64 = (self.consumers.iter_mut())
                .map(|consumer| consumer.acknowledge(connection, run.options.credit, is_last, now))
                .sum();
            run.update(|counts| {
                if received > 0 {
                    counts.first_arrival.get_or_insert(now);
                }
                counts.received += received;
                counts.acknowledged += acknowledged;
            });
            if is_last && self.consumers.iter().all(Consumer::is_settled) {
                return Ok((self.wire, self.tally));
            }
            tokio::select! {
                biased;
                () = self.wire.exchange() => {}
                _ = complete.changed() => {}
            }
        }
    }

    /// Returns how many messages of this run arrived.
    fn take_events(&mut self, run: &Run, now: u64) -> Result<u64> {
        let mut received = 0;
        while let Some(event) = self.wire.poll_event()? {
            match event {
                Event::Delivery(Delivery { link, receipt, payload, .. }) => {
                    let stamp = run
                        .payloads
                        .read(&payload, if run.options.drain { 0 } else { run.start })?;
                    let consumer = self.consumer(link)?;
                    consumer.unacknowledged.push_back(receipt);
                    let Some(stamp) = stamp else { continue };
                    let overtaken = consumer
                        .order
                        .note(stamp)
                        .with_context(|| format!("consumer {}", consumer.index))?;
                    self.tally.out_of_order += u64::from(overtaken);
                    self.tally.note_message(stamp);
                    if !run.options.drain {
                        self.tally.note_latency(stamp.sent_at, now);
                    }
                    received += 1;
                }
                Event::Settled { link, token, state } => {
                    if let Some(transactions) = &mut self.consumer(link)?.transactions {
                        transactions.answered(token, state)?;
                    }
                }
                _ => {}
            }
        }
        Ok(received)
    }

    fn consumer(&mut self, link: LinkId) -> Result<&mut Consumer> {
        let place = self.places.get(link).context("the broker used a link of its own")?;
        Ok(&mut self.consumers[*place])
    }
}

impl Consumer {
    async fn attach(wire: &mut Wire, options: &Options, index: u16) -> Result<Self> {
        let session = wire.begin().await?;
        let selector = options.selectors.then(|| payload::selector(index));
        let consume = Consume { selector, ..Consume::new(options.target(index)) };
        let mut attach = ConsumerLink::from(consume).attach(&mut wire.names)?;
        if options.address.is_some() {
            strip_capabilities(&mut attach);
        }
        Ok(Self {
            index,
            link: wire.attach(session, attach).await?,
            order: OrderCheck::new(options, index),
            transactions: Transactions::start(wire, session, options.transaction).await?,
            unacknowledged: VecDeque::new(),
            allowance: options.allowance(index),
        })
    }

    /// Accepts as many deliveries as it can, renews the credit, and returns their number.
    fn acknowledge(
        &mut self,
        connection: &mut Connection<Token>,
        credit: u32,
        is_last: bool,
        now: u64,
    ) -> u64 {
        let waiting = self.unacknowledged.len() as u32;
        let count = self.transactions.as_ref().map_or(waiting, |open| waiting.min(open.room()));
        if count > 0 {
            let accepted = Some(Outcome::Accepted(Accepted {}));
            let state = self.transactions.as_ref().and_then(|open| open.state(accepted));
            let state = state.unwrap_or(DeliveryState::Accepted(Accepted {}));
            for receipt in self.unacknowledged.drain(..count as usize) {
                connection.settle(receipt, &state);
            }
        }
        if let Some(transactions) = &mut self.transactions {
            transactions.advance(connection, count, is_last, now);
        }
        let held = waiting - count;
        let left = connection.credit(self.link);
        if !is_last && left + held <= credit / 2 && self.allowance > 0 {
            let more = self.allowance.min((credit - held - left).into());
            self.allowance -= more;
            connection.grant(self.link, left + more as u32);
        }
        count.into()
    }

    fn is_settled(&self) -> bool {
        self.unacknowledged.is_empty()
            && self.transactions.as_ref().is_none_or(Transactions::is_settled)
    }
}
