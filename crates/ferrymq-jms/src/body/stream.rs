//! Reading a stream body in order.

use crate::{Error, FromValue, Result, Value};

/// Reads the items of a stream body one after another, by the JMS conversion table.
///
/// ```
/// use ferrymq_jms::{Error, StreamReader, Value};
///
/// let mut stream = StreamReader::new(vec![Value::from("42")]);
/// assert!(stream.read::<char>().is_err());
/// assert_eq!(stream.read::<i32>(), Ok(42));
/// assert_eq!(stream.read::<i32>(), Err(Error::MessageEof));
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct StreamReader {
    items: Vec<Value>,
    position: usize,
}

impl StreamReader {
    /// A reader at the first of `items`.
    pub fn new(items: Vec<Value>) -> Self {
        Self { items, position: 0 }
    }

    /// Reads the next item as `T`. After a failure the same item can be read as another type.
    pub fn read<T: FromValue>(&mut self) -> Result<T> {
        let item = self.remaining().first().ok_or(Error::MessageEof)?.to()?;
        self.position += 1;
        Ok(item)
    }

    /// The items that have not been read.
    pub fn remaining(&self) -> &[Value] {
        &self.items[self.position..]
    }

    /// Goes back to the first item.
    pub fn reset(&mut self) {
        self.position = 0;
    }
}
