//! Finding values in encoded bytes without decoding them.

use crate::code;
use crate::error::{DecodeError, Result};
use crate::scalar::{Decode, ValueRef};

/// One AMQP value, still encoded. Only its outer size has been checked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Encoded<'a> {
    /// The descriptors in front of the format code, each with its marker byte.
    pub(crate) descriptors: &'a [u8],
    pub(crate) code: u8,
    /// What follows the format code and the size.
    pub(crate) data: &'a [u8],
}

/// The descriptor of a described value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DescriptorRef<'a> {
    /// The numeric form.
    Code(u64),
    /// The symbolic form.
    Name(&'a str),
}

impl DescriptorRef<'_> {
    /// Whether this is either form of the given descriptor.
    #[inline]
    pub fn is(self, code: u64, name: &str) -> bool {
        self == DescriptorRef::Code(code) || self == DescriptorRef::Name(name)
    }
}

impl<'a> Encoded<'a> {
    /// Takes the first value off the front of `bytes`.
    #[inline(always)]
    pub fn take(bytes: &mut &'a [u8]) -> Result<Self> {
        let (descriptors, code) = take_constructor(bytes)?;
        let data = take_data(code, bytes)?;
        Ok(Self { descriptors, code, data })
    }

    /// Reads `bytes` as exactly one value.
    pub fn whole(mut bytes: &'a [u8]) -> Result<Self> {
        let value = Self::take(&mut bytes)?;
        if !bytes.is_empty() {
            return Err(DecodeError::Malformed("bytes follow the value"));
        }
        Ok(value)
    }

    /// Whether this is a plain null.
    #[inline]
    pub fn is_null(self) -> bool {
        self.code == code::NULL && self.descriptors.is_empty()
    }

    /// Reads the value as `T`; null gives `None`.
    #[inline(always)]
    pub fn get<T: Decode<'a>>(self) -> Result<Option<T>> {
        if self.is_null() { Ok(None) } else { T::decode(self).map(Some) }
    }

    /// Splits a described value into its descriptor and what it describes.
    #[inline(always)]
    pub fn described(self) -> Result<(DescriptorRef<'a>, Self)> {
        let (descriptor, descriptors) = match self.descriptors {
            [] => return Err(self.wrong_type("a described value")),
            [_, code::SMALL_ULONG, code, inner @ ..] => {
                (DescriptorRef::Code((*code).into()), inner)
            }
            [_, rest @ ..] => long_descriptor(rest)?,
        };
        Ok((descriptor, Self { descriptors, ..self }))
    }

    /// The items of a list.
    #[inline(always)]
    pub fn list(self) -> Result<Items<'a>> {
        match self.plain_code() {
            code::LIST0 => Ok(Items::default()),
            code::LIST8 | code::LIST32 => self.items(),
            _ => Err(self.wrong_type("a list")),
        }
    }

    /// The entries of a map.
    #[inline]
    pub fn map(self) -> Result<Entries<'a>> {
        if !matches!(self.plain_code(), code::MAP8 | code::MAP32) {
            return Err(self.wrong_type("a map"));
        }
        let items = self.items()?;
        if !items.remaining.is_multiple_of(2) {
            return Err(DecodeError::Malformed("a map has a key without a value"));
        }
        Ok(Entries(items))
    }

    /// The elements of an array.
    pub fn array(self) -> Result<Items<'a>> {
        if !matches!(self.plain_code(), code::ARRAY8 | code::ARRAY32) {
            return Err(self.wrong_type("an array"));
        }
        let mut bytes = self.data;
        let remaining = take_size(self.code, &mut bytes)?;
        // Some encoders leave the constructor out of an empty array.
        if remaining == 0 {
            return Ok(Items::default());
        }
        let element = take_constructor(&mut bytes)?;
        let backed = remaining <= bytes.len();
        if !backed && code::fixed_width(element.1) != Some(0) {
            return Err(DecodeError::Truncated);
        }
        if !backed && remaining > crate::MAX_EMPTY_ELEMENTS {
            return Err(DecodeError::TooMany(crate::MAX_EMPTY_ELEMENTS));
        }
        Ok(Items { bytes, remaining, element: Some(element) })
    }

    #[inline(always)]
    fn items(self) -> Result<Items<'a>> {
        let mut bytes = self.data;
        let remaining = take_size(self.code, &mut bytes)?;
        if remaining > bytes.len() {
            return Err(DecodeError::Truncated);
        }
        Ok(Items { bytes, remaining, element: None })
    }

    /// The format code, or the marker of a described value.
    #[inline(always)]
    pub(crate) fn plain_code(self) -> u8 {
        if self.descriptors.is_empty() { self.code } else { code::DESCRIBED }
    }

    #[cold]
    pub(crate) fn wrong_type(self, expected: &'static str) -> DecodeError {
        DecodeError::WrongType { expected, found: self.plain_code() }
    }
}

/// The items of a list or array, read one at a time. The iterator ends after an error.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Items<'a> {
    bytes: &'a [u8],
    remaining: usize,
    /// The constructor that the elements of an array share.
    element: Option<(&'a [u8], u8)>,
}

impl<'a> Items<'a> {
    /// Reads the next field of a composite type. Null, and the end of the list, give `None`.
    #[inline(always)]
    pub fn field<T: Decode<'a>>(&mut self) -> Result<Option<T>> {
        match self.next() {
            Some(item) => item?.get(),
            None => Ok(None),
        }
    }

    /// Reads the next field, which must have a value.
    #[inline(always)]
    pub fn mandatory<T: Decode<'a>>(&mut self, name: &'static str) -> Result<T> {
        match self.field()? {
            Some(value) => Ok(value),
            None => Err(DecodeError::MissingField(name)),
        }
    }

    /// How many items are left, by the encoded count.
    pub fn remaining(&self) -> usize {
        self.remaining
    }

    pub(crate) fn unread_bytes(&self) -> usize {
        self.bytes.len()
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Result<Encoded<'a>>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.remaining = self.remaining.checked_sub(1)?;
        let item = match self.element {
            None => Encoded::take(&mut self.bytes),
            Some((descriptors, code)) => {
                take_data(code, &mut self.bytes).map(|data| Encoded { descriptors, code, data })
            }
        };
        if item.is_err() {
            self.remaining = 0;
        }
        Some(item)
    }
}

/// The entries of a map, read one at a time. The iterator ends after an error.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entries<'a>(pub(crate) Items<'a>);

impl<'a> Entries<'a> {
    /// The value under the string or symbol `key`, found by a scan.
    #[inline]
    pub fn get(&self, key: &str) -> Result<Option<Encoded<'a>>> {
        for entry in self.clone() {
            let (name, value) = entry?;
            if name.is_text(key) {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// How many entries are left, by the encoded count.
    pub fn remaining(&self) -> usize {
        self.0.remaining / 2
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = Result<(Encoded<'a>, Encoded<'a>)>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        Some(match self.0.next()? {
            Ok(key) => self.0.next()?.map(|value| (key, value)),
            Err(error) => Err(error),
        })
    }
}

#[cold]
fn long_descriptor(mut bytes: &[u8]) -> Result<(DescriptorRef<'_>, &[u8])> {
    let code = take_byte(&mut bytes)?;
    let descriptor = Encoded { descriptors: &[], code, data: take_data(code, &mut bytes)? };
    match descriptor.value()? {
        ValueRef::Ulong(code) => Ok((DescriptorRef::Code(code), bytes)),
        ValueRef::Symbol(name) => Ok((DescriptorRef::Name(name), bytes)),
        _ => Err(descriptor.wrong_type("a ulong or symbol as descriptor")),
    }
}

#[inline(always)]
fn take_constructor<'a>(bytes: &mut &'a [u8]) -> Result<(&'a [u8], u8)> {
    let start = *bytes;
    let mut code = take_byte(bytes)?;
    while code == code::DESCRIBED {
        take_data(take_byte(bytes)?, bytes)?;
        code = take_byte(bytes)?;
    }
    Ok((&start[..start.len() - bytes.len() - 1], code))
}

#[inline(always)]
fn take_data<'a>(code: u8, bytes: &mut &'a [u8]) -> Result<&'a [u8]> {
    let size = match code::fixed_width(code) {
        Some(width) => width,
        None if code >= code::BINARY8 => take_size(code, bytes)?,
        None => return Err(DecodeError::UnknownCode(code)),
    };
    let Some((data, rest)) = bytes.split_at_checked(size) else {
        return Err(DecodeError::Truncated);
    };
    *bytes = rest;
    Ok(data)
}

#[inline(always)]
fn take_size(code: u8, bytes: &mut &[u8]) -> Result<usize> {
    if code & code::WIDE == 0 {
        return take_byte(bytes).map(usize::from);
    }
    let Some((size, rest)) = bytes.split_first_chunk() else {
        return Err(DecodeError::Truncated);
    };
    *bytes = rest;
    Ok(u32::from_be_bytes(*size) as usize)
}

#[inline(always)]
fn take_byte(bytes: &mut &[u8]) -> Result<u8> {
    let [byte, rest @ ..] = *bytes else {
        return Err(DecodeError::Truncated);
    };
    *bytes = rest;
    Ok(*byte)
}
