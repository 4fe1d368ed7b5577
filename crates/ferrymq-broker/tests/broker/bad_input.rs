//! Bad frames end their own connection, and bad messages their own delivery.

use ferrymq_amqp::types::definitions::ErrorCondition;
use ferrymq_codec::{SectionKind, Writer};
use ferrymq_jms::DEAD_LETTER_REASON;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::harness::*;

const ATTACH: u8 = 0x12;

fn frame(size: usize, body: &[u8]) -> Vec<u8> {
    [&u32::try_from(size).unwrap().to_be_bytes(), &[2, 0, 0, 0], body].concat()
}

fn whole_frame(body: &[u8]) -> Vec<u8> {
    frame(8 + body.len(), body)
}

/// Lists within lists.
fn nested(depth: u32) -> Vec<u8> {
    let list = |below: u32| [&[0xd0][..], &(below * 9 + 5).to_be_bytes(), &[0, 0, 0, 1]].concat();
    (0..depth).rev().flat_map(list).chain([0x45]).collect()
}

/// Sends `bytes` on a connection that has a message in hand, and returns the broker's condition.
async fn assert_ends_only_its_connection(bytes: &[u8], hangs_up: bool) -> Option<ErrorCondition> {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let bystander = broker.connect().await.producer(&q).await;
    bystander.send(1).await;
    let culprit = broker.connect().await;
    culprit.consumer(&q).await.take(1).await;
    culprit.inject(bytes).await;
    let error = if hangs_up { None } else { Some(culprit.closed().await.unwrap_err()) };
    culprit.vanish().await;

    bystander.send(2).await;
    assert_eq!(counts(broker.empty(&q).await), [(1, 2), (2, 1)]);
    error.map(|error| error.condition)
}

#[tokio::test(start_paused = true)]
async fn a_truncated_frame() {
    let whole = frame(100, &[0, 0x53, ATTACH, 0xc0, 50, 3]);
    for cut in [3, 8, whole.len()] {
        assert_ends_only_its_connection(&whole[..cut], true).await;
    }
    let cut_inside = whole_frame(&whole[8..]);
    let condition = assert_ends_only_its_connection(&cut_inside, false).await;
    assert_eq!(condition, Some(AmqpError::DecodeError.into()));
}

#[tokio::test(start_paused = true)]
async fn a_frame_of_an_impossible_size() {
    for size in [0, 7, (1 << 20) + 1, u32::MAX as usize] {
        let condition = assert_ends_only_its_connection(&frame(size, &[]), false).await;
        assert_eq!(condition, Some(ConnectionError::FramingError.into()), "{size}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_deeply_nested_frame() {
    let bytes = whole_frame(&[&[0, 0x53, ATTACH], &nested(100_000)[..]].concat());
    let condition = assert_ends_only_its_connection(&bytes, false).await;
    assert_eq!(condition, Some(AmqpError::DecodeError.into()));
}

#[tokio::test(start_paused = true)]
async fn a_frame_that_claims_billions_of_fields() {
    let bytes = whole_frame(&[0, 0x53, ATTACH, 0xd0, 0, 0, 0, 4, 0xff, 0xff, 0xff, 0xff]);
    let condition = assert_ends_only_its_connection(&bytes, false).await;
    assert_eq!(condition, Some(AmqpError::DecodeError.into()));
}

#[tokio::test(start_paused = true)]
async fn another_protocol_is_shown_our_header() {
    let broker = TestBroker::start().await;
    let (mut stream, mut answer) = (broker.stream(), Vec::new());
    stream.write_all(b"GET / HTTP/1.1\r\n\r\n").await.unwrap();
    tokio::time::timeout(seconds(5), stream.read_to_end(&mut answer)).await.unwrap().unwrap();
    assert!(answer.starts_with(b"AMQP") && answer.len() == 8, "{answer:?}");
    broker.fill(&queue("q"), [1]).await;
}

#[tokio::test(start_paused = true)]
async fn a_client_that_never_speaks_is_dropped() {
    let broker = TestBroker::start().await;
    let (mut stream, mut answer) = (broker.stream(), Vec::new());
    tokio::time::timeout(seconds(40), stream.read_to_end(&mut answer)).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn half_a_message_is_never_delivered() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let producer = broker.connect().await.producer(&q).await;
    producer.send_only(50_000, letter(1).size(100_000)).await;
    producer.client.vanish().await;
    assert_eq!(ids(broker.empty(&q).await), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_malformed_message_is_rejected_and_its_link_goes_on() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let producer = broker.connect().await.producer(&q).await;
    let whole = letter(1).encode(Some(&q), std::time::UNIX_EPOCH);
    for bytes in [b"plain text".to_vec(), whole[..whole.len() - 1].to_vec(), whole.repeat(2)] {
        let outcome = producer.outcome(producer.post_bytes(bytes, None).await).await;
        assert_refused(outcome, AmqpError::DecodeError, "malformed");
    }
    producer.send(2).await;
    assert_eq!(ids(broker.empty(&q).await), [2]);
}

#[tokio::test(start_paused = true)]
async fn a_message_without_an_address_is_rejected_on_an_anonymous_link() {
    let broker = TestBroker::start().await;
    let producer = broker.connect().await.anonymous_producer().await;
    producer.send(letter(1).to(&queue("q"))).await;
    let mut bytes = Vec::new();
    Writer::new(&mut bytes).described(SectionKind::AmqpValue.descriptor(), |body| {
        body.put("where to?");
    });
    let outcome = producer.outcome(producer.post_bytes(bytes, None).await).await;
    assert_refused(outcome, AmqpError::InvalidField, "address");
}

/// The broker reads properties for selectors, last values and dead letters.
#[tokio::test(start_paused = true)]
async fn a_deeply_nested_property_does_no_harm() {
    let settings = with_policy(|policy| {
        (policy.last_value_key, policy.expiry_queue) = (Some("k".into()), Some("gone".into()));
        policy.default_ttl = Some(seconds(1));
    });
    let (mut broker, q) = (TestBroker::with(settings).await, queue("q"));
    let entry = [&[0xa1, 1, b'k'], &nested(100_000)[..]].concat();
    let size = (entry.len() as u32 + 4).to_be_bytes();
    let bytes = [&[0, 0x53, 0x74, 0xd1], &size[..], &[0, 0, 0, 2], &entry].concat();

    let client = broker.connect().await;
    let producer = client.producer(&q).await;
    producer.outcome(producer.post_bytes(bytes, None).await).await.unwrap();
    assert_eq!(ids(client.consume(selecting(&q, "k = 1")).await.take(9).await), NOTHING);
    producer.send(1).await;
    broker.pass(seconds(1)).await;
    let sound = client.consume(selecting(&queue("gone"), "k IS NULL")).await.take(9).await;
    assert_eq!(ids(&sound), [1]);
    assert_eq!(sound[0].text(DEAD_LETTER_REASON).unwrap(), "expired");
}
