//! The container ids that are connected, by the rules of OASIS's "Enforcing AMQP Connection
//! Uniqueness".

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};

/// What a connection wants to happen when another has its id.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum OnClash {
    #[default]
    Share,
    /// As JMS clients ask.
    RefuseNew,
    CloseOld,
}

/// Tells a connection to close. Its successor waits until this is dropped.
pub(crate) type Eviction = mpsc::Sender<()>;

/// What a client's connection has in common with the one that it has lost.
pub(crate) type Lineage = [u8; 16];

/// The use of an id.
#[derive(Debug, Default)]
pub(crate) struct Claim {
    /// There is none for a connection that never gives way.
    pub eviction: Option<oneshot::Receiver<Eviction>>,
    /// Closes when the connections that gave way to this one have gone.
    pub predecessors: Option<mpsc::Receiver<()>>,
}

#[derive(Debug, Default)]
pub(crate) struct ClientIds(HashMap<Arc<str>, Holders>);

#[derive(Debug, Default)]
struct Holders {
    on_clash: OnClash,
    lineage: Option<Lineage>,
    connections: HashMap<u64, oneshot::Sender<Eviction>>,
}

impl ClientIds {
    /// `None` if the id is taken. The wish of those who have it counts before that of a newcomer.
    pub fn claim(
        &mut self,
        id: &Arc<str>,
        connection: u64,
        on_clash: OnClash,
        lineage: Option<Lineage>,
    ) -> Option<Claim> {
        let holders = self.0.entry(id.clone()).or_default();
        let rule = match holders.on_clash {
            _ if holders.connections.is_empty() => OnClash::Share,
            OnClash::RefuseNew if lineage.is_some() && lineage == holders.lineage => {
                OnClash::CloseOld
            }
            OnClash::Share => on_clash,
            theirs => theirs,
        };
        if rule == OnClash::RefuseNew {
            return None;
        }
        let predecessors = (rule == OnClash::CloseOld).then(|| {
            let (eviction, predecessors) = mpsc::channel(1);
            for (_, holder) in holders.connections.drain() {
                // A holder that does not listen has gone already.
                let _ = holder.send(eviction.clone());
            }
            predecessors
        });
        let (holder, eviction) = oneshot::channel();
        (holders.on_clash, holders.lineage) = (on_clash, lineage);
        holders.connections.insert(connection, holder);
        let gives_way = on_clash != OnClash::RefuseNew || lineage.is_some();
        Some(Claim { eviction: gives_way.then_some(eviction), predecessors })
    }

    pub fn release(&mut self, id: &str, connection: u64) {
        if let Some(holders) = self.0.get_mut(id) {
            holders.connections.remove(&connection);
            if holders.connections.is_empty() {
                self.0.remove(id);
            }
        }
    }
}
