//! The body of a received message: which kind it is, and reading it.

use bytes::Bytes;
use ferrymq_codec::{
    DecodeError, Encoded, MAX_EMPTY_ELEMENTS, Section, SectionKind, Sections, ValueRef,
};
use serde::de::DeserializeOwned;

use super::ReceivedMessage;
use super::span::Span;
use crate::content_type::{Charset, JAVA_SERIALIZED, OCTET_STREAM};
use crate::{
    AmqpValue, Body, BodyKind, BytesReader, Error, Map, Object, Result, StreamReader, Value,
};

/// Where the body is.
#[derive(Debug, Clone)]
pub enum Content {
    /// There is no body section, or it holds null.
    Null,
    /// Bytes or UTF-8, within the payload.
    InPlace(Span),
    /// Several data sections joined, or text converted to UTF-8.
    Copied(Bytes),
    /// Text that is not valid in its character set.
    Undecodable,
    /// An amqp-value section with neither text nor bytes.
    Value,
    /// One or more amqp-sequence sections.
    Sequences,
}

/// What the body sections hold, as far as that decides the kind.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Absent,
    Data,
    Sequence,
    Null,
    String,
    Binary,
    Map,
    List,
    Other,
}

impl Content {
    /// Decides the kind of a body as Qpid JMS does, unless the sender has `stated` it.
    #[inline]
    pub fn find(
        payload: &[u8],
        sections: &Sections<'_>,
        stated: Option<BodyKind>,
        content_type: Option<&str>,
    ) -> Result<(BodyKind, Self), DecodeError> {
        let (shape, content) = Self::locate(payload, sections)?;
        match (stated, shape) {
            (Some(kind), _) if fits(kind, shape) => Ok((kind, content)),
            (Some(_), _) => {
                Err(DecodeError::Malformed("the body is not what x-opt-jms-msg-type states"))
            }
            (None, Shape::Null | Shape::String) => Ok((BodyKind::Text, content)),
            (None, Shape::Binary) => Ok((BodyKind::Bytes, content)),
            (None, Shape::Absent | Shape::Data) => Ok(match content_type {
                None | Some(OCTET_STREAM) => (BodyKind::Bytes, content),
                Some(JAVA_SERIALIZED) => (BodyKind::Object, content),
                Some(other) => match Charset::of(other) {
                    Some(charset) => (BodyKind::Text, content.into_utf8(payload, charset)),
                    None if shape == Shape::Absent => (BodyKind::Empty, content),
                    None => (BodyKind::Bytes, content),
                },
            }),
            (None, _) => Ok((BodyKind::Object, content)),
        }
    }

    #[inline]
    fn locate(payload: &[u8], sections: &Sections<'_>) -> Result<(Shape, Self), DecodeError> {
        let in_place = |bytes| Self::InPlace(Span::of(bytes, payload));
        let mut body = sections.body();
        let Some(Section { kind, value }) = body.next() else {
            return Ok((Shape::Absent, Self::Null));
        };
        Ok(match (kind, value.string_bytes()) {
            (SectionKind::Data, _) if body.next().is_some() => {
                let mut joined = Vec::with_capacity(payload.len());
                for section in sections.body() {
                    joined.extend_from_slice(section.value.get()?.unwrap_or_default());
                }
                (Shape::Data, Self::Copied(joined.into()))
            }
            (SectionKind::Data, _) => (Shape::Data, value.get()?.map_or(Self::Null, in_place)),
            (SectionKind::AmqpSequence, _) => (Shape::Sequence, Self::Sequences),
            (_, Some(text)) => (Shape::String, in_place(text)),
            (_, None) => match value.value()? {
                ValueRef::Null => (Shape::Null, Self::Null),
                ValueRef::Binary(bytes) => (Shape::Binary, in_place(bytes)),
                ValueRef::Map(_) => (Shape::Map, Self::Value),
                ValueRef::List(_) => (Shape::List, Self::Value),
                _ => (Shape::Other, Self::Value),
            },
        })
    }

    fn into_utf8(self, payload: &[u8], charset: Charset) -> Self {
        if charset == Charset::Utf8 || matches!(self, Self::Null) {
            return self;
        }
        let text = charset.decode(self.bytes(payload));
        text.map_or(Self::Undecodable, |text| Self::Copied(text.into_owned().into()))
    }

    #[inline]
    fn bytes<'a>(&'a self, payload: &'a [u8]) -> &'a [u8] {
        match self {
            Self::InPlace(span) => span.bytes(payload),
            Self::Copied(bytes) => bytes,
            _ => &[],
        }
    }
}

#[inline]
fn fits(kind: BodyKind, shape: Shape) -> bool {
    let shapes: &[Shape] = match kind {
        BodyKind::Empty | BodyKind::Object => return true,
        BodyKind::Text => &[Shape::String, Shape::Data],
        BodyKind::Bytes => &[Shape::Data, Shape::Binary],
        BodyKind::Map => &[Shape::Map],
        BodyKind::Stream => &[Shape::Sequence, Shape::List],
    };
    shapes.contains(&shape) || matches!(shape, Shape::Absent | Shape::Null)
}

/// The body. Reading it as another kind than it is gives [`Error::MessageFormat`].
impl ReceivedMessage {
    /// The kind of body.
    #[inline]
    pub fn body_kind(&self) -> BodyKind {
        self.body_kind
    }

    /// Decodes the body, of whichever kind.
    pub fn body(&self) -> Result<Body> {
        Ok(match self.body_kind {
            BodyKind::Empty => Body::Empty,
            BodyKind::Text if matches!(self.content, Content::Null) => Body::Text(None),
            BodyKind::Text => self.text()?.into(),
            BodyKind::Bytes => Body::Bytes(self.shared_bytes()),
            BodyKind::Map => Body::Map(self.map()?),
            BodyKind::Stream => Body::Stream(self.items(Value::decode)?),
            BodyKind::Object => Body::Object(self.any_object()?),
        })
    }

    /// The text of a text message, in place. Null reads as `""`; [`body`](Self::body) tells which.
    #[inline]
    pub fn text(&self) -> Result<&str> {
        self.expect(BodyKind::Text)?;
        if matches!(self.content, Content::Undecodable) {
            let content_type = self.content_type().unwrap_or_default();
            return Err(Error::format(format_args!("the text is not valid {content_type:?}")));
        }
        str::from_utf8(self.content.bytes(&self.payload))
            .map_err(|error| Error::format(format_args!("the text is not UTF-8: {error}")))
    }

    /// The bytes of a bytes message, in place.
    #[inline]
    pub fn bytes(&self) -> Result<&[u8]> {
        self.expect(BodyKind::Bytes)?;
        Ok(self.content.bytes(&self.payload))
    }

    /// A reader of the Java primitives in a bytes message.
    pub fn bytes_reader(&self) -> Result<BytesReader> {
        self.expect(BodyKind::Bytes)?;
        Ok(BytesReader::new(self.shared_bytes()))
    }

    /// The entries of a map message.
    pub fn map(&self) -> Result<Map> {
        self.expect(BodyKind::Map)?;
        Ok(self.values().next().map(Map::decode).transpose()?.unwrap_or_default())
    }

    /// A reader of the items in a stream message.
    pub fn stream(&self) -> Result<StreamReader> {
        self.expect(BodyKind::Stream)?;
        self.items(Value::decode).map(StreamReader::new)
    }

    /// Deserializes an object, or a map or stream body; see [`Object::deserialize`].
    pub fn object<T: DeserializeOwned>(&self) -> Result<T> {
        if !matches!(self.body_kind, BodyKind::Map | BodyKind::Stream) {
            self.expect(BodyKind::Object)?;
        }
        self.any_object()?.deserialize()
    }

    /// Deserializes the JSON in a text or bytes body, whatever its content type says.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let json = match self.body_kind {
            BodyKind::Bytes => self.bytes()?,
            _ => self.text()?.as_bytes(),
        };
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        serde_json::from_slice(json).map_err(|error| {
            serde::de::Error::custom(format_args!("cannot read the body as JSON: {error}"))
        })
    }

    #[inline]
    fn expect(&self, wanted: BodyKind) -> Result<()> {
        match self.body_kind {
            found if found == wanted => Ok(()),
            found => Err(Error::format(format_args!("the body is {found}, not {wanted}"))),
        }
    }

    fn shared_bytes(&self) -> Bytes {
        match &self.content {
            Content::Copied(bytes) => bytes.clone(),
            other => self.payload.slice_ref(other.bytes(&self.payload)),
        }
    }

    /// The values of the amqp-value or amqp-sequence sections, except for nulls.
    fn values(&self) -> impl Iterator<Item = Encoded<'_>> {
        let sections = Sections::parse(&self.payload).ok();
        let body = sections.map(|sections| sections.body()).unwrap_or_default();
        body.map(|section| section.value).filter(|value| !value.is_null())
    }

    /// The items of the lists in all body sections, which share one limit on their number.
    fn items<T>(&self, decode: fn(Encoded<'_>) -> Result<T, DecodeError>) -> Result<Vec<T>> {
        let limit = self.payload.len() + MAX_EMPTY_ELEMENTS;
        let (mut items, mut values) = (Vec::new(), 0);
        for list in self.values() {
            values += list.check()?;
            if values > limit {
                return Err(DecodeError::TooMany(limit).into());
            }
            for item in list.list()? {
                items.push(decode(item?)?);
            }
        }
        Ok(items)
    }

    fn any_object(&self) -> Result<Object> {
        let is_serialized =
            self.body_kind == BodyKind::Object && self.content_type() == Some(JAVA_SERIALIZED);
        Ok(match &self.content {
            Content::Null if is_serialized => Object::java_null(),
            Content::InPlace(_) | Content::Copied(_) if is_serialized => {
                Object::JavaSerialized(self.shared_bytes())
            }
            Content::Copied(bytes) => Object::Typed(AmqpValue::Binary(bytes.to_vec().into())),
            Content::Sequences => {
                Object::Typed(AmqpValue::List(self.items(|item| item.to_value())?))
            }
            _ => {
                Object::Typed(self.values().next().map_or(Ok(AmqpValue::Null), Encoded::to_value)?)
            }
        })
    }
}
