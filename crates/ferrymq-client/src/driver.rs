//! The one task of a connection: its I/O and its one timer.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use ferrymq_amqp::Transport;
use futures_util::future::BoxFuture;
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep, sleep_until};

use crate::handle::Shared;
use crate::state::{Stage, State};

pub(crate) struct Driver {
    shared: Arc<Shared>,
    io: Io,
}

struct Io {
    transport: Option<Transport>,
    /// The socket that is being opened, and the number of that attempt.
    dial: Option<(u64, BoxFuture<'static, io::Result<Transport>>)>,
    timer: Pin<Box<Sleep>>,
}

enum Progress {
    More,
    Idle,
    Finished,
}

impl Driver {
    pub fn new(shared: Arc<Shared>) -> Self {
        let timer = Box::pin(sleep_until(Instant::now()));
        Self { shared, io: Io { transport: None, dial: None, timer } }
    }
}

impl Io {
    fn step(&mut self, context: &mut Context<'_>, state: &mut State) -> Progress {
        if self.transport.is_some() {
            state.handle_events();
        }
        if state.has_ended() && (!state.is_online() || state.engine.is_finished()) {
            self.hang_up(state);
            return Progress::Finished;
        }
        if let Some(deadline) = state.next_deadline() {
            if self.timer.deadline() != deadline {
                self.timer.as_mut().reset(deadline);
            }
            if self.timer.as_mut().poll(context).is_ready() {
                state.enforce_deadlines(Instant::now());
                if matches!(state.stage(), Stage::Pausing | Stage::Dialing(_)) {
                    self.hang_up(state);
                }
                return Progress::More;
            }
        }
        // Those who were woken run before the next system call, rather than wait for the lock.
        if state.has_wakeups() || self.poll_socket(context, state).is_ready() {
            return Progress::More;
        }
        state.park_driver(context.waker());
        Progress::Idle
    }

    fn poll_socket(&mut self, context: &mut Context<'_>, state: &mut State) -> Poll<()> {
        match (state.stage(), &mut self.transport) {
            (Stage::Greeting | Stage::Online, Some(transport)) => {
                std::task::ready!(transport.poll_exchange(context, &mut state.engine));
                // No caller may meet an engine that has failed unbeknown to the state.
                if state.engine.has_events() {
                    state.handle_events();
                }
                Poll::Ready(())
            }
            (Stage::Dialing(attempt), _) => {
                self.hang_up(state);
                self.poll_dial(attempt, context, state)
            }
            _ => {
                self.hang_up(state);
                self.dial = None;
                Poll::Pending
            }
        }
    }

    fn poll_dial(
        &mut self,
        attempt: u64,
        context: &mut Context<'_>,
        state: &mut State,
    ) -> Poll<()> {
        self.dial.take_if(|(number, _)| *number != attempt);
        let (_, dial) = self.dial.get_or_insert_with(|| {
            let address = (state.host().name.clone(), state.host().port);
            (attempt, Box::pin(async { Transport::tcp(TcpStream::connect(address).await?) }))
        });
        match std::task::ready!(dial.as_mut().poll(context)) {
            Ok(transport) => {
                self.transport = Some(transport);
                state.on_dialed();
            }
            Err(cause) => state.on_unreachable(&cause),
        }
        self.dial = None;
        Poll::Ready(())
    }

    /// Writes what the socket takes at once, such as the answer to a close, and drops it.
    fn hang_up(&mut self, state: &mut State) {
        if let Some(mut transport) = self.transport.take() {
            let context = &mut Context::from_waker(Waker::noop());
            let _ = transport.poll_exchange(context, &mut state.engine);
        }
    }
}

impl Future for Driver {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Self { shared, io } = &mut *self;
        loop {
            let (progress, has_ended) =
                shared.with(|state| (io.step(context, state), state.has_ended()));
            if has_ended {
                let _ = shared.ended.set(());
            }
            match progress {
                Progress::More => {}
                Progress::Idle => return Poll::Pending,
                Progress::Finished => return Poll::Ready(()),
            }
        }
    }
}

/// A runtime that shuts down drops its tasks before its sockets, so one last write can still carry
/// the acknowledgements of a program that did not close its connection.
impl Drop for Driver {
    fn drop(&mut self) {
        self.shared.with(|state| {
            if state.abandon() {
                self.io.hang_up(state);
            }
        });
        let _ = self.shared.ended.set(());
    }
}
