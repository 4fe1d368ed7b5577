//! Moves bytes between a [`Connection`] and a tokio stream, and runs its timers.

use std::io;
use std::pin::{Pin, pin};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep};

use crate::Connection;

/// The I/O of one connection.
///
/// Its owner loops: poll every event and send what it can, again while the connection
/// [has events](Connection::has_events); stop if it [is finished](Connection::is_finished);
/// otherwise [`exchange`](Self::exchange).
#[derive(Debug)]
pub struct Transport<S = TcpStream> {
    stream: S,
    timer: Pin<Box<Sleep>>,
    /// The end of the input, held back until the frames before it have been polled.
    failure: Option<io::Error>,
    write_failed: bool,
    is_shut_down: bool,
}

impl Transport {
    /// Drives a TCP stream. Frames are gathered here, so Nagle's algorithm is turned off.
    pub fn tcp(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self::new(stream))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Transport<S> {
    /// Drives any stream.
    pub fn new(stream: S) -> Self {
        let timer = Box::pin(tokio::time::sleep_until(Instant::now()));
        Self { stream, timer, failure: None, write_failed: false, is_shut_down: false }
    }

    /// Writes all that is waiting, and completes when there may be new events or room to send.
    /// It is safe to cancel.
    pub async fn exchange<T>(&mut self, connection: &mut Connection<T>) {
        std::future::poll_fn(|context| self.poll_exchange(context, connection)).await;
    }

    /// [`exchange`](Self::exchange) for a caller that polls.
    pub fn poll_exchange<T>(
        &mut self,
        context: &mut Context<'_>,
        connection: &mut Connection<T>,
    ) -> Poll<()> {
        let obstacles = connection.obstacles();
        self.write(context, connection);
        let mut progressed = connection.obstacles() < obstacles;
        progressed |= self.read(context, connection);
        // After the read, so that our own delay is not taken for the peer's silence.
        progressed |= self.run_timer(context, connection);
        if progressed || connection.is_finished() { Poll::Ready(()) } else { Poll::Pending }
    }

    fn run_timer<T>(&mut self, context: &mut Context<'_>, connection: &mut Connection<T>) -> bool {
        let Some(deadline) = connection.deadline().map(Instant::from_std) else { return false };
        if self.timer.deadline() != deadline {
            self.timer.as_mut().reset(deadline);
        }
        let is_due = self.timer.as_mut().poll(context).is_ready();
        if is_due {
            connection.tick(Instant::now().into_std());
        }
        is_due
    }

    fn write<T>(&mut self, context: &mut Context<'_>, connection: &mut Connection<T>) {
        let mut stream = Pin::new(&mut self.stream);
        loop {
            let output = connection.output();
            let size = output.len();
            if size == 0 {
                break;
            }
            if self.write_failed {
                connection.consume(size);
                continue;
            }
            match stream.as_mut().poll_write(context, output) {
                Poll::Pending => return,
                Poll::Ready(Ok(count @ 1..)) => connection.consume(count),
                // Reading goes on: it may find the peer's reason, and then finds the failure too.
                Poll::Ready(_) => self.write_failed = true,
            }
        }
        if !connection.is_done_writing() {
            let flushed = stream.poll_flush(context);
            connection.note_flush(flushed.is_ready());
            self.write_failed |= matches!(flushed, Poll::Ready(Err(_)));
        } else if !self.is_shut_down {
            self.is_shut_down = stream.poll_shutdown(context).is_ready();
        }
    }

    fn read<T>(&mut self, context: &mut Context<'_>, connection: &mut Connection<T>) -> bool {
        if self.failure.is_none() && connection.wants_input() {
            let read = pin!(self.stream.read_buf(connection.read_buffer())).poll(context);
            match read {
                Poll::Pending => return false,
                Poll::Ready(Ok(count @ 1..)) => {
                    connection.note_read(count);
                    return true;
                }
                Poll::Ready(Ok(0)) => {
                    let problem = "the peer hung up without closing";
                    self.failure = Some(io::Error::new(io::ErrorKind::UnexpectedEof, problem));
                }
                Poll::Ready(Err(error)) => self.failure = Some(error),
            }
        }
        let failure = self.failure.take_if(|_| connection.is_caught_up());
        failure.map(|failure| connection.lose_transport(failure)).is_some()
    }
}
