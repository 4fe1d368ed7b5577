//! A listener's settings in a file.

use std::time::Duration;

use serde::Deserialize;

use super::Directory;
use crate::{Connection, Error, ListenerBuilder, Result};

/// Each key is the method of [`ListenerBuilder`] with its name.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a destination")]
pub(super) struct ListenerEntry {
    /// The name of a destination in the directory, or one such as `queue://orders`.
    destination: String,
    selector: Option<String>,
    durable: Option<String>,
    shared: Option<String>,
    shared_durable: Option<String>,
    concurrency: Option<usize>,
    prefetch: Option<u32>,
    #[serde(default)]
    transacted: bool,
    max_attempts: Option<u32>,
    #[serde(default, with = "humantime_serde")]
    backoff: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    max_backoff: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    stop_timeout: Option<Duration>,
}

impl ListenerEntry {
    pub fn describe(&self, directory: &Directory, on: &Connection) -> Result<ListenerBuilder> {
        if [&self.durable, &self.shared, &self.shared_durable].into_iter().flatten().count() > 1 {
            let message = "it has more than one of durable, shared and shared_durable";
            return Err(Error::invalid_argument(message));
        }
        let expand = |text: &str| directory.variables.expand(text);
        let mut listener = on.listener(match expand(&self.destination)? {
            text if text.contains("://") => text.parse()?,
            name => directory.destination(&name)?,
        });
        macro_rules! apply {
            (texts: $($text:ident),+; others: $($other:ident),+) => {
                $(if let Some(text) = &self.$text {
                    listener = listener.$text(expand(text)?);
                })+
                $(if let Some(value) = self.$other {
                    listener = listener.$other(value);
                })+
            };
        }
        apply! {
            texts: selector, durable, shared, shared_durable;
            others: concurrency, prefetch, max_attempts, backoff, max_backoff, stop_timeout
        }
        Ok(if self.transacted { listener.transacted() } else { listener })
    }
}
