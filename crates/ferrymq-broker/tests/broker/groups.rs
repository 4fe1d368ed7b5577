//! Message groups.

use ferrymq_jms::property::GROUP_SEQUENCE;

use crate::harness::*;

#[tokio::test(start_paused = true)]
async fn each_group_stays_with_one_consumer() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    let client = broker.connect().await;
    let (first, second) = (client.consumer(&q).await, client.consumer(&q).await);
    first.listen(10).await;
    second.listen(10).await;
    let groups = ["a", "b", "b", "a", "a", "b"];
    broker.fill(&q, (0..).zip(groups).map(|(id, group)| letter(id).group(group))).await;
    assert_eq!(ids(first.arrived().await), [0, 3, 4]);
    assert_eq!(ids(second.arrived().await), [1, 2, 5]);
}

#[tokio::test(start_paused = true)]
async fn a_busy_owner_holds_up_only_its_group_which_moves_on_whole() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [letter(0).group("a"), letter(1).group("a"), letter(2)]).await;
    let owner = broker.connect().await.consumer(&q).await;
    owner.take(1).await;
    let other = broker.connect().await.consumer(&q).await;
    other.grant(10);
    assert_eq!(ids(other.arrived().await), [2]);
    owner.close().await;
    assert_eq!(ids(other.arrived().await), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_negative_sequence_frees_the_group_once_it_is_settled() {
    let (broker, q) = (TestBroker::start().await, queue("q"));
    broker.fill(&q, [letter(0).group("a").with(GROUP_SEQUENCE, -1), letter(1).group("a")]).await;
    let client = broker.connect().await;
    let (owner, other) = (client.consumer(&q).await, client.consumer(&q).await);
    let last = owner.take(1).await;
    other.grant(10);
    assert_eq!(ids(other.arrived().await), NOTHING);
    owner.accept(&last);
    assert_eq!(ids(other.receive(1).await), [1]);
}
