//! The tasks around the core: one that accepts, and one for each connection.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use ferrymq_amqp::Transport;

use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::Error;
use crate::hub::Hub;
use crate::peer::Peer;

/// A connection lets others run after this many reads, which is about a millisecond of work.
const READS_PER_POLL: usize = 4;
/// The pause after a failed accept, which is mostly for want of file descriptors.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Serves until `in_process` is closed or the store fails, and then closes everything.
pub(crate) async fn run(
    hub: Arc<Hub>,
    listener: TcpListener,
    mut in_process: mpsc::UnboundedReceiver<DuplexStream>,
    result: oneshot::Sender<Result<(), Error>>,
) {
    let (stop, stopping) = watch::channel(false);
    let mut connections = JoinSet::new();
    let mut failure = Box::pin(hub.failed());
    let mut chores = Box::pin(async { tokio::join!(hub.keep_time(), hub.relieve_memory()) });
    for id in 1.. {
        tokio::select! {
            accepted = listener.accept() => {
                match accepted.and_then(|(stream, address)| Ok((Transport::tcp(stream)?, address))) {
                    Ok((transport, address)) => {
                        let span = tracing::info_span!("connection", %address);
                        connections.spawn(serve(hub.clone(), id, transport, stopping.clone()).instrument(span));
                    }
                    Err(cause) => {
                        tracing::warn!(%cause, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_RETRY).await;
                    }
                }
            }
            stream = in_process.recv() => match stream {
                Some(stream) => drop(connections.spawn(serve(hub.clone(), id, Transport::new(stream), stopping.clone()))),
                None => break,
            },
            cause = &mut failure => {
                tracing::error!(%cause, "the store has failed, so the broker stops");
                break;
            }
            Some(_) = connections.join_next() => {}
            _ = &mut chores => {}
        }
    }
    drop((listener, chores, failure));
    stop.send_replace(true);
    while connections.join_next().await.is_some() {}
    // Nobody listens if the broker was dropped.
    let _ = tokio::task::spawn_blocking(move || result.send(hub.close())).await;
}

async fn serve<S: AsyncRead + AsyncWrite + Unpin>(
    hub: Arc<Hub>,
    id: u64,
    mut transport: Transport<S>,
    mut stopping: watch::Receiver<bool>,
) {
    let clock = hub.settings.clock.clone();
    let mut peer = Peer::new(hub, id, clock.now());
    let mut stop = pin!(Some(stopping.wait_for(|is_stopping| *is_stopping)));
    std::future::poll_fn(|context| {
        if stop.as_mut().as_pin_mut().is_some_and(|stop| stop.poll(context).is_ready()) {
            stop.set(None);
            peer.shut_down();
        }
        for _ in 0..READS_PER_POLL {
            peer.turn(context, clock.now());
            if peer.amqp.is_finished() {
                return if peer.has_pending() { Poll::Pending } else { Poll::Ready(()) };
            }
            ready!(transport.poll_exchange(context, &mut peer.amqp));
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
