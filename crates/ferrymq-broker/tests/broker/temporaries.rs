//! Temporary queues and topics.

use ferrymq_jms::DestinationKind::{self, TemporaryQueue, TemporaryTopic};
use ferrymq_jms::link::{ConsumerLink, ProducerLink};

use crate::harness::*;

const KINDS: [DestinationKind; 2] = [TemporaryQueue, TemporaryTopic];

#[tokio::test(start_paused = true)]
async fn anyone_may_send_and_only_the_owner_consume() {
    let broker = TestBroker::start().await;
    let (owner, other) = (broker.connect().await, broker.connect().await);
    let eavesdropper = other.consumer(&topic("#")).await;
    for kind in KINDS {
        let (temporary, _) = owner.temporary(kind).await;
        let consumer = owner.new_session().consumer(&temporary).await;
        other.producer(&temporary).await.send(1).await;
        other.anonymous_producer().await.send(letter(2).to(&temporary)).await;
        let stolen = other.try_consume(Consume::new(temporary)).await;
        assert_refused(stolen, AmqpError::ResourceLocked, "only the connection");
        assert_eq!(ids(consumer.take(9).await), [1, 2]);
    }
    assert_eq!(ids(eavesdropper.take(9).await), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn one_ends_with_its_connection_and_is_not_created_again() {
    let broker = TestBroker::start().await;
    let other = broker.connect().await;
    for kind in KINDS {
        let owner = broker.connect().await;
        let (temporary, _) = owner.temporary(kind).await;
        let producers = [other.producer(&temporary).await, other.anonymous_producer().await];
        for producer in &producers {
            producer.send(letter(1).to(&temporary)).await;
        }
        owner.vanish().await;
        for producer in &producers {
            let sent = producer.try_send(letter(2).to(&temporary)).await;
            assert_refused(sent, AmqpError::NotFound, "deleted");
        }
        let attached = other.try_producer(ProducerLink::To(temporary)).await;
        assert_refused(attached, AmqpError::NotFound, "deleted");
    }
}

#[tokio::test(start_paused = true)]
async fn deleting_one_detaches_its_consumers_and_frees_its_memory() {
    for kind in KINDS {
        let settings = Settings { max_memory: ByteSize::kib(50), ..settings() };
        let broker = TestBroker::with(settings).await;
        let client = broker.connect().await;
        let (temporary, creator) = client.temporary(kind).await;
        let consumer = client.consumer(&temporary).await;
        let producer = client.anonymous_producer().await;
        let letters = (0..99).map(|id| letter(id).size(10_000).to(&temporary));
        producer.send_until_held_back(letters).await;
        consumer.take(2).await;
        creator.close().await;
        assert_refused(client.detached(consumer.id).await, AmqpError::ResourceDeleted, "deleted");
        let letters = (0..99).map(|id| letter(id).size(10_000).to(&queue("q")));
        assert_eq!(producer.send_until_held_back(letters).await, 5);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dynamic_source_is_a_queue_for_replies() {
    let broker = TestBroker::start().await;
    let client = broker.connect().await;
    let link = ConsumerLink::Temporary(TemporaryQueue);
    let consumer = client.consume_with(link, |_| {}).await.unwrap();
    let source = client.wire().link(consumer.id).reply.clone().unwrap().source.unwrap();
    let replies = queue(&source.address.unwrap());
    broker.fill(&replies, [1]).await;
    assert_eq!(ids(consumer.take(9).await), [1]);
    consumer.close().await;
    let attached = client.try_producer(ProducerLink::To(replies)).await;
    assert_refused(attached, AmqpError::NotFound, "deleted");
}

#[tokio::test(start_paused = true)]
async fn a_temporary_topic_has_no_durable_subscription() {
    let broker = TestBroker::start().await;
    let client = broker.connect().await;
    let (temporary, _) = client.temporary(TemporaryTopic).await;
    let result = client.try_consume(durable(&temporary, "s")).await;
    assert_refused(result, AmqpError::NotAllowed, "temporary");
}
