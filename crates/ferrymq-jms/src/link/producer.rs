//! Links on which the client sends.

use fe2o3_amqp::types::definitions::{self, AmqpError, Role};
use fe2o3_amqp::types::messaging::{Source, Target, TargetArchetype, TerminusExpiryPolicy};
use fe2o3_amqp::types::performatives::Attach;
use fe2o3_amqp::types::primitives::Array;
use fe2o3_amqp::types::transaction::{Coordinator, TxnCapability};

use super::terminus::{self, refusal, symbols};
use super::{DELAYED_DELIVERY, LinkNames};
use crate::{Destination, DestinationKind};

/// What a client's sending link is for.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ProducerLink {
    /// Sends to one destination.
    To(Destination),
    /// Sends each message to the destination that it names.
    Anonymous,
    /// Creates a temporary destination, which lasts until the link closes.
    Temporary(DestinationKind),
    /// Declares and discharges local transactions.
    Coordinator,
}

impl ProducerLink {
    /// The source, without an address.
    pub fn source(&self) -> Source {
        match self {
            Self::Temporary(_) => Source::default(),
            _ => Source { outcomes: terminus::all_outcomes(), ..Source::default() },
        }
    }

    /// The target. `Target::try_from` unwraps it for every link but the coordinator.
    pub fn target(&self) -> TargetArchetype {
        TargetArchetype::Target(match self {
            Self::To(destination) => Target {
                address: Some(destination.name().to_owned()),
                capabilities: symbols([destination.kind().capability()]),
                ..Target::default()
            },
            Self::Anonymous => Target::default(),
            Self::Temporary(kind) => Target {
                dynamic: true,
                expiry_policy: TerminusExpiryPolicy::LinkDetach,
                dynamic_node_properties: terminus::delete_on_close(),
                capabilities: symbols([kind.temporary().capability()]),
                ..Target::default()
            },
            Self::Coordinator => {
                let capabilities = Some(Array(vec![TxnCapability::LocalTransactions]));
                return Coordinator { capabilities }.into();
            }
        })
    }

    /// The client's attach, with handle 0.
    pub fn attach(&self, names: &mut LinkNames) -> Attach {
        let name = match self {
            Self::To(destination) => names.unique("sender", Some(destination.name())),
            Self::Anonymous => names.unique("sender", None),
            Self::Temporary(kind) => names.unique(kind.temporary().capability(), None),
            Self::Coordinator => names.unique("coordinator", None),
        };
        let mut attach = terminus::attach(name, Role::Sender, Some(self.source()), self.target());
        if matches!(self, Self::To(_) | Self::Anonymous) {
            // Qpid Broker-J offers this on links only.
            attach.desired_capabilities = symbols([DELAYED_DELIVERY]);
        }
        attach
    }

    /// Whether closing sends a closing detach, which for a sending link it always does.
    pub fn closes_on_detach(&self) -> bool {
        true
    }

    /// The destination that the broker's `reply` to a [`Temporary`](Self::Temporary) link created.
    pub fn created(&self, reply: &Attach) -> Option<Destination> {
        match (self, reply.target.as_deref()?) {
            (Self::Temporary(kind), TargetArchetype::Target(target)) => {
                Some(Destination::new(kind.temporary(), target.address.as_deref()?))
            }
            _ => None,
        }
    }

    /// Reads the attach of a peer that sends. The error is the one to refuse the link with.
    pub fn from_attach(attach: &Attach) -> Result<Self, definitions::Error> {
        let target = match attach.target.as_deref() {
            Some(TargetArchetype::Target(target)) => target,
            Some(TargetArchetype::Coordinator(_)) => return Ok(Self::Coordinator),
            None => return Err(refusal(AmqpError::InvalidField, "a sending link needs a target")),
        };
        Ok(match target.address.as_deref() {
            _ if target.dynamic => Self::Temporary(terminus::dynamic_kind(
                &target.capabilities,
                &target.dynamic_node_properties,
            )?),
            None | Some("") => Self::Anonymous,
            Some(address) => Self::To(terminus::destination(address, &target.capabilities)?),
        })
    }
}
