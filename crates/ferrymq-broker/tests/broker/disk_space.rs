//! A disk that is nearly full.

use std::fs::DirEntry;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::harness::*;

const FLOOR: ByteSize = ByteSize::mib(100);

/// A broker, and the free bytes that its disk reports.
async fn broker_on_disk_with(free: u64) -> (TestBroker, Arc<AtomicU64>) {
    let free = Arc::new(AtomicU64::new(free));
    let reading = free.clone();
    let disk_gauge = DiskGauge::new(move |_| Ok(reading.load(Ordering::Relaxed)));
    let settings = Settings { disk_gauge, min_free_disk: FLOOR, ..settings() };
    (TestBroker::in_folder(settings).await, free)
}

#[tokio::test(start_paused = true)]
async fn every_producer_is_held_back_while_consumers_go_on_and_then_resumes() {
    let ((mut broker, free), q) = (broker_on_disk_with(ByteSize::gib(1).0).await, queue("q"));
    let client = broker.connect().await;
    let producers = [client.anonymous_producer().await, client.producer(&q).await];
    broker.fill(&q, 0..10).await;
    free.store(FLOOR.0 - 1, Ordering::Relaxed);
    broker.pass(seconds(1)).await;

    // The credit that it had is taken back at its next message.
    let mut sent = 10;
    for producer in &producers {
        sent += producer.send_until_held_back((sent..sent + 2).map(|id| letter(id).to(&q))).await;
    }
    let latecomer = broker.connect().await.anonymous_producer().await;
    broker.pass(seconds(10)).await;
    assert_eq!(latecomer.credit().await, 0);

    let (transaction, consumer) = (client.begin().await, client.consumer(&q).await);
    transaction.accept(&consumer.take(5).await);
    transaction.commit().await.unwrap();
    assert_eq!(ids(consumer.consume_all().await), all(5..sent));

    free.store(ByteSize::gib(1).0, Ordering::Relaxed);
    broker.pass(seconds(1)).await;
    for producer in producers.iter().chain([&latecomer]) {
        producer.send(letter(99).to(&q)).await;
    }
}

/// The gauge tells no total, so this may be a thousandth of the disk.
#[tokio::test(start_paused = true)]
async fn only_the_free_bytes_count() {
    let (broker, _) = broker_on_disk_with(FLOOR.0 + (1 << 20)).await;
    broker.fill(&queue("q"), 0..100).await;
    assert_eq!(ids(broker.empty(&queue("q")).await), all(0..100));
}

#[tokio::test(start_paused = true)]
async fn a_broker_starts_on_a_full_disk_and_can_be_emptied() {
    let ((mut broker, free), q) = (broker_on_disk_with(u64::MAX).await, queue("q"));
    broker.fill(&q, 0..3).await;
    free.store(0, Ordering::Relaxed);
    broker.restart().await;
    assert_eq!(broker.connect().await.producer(&q).await.credit().await, 0);
    assert_eq!(ids(broker.empty(&q).await), [0, 1, 2]);
}

#[tokio::test(start_paused = true)]
async fn the_real_disk_is_asked_unless_there_is_no_folder() {
    let settings = Settings { min_free_disk: ByteSize::pib(1000), ..settings() };
    TestBroker::with(settings.clone()).await.fill(&queue("q"), [1]).await;
    let broker = TestBroker::in_folder(settings).await;
    assert_eq!(broker.connect().await.producer(&queue("q")).await.credit().await, 0);
}

fn size_of_folder(folder: &Path) -> u64 {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let size = |file: DirEntry| match file.metadata() {
        Ok(found) if found.is_dir() => size_of_folder(&file.path()),
        found => found.map_or(0, |found| found.len()),
    };
    files.map(size).sum()
}

async fn assert_consuming_frees_the_disk(is_persistent: bool) {
    let quota = FLOOR.0 + ByteSize::mib(10).0;
    let disk_gauge = DiskGauge::new(move |folder| Ok(quota.saturating_sub(size_of_folder(folder))));
    let max_cache = ByteSize::kib(8);
    let settings = Settings { disk_gauge, min_free_disk: FLOOR, max_cache, ..settings() };
    let (broker, q) = (TestBroker::on_threads(settings).await, queue("q"));
    let producer = broker.connect().await.anonymous_producer().await;
    let large = |id| letter(id).to(&q).size(500_000).persistent(is_persistent);
    let sent = producer.send_until_held_back((0..200).map(large)).await;
    assert_eq!(ids(broker.empty(&q).await), all(0..sent));
    producer.send(large(sent)).await;
}

/// These two wait, in real time, for the store to give back its space.
#[tokio::test(start_paused = true)]
async fn consuming_frees_a_disk_that_persistent_messages_filled() {
    assert_consuming_frees_the_disk(true).await;
}

#[tokio::test(start_paused = true)]
async fn consuming_frees_a_disk_that_spilled_messages_filled() {
    assert_consuming_frees_the_disk(false).await;
}
