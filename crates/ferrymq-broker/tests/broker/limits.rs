//! The stated limits on sizes and counts, and frames of different sizes.

use ferrymq_jms::link::ProducerLink;
use ferrymq_jms::{DUPLICATE_ID, DestinationKind};

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn many_large_messages_pass_between_peers_with_different_frames_and_windows() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    for (sent, received, size) in
        [(512, 1 << 20, 100_000), (1 << 20, 512, 100_000), (4096, 70_000, 1 << 21)]
    {
        let connect = |max_frame_size| {
            let mut login = Login { is_sole: false, ..Login::new("c") };
            (login.config.max_frame_size, login.config.incoming_window) = (max_frame_size, 4);
            broker.try_connect(login)
        };
        let producer = connect(sent).await.unwrap().producer(&q).await;
        producer.send_all((0..10).map(|id| letter(id).size(size))).await;
        let consumer = connect(received).await.unwrap().consumer(&q).await;
        let arrived = consumer.consume_all().await;
        assert_eq!(ids(&arrived), all(0..10));
        assert!(arrived.iter().all(|message| message.message.payload().len() > size));
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_over_the_limit_ends_only_its_link() {
    let settings = Settings { max_message_size: ByteSize(2000), ..settings() };
    let (broker, q) = (TestBroker::with(settings).await, queue("q"));
    let client = broker.connect().await;
    let producer = client.producer(&q).await;
    assert_eq!(
        client.wire().link(producer.id).reply.as_ref().unwrap().max_message_size,
        Some(2000)
    );
    let sent = producer.try_send(letter(1).size(2000)).await;
    assert_refused(sent, LinkError::MessageSizeExceeded, "2000");
    client.producer(&q).await.send(letter(2).size(1500)).await;
    assert_eq!(ids(broker.empty(&q).await), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_message_too_large_for_a_consumer_stays_for_another() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [letter(1).size(5000), letter(2)]).await;
    let mut login = Login::new("small");
    login.config.max_message_size = 1000;
    let client = broker.try_connect(login).await.unwrap();
    let consumer = client.consumer(&q).await;
    consumer.grant(9);
    assert_refused(client.detached(consumer.id).await, LinkError::MessageSizeExceeded, "1000");
    assert_eq!(counts(broker.empty(&q).await), [(1, 1), (2, 1)]);
}

#[tokio::test(start_paused = true)]
async fn nor_does_it_cost_that_consumer_its_durable_subscription() {
    let (broker, t) = (TestBroker::start().await, topic("t"));
    let mut login = Login::new("me");
    login.config.max_message_size = 1000;
    let client = broker.try_connect(login).await.unwrap();
    let consumer = client.consume(durable(&t, "s")).await;
    broker.fill(&t, [letter(1).size(5000)]).await;
    consumer.grant(9);
    client.detached(consumer.id).await.unwrap_err();
    client.close().await;
    let client = broker.connect_as("me").await;
    assert_eq!(ids(client.consume(durable(&t, "s")).await.take(9).await), [1]);
}

#[tokio::test(start_paused = true)]
async fn destinations_are_limited_and_their_places_come_back() {
    let broker = TestBroker::with(Settings { max_destinations: 4, ..settings() }).await;
    let client = broker.connect().await;
    client.producer(&queue("q")).await;
    for _ in 0..3 {
        let holder = broker.connect().await;
        let (temporary, _) = holder.temporary(DestinationKind::TemporaryTopic).await;
        holder.consumer(&temporary).await;
        holder.consume(shared(&topic("t"), "s", false)).await;

        let full = AmqpError::ResourceLimitExceeded;
        for link in [ProducerLink::To(queue("new")), ProducerLink::Temporary(temporary.kind())] {
            assert_refused(client.try_producer(link).await, full.clone(), "max_destinations");
        }
        assert_refused(client.try_consume(durable(&topic("t"), "d")).await, full, "4");
        client.producer(&queue("q")).await.send(1).await;
        holder.vanish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn names_and_duplicate_ids_are_limited() {
    let broker = TestBroker::start().await;
    let client = broker.connect().await;
    let (longest, too_long) = ("é".repeat(512), "n".repeat(1025));
    client.producer(&queue(&longest)).await.send(1).await;
    client.consumer(&queue(&longest)).await.settle_next(Outcome::Rejected).await;
    assert_eq!(ids(broker.empty(&queue(&format!("DLQ.{longest}"))).await), [1]);
    for consume in [
        Consume::new(queue(&too_long)),
        Consume::new(topic(&too_long)),
        durable(&topic("t"), &too_long),
    ] {
        assert_refused(client.try_consume(consume).await, AmqpError::InvalidField, "1024");
    }
    let producer = client.producer(&queue("q")).await;
    let sent = producer.try_send(letter(2).with(DUPLICATE_ID, too_long)).await;
    assert_refused(sent, AmqpError::InvalidField, DUPLICATE_ID);
}

#[tokio::test(start_paused = true)]
async fn so_are_the_destinations_that_have_duplicate_ids() {
    let broker = TestBroker::with(Settings { max_destinations: 2, ..settings() }).await;
    let producer = broker.connect().await.anonymous_producer().await;
    let to = |name| letter(1).with(DUPLICATE_ID, "id").to(&topic(name));
    producer.send(to("a")).await;
    producer.send(to("b")).await;
    assert_refused(producer.try_send(to("c")).await, AmqpError::ResourceLimitExceeded, "duplicate");
    producer.send(to("a")).await;
}

#[tokio::test(start_paused = true)]
async fn half_received_messages_count_as_memory_until_their_senders_go() {
    let (max_memory, max_message_size) = (ByteSize::mb(2), ByteSize::mb(4));
    let broker = TestBroker::with(Settings { max_memory, max_message_size, ..settings() }).await;
    let q = queue("q");
    let first = broker.connect().await.producer(&q).await;
    let second = broker.connect().await.producer(&q).await;
    for producer in [&first, &second] {
        producer.send_only(3_800_000, letter(1).size(3_900_000)).await;
    }
    assert_refused(second.client.closed().await, AmqpError::ResourceLimitExceeded, "max_memory");
    let waiting = broker.connect().await.producer(&q).await;
    assert_eq!(waiting.credit().await, 0);
    first.client.vanish().await;
    waiting.send(2).await;
    assert_eq!(ids(broker.empty(&q).await), [2]);
}
