//! Checks the promises that the engine makes about its events.

use std::collections::{HashMap, HashSet};

use ferrymq_amqp::{Event, LinkId, SessionId};

#[derive(Default)]
pub struct Ledger {
    /// Every session and link there has been, in order, for a test to choose from.
    pub sessions: Vec<SessionId>,
    pub links: Vec<LinkId>,
    live_sessions: HashSet<SessionId>,
    live_links: HashMap<LinkId, Option<SessionId>>,
    tokens: HashMap<u32, LinkId>,
    next_token: u32,
    is_closed: bool,
}

impl Ledger {
    pub fn add_session(&mut self, session: SessionId) {
        assert!(!self.sessions.contains(&session));
        self.sessions.push(session);
        self.live_sessions.insert(session);
    }

    pub fn add_link(&mut self, link: LinkId, session: Option<SessionId>) {
        assert!(!self.links.contains(&link));
        self.links.push(link);
        self.live_links.insert(link, session);
    }

    pub fn new_token(&mut self, link: LinkId) -> u32 {
        self.next_token += 1;
        self.tokens.insert(self.next_token, link);
        self.next_token
    }

    /// `session_of` names the session of a new link.
    pub fn record(&mut self, event: &Event<u32>, session_of: impl Fn(LinkId) -> Option<SessionId>) {
        assert!(!self.is_closed, "{event:?} came after the close");
        let is_live = |link| self.live_links.contains_key(link);
        match event {
            Event::Authenticate(_) | Event::Opened(_) => {}
            Event::Begun(session) if self.live_sessions.contains(session) => {}
            Event::Begun(session) => self.add_session(*session),
            Event::AttachRequested(link, _) => self.add_link(*link, session_of(*link)),
            Event::Attached(link, _) | Event::Credit(link) | Event::Drained(link) => {
                assert!(is_live(link), "{event:?} came after the detach");
            }
            Event::Delivery(delivery) => assert!(is_live(&delivery.link)),
            Event::Settled { link, token, .. } => {
                assert_eq!(self.tokens.remove(token), Some(*link))
            }
            Event::Detached(detached) => {
                assert!(self.live_links.remove(&detached.link).is_some());
                assert!(detached.unsettled.is_sorted());
                for token in &detached.unsettled {
                    assert_eq!(self.tokens.remove(token), Some(detached.link));
                }
                assert!(self.tokens.values().all(|link| *link != detached.link));
            }
            Event::Ended(session, _) => {
                assert!(self.live_sessions.remove(session));
                assert!(self.live_links.values().all(|owner| *owner != Some(*session)));
            }
            Event::Closed(_) => self.is_closed = true,
        }
    }

    pub fn assert_balanced(&self) {
        assert!(self.is_closed && self.tokens.is_empty());
        assert!(self.live_links.is_empty() && self.live_sessions.is_empty());
    }
}
