//! The one task of a connection: its I/O and its one timer.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use ferrymq_amqp::Transport;
use tokio::time::{Instant, Sleep, sleep_until};

use crate::handle::Shared;
use crate::state::State;

pub(crate) struct Driver {
    shared: Arc<Shared>,
    io: Io,
}

struct Io {
    transport: Transport,
    timer: Pin<Box<Sleep>>,
}

enum Progress {
    More,
    Idle,
    Finished,
}

impl Driver {
    pub fn new(shared: Arc<Shared>, transport: Transport) -> Self {
        Self { shared, io: Io { transport, timer: Box::pin(sleep_until(Instant::now())) } }
    }
}

impl Io {
    fn step(&mut self, context: &mut Context<'_>, state: &mut State) -> Progress {
        state.handle_events();
        if state.engine.is_finished() {
            return Progress::Finished;
        }
        if let Some(deadline) = state.next_deadline() {
            if self.timer.deadline() != deadline {
                self.timer.as_mut().reset(deadline);
            }
            if self.timer.as_mut().poll(context).is_ready() {
                state.enforce_deadlines(Instant::now());
                return Progress::More;
            }
        }
        // Those who were woken run before the next system call, rather than wait for the lock.
        if state.has_wakeups()
            || self.transport.poll_exchange(context, &mut state.engine).is_ready()
        {
            return Progress::More;
        }
        state.park_driver(context.waker());
        Progress::Idle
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
                let context = &mut Context::from_waker(Waker::noop());
                let _ = self.io.transport.poll_exchange(context, &mut state.engine);
            }
        });
        let _ = self.shared.ended.set(());
    }
}
