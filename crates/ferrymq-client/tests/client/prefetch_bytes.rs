use anyhow::Result;

use crate::fixture::{self, send};

/// How many of `count` messages of `size` bytes a consumer holds after it has received `taken`.
async fn prefetched(limit: usize, size: usize, count: usize, taken: usize) -> Result<usize> {
    let (broker, direct, queue) = fixture::start().await?;
    send(&direct, &queue, &vec!["x".repeat(size); count].join(" ")).await?;
    let connection =
        ferrymq_client::connect(format!("{}?prefetch_bytes={limit}", broker.url())).await?;
    let mut consumer = connection.consumer(&queue).await?;
    for _ in 0..taken {
        consumer.receive().await?;
    }
    // Two round trips, after which the broker has used the credit.
    connection.producer(&queue).await?.close().await?;

    let (mut rival, mut left) = (direct.consumer(&queue).await?, 0);
    while rival.receive_no_wait().await?.is_some() {
        left += 1;
    }
    Ok(count - taken - left)
}

#[tokio::test]
async fn large_messages_fill_the_prefetch_by_their_bytes() -> Result<()> {
    for taken in [1, 7, 20] {
        let held = prefetched(100_000, 10_000, 50, taken).await?;
        assert!((4..10).contains(&held), "{held} after {taken}");
    }
    Ok(())
}

#[tokio::test]
async fn small_messages_fill_it_by_their_number() -> Result<()> {
    assert!((999..=1000).contains(&prefetched(1 << 20, 10, 1200, 1).await?));
    Ok(())
}

#[tokio::test]
async fn messages_beyond_the_limit_come_one_at_a_time() -> Result<()> {
    assert_eq!(prefetched(100, 10_000, 10, 5).await?, 1);
    Ok(())
}
