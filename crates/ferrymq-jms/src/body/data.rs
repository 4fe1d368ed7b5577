//! Bytes bodies in the layout of Java's `DataOutput` and `DataInput`.

use bytes::Bytes;

use super::modified_utf8;
use crate::value::java_char;
use crate::{Error, Result};

/// Writes a bytes body that Java reads with `BytesMessage.readInt` and its kin.
///
/// ```
/// use ferrymq_jms::{BytesReader, BytesWriter};
///
/// let mut writer = BytesWriter::new();
/// writer.write_i32(7).write_utf("größe")?;
///
/// let mut reader = BytesReader::new(writer);
/// assert_eq!(reader.read_i32()?, 7);
/// assert_eq!(reader.read_utf()?, "größe");
/// # Ok::<(), ferrymq_jms::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BytesWriter(Vec<u8>);

/// Reads a bytes body that Java wrote with `BytesMessage.writeInt` and its kin.
///
/// A read past the end is [`Error::MessageEof`]. A read that fails consumes nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BytesReader {
    bytes: Bytes,
    position: usize,
}

macro_rules! numbers {
    ($($type:ty, $write:ident, $read:ident, $java:literal;)+) => {
        impl BytesWriter {$(
            #[doc = concat!("Writes ", $java, ".")]
            pub fn $write(&mut self, number: $type) -> &mut Self {
                self.write_bytes(&number.to_be_bytes())
            }
        )+}

        impl BytesReader {$(
            #[doc = concat!("Reads ", $java, ".")]
            pub fn $read(&mut self) -> Result<$type> {
                let number = <$type>::from_be_bytes(self.peek()?);
                self.position += size_of::<$type>();
                Ok(number)
            }
        )+}
    };
}

numbers! {
    i8, write_i8, read_i8, "a `byte`";
    u8, write_u8, read_u8, "an unsigned `byte`";
    i16, write_i16, read_i16, "a `short`";
    u16, write_u16, read_u16, "an unsigned `short`, or any UTF-16 unit as a `char`";
    i32, write_i32, read_i32, "an `int`";
    i64, write_i64, read_i64, "a `long`";
    f32, write_f32, read_f32, "a `float`";
    f64, write_f64, read_f64, "a `double`";
}

impl BytesWriter {
    /// An empty body.
    pub fn new() -> Self {
        Self::default()
    }

    /// Writes a `boolean`.
    pub fn write_bool(&mut self, flag: bool) -> &mut Self {
        self.write_u8(flag.into())
    }

    /// Writes a `char`, which in Java ends at U+FFFF.
    pub fn write_char(&mut self, c: char) -> Result<&mut Self> {
        Ok(self.write_u16(java_char(c)?))
    }

    /// Writes a string as `writeUTF` does: a length, then up to 65,535 bytes of modified UTF-8.
    pub fn write_utf(&mut self, text: &str) -> Result<&mut Self> {
        let start = self.0.len();
        self.write_u16(0);
        modified_utf8::encode(text, &mut self.0);
        let size = self.0.len() - start - 2;
        let Ok(size) = u16::try_from(size) else {
            self.0.truncate(start);
            return Err(Error::format(format_args!(
                "a string takes {size} bytes of modified UTF-8, and the limit is 65535"
            )));
        };
        self.0[start..start + 2].copy_from_slice(&size.to_be_bytes());
        Ok(self)
    }

    /// Writes bytes as they are, without a length.
    pub fn write_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }
}

impl From<BytesWriter> for Bytes {
    fn from(writer: BytesWriter) -> Self {
        writer.0.into()
    }
}

impl BytesReader {
    /// A reader at the start of `bytes`.
    pub fn new(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), position: 0 }
    }

    /// Reads a `boolean`: any byte but zero is true.
    pub fn read_bool(&mut self) -> Result<bool> {
        Ok(self.read_u8()? != 0)
    }

    /// Reads a `char`. Half of a surrogate pair is an error; [`read_u16`](Self::read_u16) takes it.
    pub fn read_char(&mut self) -> Result<char> {
        let c = char::from_u32(u16::from_be_bytes(self.peek()?).into())
            .ok_or_else(|| Error::format("a char is half of a surrogate pair"))?;
        self.position += 2;
        Ok(c)
    }

    /// Reads a string that `writeUTF` wrote.
    pub fn read_utf(&mut self) -> Result<String> {
        let end = 2 + usize::from(u16::from_be_bytes(self.peek()?));
        let text = modified_utf8::decode(self.remaining().get(2..end).ok_or(Error::MessageEof)?)
            .ok_or_else(|| Error::format("a string is not valid modified UTF-8"))?;
        self.position += end;
        Ok(text)
    }

    /// Reads exactly `count` bytes, without copying them.
    pub fn read_bytes(&mut self, count: usize) -> Result<Bytes> {
        let bytes = self.bytes.slice_ref(self.remaining().get(..count).ok_or(Error::MessageEof)?);
        self.position += count;
        Ok(bytes)
    }

    /// The bytes that have not been read.
    pub fn remaining(&self) -> &[u8] {
        &self.bytes[self.position..]
    }

    /// Goes back to the first byte.
    pub fn reset(&mut self) {
        self.position = 0;
    }

    fn peek<const N: usize>(&self) -> Result<[u8; N]> {
        self.remaining().first_chunk().copied().ok_or(Error::MessageEof)
    }
}
