//! The tokio driver, over in-memory streams and loopback TCP.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use ferrymq_amqp::types::definitions::{AmqpError, ConnectionError, Role};
use ferrymq_amqp::types::performatives::{Close, Flow, Performative};
use ferrymq_amqp::{Cause, Config, Credentials, Event, LinkId, Transport};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter, duplex};
use tokio::net::{TcpListener, TcpStream};

use crate::harness::{ACCEPTED, Owner, Pair, Script, condition_of, config, frames, payload};

trait Stream: AsyncRead + AsyncWrite + Unpin {}
impl<S: AsyncRead + AsyncWrite + Unpin> Stream for S {}

async fn sockets() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    (client, listener.accept().await.unwrap().0)
}

/// Turns a hang into a failure.
async fn promptly<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(30), work).await.expect("the transport hangs")
}

/// Runs a connection to its end, drops the stream, and returns the number of exchanges.
async fn finish(engine: &mut Owner, stream: impl Stream) -> usize {
    let mut transport = Transport::new(stream);
    let mut exchanges = 0;
    loop {
        engine.poll();
        if engine.is_finished() {
            return exchanges;
        }
        promptly(transport.exchange(engine)).await;
        exchanges += 1;
    }
}

/// Sends `count` messages of `size` bytes while receiving as many. The first end done closes.
async fn trade(engine: &mut Owner, stream: impl Stream, link: LinkId, size: usize, count: u32) {
    let (mut transport, body) = (Transport::new(stream), payload(size));
    let (mut sent, mut received, mut settled) = (0, 0, 0);
    while !engine.is_finished() {
        while sent < count && engine.can_send(link) {
            engine.send_body(link, &body, Some(sent));
            sent += 1;
        }
        promptly(transport.exchange(engine)).await;
        for event in engine.events() {
            match event {
                Event::Delivery(delivery) => {
                    assert!(delivery.payload == body);
                    engine.settle(delivery.receipt, &ACCEPTED);
                    received += 1;
                }
                Event::Settled { .. } => settled += 1,
                Event::Closed(cause) => assert!(cause.is_clean(), "{cause}"),
                _ => {}
            }
        }
        if (received, settled) == (count, count) {
            engine.close(None);
            engine.poll();
        }
    }
    assert_eq!((sent, received), (count, count));
}

async fn trade_both_ways(streams: (impl Stream, impl Stream), size: usize, count: u32) {
    let mut pair = Pair::open();
    let (up, _) = pair.link("up", count);
    let session = pair.session();
    let (receiver, down) = pair.attach(session, frames::attach("down", 0, Role::Receiver));
    pair.client.grant(receiver, count);
    pair.run();
    tokio::join!(
        trade(&mut pair.client, streams.0, up, size, count),
        trade(&mut pair.server, streams.1, down, size, count),
    );
}

#[tokio::test]
async fn both_ends_may_be_blocked_on_writing() {
    trade_both_ways(duplex(1024), 1000, 2000).await;
    trade_both_ways(duplex(1024), 1 << 20, 2).await;
    trade_both_ways(sockets().await, 8 << 20, 3).await;
}

#[tokio::test]
async fn a_connection_logs_in_opens_and_closes_over_tcp() {
    let (near, far) = sockets().await;
    let Pair { mut client, mut server, .. } =
        Pair::unopened(config(), Credentials::Anonymous, config());
    let use_client = async {
        let mut transport = Transport::tcp(near).unwrap();
        client.open(|_| {});
        while !client.is_finished() {
            promptly(transport.exchange(&mut client)).await;
            if matches!(client.events()[..], [Event::Opened(_)]) {
                client.close(None);
            }
        }
    };
    tokio::join!(use_client, finish(&mut server, far));
    assert!(matches!(server.closing_cause(), Cause::Peer(None)));
}

async fn last_frame(mut peer: impl Stream) -> Option<Performative> {
    let mut bytes = Vec::new();
    promptly(peer.read_to_end(&mut bytes)).await.unwrap();
    frames::parse(&bytes).pop()?.performative
}

#[tokio::test]
async fn the_last_close_frame_leaves_a_buffered_stream() {
    let (near, far) = duplex(4);
    let mut script = Script::begun();
    script.send(Close { error: None });
    let (_, last) = tokio::join!(finish(&mut script.engine, BufWriter::new(near)), last_frame(far));
    assert!(matches!(last, Some(Performative::Close(_))));
}

#[tokio::test]
async fn the_reason_for_a_close_reaches_a_peer_that_is_still_writing() {
    let (near, mut far) = sockets().await;
    let mut script = Script::begun();
    let peer = async {
        promptly(far.write_all(&vec![0xff; 16 << 20])).await.unwrap();
        last_frame(far).await
    };
    let (_, last) = tokio::join!(finish(&mut script.engine, near), peer);
    let Some(Performative::Close(close)) = last else { panic!("the last frame is {last:?}") };
    assert_eq!(close.error.unwrap().condition, ConnectionError::FramingError.into());
}

#[tokio::test]
async fn frames_just_before_the_end_of_the_stream_are_reported() {
    let (near, mut far) = duplex(1 << 16);
    let mut script = Script::begun();
    script.inbound(0, 1);
    far.write_all(&frames::amqp(0, &frames::transfer(0, 0), b"last words")).await.unwrap();
    drop(far);
    // The end of the stream is read while the owner is not polling.
    let mut transport = Transport::new(near);
    transport.exchange(&mut script.engine).await;
    let second = poll_fn(|cx| Poll::Ready(transport.poll_exchange(cx, &mut script.engine)));
    assert!(second.await.is_pending());
    assert_eq!(script.engine.deliveries()[0].payload, "last words");
    promptly(transport.exchange(&mut script.engine)).await;
    assert!(matches!(script.engine.closing_cause(), Cause::Lost(_)));
}

#[tokio::test]
async fn the_peers_reason_is_read_after_a_write_has_failed() {
    let (near, mut far) = duplex(1 << 16);
    let mut script = Script::begun();
    let link = script.outbound(0, 1);
    script.engine.send_body(link, b"x", None);
    let error = Some(ferrymq_amqp::error(ConnectionError::ConnectionForced, "stopping"));
    far.write_all(&frames::amqp(0, &Close { error }, &[])).await.unwrap();
    drop(far);
    finish(&mut script.engine, near).await;
    let condition = condition_of(&script.engine.closing_cause());
    assert_eq!(condition, ConnectionError::ConnectionForced.into());
}

#[tokio::test]
async fn a_peer_that_neither_reads_nor_writes_is_dropped_without_a_busy_loop() {
    let short = Duration::from_millis(100);
    let config = Config { idle_timeout: Some(short), close_timeout: short, ..config() };
    let mut script = Script::configured(config);
    let link = script.outbound(0, 1);
    script.engine.send_body(link, &payload(1 << 20), None);
    let (near, _far) = duplex(64);
    let mut polls = 0;
    {
        let mut run = pin!(finish(&mut script.engine, near));
        poll_fn(|context| {
            polls += 1;
            run.as_mut().poll(context).map(|exchanges| assert!(exchanges < 20))
        })
        .await;
    }
    assert!(polls < 20, "polled {polls} times");
    let condition = condition_of(&script.engine.closing_cause());
    assert_eq!(condition, AmqpError::ResourceLimitExceeded.into());
}

/// Writes `frame` over and over for as long as the engine reads, and returns the bytes taken.
async fn flood(engine: &mut Owner, frame: &[u8], is_polled: bool) -> usize {
    let (near, mut far) = duplex(1 << 16);
    let (mut transport, batch) = (Transport::new(near), frame.repeat(1000));
    let (mut taken, mut idle_turns) = (0, 0);
    while idle_turns < 10 && taken < 64 << 20 {
        let rest = &batch[taken % batch.len()..];
        let written = poll_fn(|context| {
            let _ = transport.poll_exchange(context, engine);
            Poll::Ready(pin!(&mut far).poll_write(context, rest))
        });
        match written.await {
            Poll::Ready(count) => (taken, idle_turns) = (taken + count.unwrap(), 0),
            Poll::Pending => idle_turns += 1,
        }
        if is_polled {
            engine.poll();
        }
        tokio::task::yield_now().await;
    }
    taken
}

#[tokio::test]
async fn an_owner_that_does_not_poll_holds_the_peer_back() {
    let taken = flood(&mut Script::begun().engine, &frames::raw(0, 0, &[]), false).await;
    assert!((1 << 20..2 << 20).contains(&taken), "{taken} bytes were read");
}

#[tokio::test]
async fn a_peer_that_takes_no_answers_is_held_back() {
    let echo = frames::amqp(0, &Flow { echo: true, ..frames::session_flow() }, &[]);
    let mut script = Script::begun();
    flood(&mut script.engine, &echo, true).await;
    assert!((16 << 20..17 << 20).contains(&script.engine.output().len()));
}

#[tokio::test]
async fn a_login_may_be_longer_than_the_largest_frame() {
    let credentials = Credentials::Plain { user: "ann".into(), password: "t".repeat(8000).into() };
    let small = Config { max_frame_size: 512, ..config() };
    let Pair { mut client, mut server, .. } = Pair::unopened(config(), credentials, small);
    let (near, far) = duplex(256);
    let (mut near, mut far) = (Transport::new(near), Transport::new(far));
    while server.events().is_empty() {
        client.poll();
        promptly(async {
            tokio::select! {
                () = near.exchange(&mut client) => {}
                () = far.exchange(&mut server) => {}
            }
        })
        .await;
    }
    assert!(!server.is_finished() && !server.output().is_empty());
}
