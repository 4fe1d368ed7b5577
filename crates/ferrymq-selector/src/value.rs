//! What a selector sees of a message.

/// The headers and properties of a message, by name.
pub trait Lookup {
    /// The value of a header or property, or [`Value::Null`] if there is none. Names are case-sensitive.
    fn get(&self, name: &str) -> Value<'_>;
}

/// The value of a header or property.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Absent, or set to null.
    Null,
    /// A `boolean`.
    Bool(bool),
    /// A `byte`, `short` or `int`.
    Int(i32),
    /// A `long`.
    Long(i64),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
    /// A `String`.
    Text(&'a str),
    /// Present, but of no selector type: it is not NULL, and every comparison with it is FALSE.
    Other,
}
