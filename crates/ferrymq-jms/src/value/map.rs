//! Named values.

use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::{FromValue, Value};
use crate::{Error, Result, object};

/// Values by name, in the order of insertion. Equality ignores the order.
///
/// ```
/// use ferrymq_jms::Map;
///
/// let order = Map::new().with("item", "tea").with("count", 3_i16);
/// assert_eq!(order.get::<i64>("count")?, 3);
/// assert_eq!(order.get::<Option<String>>("note")?, None);
/// # Ok::<(), ferrymq_jms::Error>(())
/// ```
#[derive(Clone, Default, PartialEq)]
pub struct Map(IndexMap<String, Value>);

impl Map {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// The fields of a struct, or the entries of a map with string keys, in the types that
    /// [`Object::new`](crate::Object::new) gives them.
    pub fn of<T: Serialize + ?Sized>(fields: &T) -> Result<Self> {
        match Value::from_serialized(object::to_amqp(fields)?) {
            Value::Map(map) => Ok(map),
            _ => Err(Error::format("only a struct or a map with string keys makes a map body")),
        }
    }

    /// The map with one more entry.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.insert(name, value);
        self
    }

    /// Sets an entry, and returns the value that it had.
    pub fn insert(&mut self, name: impl Into<String>, value: impl Into<Value>) -> Option<Value> {
        self.0.insert(name.into(), value.into())
    }

    /// Removes an entry, and returns its value.
    pub fn remove(&mut self, name: &str) -> Option<Value> {
        self.0.shift_remove(name)
    }

    /// Reads an entry as `T`, by the JMS conversion table. A missing entry reads as null.
    pub fn get<T: FromValue>(&self, name: &str) -> Result<T> {
        self.value(name).unwrap_or(&Value::Null).to().map_err(|error| error.about("entry", name))
    }

    /// The value of an entry, unconverted.
    pub fn value(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    /// The entries, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// How many entries there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl std::fmt::Debug for Map {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl<K: Into<String>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

impl<K: Into<String>, V: Into<Value>, const N: usize> From<[(K, V); N]> for Map {
    fn from(entries: [(K, V); N]) -> Self {
        entries.into_iter().collect()
    }
}

impl IntoIterator for Map {
    type Item = (String, Value);
    type IntoIter = indexmap::map::IntoIter<String, Value>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
