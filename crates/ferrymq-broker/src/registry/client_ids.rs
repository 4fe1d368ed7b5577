//! The container ids that are connected.

use std::collections::HashMap;
use std::sync::Arc;

/// Connections may share an id, unless one of them asks to be the only one, as JMS clients do.
#[derive(Debug, Default)]
pub(crate) struct ClientIds(HashMap<Arc<str>, Holders>);

#[derive(Debug)]
struct Holders {
    count: usize,
    is_sole: bool,
}

impl ClientIds {
    /// False if the id is taken.
    pub fn claim(&mut self, id: &Arc<str>, is_sole: bool) -> bool {
        let holders = self.0.entry(id.clone()).or_insert(Holders { count: 0, is_sole });
        let is_free = holders.count == 0 || !(is_sole || holders.is_sole);
        holders.count += usize::from(is_free);
        is_free
    }

    pub fn release(&mut self, id: &str) {
        match self.0.get_mut(id) {
            Some(holders) if holders.count > 1 => holders.count -= 1,
            _ => drop(self.0.remove(id)),
        }
    }
}
