//! Decoding one level of a value, borrowing from the input.

use fe2o3_amqp::types::primitives::{SymbolRef, Timestamp};

use crate::code;
use crate::encoded::{DescriptorRef, Encoded, Entries, Items};
use crate::error::{DecodeError, Result};

/// A value decoded one level deep: the borrowing counterpart of fe2o3-amqp's `Value`.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "each variant is the AMQP type of its name")]
pub enum ValueRef<'a> {
    Null,
    Bool(bool),
    Ubyte(u8),
    Ushort(u16),
    Uint(u32),
    Ulong(u64),
    Byte(i8),
    Short(i16),
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Decimal32([u8; 4]),
    Decimal64([u8; 8]),
    Decimal128([u8; 16]),
    Char(char),
    /// Milliseconds since the Unix epoch.
    Timestamp(i64),
    Uuid([u8; 16]),
    Binary(&'a [u8]),
    String(&'a str),
    Symbol(&'a str),
    List(Items<'a>),
    Map(Entries<'a>),
    Array(Items<'a>),
    Described(DescriptorRef<'a>, Encoded<'a>),
}

impl ValueRef<'_> {
    /// The value of any integer or timestamp that fits an `i64`.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Ubyte(n) => Some(n.into()),
            Self::Ushort(n) => Some(n.into()),
            Self::Uint(n) => Some(n.into()),
            Self::Ulong(n) => n.try_into().ok(),
            Self::Byte(n) => Some(n.into()),
            Self::Short(n) => Some(n.into()),
            Self::Int(n) => Some(n.into()),
            Self::Long(n) | Self::Timestamp(n) => Some(n),
            _ => None,
        }
    }
}

impl<'a> Encoded<'a> {
    /// Decodes the outermost level.
    #[inline]
    pub fn value(self) -> Result<ValueRef<'a>> {
        Ok(match self.plain_code() {
            code::NULL => ValueRef::Null,
            code::TRUE | code::FALSE | code::BOOLEAN => ValueRef::Bool(Decode::decode(self)?),
            code::UBYTE => ValueRef::Ubyte(Decode::decode(self)?),
            code::USHORT => ValueRef::Ushort(Decode::decode(self)?),
            code::UINT0 | code::SMALL_UINT | code::UINT => ValueRef::Uint(Decode::decode(self)?),
            code::ULONG0 | code::SMALL_ULONG | code::ULONG => {
                ValueRef::Ulong(Decode::decode(self)?)
            }
            code::BYTE => ValueRef::Byte(Decode::decode(self)?),
            code::SHORT => ValueRef::Short(Decode::decode(self)?),
            code::SMALL_INT | code::INT => ValueRef::Int(Decode::decode(self)?),
            code::SMALL_LONG | code::LONG => ValueRef::Long(Decode::decode(self)?),
            code::FLOAT => ValueRef::Float(Decode::decode(self)?),
            code::DOUBLE => ValueRef::Double(Decode::decode(self)?),
            code::DECIMAL32 => ValueRef::Decimal32(self.fixed()?),
            code::DECIMAL64 => ValueRef::Decimal64(self.fixed()?),
            code::DECIMAL128 => ValueRef::Decimal128(self.fixed()?),
            code::CHAR => ValueRef::Char(
                char::from_u32(u32::from_be_bytes(self.fixed()?))
                    .ok_or(DecodeError::Malformed("a char is not a Unicode scalar value"))?,
            ),
            code::TIMESTAMP => ValueRef::Timestamp(i64::from_be_bytes(self.fixed()?)),
            code::UUID => ValueRef::Uuid(self.fixed()?),
            code::BINARY8 | code::BINARY32 => ValueRef::Binary(self.data),
            code::STRING8 | code::STRING32 => ValueRef::String(self.text()?),
            code::SYMBOL8 | code::SYMBOL32 => ValueRef::Symbol(self.text()?),
            code::LIST0 | code::LIST8 | code::LIST32 => ValueRef::List(self.list()?),
            code::MAP8 | code::MAP32 => ValueRef::Map(self.map()?),
            code::ARRAY8 | code::ARRAY32 => ValueRef::Array(self.array()?),
            code::DESCRIBED => {
                let (descriptor, value) = self.described()?;
                ValueRef::Described(descriptor, value)
            }
            unknown => return Err(DecodeError::UnknownCode(unknown)),
        })
    }

    /// Whether this is a string or symbol equal to `text`. Cheaper than decoding it.
    #[inline]
    pub fn is_text(self, text: &str) -> bool {
        matches!(self.plain_code(), code::STRING8 | code::STRING32 | code::SYMBOL8 | code::SYMBOL32)
            && self.data == text.as_bytes()
    }

    /// The bytes of a string, not yet checked to be UTF-8; `None` for any other type.
    #[inline]
    pub fn string_bytes(self) -> Option<&'a [u8]> {
        matches!(self.plain_code(), code::STRING8 | code::STRING32).then_some(self.data)
    }

    #[inline(always)]
    fn fixed<const N: usize>(self) -> Result<[u8; N]> {
        self.data.try_into().map_err(|_| DecodeError::Truncated)
    }

    #[inline]
    fn text(self) -> Result<&'a str> {
        str::from_utf8(self.data).map_err(|_| DecodeError::Malformed("text is not valid UTF-8"))
    }
}

/// A Rust type that can be read from one AMQP type, in any of its encodings.
pub trait Decode<'a>: Sized {
    /// Reads `value`, which must have this type.
    fn decode(value: Encoded<'a>) -> Result<Self>;
}

/// Implements [`Decode`] from a table of format codes.
macro_rules! decode {
    ($($type:ty, $name:literal, |$value:ident| { $($code:pat => $result:expr),+ $(,)? })+) => {$(
        impl<'a> Decode<'a> for $type {
            #[inline(always)]
            fn decode($value: Encoded<'a>) -> Result<Self> {
                match $value.plain_code() {
                    $($code => Ok($result),)+
                    _ => Err($value.wrong_type($name)),
                }
            }
        }
    )+};
}

decode! {
    bool, "a boolean", |value| {
        code::TRUE => true,
        code::FALSE => false,
        code::BOOLEAN => value.fixed()? != [0],
    }
    u8, "a ubyte", |value| { code::UBYTE => u8::from_be_bytes(value.fixed()?) }
    u16, "a ushort", |value| { code::USHORT => u16::from_be_bytes(value.fixed()?) }
    u32, "a uint", |value| {
        code::UINT0 => 0,
        code::SMALL_UINT => u8::from_be_bytes(value.fixed()?).into(),
        code::UINT => u32::from_be_bytes(value.fixed()?),
    }
    u64, "a ulong", |value| {
        code::ULONG0 => 0,
        code::SMALL_ULONG => u8::from_be_bytes(value.fixed()?).into(),
        code::ULONG => u64::from_be_bytes(value.fixed()?),
    }
    i8, "a byte", |value| { code::BYTE => i8::from_be_bytes(value.fixed()?) }
    i16, "a short", |value| { code::SHORT => i16::from_be_bytes(value.fixed()?) }
    i32, "an int", |value| {
        code::SMALL_INT => i8::from_be_bytes(value.fixed()?).into(),
        code::INT => i32::from_be_bytes(value.fixed()?),
    }
    i64, "a long", |value| {
        code::SMALL_LONG => i8::from_be_bytes(value.fixed()?).into(),
        code::LONG => i64::from_be_bytes(value.fixed()?),
    }
    f32, "a float", |value| { code::FLOAT => f32::from_be_bytes(value.fixed()?) }
    f64, "a double", |value| { code::DOUBLE => f64::from_be_bytes(value.fixed()?) }
    Timestamp, "a timestamp", |value| {
        code::TIMESTAMP => Timestamp::from_milliseconds(i64::from_be_bytes(value.fixed()?)),
    }
    &'a [u8], "a binary", |value| { code::BINARY8 | code::BINARY32 => value.data }
    &'a str, "a string", |value| { code::STRING8 | code::STRING32 => value.text()? }
    SymbolRef<'a>, "a symbol", |value| {
        code::SYMBOL8 | code::SYMBOL32 => SymbolRef(value.text()?),
    }
}

impl<'a> Decode<'a> for Encoded<'a> {
    #[inline(always)]
    fn decode(value: Encoded<'a>) -> Result<Self> {
        Ok(value)
    }
}
