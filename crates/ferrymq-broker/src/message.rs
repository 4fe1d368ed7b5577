//! A message as the broker holds it: opaque bytes, and the few facts that dispatch needs.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytes::Bytes;
use ferrymq_codec::types::definitions::Fields;
use ferrymq_codec::types::primitives::Value;
use ferrymq_codec::{DecodeError, Encode, SectionKind, Writer};
use ferrymq_jms::{EncodedMessage, JmsValue};
use ferrymq_selector::{Lookup, Selector};
use ferrymq_store::Attributes;

use crate::clock::Now;
use crate::memory::{Charge, Memory};
use crate::policy::Rules;

/// What a message costs beside its bytes: this struct, and what the allocator adds to both.
const OVERHEAD: usize = size_of::<Message>() + 64;

pub(crate) const HIGHEST_PRIORITY: u8 = 9;

#[derive(Debug)]
pub(crate) struct Message {
    pub bytes: Bytes,
    pub attributes: Attributes,
    pub durable: bool,
    pub group: Option<Group>,
    /// It differs from what the disk has, and so must stay in memory.
    pub is_altered: bool,
    pub has_body: bool,
    has_ttl: bool,
    charge: Charge,
}

/// A message's place in a message group.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Group {
    /// A hash of JMSXGroupID. Groups that collide merely share a consumer.
    pub key: u64,
    pub is_last: bool,
}

impl Message {
    /// A message that has just been sent. Its deadlines are fixed now, and do not move again.
    pub fn arrived(
        bytes: &Bytes,
        view: &EncodedMessage<'_>,
        rules: &Rules,
        memory: &Arc<Memory>,
        now: Now,
    ) -> Result<Arc<Self>, DecodeError> {
        let attributes = Attributes {
            priority: view.header()?.priority.0.min(HIGHEST_PRIORITY),
            expires_at: view.expires_at(now.epoch_ms)?.or_else(|| rules.default_expiry(now)),
            deliver_at: view.deliver_at(now.epoch_ms)?,
        };
        Self::new(keepable(bytes, view), view, attributes, memory)
    }

    /// A message whose attributes are known.
    pub fn restored(
        bytes: Bytes,
        attributes: Attributes,
        memory: &Arc<Memory>,
    ) -> Result<Arc<Self>, DecodeError> {
        Self::new(bytes.clone(), &EncodedMessage::parse(&bytes)?, attributes, memory)
    }

    fn new(
        bytes: Bytes,
        view: &EncodedMessage<'_>,
        attributes: Attributes,
        memory: &Arc<Memory>,
    ) -> Result<Arc<Self>, DecodeError> {
        let header = view.header()?;
        let group = match view.group_id()? {
            None => None,
            Some(id) => {
                let mut hasher = DefaultHasher::new();
                id.hash(&mut hasher);
                let is_last = view.group_sequence()?.is_some_and(i32::is_negative);
                Some(Group { key: hasher.finish(), is_last })
            }
        };
        Ok(Arc::new(Self {
            charge: memory.charge(bytes.len() + OVERHEAD),
            bytes,
            attributes,
            durable: header.durable,
            group,
            is_altered: false,
            has_body: true,
            has_ttl: header.ttl.is_some(),
        }))
    }

    /// Stands in for a message that is on disk.
    pub fn without_body(&self) -> Arc<Self> {
        let charge = self.charge.memory().charge(OVERHEAD);
        Arc::new(Self { bytes: Bytes::new(), has_body: false, charge, ..*self })
    }

    /// The memory that it takes.
    #[inline]
    pub fn cost(&self) -> usize {
        self.charge.bytes()
    }

    #[inline]
    pub fn is_expired(&self, now: Now) -> bool {
        self.attributes.expires_at.is_some_and(|time| time <= now.epoch_ms)
    }

    pub fn matches(&self, selector: &Selector) -> bool {
        EncodedMessage::parse(&self.bytes).is_ok_and(|view| selector.matches(&Selectable(&view)))
    }

    /// The value of an application property, in a form that is equal for equal values.
    pub fn property_key(&self, name: &str) -> Option<Vec<u8>> {
        property_key(&EncodedMessage::parse(&self.bytes).ok()?, name)
    }

    /// If this delivery needs another header, writes it to `head` and returns the rest.
    #[inline]
    pub fn with_new_header(&self, deliveries: u32, now: Now, head: &mut Vec<u8>) -> Option<Bytes> {
        if deliveries == 0 && !self.has_ttl {
            return None;
        }
        let view = EncodedMessage::parse(&self.bytes).ok()?;
        let mut header = view.header().ok()?;
        header.delivery_count = header.delivery_count.saturating_add(deliveries);
        header.first_acquirer &= deliveries == 0;
        if let (Some(ttl), Some(expiry)) = (&mut header.ttl, self.attributes.expires_at) {
            // Never zero, which means unlimited.
            let left = expiry.saturating_sub(now.epoch_ms).max(1);
            *ttl = (*ttl).min(left.try_into().unwrap_or(u32::MAX));
        }
        header.encode(head);
        Some(self.bytes.slice(view.sections().start(SectionKind::DeliveryAnnotations)..))
    }

    /// A copy with the annotations that a consumer's modified outcome adds (AMQP 1.0, 3.4.5).
    pub fn annotated(&self, added: &Fields) -> Result<Arc<Self>, DecodeError> {
        let view = EncodedMessage::parse(&self.bytes)?;
        let sections = view.sections();
        let present = sections.message_annotations()?.collect::<Result<Vec<_>, _>>()?;
        let mut bytes = self.bytes[..sections.start(SectionKind::MessageAnnotations)].to_vec();
        Writer::new(&mut bytes).described(
            SectionKind::MessageAnnotations.descriptor(),
            |section| {
                section.map(|map| {
                    for (key, value) in present {
                        if !added.keys().any(|name| key.is_text(name.as_str())) {
                            map.put(key).put(value);
                        }
                    }
                    for (key, value) in added.iter() {
                        map.put(Value::Symbol(key.clone())).put(value);
                    }
                });
            },
        );
        bytes.extend_from_slice(&self.bytes[sections.start(SectionKind::Properties)..]);
        let charge = self.charge.memory().charge(bytes.len() + OVERHEAD);
        Ok(Arc::new(Self { bytes: bytes.into(), is_altered: true, charge, ..*self }))
    }
}

/// The bytes without their delivery annotations, which were meant for us, and without a hold on
/// the connection's read buffer.
fn keepable(bytes: &Bytes, view: &EncodedMessage<'_>) -> Bytes {
    /// A message this large was put together from several frames, and has its own allocation.
    const ASSEMBLED: usize = 1 << 20;
    let start = view.sections().start(SectionKind::DeliveryAnnotations);
    let end = view.sections().start(SectionKind::MessageAnnotations);
    if start < end {
        [&bytes[..start], &bytes[end..]].concat().into()
    } else if bytes.len() >= ASSEMBLED {
        bytes.clone()
    } else {
        Bytes::copy_from_slice(bytes)
    }
}

/// See [`Message::property_key`]. The encoding will not do, since one value has several.
#[inline]
pub(crate) fn property_key(view: &EncodedMessage<'_>, name: &str) -> Option<Vec<u8>> {
    let mut key = Vec::new();
    match view.jms_value(name) {
        JmsValue::Null => return None,
        JmsValue::Text(text) => text.encode(&mut key),
        JmsValue::Int(number) => i64::from(number).encode(&mut key),
        JmsValue::Long(number) => number.encode(&mut key),
        _ => {
            let value = view.sections().application_properties().ok()?.get(name).ok()??;
            value.to_value().ok()?.encode(&mut key);
        }
    }
    Some(key)
}

/// A message as selectors see it.
pub(crate) struct Selectable<'view, 'a>(pub &'view EncodedMessage<'a>);

impl Lookup for Selectable<'_, '_> {
    #[inline]
    fn get(&self, name: &str) -> ferrymq_selector::Value<'_> {
        use ferrymq_selector::Value;
        match self.0.jms_value(name) {
            JmsValue::Null => Value::Null,
            JmsValue::Bool(flag) => Value::Bool(flag),
            JmsValue::Int(number) => Value::Int(number),
            JmsValue::Long(number) => Value::Long(number),
            JmsValue::Float(number) => Value::Float(number),
            JmsValue::Double(number) => Value::Double(number),
            JmsValue::Text(text) => Value::Text(text),
            JmsValue::Other => Value::Other,
        }
    }
}
