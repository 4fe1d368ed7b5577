//! The brokers that a connection may use, and which of them to try next.

use std::collections::VecDeque;
use std::fmt;

use ferrymq_amqp::types::definitions::{ConnectionError, ErrorCondition};
use ferrymq_amqp::types::primitives::Value;

use crate::Error;

/// The most hosts that are taken from a broker's list.
const MAX_ANNOUNCED: usize = 64;
/// The most redirects that one round follows, so that a circle of them ends.
const MAX_REDIRECTS: u8 = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Host {
    pub name: String,
    pub port: u16,
    /// What it is told in place of the connection's virtual host.
    pub virtual_host: Option<String>,
}

impl Host {
    /// Reads a redirect's info (AMQP 1.0, 2.8.16), or an entry of a server list. `None` if it is
    /// incomplete, or for another transport than ours.
    fn described<'a>(field: impl Fn(&str) -> Option<&'a Value>) -> Option<Self> {
        let text = |name| match field(name)? {
            Value::String(text) => Some(text.clone()),
            Value::Symbol(text) => Some(text.as_str().to_owned()),
            _ => None,
        };
        let port = match field("port")? {
            Value::Ushort(port) => *port,
            Value::Uint(port) => (*port).try_into().ok()?,
            Value::Int(port) => (*port).try_into().ok()?,
            _ => text("port")?.parse().ok()?,
        };
        let name = text("network-host").filter(|name| !name.contains(char::is_control))?;
        let is_plain = text("scheme").is_none_or(|scheme| scheme == "amqp");
        is_plain.then(|| Self { name, port, virtual_host: text("hostname") })
    }

    /// The entries of a `failover-server-list`.
    pub fn listed(list: &Value) -> Vec<Self> {
        let Value::List(entries) = list else { return Vec::new() };
        let hosts = entries.iter().filter_map(|entry| {
            let Value::Map(fields) = entry else { return None };
            Self::described(|name| fields.get(&Value::Symbol(name.into())))
        });
        hosts.take(MAX_ANNOUNCED).collect()
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} port {}", self.name, self.port)
    }
}

/// Goes through the hosts in rounds.
#[derive(Debug)]
pub(crate) struct Itinerary {
    /// The host in use, or being tried.
    pub current: Host,
    /// What the last broker that had a list gave as its alternatives.
    pub announced: Vec<Host>,
    untried: VecDeque<Host>,
    redirects: u8,
}

impl Itinerary {
    pub fn new(first: Host) -> Self {
        Self { current: first, announced: Vec::new(), untried: VecDeque::new(), redirects: 0 }
    }

    pub fn start_round(&mut self, configured: &[Host], is_shuffled: bool) {
        let others = self.announced.iter().filter(|host| !configured.contains(host));
        self.untried = configured.iter().chain(others).cloned().collect();
        self.redirects = 0;
        if is_shuffled {
            fastrand::shuffle(self.untried.make_contiguous());
        }
    }

    /// Puts the host that `error` redirects to, if any, before the others.
    pub fn follow(&mut self, error: &Error) {
        let redirect = ErrorCondition::from(ConnectionError::Redirect);
        if self.redirects < MAX_REDIRECTS
            && let Some(error) = error.amqp_error().filter(|error| error.condition == redirect)
            && let Some(host) = Host::described(|name| error.info.as_ref()?.get(name))
        {
            self.redirects += 1;
            self.untried.push_front(host);
        }
    }

    /// Moves on to the next host, unless the round is over.
    pub fn advance(&mut self) -> bool {
        self.untried.pop_front().map(|host| self.current = host).is_some()
    }
}
