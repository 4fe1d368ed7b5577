//! Delivery states. Those that go with every message bypass `serde_amqp`.

use fe2o3_amqp::types::messaging::{Accepted, DeliveryState, Outcome, Released};
use fe2o3_amqp::types::transaction::TransactionalState;

use super::control::{Control, from_control};
use crate::encoded::{DescriptorRef, Encoded};
use crate::error::Result;
use crate::scalar::Decode;
use crate::writer::{Encode, Writer};

const ACCEPTED: u64 = 0x24;
const RELEASED: u64 = 0x26;
const TRANSACTIONAL: u64 = 0x34;

impl Decode<'_> for DeliveryState {
    #[inline]
    fn decode(state: Encoded<'_>) -> Result<Self> {
        match state.described()? {
            (DescriptorRef::Code(ACCEPTED), _) => Ok(Self::Accepted(Accepted {})),
            (DescriptorRef::Code(RELEASED), _) => Ok(Self::Released(Released {})),
            (DescriptorRef::Code(TRANSACTIONAL), fields) => {
                let mut fields = fields.list()?;
                Ok(Self::TransactionalState(TransactionalState {
                    txn_id: fields.mandatory::<&[u8]>("txn-id")?.to_vec().into(),
                    outcome: fields.field()?,
                }))
            }
            _ => from_control(state),
        }
    }
}

impl Decode<'_> for Outcome {
    fn decode(outcome: Encoded<'_>) -> Result<Self> {
        match outcome.described()?.0 {
            DescriptorRef::Code(ACCEPTED) => Ok(Self::Accepted(Accepted {})),
            _ => from_control(outcome),
        }
    }
}

impl Encode for DeliveryState {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        let mut writer = Writer::new(out);
        match self {
            Self::Accepted(_) => writer.composite(ACCEPTED, |_| {}),
            Self::Released(_) => writer.composite(RELEASED, |_| {}),
            Self::TransactionalState(state) => writer.composite(TRANSACTIONAL, |fields| {
                fields.put(state.txn_id.as_slice()).put(state.outcome.as_ref());
            }),
            other => writer.put(Control(other)),
        };
    }
}

impl Encode for Outcome {
    fn encode(&self, out: &mut Vec<u8>) {
        let mut writer = Writer::new(out);
        match self {
            Self::Accepted(_) => writer.composite(ACCEPTED, |_| {}),
            other => writer.put(Control(other)),
        };
    }
}
