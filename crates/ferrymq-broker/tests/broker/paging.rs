//! Backlogs that are far deeper than memory. Each is three times `max_memory`, or more, so a test
//! whose messages were not paged out would never get the credit to send them.

use std::io::{Seek, SeekFrom, Write};

use ferrymq_jms::DestinationKind;
use ferrymq_jms::property::AMQP_TTL;

use crate::harness::*;

/// Several pages.
const DEPTH: u32 = 1500;

async fn paging(settings: Settings) -> TestBroker {
    let (max_cache, max_memory) = (ByteSize::kib(8), ByteSize::kib(400));
    TestBroker::in_folder(Settings { max_cache, max_memory, ..settings }).await
}

/// Runs of persistent messages and of others, in turn.
fn mixed(id: u32) -> Letter {
    stored(id).persistent(id % 7 < 4)
}

fn stored(id: u32) -> Letter {
    letter(id).size(700)
}

fn those(is_wanted: impl Fn(u32) -> bool) -> Vec<u32> {
    all((0..DEPTH).filter(|id| is_wanted(*id)))
}

#[tokio::test(start_paused = true)]
async fn priorities_hold_in_the_depth_and_after_a_restart() {
    let (mut broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..DEPTH).map(|id| mixed(id).priority((id * 7 % 10) as u8))).await;
    let mut expected = all(0..DEPTH);
    expected.sort_by_key(|id| 9 - id * 7 % 10);

    let consumer = broker.connect().await.consumer(&q).await;
    let taken = consumer.take(500).await;
    assert_eq!(ids(&taken), expected[..500]);
    consumer.accept(&taken);
    consumer.close().await;
    broker.fill(&q, [letter(DEPTH).priority(9)]).await;
    expected.splice(..500, [DEPTH]);
    assert_eq!(ids(consumer.client.browse(Consume::new(q.clone())).await), expected);

    broker.kill_and_restart().await;
    expected.retain(|id| id % 7 < 4 || *id == DEPTH);
    assert_eq!(ids(broker.empty(&q).await), expected);
}

#[tokio::test(start_paused = true)]
async fn selectors_search_the_whole_backlog_at_once() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..DEPTH).map(|id| mixed(id).with("part", i64::from(id % 100)))).await;
    let consume = async |selector: &str| {
        let client = broker.connect().await;
        let seen = client.consume(selecting(&q, selector)).await.consume_all().await;
        client.close().await;
        ids(seen)
    };
    let found = tokio::join!(consume("part = 99"), consume("part < 50"), consume("part > 100"));
    assert_eq!(found, (those(|id| id % 100 == 99), those(|id| id % 100 < 50), vec![]));
    assert_eq!(ids(broker.empty(&q).await), those(|id| (50..99).contains(&(id % 100))));
}

#[tokio::test(start_paused = true)]
async fn a_slow_browser_goes_on_while_the_queue_is_consumed() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..DEPTH).map(mixed)).await;
    let client = broker.connect().await;
    let browser = client.consume(Consume { browse: true, ..Consume::new(q.clone()) }).await;
    let consumer = client.consumer(&q).await;
    assert_eq!(ids(browser.take(700).await), all(0..700));
    consumer.accept(&consumer.take(900).await);
    assert_eq!(ids(browser.take(DEPTH).await), all(900..DEPTH));
    assert_eq!(ids(consumer.consume_all().await), all(900..DEPTH));
}

#[tokio::test(start_paused = true)]
async fn competing_consumers_share_it_in_order() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..DEPTH).map(mixed)).await;
    let (first, second) = tokio::join!(broker.empty(&q), broker.empty(&q));
    let (first, second) = (ids(first), ids(second));
    assert!(first.is_sorted() && second.is_sorted());
    let mut both = [first, second].concat();
    both.sort_unstable();
    assert_eq!(both, all(0..DEPTH));
}

#[tokio::test(start_paused = true)]
async fn a_group_stays_with_its_consumer_and_moves_on_whole() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    broker
        .fill(&q, (0..DEPTH).map(|id| mixed(id).group(if id % 3 == 0 { "a" } else { "b" })))
        .await;
    let owner = broker.connect().await.consumer(&q).await;
    assert_eq!(ids(owner.take(1).await), [0]);
    let other = broker.connect().await.consumer(&q).await;
    assert_eq!(ids(other.consume_all().await), those(|id| id % 3 > 0));
    owner.close().await;
    assert_eq!(ids(other.consume_all().await), those(|id| id % 3 == 0));
}

#[tokio::test(start_paused = true)]
async fn a_rollback_of_more_than_memory_keeps_order_and_counts() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..DEPTH).map(mixed)).await;
    let client = broker.connect().await;
    let (transaction, consumer) = (client.begin().await, client.consumer(&q).await);
    let taken = consumer.take(1200).await;
    transaction.accept(&taken[..1000]);
    transaction.roll_back().await;
    consumer.settle(&taken[1000..], Outcome::Released);
    let expected: Vec<_> = (0..DEPTH).map(|id| (id, 1 + u32::from(id < 1000))).collect();
    assert_eq!(counts(consumer.consume_all().await), expected);
}

#[tokio::test(start_paused = true)]
async fn messages_in_hand_do_not_use_up_the_producers_memory() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.listen(1000).await;
    let sending = broker.fill(&q, (0..100).map(|id| mixed(id).size(20_000)));
    assert_eq!(ids(tokio::join!(sending, consumer.receive(100)).1), all(0..100));
}

#[tokio::test(start_paused = true)]
async fn dead_letters_get_their_bodies_back() {
    let (mut broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..DEPTH).map(mixed)).await;
    let consumer = broker.connect().await.consumer(&q).await;
    consumer.settle(&consumer.take(DEPTH).await, Outcome::Rejected);
    consumer.close().await;
    let dead = consumer.client.browse(Consume::new(queue("DLQ.q"))).await;
    assert_eq!(ids(&dead), all(0..DEPTH));
    assert!(dead.iter().all(|message| message.message.payload().len() > 700));
    broker.restart().await;
    assert_eq!(ids(broker.empty(&q).await), NOTHING);
    assert_eq!(ids(broker.empty(&queue("DLQ.q")).await), those(|id| id % 7 < 4));
}

#[tokio::test(start_paused = true)]
async fn delays_end_in_order() {
    for is_persistent in [true, false] {
        let (mut broker, q) = (paging(settings()).await, queue("q"));
        let producer = broker.connect().await.producer(&q).await;
        let delayed =
            |id| stored(id).persistent(is_persistent).delay(seconds(10 - u64::from(id % 2)));
        // The first are sent while there is still room in memory.
        producer.send_all((0..4).map(delayed)).await;
        producer.send_all((4..DEPTH).map(delayed)).await;
        broker.pass(millis(8999)).await;
        assert_eq!(ids(broker.empty(&q).await), NOTHING);
        broker.pass(seconds(2)).await;
        let expected = [those(|id| id % 2 == 1), those(|id| id % 2 == 0)].concat();
        assert_eq!(ids(broker.empty(&q).await), expected, "persistent: {is_persistent}");
    }
}

#[tokio::test(start_paused = true)]
async fn messages_expire_on_disk_without_a_consumer_also_after_a_restart() {
    let settings = with_policy(|policy| policy.expiry_queue = Some("expired".into()));
    let (mut broker, q) = (paging(settings).await, queue("q"));
    let lifetimes = [0, 10, 60].map(seconds);
    broker.fill(&q, (0..DEPTH).map(|id| stored(id).ttl(lifetimes[id as usize % 3]))).await;
    for (wait, kind) in [(15, 1), (50, 2)] {
        broker.pass(seconds(wait)).await;
        let mut expired = ids(broker.empty(&queue("expired")).await);
        expired.sort_unstable();
        assert_eq!(expired, those(|id| id % 3 == kind));
        broker.restart().await;
    }
    assert_eq!(ids(broker.empty(&q).await), those(|id| id % 3 == 0));
}

#[tokio::test(start_paused = true)]
async fn a_drain_looks_past_pages_that_have_only_expired_messages() {
    let (mut broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..DEPTH).map(|id| mixed(id).ttl(seconds(5))).chain([letter(DEPTH)])).await;
    broker.pass(seconds(5)).await;
    assert_eq!(ids(broker.connect().await.consumer(&q).await.take(1).await), [DEPTH]);
}

#[tokio::test(start_paused = true)]
async fn slow_subscribers_of_every_kind_stall_nobody_and_lose_nothing() {
    let (mut broker, t) = (paging(settings()).await, topic("t"));
    let client = broker.connect_as("me").await;
    client.consume(durable(&t, "away")).await.close().await;
    let mut slow = vec![client.consume(shared(&t, "shared", false)).await];
    for _ in 0..5 {
        slow.push(client.consumer(&t).await);
    }
    let quick = broker.connect().await.consumer(&t).await;
    quick.listen(DEPTH).await;
    let consuming = async {
        for id in 0..DEPTH {
            let next = quick.receive(1).await;
            assert_eq!(ids(&next), [id]);
            quick.accept(&next);
        }
    };
    tokio::join!(broker.fill(&t, (0..DEPTH).map(mixed)), consuming);

    slow.pop().unwrap().close().await;
    for subscriber in &slow[..2] {
        assert_eq!(ids(subscriber.consume_all().await), all(0..DEPTH));
    }
    broker.restart().await;
    let away = broker.connect_as("me").await.consume(durable(&t, "away")).await;
    assert_eq!(ids(away.consume_all().await), those(|id| id % 7 < 4));
}

#[tokio::test(start_paused = true)]
async fn a_queue_can_be_deleted_while_it_is_read() {
    let broker = paging(settings()).await;
    let client = broker.connect().await;
    for _ in 0..3 {
        let (temporary, creator) = client.temporary(DestinationKind::TemporaryQueue).await;
        broker.fill(&temporary, (0..DEPTH).map(mixed)).await;
        let consumer = client.consumer(&temporary).await;
        let taken = consumer.take(100).await;
        consumer.listen(DEPTH).await;
        consumer.settle(&taken, Outcome::Rejected);
        creator.close().await;
        assert_refused(client.detached(consumer.id).await, AmqpError::ResourceDeleted, "deleted");
    }
    broker.fill(&queue("q"), [1]).await;
}

#[tokio::test(start_paused = true)]
async fn drop_oldest_drops_from_the_disk() {
    let settings = with_policy(|policy| {
        (policy.max_messages, policy.when_full) = (Some(700), Some(WhenFull::DropOldest));
    });
    let (mut broker, q) = (paging(settings).await, queue("q"));
    broker.fill(&q, (0..1000).map(stored)).await;
    broker.restart().await;
    broker.fill(&q, (1000..DEPTH).map(mixed)).await;
    assert_eq!(ids(broker.empty(&q).await), all(DEPTH - 700..DEPTH));
}

#[tokio::test(start_paused = true)]
async fn a_limit_in_bytes_counts_what_is_on_disk() {
    let settings = with_policy(|policy| policy.max_bytes = Some(ByteSize::mb(2)));
    let (mut broker, q) = (paging(settings).await, queue("q"));
    let large = |id| letter(id).size(100_000);
    broker.fill(&q, (0..15).map(large)).await;
    broker.restart().await;
    let producer = broker.connect().await.producer(&q).await;
    assert_eq!(producer.send_until_held_back((15..99).map(large)).await, 5);
    assert_eq!(ids(broker.empty(&q).await), all(0..20));
    assert_eq!(producer.send_until_held_back((0..99).map(large)).await, 20);
}

#[tokio::test(start_paused = true)]
async fn messages_larger_than_memory_pass_one_at_a_time() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    let producer = broker.connect().await.producer(&q).await;
    for id in 2..6 {
        producer.send(mixed(id).size(1_500_000)).await;
    }
    assert_eq!(ids(broker.empty(&q).await), [2, 3, 4, 5]);
}

#[tokio::test(start_paused = true)]
async fn drains_fetch_large_suspects_from_the_disk_one_at_a_time() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..20).map(|id| mixed(id).size(100_000))).await;
    let crashing = broker.connect().await.consumer(&q).await;
    crashing.take(3).await;
    crashing.client.vanish().await;
    let consumer = broker.connect().await.consumer(&q).await;
    for id in 0..3 {
        assert_eq!(counts(consumer.take(10).await), [(id, 2)]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_consumer_held_for_a_suspect_goes_on_when_another_has_dealt_with_it() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..20).map(|id| stored(id).size(100_000))).await;
    let busy = broker.connect().await.consumer(&q).await;
    busy.take(1).await;
    let crashing = broker.connect().await.consumer(&q).await;
    crashing.take(1).await;
    crashing.client.vanish().await;

    busy.listen(3).await;
    let other = broker.connect().await.consumer(&q).await;
    assert_eq!(counts([other.settle_next(Outcome::Accepted).await]), [(1, 2)]);
    assert_eq!(ids(busy.receive(3).await), [2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn damage_that_a_read_finds_stops_the_broker_and_nothing_is_skipped() {
    let (broker, q) = (paging(settings()).await, queue("q"));
    broker.fill(&q, (0..DEPTH).map(stored)).await;
    let files = std::fs::read_dir(broker.folder()).unwrap().map(|file| file.unwrap().path());
    let log = files.max_by_key(|path| path.metadata().unwrap().len()).unwrap();
    let body = 1000_u32.to_be_bytes().repeat(8);
    let place = std::fs::read(&log).unwrap().windows(32).position(|bytes| bytes == body).unwrap();
    let mut file = std::fs::File::options().write(true).open(&log).unwrap();
    file.seek(SeekFrom::Start(place as u64)).and_then(|_| file.write_all(b"!")).unwrap();

    let consumer = broker.connect().await.consumer(&q).await;
    consumer.grant(DEPTH);
    consumer.client.closed().await.unwrap_err();
    let seen = ids(consumer.inbox());
    assert!(seen.len() <= 1000 && seen == all(0..seen.len() as u32), "{seen:?}");
    let failure = broker.failure().await;
    assert!(failure.contains(log.file_name().unwrap().to_str().unwrap()), "{failure}");
}

/// On the real clock, since a broker that read for ever would keep a virtual one from moving.
#[tokio::test(start_paused = true)]
async fn a_message_expires_in_the_middle_of_a_page_that_takes_many_reads() {
    let settings = with_policy(|policy| policy.expiry_queue = Some("expired".into()));
    let broker = TestBroker::on_threads(Settings { max_cache: ByteSize::kib(8), ..settings }).await;
    let large = |id| letter(id).size(200_000);
    let brief = large(20).with(AMQP_TTL, 300_i64);
    broker.fill(&queue("q"), (0..20).map(large).chain([brief]).chain((21..30).map(large))).await;
    let expired = broker.connect().await.consumer(&queue("expired")).await;
    expired.grant(9);
    assert_eq!(ids(expired.receive(1).await), [20]);
    assert_eq!(ids(broker.empty(&queue("q")).await), all((0..20).chain(21..30)));
}

#[tokio::test(start_paused = true)]
async fn drop_oldest_applies_to_delayed_messages() {
    let settings = with_policy(|policy| {
        (policy.max_messages, policy.when_full) = (Some(2), Some(WhenFull::DropOldest));
    });
    let (mut broker, q) = (paging(settings).await, queue("q"));
    broker.fill(&q, (0..5).map(|id| stored(id).delay(seconds(1)))).await;
    broker.pass(seconds(1)).await;
    assert_eq!(ids(broker.empty(&q).await), [3, 4]);
}

#[tokio::test(start_paused = true)]
async fn what_many_subscriptions_share_leaves_memory_too() {
    let settings = Settings { max_memory: ByteSize::kib(400), ..settings() };
    let (mut broker, t) = (TestBroker::in_folder(settings).await, topic("t"));
    let client = broker.connect().await;
    let mut subscribers = Vec::new();
    for _ in 0..8 {
        subscribers.push(client.consumer(&t).await);
    }
    // A new producer's credit shows how much memory is free.
    let at_first = client.producer(&t).await.credit().await;
    let producer = client.producer(&t).await;
    for id in 0..3 {
        producer.send(letter(id).size(60_000).persistent(false)).await;
    }
    // This takes memory beyond the cache, which is half of it, for as long as it is not committed.
    let transaction = client.begin().await;
    producer.send(letter(3).size(30_000).within(&transaction)).await;
    broker.pass(seconds(1)).await;
    let credit = client.producer(&t).await.credit().await;
    assert!(credit + 3 >= at_first, "a credit of {credit}, after {at_first}");
    for subscriber in &subscribers {
        assert_eq!(ids(subscriber.consume_all().await), all(0..3));
    }
}
