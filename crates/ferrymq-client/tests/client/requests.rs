use std::time::Duration;

use anyhow::Result;
use ferrymq_client::{ErrorKind, Message};

use crate::fixture::{expect, kind, send, start};

const LONG: Duration = Duration::from_secs(60);

#[tokio::test]
async fn a_late_reply_is_not_taken_for_the_next_one() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let mut requester = connection.requester(&queue).await?;
    let (mut requests, replies) =
        (connection.consumer(&queue).await?, connection.anonymous_producer().await?);
    assert_eq!(
        kind(requester.request("slow", Duration::from_millis(20)).await),
        ErrorKind::Timeout
    );

    let mut respond = async || {
        let request = requests.receive().await?;
        replies.reply(&request, request.text()?).await
    };
    respond().await?;
    for request in [Message::text("plain"), Message::text("own id").with_correlation_id("17")?] {
        let (reply, _) = tokio::try_join!(requester.request(&request, LONG), respond())?;
        assert_eq!(reply.body()?, *request.body());
    }
    Ok(())
}

#[tokio::test]
async fn a_requesters_queue_goes_with_it() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    let mut requester = connection.requester(&queue).await?;
    let mut requests = connection.consumer(&queue).await?;
    let request = tokio::select! {
        request = requests.receive() => request?,
        reply = requester.request("forgotten", LONG) => panic!("nobody sent {reply:?}"),
    };
    drop(requester);
    let outcome = connection.anonymous_producer().await?.reply(&request, "late").await;
    assert_eq!(kind(outcome), ErrorKind::InvalidDestination);
    Ok(())
}

#[tokio::test]
async fn a_temporary_destination_is_deleted_by_its_owner_once_it_has_no_consumer() -> Result<()> {
    let (broker, owner, _) = start().await?;
    let other = ferrymq_client::connect(broker.url()).await?;
    for temporary in [owner.temporary_queue().await?, owner.temporary_topic().await?] {
        let mut consumer = owner.consumer(&temporary).await?;
        send(&other, &temporary, "a").await?;
        expect(&mut consumer, "a").await?;
        assert_eq!(kind(other.delete_temporary(&temporary).await), ErrorKind::InvalidDestination);
        assert_eq!(kind(owner.delete_temporary(&temporary).await), ErrorKind::IllegalState);

        drop(consumer);
        owner.delete_temporary(&temporary).await?;
        assert_eq!(kind(owner.consumer(&temporary).await), ErrorKind::InvalidDestination);
        assert_eq!(kind(other.producer(&temporary).await), ErrorKind::InvalidDestination);
    }
    Ok(())
}
