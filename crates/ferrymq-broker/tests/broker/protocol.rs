//! The finer points of AMQP 1.0 and its companions, which matter to clients other than JMS ones.

use ferrymq_amqp::types::definitions::Fields;
use ferrymq_amqp::types::messaging::{DeleteOnNoMessages, Source, TerminusExpiryPolicy};
use ferrymq_amqp::types::primitives::{Array, Symbol, Value};
use ferrymq_amqp::types::transaction::TransactionError;
use ferrymq_amqp::{Connection, Credentials};
use ferrymq_jms::link::{self, ConsumerLink, ProducerLink};
use ferrymq_jms::{Destination, DestinationKind};

use crate::harness::*;

const CLOSE_EXISTING: Value = Value::Uint(1);

fn fields(key: &str, value: impl Into<Value>) -> Option<Fields> {
    Some([(Symbol::from(key), value.into())].into_iter().collect())
}

/// A sole connection whose open has `properties`. It has not waited for any answer.
async fn connect_with(broker: &TestBroker, client_id: &str, properties: Option<Fields>) -> Client {
    let now = tokio::time::Instant::now().into_std();
    let mut amqp = Connection::client(Login::new(client_id).config, Credentials::None, now);
    amqp.open(|open| {
        open.desired_capabilities = Some(Array(vec![link::SOLE_CONNECTION.into()]));
        open.properties = properties;
    });
    let client = broker.connect().await;
    (client.wire().amqp, client.wire().stream) = (amqp, broker.stream());
    client.wire().open = None;
    client.new_session()
}

async fn connect_to_take_over(broker: &TestBroker, client_id: &str) -> Client {
    let policy = fields(link::SOLE_CONNECTION_POLICY, CLOSE_EXISTING);
    let client = connect_with(broker, client_id, policy).await;
    client.until("the open", |wire| wire.open.as_ref().map(drop)).await;
    client
}

async fn broker_without_auto_creation() -> TestBroker {
    TestBroker::with(with_policy(|policy| policy.auto_create = Some(false))).await
}

/// A consumer of a dynamic source that knows nothing of JMS, and the broker's source.
async fn dynamic(client: &Client, properties: Option<Fields>) -> Result<(Consumer, Source), Error> {
    let source = Source { dynamic: true, dynamic_node_properties: properties, ..Source::default() };
    let link = ConsumerLink::Temporary(DestinationKind::TemporaryQueue);
    let consumer = client.consume_with(link, |attach| {
        (attach.name, attach.source) = ("replies".to_owned(), Some(Box::new(source)));
    });
    let consumer = consumer.await?;
    let source = client.wire().link(consumer.id).reply.clone().unwrap().source.unwrap();
    Ok((consumer, *source))
}

fn node_of(source: &Source) -> Destination {
    Destination::from_address(source.address.as_ref().unwrap(), None)
}

/// A consumer whose source lasts as long as the session, as it does by default.
async fn lasting_consumer(client: &Client, from: &Destination) -> Consumer {
    let consumer = client.consume_with(Consume::new(from.clone()), |attach| {
        attach.name = "lasting".to_owned();
        attach.source.as_mut().unwrap().expiry_policy = TerminusExpiryPolicy::SessionEnd;
    });
    consumer.await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn node_properties_of_the_wrong_type_are_refused() {
    let broker = TestBroker::start().await;
    let client = broker.connect().await;
    for key in ["lifetime-policy", "supported-dist-modes"] {
        assert_refused(dynamic(&client, fields(key, 7_u32)).await, AmqpError::InvalidField, key);
    }
}

#[tokio::test(start_paused = true)]
async fn the_answer_has_the_lifetime_that_a_node_really_gets() {
    let broker = TestBroker::start().await;
    let wish = fields("lifetime-policy", DeleteOnNoMessages::new());
    let (_, source) = dynamic(&broker.connect().await, wish).await.unwrap();
    assert_eq!(source.dynamic_node_properties, link::delete_on_close());
}

#[tokio::test(start_paused = true)]
async fn only_a_jms_temporary_destination_is_locked_to_its_creator() {
    let broker = TestBroker::start().await;
    let (creator, other) = (broker.connect().await, broker.connect().await);
    let open_to_all = node_of(&dynamic(&creator, None).await.unwrap().1);
    broker.fill(&open_to_all, [1]).await;
    assert_eq!(ids(broker.empty(&open_to_all).await), [1]);

    let (locked, _) = creator.temporary(DestinationKind::TemporaryQueue).await;
    let attached = other.try_consume(Consume::new(locked)).await;
    assert_refused(attached, AmqpError::ResourceLocked, "only the connection");
}

#[tokio::test(start_paused = true)]
async fn a_dynamic_node_waits_for_its_detached_link_until_the_session_ends() {
    let broker = TestBroker::start().await;
    let client = broker.connect().await;
    let (consumer, source) = dynamic(&client, None).await.unwrap();
    client.detach(consumer.id, false).await.unwrap();
    broker.fill(&node_of(&source), [1]).await;

    let (consumer, again) = dynamic(&client, None).await.unwrap();
    assert_eq!(again.address, source.address);
    let taken = consumer.take(9).await;
    assert_eq!(ids(&taken), [1]);
    consumer.accept(&taken);
    client.detach(consumer.id, false).await.unwrap();
    client.end_session().await;
    let attached = client.new_session().try_producer(ProducerLink::To(node_of(&source))).await;
    assert_refused(attached, AmqpError::NotFound, "deleted");
}

#[tokio::test(start_paused = true)]
async fn outcomes_count_after_a_detach_that_does_not_close() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..2).await;
    let client = broker.connect().await;
    let (transaction, consumer) = (client.begin().await, lasting_consumer(&client, &q).await);
    consumer.grant(9);
    let taken = consumer.receive(2).await;
    client.detach(consumer.id, false).await.unwrap();
    broker.fill(&q, [2]).await;
    assert_eq!(ids(broker.empty(&q).await), [2]);

    consumer.settle(&taken[..1], Outcome::Released);
    transaction.accept(&taken[1..]);
    transaction.commit().await.unwrap();
    client.close().await;
    assert_eq!(ids(broker.empty(&q).await), [0]);
}

#[tokio::test(start_paused = true)]
async fn what_a_detached_link_leaves_unsettled_comes_back() {
    for end in ["attach", "end", "vanish"] {
        let (broker, q) = (TestBroker::start().await, queue("q"));
        broker.fill(&q, 0..2).await;
        let client = broker.connect().await;
        let consumer = lasting_consumer(&client, &q).await;
        consumer.take(2).await;
        client.detach(consumer.id, false).await.unwrap();
        match end {
            "attach" => drop(lasting_consumer(&client, &q).await),
            "end" => client.end_session().await,
            _ => client.vanish().await,
        }
        assert_eq!(ids(broker.empty(&q).await), [0, 1], "after {end}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_prefetch_that_is_released_after_a_drain_is_never_delayed() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, 0..3).await;
    let consumer = broker.connect().await.consumer(&q).await;
    for _ in 0..9 {
        let prefetched = consumer.take(2).await;
        assert_eq!(ids(&prefetched), [0, 1]);
        consumer.settle(&prefetched, Outcome::Released);
    }
}

#[tokio::test(start_paused = true)]
async fn a_routing_error_names_the_delivery() {
    let broker = broker_without_auto_creation().await;
    for bad in [letter(1), letter(1).presettled()] {
        let producer = broker.connect().await.anonymous_producer().await;
        let error = producer.try_send(bad.to(&queue("missing"))).await.unwrap_err();
        let first_tag = Value::Binary(vec![0; 4].into());
        assert_eq!(error.info.as_deref(), fields(link::DELIVERY_TAG, first_tag).as_ref());
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_presettled_send_fails_its_transaction_and_spares_its_link() {
    let broker = broker_without_auto_creation().await;
    let client = broker.connect().await;
    let (transaction, producer) = (client.begin().await, client.anonymous_producer().await);
    producer.post(letter(1).to(&queue("missing")).presettled().within(&transaction)).await;
    assert_refused(transaction.commit().await, TransactionError::Rollback, "missing");
    assert!(producer.credit().await > 0);
}

#[tokio::test(start_paused = true)]
async fn qpid_jms_is_not_given_the_condition_that_it_takes_for_doubt() {
    let broker = broker_without_auto_creation().await;
    let client = connect_with(&broker, "java", fields(link::PRODUCT, "QpidJMS")).await;
    let (transaction, producer) = (client.begin().await, client.anonymous_producer().await);
    producer.post(letter(1).to(&queue("missing")).within(&transaction)).await;
    assert_refused(transaction.commit().await, AmqpError::NotFound, "missing");
}

#[tokio::test(start_paused = true)]
async fn a_send_in_an_unknown_transaction_ends_the_link() {
    let broker = TestBroker::start().await;
    let client = broker.connect().await;
    let (over, producer) = (client.begin().await, client.producer(&queue("q")).await);
    over.roll_back().await;
    producer.post(letter(1).within(&over)).await;
    assert_refused(client.detached(producer.id).await, TransactionError::UnknownId, "no such");
}

#[tokio::test(start_paused = true)]
async fn a_transactional_outcome_does_not_overtake_an_earlier_one_of_its_link() {
    let broker = TestBroker::in_folder(settings()).await;
    let client = broker.connect().await;
    let (transaction, producer) = (client.begin().await, client.producer(&queue("q")).await);
    let earlier = producer.post(1).await;
    producer.send(letter(2).within(&transaction)).await;
    assert!(client.wire().outcomes.contains_key(&earlier));
}

#[tokio::test(start_paused = true)]
async fn a_delivery_without_a_payload_ends_the_link() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let client = broker.connect().await;
    let producer = client.producer(&q).await;
    producer.post_bytes(Vec::new(), None).await;
    assert_refused(client.detached(producer.id).await, AmqpError::NotImplemented, "a message");
    assert_eq!(ids(broker.empty(&q).await), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn the_first_credit_stands_until_half_is_used_and_then_grows() {
    let broker = TestBroker::start().await;
    let producer = broker.connect().await.producer(&queue("q")).await;
    let first = producer.credit().await;
    producer.send(0).await;
    assert_eq!(producer.credit().await, first - 1);
    producer.send_all(1..first / 2).await;
    assert!(producer.credit().await > first);
}

#[tokio::test(start_paused = true)]
async fn a_new_connection_can_take_over_a_client_id_and_its_subscription() {
    let (mut broker, news) = (TestBroker::start().await, topic("news"));
    let old = connect_to_take_over(&broker, "worker").await;
    let policy = old.broker_open().properties.unwrap();
    assert_eq!(policy.get(&Symbol::from(link::SOLE_CONNECTION_POLICY)), Some(&CLOSE_EXISTING));
    let subscriber = old.consume(durable(&news, "s")).await;
    broker.fill(&news, [1]).await;
    subscriber.take(1).await;

    // The old one is silent, as after a broken network.
    let new = connect_to_take_over(&broker, "worker").await;
    broker.pass(seconds(3)).await;
    assert_eq!(ids(new.consume(durable(&news, "s")).await.take(9).await), [1]);
    let error = old.closed().await.unwrap_err();
    assert_eq!(error.condition, AmqpError::ResourceLocked.into());
    assert_eq!(error.info.as_deref(), fields(link::SOLE_CONNECTION_ENFORCED, true).as_ref());
}

#[tokio::test(start_paused = true)]
async fn the_client_id_of_a_jms_connection_cannot_be_taken_over() {
    let broker = TestBroker::start().await;
    let holder = broker.connect_as("worker").await;
    let refused = connect_to_take_over(&broker, "worker").await.closed().await;
    assert_refused(refused, AmqpError::InvalidField, "in use");
    holder.sync().await;
}
