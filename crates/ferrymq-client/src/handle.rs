//! How the public types reach the state of their connection, and release their part of it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::sync::SetOnce;

use crate::Result;
use crate::state::{LinkKey, Purpose, SessionKey, State};

/// Callers work on the state themselves, so a message costs one lock and no hand-off to a task.
pub(crate) struct Shared {
    state: Mutex<State>,
    pub ended: SetOnce<()>,
}

impl Shared {
    pub fn new(state: State) -> Self {
        Self { state: Mutex::new(state), ended: SetOnce::new() }
    }

    /// Runs `action` under the lock, and then wakes those whom it concerns.
    #[inline]
    pub fn with<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let outcome = action(&mut state);
        if state.has_wakeups() {
            let wakeups = state.take_wakeups();
            drop(state);
            wakeups.into_iter().for_each(Waker::wake);
        }
        outcome
    }

    /// Polls `step` under the lock. It spends the task's budget, so that a caller who always finds
    /// a message or credit still lets the driver run.
    #[inline]
    pub fn poll<T>(
        &self,
        context: &mut Context<'_>,
        step: impl FnOnce(&mut State, &Waker) -> Poll<T>,
    ) -> Poll<T> {
        let budget = std::task::ready!(tokio::task::coop::poll_proceed(context));
        let outcome = self.with(|state| step(state, context.waker()));
        if outcome.is_ready() {
            budget.made_progress();
        }
        outcome
    }

    pub async fn wait<T>(&self, mut step: impl FnMut(&mut State, &Waker) -> Poll<T>) -> T {
        poll_fn(|context| self.poll(context, &mut step)).await
    }
}

/// Closes the connection when dropped.
pub(crate) struct ConnectionHandle {
    pub shared: Arc<Shared>,
}

/// Keeps the connection open, and the session's key valid.
pub(crate) struct SessionHandle {
    pub connection: Arc<ConnectionHandle>,
    pub key: SessionKey,
}

/// Keeps the session open, and the link's key valid.
pub(crate) struct LinkHandle {
    pub session: Arc<SessionHandle>,
    pub key: LinkKey,
}

impl ConnectionHandle {
    /// The session of the links that the connection creates itself.
    pub fn own_session(self: &Arc<Self>) -> Result<Arc<SessionHandle>> {
        let key = self.shared.with(State::hold_own_session)?;
        Ok(Arc::new(SessionHandle { connection: self.clone(), key }))
    }
}

impl SessionHandle {
    #[inline]
    pub fn shared(&self) -> &Shared {
        &self.connection.shared
    }

    pub async fn attach(self: Arc<Self>, purpose: Purpose) -> Result<LinkHandle> {
        if matches!(purpose, Purpose::Receive { .. }) {
            self.shared().wait(State::poll_consumers_departed).await;
        }
        let key = self.shared().with(|state| state.attach(self.key, purpose))?;
        let link = LinkHandle { session: self, key };
        link.shared().wait(|state, waker| state.poll_attached(key, waker)).await?;
        Ok(link)
    }
}

impl LinkHandle {
    #[inline]
    pub fn shared(&self) -> &Shared {
        self.session.shared()
    }

    pub async fn close(&self) -> Result<()> {
        let was_live = self.shared().with(|state| state.close_link(self.key));
        let closed = self.shared().wait(|state, waker| state.poll_detached(self.key, waker)).await;
        self.shared().with(|state| state.take_unreported_of_link(self.key))?;
        if was_live { closed } else { Ok(()) }
    }
}

impl Drop for ConnectionHandle {
    fn drop(&mut self) {
        self.shared.with(State::close);
    }
}

impl Drop for SessionHandle {
    fn drop(&mut self) {
        self.shared().with(|state| state.release_session(self.key));
    }
}

impl Drop for LinkHandle {
    fn drop(&mut self) {
        self.shared().with(|state| state.release_link(self.key));
    }
}
