//! The pending result of a commit, and the handle that delivers it.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::{Condvar, Mutex};

use crate::{MessageId, StoreError};

/// Completes when a batch, and every batch before it, is durable.
///
/// Dropping it does not cancel the write.
#[derive(Debug)]
#[must_use = "a batch is not known to be durable until its commit completes"]
pub struct Commit {
    first_message: MessageId,
    outcome: Outcome,
}

#[derive(Debug)]
enum Outcome {
    Known(Result<(), StoreError>),
    Awaited(Arc<Slot>),
}

#[derive(Debug, Default)]
struct Slot {
    state: Mutex<SlotState>,
    filled: Condvar,
}

#[derive(Debug, Default)]
struct SlotState {
    result: Option<Result<(), StoreError>>,
    waker: Option<Waker>,
}

impl Commit {
    /// For implementations of [`Store`](crate::Store): a commit whose result is already known.
    pub fn ready(first_message: MessageId, result: Result<(), StoreError>) -> Self {
        Self { first_message, outcome: Outcome::Known(result) }
    }

    /// For implementations of [`Store`](crate::Store): a commit and the handle that completes it.
    pub fn pending(first_message: MessageId) -> (Self, Completion) {
        let slot = Arc::new(Slot::default());
        let commit = Self { first_message, outcome: Outcome::Awaited(slot.clone()) };
        let completion = Completion { slot, result: Err(StoreError::Closed) };
        (commit, completion)
    }

    /// The id of the batch's first append. The others follow it without gaps.
    pub fn first_message(&self) -> MessageId {
        self.first_message
    }

    /// Blocks the thread until the commit completes.
    pub fn wait(self) -> Result<(), StoreError> {
        let slot = match self.outcome {
            Outcome::Known(result) => return result,
            Outcome::Awaited(slot) => slot,
        };
        let mut state = slot.state.lock();
        loop {
            match state.result.take() {
                Some(result) => return result,
                None => slot.filled.wait(&mut state),
            }
        }
    }
}

impl Future for Commit {
    type Output = Result<(), StoreError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut state = match &self.outcome {
            Outcome::Known(result) => return Poll::Ready(result.clone()),
            Outcome::Awaited(slot) => slot.state.lock(),
        };
        if let Some(result) = &state.result {
            return Poll::Ready(result.clone());
        }
        state.waker = Some(context.waker().clone());
        Poll::Pending
    }
}

/// The store's end of a [`Commit`]. Dropping it fails the commit with [`StoreError::Closed`].
#[derive(Debug)]
pub struct Completion {
    slot: Arc<Slot>,
    result: Result<(), StoreError>,
}

impl Completion {
    /// Completes the commit.
    pub fn complete(mut self, result: Result<(), StoreError>) {
        self.result = result;
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        let waker = {
            let mut state = self.slot.state.lock();
            state.result = Some(self.result.clone());
            state.waker.take()
        };
        self.slot.filled.notify_one();
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}
