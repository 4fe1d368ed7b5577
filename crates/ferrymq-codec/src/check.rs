//! The bounds check that goes before any recursive decoder.

use crate::encoded::{Encoded, Items};
use crate::error::{DecodeError, Result};
use crate::scalar::ValueRef;

/// How deeply lists, maps, arrays and described values may nest.
pub const MAX_DEPTH: usize = 100;

/// How many array elements without bytes of their own (nulls, zeros) one value may hold.
/// Ten bytes could otherwise claim four billion of them.
pub const MAX_EMPTY_ELEMENTS: usize = 65_536;

impl Encoded<'_> {
    /// Checks every nested value, without recursion, and returns how many there are.
    ///
    /// Once this has passed, a decoder may recurse, and may trust every size and count.
    pub fn check(self) -> Result<usize> {
        let most_values = self.descriptors.len() + self.data.len() + MAX_EMPTY_ELEMENTS + 1;
        let mut open: Vec<(Items<'_>, usize)> = Vec::new();
        let mut next = Some((self, 0));
        let mut values = 0;
        while let Some((value, depth)) = next.take() {
            values += 1;
            if values > most_values {
                return Err(DecodeError::TooMany(most_values));
            }
            if depth > MAX_DEPTH {
                return Err(DecodeError::TooDeep);
            }
            match value.value()? {
                ValueRef::Described(_, inner) => next = Some((inner, depth + 1)),
                ValueRef::List(items) | ValueRef::Array(items) => open.push((items, depth + 1)),
                ValueRef::Map(entries) => open.push((entries.0, depth + 1)),
                _ => {}
            }
            while let (None, Some((items, depth))) = (next, open.last_mut()) {
                match items.next() {
                    Some(item) => next = Some((item?, *depth)),
                    None if items.unread_bytes() == 0 => drop(open.pop()),
                    None => return Err(DecodeError::Malformed("a size is larger than its items")),
                }
            }
        }
        Ok(values)
    }
}
