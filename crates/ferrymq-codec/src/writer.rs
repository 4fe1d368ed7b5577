//! Writing values in their shortest encoding.

use fe2o3_amqp::types::primitives::{Symbol, SymbolRef, Timestamp, Uuid};

use crate::code;
use crate::encoded::Encoded;

/// A Rust value with an AMQP encoding.
///
/// Sizes are 32 bits on the wire: the caller keeps each value under 4 GiB.
pub trait Encode {
    /// Appends exactly one AMQP value to `out`.
    fn encode(&self, out: &mut Vec<u8>);
}

/// Appends values to a buffer, and counts them for the list or map that holds them.
#[derive(Debug)]
pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    count: usize,
    /// How many of the last values are nulls, which a composite type leaves out.
    trailing_nulls: usize,
}

impl<'a> Writer<'a> {
    /// A writer that appends to `out`.
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, count: 0, trailing_nulls: 0 }
    }

    /// Appends one value; `None` is null.
    #[inline(always)]
    pub fn put(&mut self, value: impl Encode) -> &mut Self {
        let start = self.out.len();
        value.encode(self.out);
        self.count += 1;
        let is_null = self.out.get(start) == Some(&code::NULL);
        self.trailing_nulls = if is_null { self.trailing_nulls + 1 } else { 0 };
        self
    }

    /// Appends a described value: `value` must write exactly one.
    #[inline(always)]
    pub fn described(&mut self, descriptor: u64, value: impl FnOnce(&mut Writer<'_>)) -> &mut Self {
        match u8::try_from(descriptor) {
            Ok(small) => self.out.extend_from_slice(&[code::DESCRIBED, code::SMALL_ULONG, small]),
            Err(_) => {
                self.out.push(code::DESCRIBED);
                descriptor.encode(self.out);
            }
        }
        value(&mut Writer::new(self.out));
        self.counted()
    }

    /// Appends a list of what `items` writes.
    #[inline(always)]
    pub fn list(&mut self, items: impl FnOnce(&mut Writer<'_>)) -> &mut Self {
        self.compound(code::LIST8, items)
    }

    /// Appends a list of `items`.
    #[inline]
    pub fn list_of(&mut self, items: impl IntoIterator<Item: Encode>) -> &mut Self {
        self.list(|list| {
            for item in items {
                list.put(item);
            }
        })
    }

    /// Appends a map: `entries` writes keys and values in turn.
    #[inline(always)]
    pub fn map(&mut self, entries: impl FnOnce(&mut Writer<'_>)) -> &mut Self {
        self.compound(code::MAP8, entries)
    }

    /// Appends a described list of fields, without its trailing nulls.
    #[inline(always)]
    pub fn composite(
        &mut self,
        descriptor: u64,
        fields: impl FnOnce(&mut Writer<'_>),
    ) -> &mut Self {
        self.described(descriptor, |value| {
            value.list(|list| {
                fields(list);
                list.out.truncate(list.out.len() - list.trailing_nulls);
                list.count -= list.trailing_nulls;
            });
        })
    }

    #[inline(always)]
    fn compound(&mut self, short_code: u8, items: impl FnOnce(&mut Writer<'_>)) -> &mut Self {
        let start = self.out.len();
        self.out.extend_from_slice(&[short_code, 0, 0]);
        let mut inner = Writer::new(self.out);
        items(&mut inner);
        let count = inner.count;
        let content = self.out.len() - start - 3;
        if count == 0 && short_code == code::LIST8 {
            self.out.truncate(start);
            self.out.push(code::LIST0);
        } else if let Ok(size) = u8::try_from(content + 1) {
            self.out[start + 1] = size;
            self.out[start + 2] = count as u8;
        } else {
            widen(self.out, start, count);
        }
        self.counted()
    }

    #[inline(always)]
    fn counted(&mut self) -> &mut Self {
        self.count += 1;
        self.trailing_nulls = 0;
        self
    }
}

/// Gives the list or map at `start`, which ends `out`, four bytes each for its size and count.
#[inline(never)]
fn widen(out: &mut Vec<u8>, start: usize, count: usize) {
    let content = out.len() - start - 3;
    let mut head = [out[start] | code::WIDE; 9];
    head[1..5].copy_from_slice(&(content as u32 + 4).to_be_bytes());
    head[5..].copy_from_slice(&(count as u32).to_be_bytes());
    out.splice(start..start + 3, head);
}

#[inline(always)]
pub(crate) fn put_fixed<const N: usize>(out: &mut Vec<u8>, code: u8, data: [u8; N]) {
    // One append, so that the capacity is checked once.
    let mut bytes = [code; 17];
    bytes[1..=N].copy_from_slice(&data);
    out.extend_from_slice(&bytes[..=N]);
}

#[inline(always)]
fn put_sized(out: &mut Vec<u8>, short_code: u8, data: &[u8]) {
    put_size(out, short_code, data.len());
    out.extend_from_slice(data);
}

#[inline(always)]
fn put_size(out: &mut Vec<u8>, short_code: u8, size: usize) {
    match u8::try_from(size) {
        Ok(size) => out.extend_from_slice(&[short_code, size]),
        Err(_) => put_fixed(out, short_code | code::WIDE, (size as u32).to_be_bytes()),
    }
}

/// One string, written from two parts.
#[derive(Debug, Clone, Copy)]
pub struct Joined<'a>(pub &'a str, pub &'a str);

/// Implements [`Encode`] from a table of expressions.
macro_rules! encode {
    ($($type:ty => |$value:pat_param, $out:ident| $body:expr;)+) => {$(
        impl Encode for $type {
            #[inline(always)]
            fn encode(&self, $out: &mut Vec<u8>) {
                let $value = self;
                $body
            }
        }
    )+};
}

encode! {
    () => |(), out| out.push(code::NULL);
    bool => |&flag, out| out.push(if flag { code::TRUE } else { code::FALSE });
    u8 => |n, out| put_fixed(out, code::UBYTE, n.to_be_bytes());
    u16 => |n, out| put_fixed(out, code::USHORT, n.to_be_bytes());
    u32 => |&n, out| match u8::try_from(n) {
        Ok(0) => out.push(code::UINT0),
        Ok(small) => put_fixed(out, code::SMALL_UINT, [small]),
        Err(_) => put_fixed(out, code::UINT, n.to_be_bytes()),
    };
    u64 => |&n, out| match u8::try_from(n) {
        Ok(0) => out.push(code::ULONG0),
        Ok(small) => put_fixed(out, code::SMALL_ULONG, [small]),
        Err(_) => put_fixed(out, code::ULONG, n.to_be_bytes()),
    };
    i8 => |n, out| put_fixed(out, code::BYTE, n.to_be_bytes());
    i16 => |n, out| put_fixed(out, code::SHORT, n.to_be_bytes());
    i32 => |&n, out| match i8::try_from(n) {
        Ok(small) => put_fixed(out, code::SMALL_INT, small.to_be_bytes()),
        Err(_) => put_fixed(out, code::INT, n.to_be_bytes()),
    };
    i64 => |&n, out| match i8::try_from(n) {
        Ok(small) => put_fixed(out, code::SMALL_LONG, small.to_be_bytes()),
        Err(_) => put_fixed(out, code::LONG, n.to_be_bytes()),
    };
    f32 => |n, out| put_fixed(out, code::FLOAT, n.to_be_bytes());
    f64 => |n, out| put_fixed(out, code::DOUBLE, n.to_be_bytes());
    char => |&c, out| put_fixed(out, code::CHAR, u32::from(c).to_be_bytes());
    Timestamp => |time, out| put_fixed(out, code::TIMESTAMP, time.milliseconds().to_be_bytes());
    [u8] => |bytes, out| put_sized(out, code::BINARY8, bytes);
    str => |text, out| put_sized(out, code::STRING8, text.as_bytes());
    String => |text, out| text.as_str().encode(out);
    Joined<'_> => |Joined(start, end), out| {
        put_size(out, code::STRING8, start.len() + end.len());
        if !start.is_empty() {
            out.extend_from_slice(start.as_bytes());
        }
        out.extend_from_slice(end.as_bytes());
    };
    Uuid => |id, out| put_fixed(out, code::UUID, *id.as_inner());
    SymbolRef<'_> => |name, out| put_sized(out, code::SYMBOL8, name.0.as_bytes());
    Symbol => |name, out| SymbolRef(name.as_str()).encode(out);
    Encoded<'_> => |value, out| {
        out.extend_from_slice(value.descriptors);
        out.push(value.code);
        if code::fixed_width(value.code).is_none() {
            let size = (value.data.len() as u32).to_be_bytes();
            out.extend_from_slice(if value.code & code::WIDE == 0 { &size[3..] } else { &size });
        }
        out.extend_from_slice(value.data);
    };
}

impl<T: Encode + ?Sized> Encode for &T {
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) {
        (**self).encode(out);
    }
}

impl<T: Encode> Encode for Option<T> {
    #[inline(always)]
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.encode(out),
            None => out.push(code::NULL),
        }
    }
}
