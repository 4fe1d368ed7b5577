//! The temporary destinations that a connection's dynamic links create (AMQP 1.0, 3.5.3).

use ferrymq_amqp::types::definitions::Role;
use ferrymq_amqp::types::messaging::{TargetArchetype, TerminusDurability, TerminusExpiryPolicy};
use ferrymq_amqp::types::performatives::Attach;
use ferrymq_amqp::{LinkId, SessionId};
use ferrymq_jms::link::{delete_on_close, has_capability};
use ferrymq_jms::{Destination, DestinationKind};

use super::Peer;
use crate::registry::Refusal;

#[derive(Debug)]
pub(super) struct Temporary {
    pub destination: Destination,
    link_name: String,
    /// The session that keeps it while its link is detached but not closed. JMS asks for none.
    keeper: Option<SessionId>,
}

impl Peer {
    /// Creates or finds again the node that `attach` asks for, and makes `attach` describe it.
    pub(super) fn provide_temporary(
        &mut self,
        id: LinkId,
        kind: DestinationKind,
        attach: &mut Attach,
    ) -> Result<Box<Temporary>, Refusal> {
        macro_rules! fields_of {
            ($terminus:ident) => {{
                ($terminus.durable, $terminus.timeout) = (TerminusDurability::None, 0);
                $terminus.dynamic_node_properties = delete_on_close();
                (&mut $terminus.address, &mut $terminus.expiry_policy, &$terminus.capabilities)
            }};
        }
        let (address, expiry, capabilities) = match (&attach.role, attach.target.as_deref_mut()) {
            (Role::Sender, Some(TargetArchetype::Target(target))) => fields_of!(target),
            _ => {
                let source = attach.source.get_or_insert_default();
                fields_of!(source)
            }
        };
        let keeper =
            self.amqp.session_of(id).filter(|_| *expiry != TerminusExpiryPolicy::LinkDetach);
        if keeper.is_some() {
            *expiry = TerminusExpiryPolicy::SessionEnd;
        }
        let destination = match self.take_suspended(&attach.name, kind) {
            Some(destination) => destination,
            None => {
                // It is JMS, not AMQP, that reserves consuming for the creator.
                let owner = has_capability(capabilities, kind.capability()).then_some(self.id);
                self.hub.registry.lock().create_temporary(kind, owner, &self.hub)?
            }
        };
        *address = Some(destination.name().to_owned());
        Ok(Box::new(Temporary { destination, link_name: attach.name.clone(), keeper }))
    }

    /// Deletes the destination of a link that has gone, or keeps it for the link's return.
    pub(super) fn release_temporary(&mut self, temporary: Temporary, may_return: bool) {
        let Temporary { destination, link_name, keeper } = temporary;
        let unwanted = match keeper.filter(|_| may_return) {
            Some(session) => {
                self.suspended.entry(session).or_default().insert(link_name, destination)
            }
            None => Some(destination),
        };
        if let Some(destination) = unwanted {
            self.delete_temporary(&destination);
        }
    }

    pub(super) fn delete_temporary(&mut self, destination: &Destination) {
        self.hub.duplicates.lock().forget(destination);
        let mut registry = self.hub.registry.lock();
        registry.delete_temporary(destination, &self.hub, self.now, &mut self.effects);
    }

    fn take_suspended(&mut self, link_name: &str, kind: DestinationKind) -> Option<Destination> {
        let mut sessions = self.suspended.values_mut();
        sessions
            .find(|kept| kept.get(link_name).is_some_and(|found| found.kind() == kind))?
            .remove(link_name)
    }
}
