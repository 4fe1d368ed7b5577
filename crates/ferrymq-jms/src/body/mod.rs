//! The six kinds of message body.

mod data;
pub(crate) mod modified_utf8;
mod stream;

use std::fmt;

use bytes::Bytes;

pub use data::{BytesReader, BytesWriter};
pub use stream::StreamReader;

use crate::{Map, Object, Value};

/// What a message carries. The variant decides the class that a Java consumer sees.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Body {
    /// A plain `Message`: only headers and properties.
    #[default]
    Empty,
    /// A `TextMessage`, whose text may be null.
    Text(Option<String>),
    /// A `BytesMessage`. [`BytesWriter`] and [`BytesReader`] have Java's layout of primitives.
    Bytes(Bytes),
    /// A `MapMessage`. Java cannot read an entry with an empty name, so sending one fails.
    Map(Map),
    /// A `StreamMessage`; see [`StreamReader`].
    Stream(Vec<Value>),
    /// An `ObjectMessage`.
    Object(Object),
}

/// The variants of [`Body`], numbered as in the annotation `x-opt-jms-msg-type`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each variant is the body of its name")]
pub enum BodyKind {
    Empty = 0,
    Object = 1,
    Map = 2,
    Bytes = 3,
    Stream = 4,
    Text = 5,
}

impl BodyKind {
    #[inline]
    pub(crate) fn from_annotation(number: i64) -> Option<Self> {
        let all = [Self::Empty, Self::Object, Self::Map, Self::Bytes, Self::Stream, Self::Text];
        all.get(usize::try_from(number).ok()?).copied()
    }

    /// The name in lower case, such as `text`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::Object => "object",
            Self::Map => "map",
            Self::Bytes => "bytes",
            Self::Stream => "stream",
            Self::Text => "text",
        }
    }
}

impl fmt::Display for BodyKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Body {
    /// Which variant this is.
    #[inline]
    pub fn kind(&self) -> BodyKind {
        match self {
            Self::Empty => BodyKind::Empty,
            Self::Text(_) => BodyKind::Text,
            Self::Bytes(_) => BodyKind::Bytes,
            Self::Map(_) => BodyKind::Map,
            Self::Stream(_) => BodyKind::Stream,
            Self::Object(_) => BodyKind::Object,
        }
    }

    /// Empties the body and keeps its kind. Text and objects become null.
    pub fn clear(&mut self) {
        match self {
            Self::Empty => {}
            Self::Text(text) => *text = None,
            Self::Bytes(bytes) => *bytes = Bytes::new(),
            Self::Map(map) => *map = Map::new(),
            Self::Stream(items) => items.clear(),
            Self::Object(object) => object.clear(),
        }
    }
}

/// Lets each type stand for a [`Body`], and for a [`Message`](crate::Message) with that body.
macro_rules! body_from {
    ($($type:ty => |$value:ident| $body:expr;)+) => {$(
        impl From<$type> for Body {
            fn from($value: $type) -> Self {
                $body
            }
        }

        impl From<$type> for crate::Message {
            fn from(body: $type) -> Self {
                Self::new(body)
            }
        }
    )+};
}

body_from! {
    String => |text| Self::Text(Some(text));
    &str => |text| text.to_owned().into();
    Bytes => |bytes| Self::Bytes(bytes);
    Vec<u8> => |bytes| Self::Bytes(bytes.into());
    &[u8] => |bytes| bytes.to_vec().into();
    BytesWriter => |writer| Self::Bytes(writer.into());
    Map => |map| Self::Map(map);
    Vec<Value> => |items| Self::Stream(items);
    Object => |object| Self::Object(object);
}
