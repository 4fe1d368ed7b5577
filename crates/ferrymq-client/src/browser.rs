//! Looking at a queue without consuming from it.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::future::BoxFuture;
use futures_util::{Stream, StreamExt};

use crate::state::Probe;
use crate::{Consumer, ConsumerBuilder, Received, ReceivedMessage, Result};

/// A browser that has not been created yet. Await it to create the [`Browser`].
#[derive(Debug)]
#[must_use = "no browser is created until this is awaited"]
pub struct BrowserBuilder(ConsumerBuilder);

impl BrowserBuilder {
    pub(crate) fn new(mut consumer: ConsumerBuilder) -> Self {
        consumer.consume.browse = true;
        Self(consumer)
    }

    /// Shows only the messages that match a JMS selector. A blank one matches all.
    pub fn selector(self, selector: impl Into<String>) -> Self {
        Self(self.0.selector(selector))
    }
}

impl IntoFuture for BrowserBuilder {
    type Output = Result<Browser>;
    type IntoFuture = BoxFuture<'static, Result<Browser>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let consumer = self.0.create().await?;
            Ok(Browser { consumer, probe: Some(Probe::default()) })
        })
    }
}

/// Goes once through the messages that wait on a queue, and leaves them there. As a [`Stream`] it
/// ends after the last one.
///
/// Cancel safety: no message is skipped.
#[derive(Debug)]
pub struct Browser {
    consumer: Consumer,
    /// `None` after the end.
    probe: Option<Probe>,
}

impl Browser {
    /// The next message, or `None` after the last.
    pub async fn next_message(&mut self) -> Result<Option<ReceivedMessage>> {
        self.next().await.transpose()
    }

    /// Closes the browser.
    pub async fn close(&self) -> Result<()> {
        self.consumer.close().await
    }
}

impl Stream for Browser {
    type Item = Result<ReceivedMessage>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { consumer, probe } = &mut *self;
        let Some(current) = probe else { return Poll::Ready(None) };
        let next = ready!(consumer.poll_available(context, current));
        *probe = matches!(next, Ok(Some(_))).then(Probe::default);
        Poll::Ready(next.map(|next| next.map(Received::into_message)).transpose())
    }
}
