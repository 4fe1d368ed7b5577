//! How operations are written inside a frame.

use std::ops::Range;

use bytes::Bytes;

use crate::batch::Operation;
use crate::encoding::{Decoder, Salt, put_attributes, put_bytes, put_list, put_number};
use crate::{Attempts, Attributes, MessageId, QueueId};

const DEFINE_QUEUE: u8 = 1;
const DELETE_QUEUE: u8 = 2;
const APPEND: u8 = 3;
const REMOVE: u8 = 4;
const SET_ATTEMPTS: u8 = 5;
const PUT_RECORD: u8 = 6;
const DELETE_RECORD: u8 = 7;

/// The part of an append that has a checksum of its own, so that it can be read alone.
pub struct Message<'a> {
    pub id: MessageId,
    pub attributes: Attributes,
    pub body: &'a [u8],
}

/// An append's id, and the bytes that its [`Message`] occupies.
pub type Placed = (MessageId, Range<usize>);

/// Appends an operation to `out`. Only an append uses `id`, and is placed.
pub fn encode(
    out: &mut Vec<u8>,
    operation: &Operation,
    id: MessageId,
    salt: Salt,
) -> Option<Placed> {
    match operation {
        Operation::DefineQueue(queue, definition) => {
            out.push(DEFINE_QUEUE);
            put_number(out, queue.0);
            put_bytes(out, definition);
        }
        Operation::DeleteQueue(queue) => {
            out.push(DELETE_QUEUE);
            put_number(out, queue.0);
        }
        Operation::Append(body, attributes, queues) => {
            out.push(APPEND);
            put_list(out, queues, |out, queue| put_number(out, queue.0));
            let start = out.len();
            put_message(out, id, attributes, body);
            salt.seal(out, start);
            return Some((id, start..out.len()));
        }
        Operation::Remove(queue, message) => {
            out.push(REMOVE);
            put_number(out, queue.0);
            put_number(out, message.0);
        }
        Operation::SetAttempts(queue, message, attempts) => {
            out.push(SET_ATTEMPTS);
            put_number(out, queue.0);
            put_attempts(out, *message, *attempts);
        }
        Operation::PutRecord(key, value) => {
            out.push(PUT_RECORD);
            put_bytes(out, key);
            put_bytes(out, value);
        }
        Operation::DeleteRecord(key) => {
            out.push(DELETE_RECORD);
            put_bytes(out, key);
        }
    }
    None
}

/// Decodes the next operation of a verified `payload`, whose rest is `input`.
pub fn decode(payload: &Bytes, input: &mut Decoder) -> Option<(Operation, Option<Placed>)> {
    let bytes = |input: &mut Decoder| Some(payload.slice_ref(input.bytes()?));
    let queue = |input: &mut Decoder| input.number().map(QueueId);
    let operation = match input.u8()? {
        DEFINE_QUEUE => Operation::DefineQueue(queue(input)?, bytes(input)?),
        DELETE_QUEUE => Operation::DeleteQueue(queue(input)?),
        APPEND => {
            let queues = input.list(queue)?;
            let start = payload.len() - input.0.len();
            let message = take_message(input)?;
            let _checksum = input.u32()?;
            let placed = (message.id, start..payload.len() - input.0.len());
            let body = payload.slice_ref(message.body);
            let append = Operation::Append(body, message.attributes, queues);
            return Some((append, Some(placed)));
        }
        REMOVE => Operation::Remove(queue(input)?, MessageId(input.number()?)),
        SET_ATTEMPTS => {
            let queue = queue(input)?;
            let (message, attempts) = take_attempts(input)?;
            Operation::SetAttempts(queue, message, attempts)
        }
        PUT_RECORD => Operation::PutRecord(bytes(input)?, bytes(input)?),
        DELETE_RECORD => Operation::DeleteRecord(bytes(input)?),
        _ => return None,
    };
    Some((operation, None))
}

/// Verifies and decodes the bytes of one placed message.
pub fn decode_message(bytes: &[u8], salt: Salt) -> Option<Message<'_>> {
    take_message(&mut Decoder(salt.unseal(bytes)?))
}

fn put_message(out: &mut Vec<u8>, id: MessageId, attributes: &Attributes, body: &[u8]) {
    put_number(out, id.0);
    put_attributes(out, attributes);
    put_bytes(out, body);
}

fn take_message<'a>(input: &mut Decoder<'a>) -> Option<Message<'a>> {
    let id = MessageId(input.number()?);
    Some(Message { id, attributes: input.attributes()?, body: input.bytes()? })
}

pub fn put_attempts(out: &mut Vec<u8>, message: MessageId, attempts: Attempts) {
    put_number(out, message.0);
    put_number(out, attempts.delivered.into());
    put_number(out, attempts.failed.into());
}

pub fn take_attempts(input: &mut Decoder) -> Option<(MessageId, Attempts)> {
    let message = MessageId(input.number()?);
    let (delivered, failed) = (input.number()?, input.number()?);
    Some((message, Attempts { delivered, failed }))
}
