//! What a broker needs to know of a message, read in place.

use std::borrow::Cow;
use std::cell::OnceCell;

use ferrymq_codec::types::messaging::Header;
use ferrymq_codec::{DecodeError, Encoded, Sections, ValueRef};

use crate::id_text::WireId;
use crate::{DestinationKind, annotation, property};

type Result<T> = std::result::Result<T, DecodeError>;

/// A view of an encoded message. Each method decodes only what it returns.
///
/// Times are milliseconds since the Unix epoch.
#[derive(Debug, Clone)]
pub struct EncodedMessage<'a> {
    sections: Sections<'a>,
    /// Ids whose JMS text differs from their wire form, formatted on first use.
    message_id: OnceCell<Option<Cow<'a, str>>>,
    correlation_id: OnceCell<Option<Cow<'a, str>>>,
}

/// The value of a selector identifier.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum JmsValue<'a> {
    /// Null, absent or malformed.
    Null,
    /// A boolean.
    Bool(bool),
    /// A byte, short or int, or a ubyte or ushort.
    Int(i32),
    /// A long, uint, timestamp, or a ulong that fits.
    Long(i64),
    /// A float.
    Float(f32),
    /// A double.
    Double(f64),
    /// A string or symbol.
    Text(&'a str),
    /// A value of a type that selectors do not have: it is not null, and equals nothing.
    Other,
}

impl<'a> EncodedMessage<'a> {
    /// Finds the sections of `bytes`, and checks their sizes and their order.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Sections::parse(bytes).map(Self::from)
    }

    /// The sections.
    #[inline]
    pub fn sections(&self) -> &Sections<'a> {
        &self.sections
    }

    /// The header, with its defaults if there is none.
    #[inline]
    pub fn header(&self) -> Result<Header> {
        self.sections.header()
    }

    /// The `to` address and its annotated kind: the arguments of
    /// [`Destination::from_address`](crate::Destination::from_address).
    #[inline]
    pub fn to(&self) -> Result<Option<(&'a str, Option<DestinationKind>)>> {
        let Some(address) = self.sections.properties()?.to()? else { return Ok(None) };
        Ok(Some((address, annotation::destination_kind(&self.sections.message_annotations()?)?)))
    }

    /// When the message expires: at its absolute expiry time, or else its ttl after `arrival_ms`.
    /// Zero in either field means never.
    #[inline]
    pub fn expires_at(&self, arrival_ms: u64) -> Result<Option<u64>> {
        if let Some(time) = self.absolute_expiry_time()? {
            return Ok(Some(time.try_into().unwrap_or(0)));
        }
        let ttl = self.header()?.ttl.filter(|ttl| *ttl > 0);
        Ok(ttl.map(|ttl| arrival_ms.saturating_add(ttl.into())))
    }

    /// The time before which the message must not be delivered: its delivery time, or else its
    /// delivery delay after `arrival_ms`. `None` if that is not later than `arrival_ms`.
    #[inline]
    pub fn deliver_at(&self, arrival_ms: u64) -> Result<Option<u64>> {
        let (mut time, mut delay) = (None, None);
        for entry in self.sections.message_annotations()? {
            let (key, value) = entry?;
            if key.is_text(annotation::DELIVERY_TIME) {
                time = annotation::milliseconds(value)?;
            } else if key.is_text(annotation::DELIVERY_DELAY) {
                delay = annotation::milliseconds(value)?;
            }
        }
        let due = match (time, delay) {
            (Some(time), _) => time.try_into().unwrap_or(0),
            (None, delay) => arrival_ms.saturating_add_signed(delay.unwrap_or(0)),
        };
        Ok((due > arrival_ms).then_some(due))
    }

    /// JMSXGroupID.
    #[inline]
    pub fn group_id(&self) -> Result<Option<&'a str>> {
        self.sections.properties()?.group_id()
    }

    /// JMSXGroupSeq, which JMS reads as signed: a negative one closes the group. Zero is absent.
    #[inline]
    pub fn group_sequence(&self) -> Result<Option<i32>> {
        let sequence = self.sections.properties()?.group_sequence()?;
        Ok(sequence.filter(|sequence| *sequence != 0).map(u32::cast_signed))
    }

    /// The user that the message claims to come from. An empty one is absent.
    #[inline]
    pub fn user_id(&self) -> Result<Option<&'a [u8]>> {
        Ok(self.sections.properties()?.user_id()?.filter(|user| !user.is_empty()))
    }

    /// The application property `name`.
    #[inline]
    pub fn application_property(&self, name: &str) -> Result<Option<ValueRef<'a>>> {
        self.sections.application_properties()?.get(name)?.map(Encoded::value).transpose()
    }

    /// What a JMS consumer would see under the selector identifier `name`.
    ///
    /// JMSExpiration is null for a message that has only a ttl, since it depends on the arrival.
    #[inline]
    pub fn jms_value(&self, name: &str) -> JmsValue<'_> {
        let value = if name.starts_with("JMS") { self.reserved(name) } else { self.property(name) };
        value.unwrap_or(JmsValue::Null)
    }

    pub(crate) fn absolute_expiry_time(&self) -> Result<Option<i64>> {
        let time = self.sections.properties()?.absolute_expiry_time()?;
        Ok(time.map(|time| time.milliseconds()).filter(|time| *time != 0))
    }

    fn reserved(&self, name: &str) -> Result<JmsValue<'_>> {
        let properties = || self.sections.properties();
        Ok(match name {
            "JMSDeliveryMode" if self.header()?.durable => JmsValue::Text("PERSISTENT"),
            "JMSDeliveryMode" => JmsValue::Text("NON_PERSISTENT"),
            "JMSPriority" => JmsValue::Int(self.header()?.priority.0.min(9).into()),
            "JMSMessageID" => {
                id(&self.message_id, properties()?.message_id()?, WireId::message_id_text)
            }
            "JMSCorrelationID" => {
                let wire = properties()?.correlation_id()?;
                id(&self.correlation_id, wire, WireId::correlation_id_text)
            }
            "JMSTimestamp" => {
                JmsValue::Long(properties()?.creation_time()?.map_or(0, |time| time.milliseconds()))
            }
            "JMSType" => text(properties()?.subject()?),
            "JMSExpiration" => match self.absolute_expiry_time()? {
                Some(time) => JmsValue::Long(time),
                None if self.expires_at(0)?.is_some() => JmsValue::Null,
                None => JmsValue::Long(0),
            },
            property::GROUP_ID => text(self.group_id()?),
            property::GROUP_SEQUENCE => {
                self.group_sequence()?.map_or(JmsValue::Null, JmsValue::Int)
            }
            property::REPLY_TO_GROUP_ID => text(properties()?.reply_to_group_id()?),
            property::USER_ID => match self.user_id()? {
                Some(user) => text(str::from_utf8(user).ok()),
                None => self.property(name)?,
            },
            _ => self.property(name)?,
        })
    }

    #[inline]
    fn property(&self, name: &str) -> Result<JmsValue<'a>> {
        Ok(match self.application_property(name)? {
            None | Some(ValueRef::Null) => JmsValue::Null,
            Some(ValueRef::Bool(flag)) => JmsValue::Bool(flag),
            Some(ValueRef::Byte(n)) => JmsValue::Int(n.into()),
            Some(ValueRef::Short(n)) => JmsValue::Int(n.into()),
            Some(ValueRef::Int(n)) => JmsValue::Int(n),
            Some(ValueRef::Ubyte(n)) => JmsValue::Int(n.into()),
            Some(ValueRef::Ushort(n)) => JmsValue::Int(n.into()),
            Some(ValueRef::Float(n)) => JmsValue::Float(n),
            Some(ValueRef::Double(n)) => JmsValue::Double(n),
            Some(ValueRef::String(text) | ValueRef::Symbol(text)) => JmsValue::Text(text),
            Some(other) => other.as_i64().map_or(JmsValue::Other, JmsValue::Long),
        })
    }
}

impl<'a> From<Sections<'a>> for EncodedMessage<'a> {
    #[inline]
    fn from(sections: Sections<'a>) -> Self {
        Self { sections, message_id: OnceCell::new(), correlation_id: OnceCell::new() }
    }
}

fn text(text: Option<&str>) -> JmsValue<'_> {
    text.map_or(JmsValue::Null, JmsValue::Text)
}

fn id<'cache, 'a>(
    cache: &'cache OnceCell<Option<Cow<'a, str>>>,
    wire: Option<Encoded<'a>>,
    format: fn(WireId<'a>) -> Cow<'a, str>,
) -> JmsValue<'cache> {
    text(cache.get_or_init(|| wire?.get().ok()?.map(format)).as_deref())
}
