//! The random steps. Each does one thing to the broker, and tells the oracle.

use super::oracle::{ConsumerId, Filter, QueueId, Reader, Sent};
use super::world::{
    CLIENTS, DEAD, Link, Peer, QUEUES, SLOTS, Subscription, TOPICS, Work, World, origin,
};
use crate::harness::*;

const MOST_CONSUMERS: usize = 7;
/// A consumer that releases a message more often has to wait for it.
const FREE_RELEASES: usize = 3;
const LONGEST_TIMER: u64 = 6;

impl World {
    pub async fn step(&mut self) {
        let peer = self.rng.usize(..CLIENTS);
        let link = self.rng.choice(self.links.keys()).copied();
        match (self.rng.u32(..100), link) {
            (0..22, _) => self.send(peer).await,
            (22..38, Some(link)) => self.grant(link).await,
            (38..62, Some(link)) => self.settle(link).await,
            (62..65, Some(link)) => self.detach(link).await,
            (65..76, _) => self.transact(peer).await,
            (76..83, _) => self.tick().await,
            (83..87, _) => {
                let vanishes = self.rng.bool();
                self.reconnect(peer, vanishes).await;
            }
            (87..89, _) => {
                let (index, filter) = (self.rng.usize(..QUEUES.len()), self.filter());
                println!("browse {} for {filter:?}", QUEUES[index]);
                self.browse(index, filter).await;
            }
            (89, _) => self.unsubscribe(peer).await,
            (90, _) if self.broker.has_folder() => self.restart().await,
            _ if self.links.len() < MOST_CONSUMERS => {
                let (source, filter) = (self.rng.usize(..SLOTS.len() * 2), self.filter());
                self.attach(peer, source, filter).await;
            }
            _ => {}
        }
        self.compare().await;
    }

    /// Consumes all that is left, after which neither the oracle nor the folder may have anything.
    pub async fn finish(&mut self) {
        for peer in 0..CLIENTS {
            self.reconnect(peer, false).await;
            self.compare().await;
        }
        for _ in 0..LONGEST_TIMER {
            self.tick().await;
            self.compare().await;
        }
        self.consume_the_rest().await;
        // What the last reads found expired may still be on its way.
        self.tick().await;
        self.compare().await;
        self.oracle.check_empty();

        if self.broker.has_folder() {
            self.restart().await;
            self.consume_the_rest().await;
        }
    }

    async fn consume_the_rest(&mut self) {
        let durable = self.subscriptions.iter().map(|(slot, found)| (*slot, found.filter));
        let queues = (0..QUEUES.len()).map(|index| (SLOTS.len() + index, Filter::Any));
        for (source, filter) in durable.chain(queues).collect::<Vec<_>>() {
            self.attach(0, source, filter).await;
            loop {
                self.links[&self.last_consumer].consumer.drain(1000).await;
                self.compare().await;
                let link = self.links.get_mut(&self.last_consumer).unwrap();
                if link.in_hand.is_empty() {
                    break;
                }
                link.consumer.accept(&link.in_hand);
                for message in link.in_hand.drain(..) {
                    self.oracle.settle(link.reader.queue, message.id, Outcome::Accepted);
                }
            }
        }
    }

    fn filter(&mut self) -> Filter {
        let colour = self.rng.u8(..3);
        let choices = [Filter::Any, Filter::Any, Filter::Colour(colour), Filter::NotColour(colour)];
        self.rng.choice(choices).unwrap()
    }

    fn compose(&mut self) -> (Sent, Letter) {
        let (rng, now) = (&mut self.rng, self.oracle.now);
        let mut sometimes = |limit: u64| (rng.u8(..5) == 0).then(|| rng.u64(1..=limit));
        let (delay, ttl) = (sometimes(LONGEST_TIMER), sometimes(LONGEST_TIMER));
        let (group, priority) = (sometimes(3), sometimes(10));
        self.last_message += 1;
        let sent = Sent {
            id: self.last_message,
            priority: priority.map_or(4, |level| level as u8 - 1),
            colour: rng.u8(..3),
            group: group.map(|group| group as u8),
            is_persistent: rng.u8(..3) > 0,
            at: now,
            due: now + delay.unwrap_or(0),
            expires: ttl.map(|ttl| now + ttl),
        };
        let largest = if rng.u8(..8) == 0 { 40_000 } else { 1000 };
        let letter = letter(sent.id)
            .size(rng.usize(..largest))
            .priority(sent.priority)
            .with("colour", i32::from(sent.colour))
            .persistent(sent.is_persistent)
            .delay(seconds(delay.unwrap_or(0)))
            .ttl(seconds(ttl.unwrap_or(0)));
        let letter = group.iter().fold(letter, |letter, group| letter.group(&group.to_string()));
        (sent, letter)
    }

    async fn send(&mut self, peer: usize) {
        let is_transacted = self.rng.bool();
        let mut letters = Vec::new();
        for _ in 0..self.rng.usize(1..8) {
            let ((sent, mut letter), index) = (self.compose(), self.rng.usize(..2));
            let (to, targets) = if self.rng.bool() {
                (queue(QUEUES[index]), vec![self.queues[index]])
            } else {
                (topic(TOPICS[index]), self.subscribed(TOPICS[index], &sent))
            };
            let work = self.peers[peer].work.as_mut().filter(|_| is_transacted);
            println!("client {peer} sends to {to} (transacted: {}) {sent:?}", work.is_some());
            if let Some(work) = work {
                letter = letter.within(&work.transaction);
                work.sends.extend(targets.into_iter().map(|queue| (queue, sent.clone())));
            } else {
                targets.into_iter().for_each(|queue| self.oracle.add(queue, &sent));
            }
            letters.push(letter.to(&to));
        }
        self.peers[peer].producer.send_all(letters).await;
    }

    fn subscribed(&self, name: &str, sent: &Sent) -> Vec<QueueId> {
        let matching = self.subscriptions.iter().filter(|(slot, found)| {
            name.starts_with(SLOTS[**slot].pattern.trim_end_matches('*'))
                && found.filter.matches(sent)
        });
        matching.map(|(_, found)| found.queue).collect()
    }

    /// `source` is a slot or, beyond them, a queue.
    async fn attach(&mut self, peer: usize, source: usize, mut filter: Filter) {
        let (consume, queue) = if let Some(slot) = SLOTS.get(source) {
            let (from, is_in_use) = (topic(slot.pattern), self.is_in_use(source));
            match self.subscriptions.get(&source) {
                Some(_) if slot.name.is_none() => return,
                Some(found) if is_in_use || self.rng.u8(..4) > 0 => filter = found.filter,
                Some(found) if found.filter != filter => self.delete_subscription(source),
                _ => {}
            }
            let found = self.subscriptions.entry(source).or_insert_with(|| Subscription {
                queue: self.oracle.create(origin(&from, slot.name)),
                filter,
            });
            let named = slot.name.map(|name| shared(&from, name, slot.is_durable));
            (named.unwrap_or_else(|| Consume::new(from)), found.queue)
        } else {
            let index = source % QUEUES.len();
            (Consume::new(queue(QUEUES[index])), self.queues[index])
        };
        self.last_consumer += 1;
        let (id, slot) = (self.last_consumer, (source < SLOTS.len()).then_some(source));
        let consume = Consume { selector: filter.selector(), ..consume };
        println!("client {peer} attaches consumer {id} to queue {queue}: {consume:?}");
        let consumer = self.peers[peer].client.consume(consume).await;
        let reader = Reader { id: Some(id), queue, filter };
        let link = Link { peer, consumer, reader, slot, in_hand: Vec::new(), released: Vec::new() };
        self.links.insert(id, link);
    }

    async fn grant(&mut self, id: ConsumerId) {
        let (consumer, credit) = (&self.links[&id].consumer, self.rng.u32(..12));
        if self.rng.bool() {
            println!("consumer {id} grants {credit}");
            return consumer.listen(credit).await;
        }
        println!("consumer {id} drains {credit}");
        consumer.drain(credit).await;
        let received = consumer.client.wire().link(consumer.id).inbox.len();
        self.exhausted = (received < credit as usize).then_some(id);
    }

    async fn settle(&mut self, id: ConsumerId) {
        use Outcome::{Accepted, Failed, FailedHere, Rejected, Released};
        let link = self.links.get_mut(&id).unwrap();
        let mut work = self.peers[link.peer].work.as_mut().filter(|_| self.rng.u8(..4) > 0);
        self.rng.shuffle(&mut link.in_hand);
        for message in link.in_hand.split_off(self.rng.usize(..=link.in_hand.len()) / 2) {
            let outcomes = [Accepted, Accepted, Released, Failed, Failed, FailedHere, Rejected];
            let mut outcome = self.rng.choice(outcomes).unwrap();
            link.released.extend((outcome == Released).then_some(message.id));
            if link.released.iter().filter(|id| **id == message.id).count() > FREE_RELEASES {
                outcome = Accepted;
            }
            println!("consumer {id}: {outcome:?} {message:?} (transacted: {})", work.is_some());
            if let Some(work) = &mut work {
                work.settlements.push((link.reader.queue, message.id, outcome));
                work.transaction.settle(&[message], outcome);
            } else {
                self.oracle.settle(link.reader.queue, message.id, outcome);
                link.consumer.settle(&[message], outcome);
            }
        }
        link.consumer.client.sync().await;
    }

    async fn transact(&mut self, peer: usize) {
        let Some(work) = self.peers[peer].work.take() else {
            let transaction = self.peers[peer].client.begin().await;
            let work = Work { transaction, sends: Vec::new(), settlements: Vec::new() };
            return self.peers[peer].work = Some(work);
        };
        let commits = self.rng.bool();
        println!("client {peer} discharges (commit: {commits})");
        if commits {
            work.sends.iter().for_each(|(queue, sent)| self.oracle.add(*queue, sent));
            work.transaction.commit().await.unwrap();
        } else {
            work.transaction.roll_back().await;
        }
        for (queue, id, outcome) in work.settlements {
            self.oracle.settle(queue, id, if commits { outcome } else { Outcome::Failed });
        }
    }

    async fn tick(&mut self) {
        self.oracle.pass(1);
        println!("the time is {}", self.oracle.now);
        self.broker.pass(seconds(1)).await;
    }

    async fn detach(&mut self, id: ConsumerId) {
        println!("consumer {id} detaches");
        self.links[&id].consumer.close().await;
        self.remove_link(id, End::Close);
    }

    async fn unsubscribe(&mut self, peer: usize) {
        let slot = self.rng.usize(..2);
        if self.subscriptions.contains_key(&slot) && !self.is_in_use(slot) {
            let name = SLOTS[slot].name.unwrap();
            println!("unsubscribe {name}");
            self.peers[peer].client.unsubscribe(name, true).await.unwrap();
            self.delete_subscription(slot);
        }
    }

    async fn reconnect(&mut self, peer: usize, vanishes: bool) {
        println!("client {peer} leaves (vanishes: {vanishes})");
        let client = &self.peers[peer].client;
        if vanishes {
            client.vanish().await
        } else {
            client.close().await
        }
        self.remove_peer(peer, if vanishes { End::Vanish } else { End::Close });
        self.peers[peer] = Peer::connect(&self.broker).await;
    }

    async fn restart(&mut self) {
        println!("restart");
        self.mourner.client.close().await;
        let before = tokio::time::Instant::now();
        self.broker.restart().await;
        self.oracle.pass(before.elapsed().as_secs());
        for peer in 0..CLIENTS {
            self.remove_peer(peer, End::Shutdown);
            self.peers[peer] = Peer::connect(&self.broker).await;
        }
        self.oracle.forget_non_persistent();
        self.mourner = self.broker.connect().await.consumer(&queue(DEAD)).await;
    }

    fn remove_peer(&mut self, peer: usize, end: End) {
        let work = self.peers[peer].work.take();
        for (queue, id, _) in work.into_iter().flat_map(|work| work.settlements) {
            match end {
                End::Close => self.oracle.settle(queue, id, Outcome::Failed),
                _ => self.oracle.interrupt(queue, id, end == End::Vanish),
            }
        }
        let links = self.links.iter().filter(|(_, link)| link.peer == peer);
        for id in links.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.remove_link(id, end);
        }
    }

    fn remove_link(&mut self, id: ConsumerId, end: End) {
        let Link { reader, in_hand, slot, .. } = self.links.remove(&id).unwrap();
        for message in in_hand {
            match end {
                End::Close => self.oracle.settle(reader.queue, message.id, Outcome::Released),
                _ => self.oracle.interrupt(reader.queue, message.id, end == End::Vanish),
            }
        }
        self.oracle.remove_consumer(reader);
        if let Some(slot) = slot.filter(|slot| !SLOTS[*slot].is_durable && !self.is_in_use(*slot)) {
            self.delete_subscription(slot);
        }
    }

    fn is_in_use(&self, slot: usize) -> bool {
        self.links.values().any(|link| link.slot == Some(slot))
    }

    fn delete_subscription(&mut self, slot: usize) {
        self.oracle.delete(self.subscriptions.remove(&slot).unwrap().queue);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Close,
    Vanish,
    Shutdown,
}
