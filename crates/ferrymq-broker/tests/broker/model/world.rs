//! A broker, its clients and the oracle, and the comparison that follows every step.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use ferrymq_jms::{Destination, ORIGINAL_DESTINATION, ORIGINAL_SUBSCRIPTION};

use super::oracle::{ConsumerId, Filter, Oracle, QueueId, Reader, Sent};
use crate::harness::*;

pub const CLIENTS: usize = 3;
pub const QUEUES: [&str; 2] = ["a", "b"];
pub const TOPICS: [&str; 2] = ["t.x", "t.y"];
pub const DEAD: &str = "dead";

/// A subscription that may exist.
pub struct Slot {
    pub name: Option<&'static str>,
    pub pattern: &'static str,
    pub is_durable: bool,
}

pub const SLOTS: [Slot; 4] = [
    Slot { name: Some("kept"), pattern: "t.x", is_durable: true },
    Slot { name: Some("wide"), pattern: "t.*", is_durable: true },
    Slot { name: Some("brief"), pattern: "t.x", is_durable: false },
    Slot { name: None, pattern: "t.y", is_durable: false },
];

#[derive(Debug, Clone, Copy)]
pub struct Subscription {
    pub queue: QueueId,
    pub filter: Filter,
}

pub struct Peer {
    pub client: Client,
    pub producer: Producer,
    pub work: Option<Work>,
}

/// An open transaction.
pub struct Work {
    pub transaction: Transaction,
    pub sends: Vec<(QueueId, Sent)>,
    pub settlements: Vec<(QueueId, u32, Outcome)>,
}

pub struct Link {
    pub peer: usize,
    pub consumer: Consumer,
    pub reader: Reader,
    pub slot: Option<usize>,
    pub in_hand: Vec<Received>,
    pub released: Vec<u32>,
}

pub struct World {
    pub rng: Rng,
    pub broker: TestBroker,
    pub oracle: Oracle,
    pub queues: [QueueId; 2],
    pub subscriptions: BTreeMap<usize, Subscription>,
    pub peers: Vec<Peer>,
    pub links: BTreeMap<ConsumerId, Link>,
    pub last_consumer: ConsumerId,
    pub last_message: u32,
    /// Consumes the dead and expired messages of every queue.
    pub mourner: Consumer,
    /// The link whose drain was answered in this step before its credit was used up.
    pub exhausted: Option<ConsumerId>,
    pub deliveries: usize,
}

impl World {
    pub async fn new(rng: Rng, broker: TestBroker) -> Self {
        let mut oracle = Oracle::default();
        let mut peers = Vec::new();
        for _ in 0..CLIENTS {
            peers.push(Peer::connect(&broker).await);
        }
        Self {
            rng,
            queues: QUEUES.map(|name| oracle.create(origin(&queue(name), None))),
            oracle,
            subscriptions: BTreeMap::new(),
            peers,
            links: BTreeMap::new(),
            last_consumer: 0,
            last_message: 0,
            mourner: broker.connect().await.consumer(&queue(DEAD)).await,
            exhausted: None,
            deliveries: 0,
            broker,
        }
    }

    /// Waits for all that the last step caused, and has the oracle judge it.
    pub async fn compare(&mut self) {
        for peer in BTreeSet::from_iter(self.links.values().map(|link| link.peer)) {
            self.peers[peer].client.sync().await;
        }
        let dead_letters = self.mourner.take(10_000).await;
        self.mourner.accept(&dead_letters);
        for dead in dead_letters {
            let from = dead.text(ORIGINAL_DESTINATION).unwrap().parse().unwrap();
            let name = dead.text(ORIGINAL_SUBSCRIPTION);
            self.oracle.note_dead_letter(origin(&from, name.as_deref()), dead.id);
        }
        self.oracle.check_dead_letters();

        let mut delivered = BTreeMap::<ConsumerId, Vec<u32>>::new();
        loop {
            for (id, link) in &mut self.links {
                for message in link.consumer.inbox() {
                    println!("  consumer {id} gets {message:?}");
                    self.oracle.deliver(link.reader, message.id, message.count());
                    delivered.entry(*id).or_default().push(message.id);
                    link.in_hand.push(message);
                    self.deliveries += 1;
                }
            }
            let mut waiting = self.links.values().filter(|link| {
                link.consumer.credit() > 0 && !self.oracle.available(link.reader).is_empty()
            });
            if let Some(owed) = waiting.clone().find(|link| self.oracle.owes(link.reader)) {
                println!("  {:?} is owed {:?}", owed.reader, self.oracle.available(owed.reader));
                self.wait_for_a_delivery().await;
            } else if let Some(isolated) = waiting.next().filter(|_| self.broker.has_folder()) {
                // A read for it may be under way, and must not end during the next step.
                println!("  {:?} drains", isolated.reader);
                isolated.consumer.drain(isolated.consumer.credit()).await;
            } else {
                break;
            }
        }
        for (id, ids) in delivered {
            self.oracle.check_order(self.links[&id].reader, &ids);
        }
        if let Some(link) = self.exhausted.take().map(|id| &self.links[&id]) {
            let left = self.oracle.available(link.reader);
            assert!(!self.oracle.owes(link.reader), "loss: a drain left out {left:?}");
        }
        self.oracle.next_step();
    }

    /// A backlog on disk is read in the background.
    async fn wait_for_a_delivery(&self) {
        let mut waits: Vec<_> =
            self.links.values().map(|link| Box::pin(link.consumer.has_mail())).collect();
        std::future::poll_fn(|context| {
            let is_ready = waits.iter_mut().any(|wait| wait.as_mut().poll(context).is_ready());
            if is_ready { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
        })
        .await;
    }

    pub async fn browse(&mut self, index: usize, filter: Filter) {
        let consume = Consume { selector: filter.selector(), ..Consume::new(queue(QUEUES[index])) };
        let reader = Reader { id: None, queue: self.queues[index], filter };
        let seen = self.peers[0].client.browse(consume).await;
        seen.iter().for_each(|message| self.oracle.deliver(reader, message.id, message.count()));
        let (seen, expected) = (ids(seen), self.oracle.available(reader));
        assert_eq!(BTreeSet::from_iter(seen.clone()), expected, "loss: a browser missed some");
        assert_eq!(seen.len(), expected.len(), "duplicate: a browser saw {seen:?}");
        self.oracle.check_order(reader, &seen);
    }
}

impl Peer {
    pub async fn connect(broker: &TestBroker) -> Self {
        let client = broker.connect().await;
        Self { producer: client.anonymous_producer().await, client, work: None }
    }
}

pub fn origin(destination: &Destination, subscription: Option<&str>) -> String {
    format!("{destination} {}", subscription.unwrap_or_default())
}
