//! What the writer, the janitor and readers share.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use super::contents::Contents;
use super::disk::Folder;
use super::mailbox::Mailbox;
use super::recovery::Recovered;
use super::segment::{OpenSegment, Segment};
use super::spare::Spare;
use super::tuning::Tuning;

pub struct Shared {
    pub folder: Folder,
    pub tuning: Tuning,
    pub mailbox: Mailbox,
    pub spare: Spare,
    /// Never held during I/O.
    pub state: Mutex<State>,
    /// Whether the store is open. Readers hold it throughout a read, so whoever takes it for
    /// writing knows that none still uses a segment that has left `state`.
    pub readable: RwLock<bool>,
}

pub struct State {
    pub contents: Contents,
    /// In id order. The writer adds to the end, and the janitor replaces the others.
    pub closed: Vec<Arc<Segment>>,
    pub active: OpenSegment,
}

impl Shared {
    pub fn new(folder: Folder, tuning: Tuning, recovered: Recovered) -> Arc<Self> {
        let Recovered { contents, segments, next } = recovered;
        Arc::new(Self {
            folder,
            tuning,
            mailbox: Mailbox::new(next.first_message),
            spare: Spare::default(),
            state: Mutex::new(State { contents, closed: segments, active: OpenSegment::new(next) }),
            readable: RwLock::new(true),
        })
    }
}
