//! The sections of a message (AMQP 1.0, 3.2), found without decoding them.

use fe2o3_amqp::types::messaging::{Header, Priority};
use fe2o3_amqp::types::primitives::{SymbolRef, Timestamp};

use crate::encoded::{DescriptorRef, Encoded, Entries, Items};
use crate::error::{DecodeError, Result};
use crate::scalar::Decode;
use crate::writer::{Encode, Writer};

/// The kinds of section, in the order in which a message holds them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "each variant is the AMQP section of its name")]
pub enum SectionKind {
    Header = 0x70,
    DeliveryAnnotations,
    MessageAnnotations,
    Properties,
    ApplicationProperties,
    Data,
    AmqpSequence,
    AmqpValue,
    Footer,
}

impl SectionKind {
    const ALL: [(Self, &'static str); 9] = [
        (Self::Header, "amqp:header:list"),
        (Self::DeliveryAnnotations, "amqp:delivery-annotations:map"),
        (Self::MessageAnnotations, "amqp:message-annotations:map"),
        (Self::Properties, "amqp:properties:list"),
        (Self::ApplicationProperties, "amqp:application-properties:map"),
        (Self::Data, "amqp:data:binary"),
        (Self::AmqpSequence, "amqp:amqp-sequence:list"),
        (Self::AmqpValue, "amqp:amqp-value:*"),
        (Self::Footer, "amqp:footer:map"),
    ];

    /// The numeric descriptor, for [`Writer::described`].
    pub const fn descriptor(self) -> u64 {
        self as u64
    }

    #[inline(always)]
    fn of(descriptor: DescriptorRef<'_>) -> Option<Self> {
        match descriptor {
            DescriptorRef::Code(code @ 0x70..=0x78) => Some(Self::ALL[code as usize - 0x70].0),
            DescriptorRef::Code(_) => None,
            DescriptorRef::Name(name) => Self::named(name),
        }
    }

    #[cold]
    fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(_, known)| *known == name).map(|(kind, _)| *kind)
    }
}

/// One section of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Section<'a> {
    /// Which section it is.
    pub kind: SectionKind,
    /// What its descriptor describes.
    pub value: Encoded<'a>,
}

impl<'a> Section<'a> {
    #[inline(always)]
    fn take(bytes: &mut &'a [u8]) -> Result<Self> {
        let (descriptor, value) = Encoded::take(bytes)?.described()?;
        match SectionKind::of(descriptor) {
            Some(kind) => Ok(Self { kind, value }),
            None => Err(DecodeError::Malformed("a message holds an unknown section")),
        }
    }
}

/// The body sections of a message: none, one amqp-value, or several data or amqp-sequence.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Body<'a>(&'a [u8]);

impl<'a> Iterator for Body<'a> {
    type Item = Section<'a>;

    #[inline]
    fn next(&mut self) -> Option<Section<'a>> {
        // These bytes have been split before, so the only failure is their end.
        Section::take(&mut self.0).ok()
    }
}

/// A message whose sections have been found. Their contents are decoded only on request.
#[derive(Debug, Clone)]
pub struct Sections<'a> {
    bytes: &'a [u8],
    /// Where each of the five leading sections ends, and then the body. An absent one is empty.
    ends: [usize; 6],
}

const BODY: usize = 5;

impl<'a> Sections<'a> {
    /// Finds the sections, and checks their sizes and their order.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let (mut rest, mut ends, mut previous) = (bytes, [0; 6], None);
        while !rest.is_empty() {
            let kind = Section::take(&mut rest)?.kind;
            if previous.is_some_and(|previous| !may_follow(previous, kind)) {
                return Err(DecodeError::Malformed(
                    "message sections are repeated or out of order",
                ));
            }
            if kind != SectionKind::Footer {
                ends[slot(kind).min(BODY)] = bytes.len() - rest.len();
            }
            previous = Some(kind);
        }
        for index in 1..ends.len() {
            ends[index] = ends[index].max(ends[index - 1]);
        }
        Ok(Self { bytes, ends })
    }

    /// The header, with its defaults if there is none.
    #[inline]
    pub fn header(&self) -> Result<Header> {
        let mut fields = self.list(SectionKind::Header)?;
        Ok(Header {
            durable: fields.field()?.unwrap_or(false),
            priority: fields.field()?.map_or_else(Priority::default, Priority),
            ttl: fields.field()?,
            first_acquirer: fields.field()?.unwrap_or(false),
            delivery_count: fields.field()?.unwrap_or(0),
        })
    }

    /// The delivery annotations; empty if there are none.
    #[inline]
    pub fn delivery_annotations(&self) -> Result<Entries<'a>> {
        self.map(SectionKind::DeliveryAnnotations)
    }

    /// The message annotations; empty if there are none.
    #[inline]
    pub fn message_annotations(&self) -> Result<Entries<'a>> {
        self.map(SectionKind::MessageAnnotations)
    }

    /// The properties; all absent if there are none.
    #[inline]
    pub fn properties(&self) -> Result<PropertiesRef<'a>> {
        self.list(SectionKind::Properties).map(PropertiesRef)
    }

    /// The application properties; empty if there are none.
    #[inline]
    pub fn application_properties(&self) -> Result<Entries<'a>> {
        self.map(SectionKind::ApplicationProperties)
    }

    /// The body sections.
    #[inline]
    pub fn body(&self) -> Body<'a> {
        Body(&self.bytes[self.start(SectionKind::Data)..self.ends[BODY]])
    }

    /// The footer; empty if there is none.
    pub fn footer(&self) -> Result<Entries<'a>> {
        self.map(SectionKind::Footer)
    }

    /// The offset at which the section `kind` starts, or would start. The bare message, which
    /// no intermediary may change, starts at [`SectionKind::Properties`].
    #[inline]
    pub fn start(&self, kind: SectionKind) -> usize {
        match kind {
            SectionKind::Header => 0,
            SectionKind::Footer => self.ends[BODY],
            _ => self.ends[slot(kind).min(BODY) - 1],
        }
    }

    /// The value of a section; for any kind of body section, of the first. Null counts as absent.
    #[inline(always)]
    pub fn value(&self, kind: SectionKind) -> Result<Option<Encoded<'a>>> {
        let end = match kind {
            SectionKind::Footer => self.bytes.len(),
            _ => self.ends[slot(kind).min(BODY)],
        };
        let mut bytes = &self.bytes[self.start(kind)..end];
        if bytes.is_empty() {
            return Ok(None);
        }
        Section::take(&mut bytes)?.value.get()
    }

    #[inline(always)]
    fn list(&self, kind: SectionKind) -> Result<Items<'a>> {
        self.value(kind)?.map_or_else(|| Ok(Items::default()), Encoded::list)
    }

    #[inline(always)]
    fn map(&self, kind: SectionKind) -> Result<Entries<'a>> {
        self.value(kind)?.map_or_else(|| Ok(Entries::default()), Encoded::map)
    }
}

#[inline]
fn slot(kind: SectionKind) -> usize {
    kind as usize - SectionKind::Header as usize
}

#[inline]
fn may_follow(previous: SectionKind, next: SectionKind) -> bool {
    use SectionKind::{AmqpSequence, AmqpValue, Data, Footer};
    match previous {
        Data | AmqpSequence => next == previous || next == Footer,
        AmqpValue => next == Footer,
        _ => next > previous,
    }
}

/// The properties section. Each accessor skips to its field and decodes only that.
#[derive(Debug, Clone, Default)]
pub struct PropertiesRef<'a>(Items<'a>);

macro_rules! property_fields {
    ($($index:literal $name:ident: $type:ty),+ $(,)?) => {
        impl<'a> PropertiesRef<'a> {$(
            #[doc = concat!("The `", stringify!($name), "` field.")]
            #[inline]
            pub fn $name(&self) -> Result<Option<$type>> {
                self.field($index)
            }
        )+}
    };
}

property_fields! {
    0 message_id: Encoded<'a>,
    1 user_id: &'a [u8],
    2 to: &'a str,
    3 subject: &'a str,
    4 reply_to: &'a str,
    5 correlation_id: Encoded<'a>,
    6 content_type: SymbolRef<'a>,
    7 content_encoding: SymbolRef<'a>,
    8 absolute_expiry_time: Timestamp,
    9 creation_time: Timestamp,
    10 group_id: &'a str,
    11 group_sequence: u32,
    12 reply_to_group_id: &'a str,
}

impl<'a> From<Items<'a>> for PropertiesRef<'a> {
    fn from(fields: Items<'a>) -> Self {
        Self(fields)
    }
}

impl<'a> PropertiesRef<'a> {
    /// All fields in order, for a caller that wants each of them.
    pub fn fields(&self) -> Items<'a> {
        self.0.clone()
    }

    #[inline]
    fn field<T: Decode<'a>>(&self, index: usize) -> Result<Option<T>> {
        if index >= self.0.remaining() {
            return Ok(None);
        }
        let mut fields = self.fields();
        for skipped in fields.by_ref().take(index) {
            skipped?;
        }
        fields.field()
    }
}

/// Writes the whole section, with its descriptor.
impl Encode for Header {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        Writer::new(out).composite(SectionKind::Header.descriptor(), |fields| {
            fields.put(self.durable.then_some(true));
            if *self != (Self { durable: self.durable, ..Self::default() }) {
                fields
                    .put((self.priority != Priority::default()).then_some(self.priority.0))
                    .put(self.ttl)
                    .put(self.first_acquirer.then_some(true))
                    .put((self.delivery_count > 0).then_some(self.delivery_count));
            }
        });
    }
}
