//! The client from plain threads.

use std::time::Duration;

use anyhow::Result;
use ferrymq_client::blocking::{self, Wait};
use ferrymq_client::{ErrorKind, SessionMode};

use crate::fixture::{kind, send, start};

#[test]
fn threads_share_a_connection_without_a_runtime() -> Result<()> {
    let (_broker, connection, queue) = start().wait()?;
    let producer = connection.producer(&queue).wait()?;
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| producer.send("job").wait().unwrap());
        }
    });
    assert_eq!(blocking::iter(connection.browser(&queue).wait()?).count(), 4);

    let session = connection.session(SessionMode::Transacted).wait()?;
    let mut consumer = session.consumer(&queue).wait()?;
    consumer.receive().wait()?;
    session.rollback().wait()?;
    let counts = blocking::iter(&mut consumer).take(4).map(|job| job.unwrap().delivery_count());
    assert_eq!(counts.collect::<Vec<_>>(), [2, 1, 1, 1]);
    session.commit().wait()?;
    assert!(consumer.receive_timeout(Duration::from_millis(5)).wait()?.is_none());

    connection.close().wait()?;
    assert!(blocking::iter(consumer).next().is_none());
    assert_eq!(kind(producer.send("late").wait()), ErrorKind::Closed);
    Ok(())
}

#[test]
fn a_blocking_handler_may_wait_and_panic() -> Result<()> {
    let (_broker, connection, queue) = start().wait()?;
    let listener = connection.listener(&queue).backoff(Duration::from_millis(1));
    let listener = listener.start_blocking(|request| {
        assert!(request.redelivered(), "the first attempt panics");
        Ok(request.reply(request.text()?.to_uppercase()).wait()?)
    });
    let listener = listener.wait()?;
    let mut requester = connection.requester(&queue).wait()?;
    assert_eq!(requester.request("hi", Duration::from_secs(20)).wait()?.text()?, "HI");
    Ok(listener.stop().wait()?)
}

#[test]
fn the_connection_works_between_calls() -> Result<()> {
    let (_broker, connection, queue) = start().wait()?;
    let (report, seen) = std::sync::mpsc::channel();
    let listener = connection.listener(&queue).start_blocking(move |_| Ok(report.send(())?));
    send(&connection, &queue, "a b c").wait()?;
    let listener = listener.wait()?;
    assert_eq!(seen.iter().take(3).count(), 3);
    Ok(listener.stop().wait()?)
}
