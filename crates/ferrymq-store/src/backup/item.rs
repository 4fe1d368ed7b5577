//! What one block of a backup holds.

use bytes::Bytes;
use smallvec::SmallVec;

use super::Totals;
use crate::encoding::{Decoder, put_attributes, put_bytes, put_list, put_number};
use crate::{Attempts, Attributes, QueueId};

const TOTALS: u8 = 0;
const QUEUE: u8 = 1;
const RECORD: u8 = 2;
const MESSAGE: u8 = 3;

pub enum Item {
    Totals(Totals),
    Queue(QueueId, Bytes),
    Record(Bytes, Bytes),
    Message(Message),
}

pub struct Message {
    pub body: Bytes,
    pub attributes: Attributes,
    pub holders: SmallVec<[(QueueId, Attempts); 1]>,
}

impl Item {
    pub fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Totals(Totals { queues, records, messages }) => {
                out.push(TOTALS);
                [queues, records, messages].into_iter().for_each(|count| put_number(out, *count));
            }
            Self::Queue(queue, definition) => {
                out.push(QUEUE);
                put_number(out, queue.0);
                put_bytes(out, definition);
            }
            Self::Record(key, value) => {
                out.push(RECORD);
                put_bytes(out, key);
                put_bytes(out, value);
            }
            Self::Message(message) => {
                out.push(MESSAGE);
                put_list(out, &message.holders, |out, (queue, attempts)| {
                    put_number(out, queue.0);
                    put_number(out, attempts.delivered.into());
                    put_number(out, attempts.failed.into());
                });
                put_attributes(out, &message.attributes);
                put_bytes(out, &message.body);
            }
        }
    }

    pub fn decode(block: &[u8]) -> Option<Self> {
        let mut input = Decoder(block);
        let item = match input.u8()? {
            TOTALS => Self::Totals(Totals {
                queues: input.number()?,
                records: input.number()?,
                messages: input.number()?,
            }),
            QUEUE => Self::Queue(QueueId(input.number()?), input.owned_bytes()?),
            RECORD => Self::Record(input.owned_bytes()?, input.owned_bytes()?),
            MESSAGE => Self::Message(Message {
                holders: input.list(|input| {
                    let queue = QueueId(input.number()?);
                    Some((queue, Attempts { delivered: input.number()?, failed: input.number()? }))
                })?,
                attributes: input.attributes()?,
                body: input.owned_bytes()?,
            }),
            _ => return None,
        };
        input.0.is_empty().then_some(item)
    }
}
