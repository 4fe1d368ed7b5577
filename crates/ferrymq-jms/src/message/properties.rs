//! The properties of a message to send, sorted by where they go on the wire.

use std::num::NonZeroI32;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ferrymq_codec::{DecodeError, Encode, Encoded};
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::property::{
    AMQP_TTL, DELIVERY_COUNT, GROUP_ID, GROUP_SEQUENCE, REPLY_TO_GROUP_ID, USER_ID,
};
use crate::{Error, Map, Result, Value};

/// The properties that are fields of an AMQP section.
const FIELDS: [&str; 4] = [GROUP_ID, GROUP_SEQUENCE, REPLY_TO_GROUP_ID, AMQP_TTL];

const SELECTOR_WORDS: [&str; 11] =
    ["NULL", "TRUE", "FALSE", "NOT", "AND", "OR", "BETWEEN", "LIKE", "IN", "IS", "ESCAPE"];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Properties {
    /// The application-properties section.
    pub plain: Map,
    /// Boxed, since few messages have any.
    pub nested: Option<Box<Nested>>,
    pub group_id: Option<String>,
    pub group_sequence: Option<NonZeroI32>,
    pub reply_to_group_id: Option<String>,
    pub amqp_ttl: Option<u32>,
}

/// Lists and maps, which application-properties must not hold (AMQP 1.0, 3.2.5).
#[derive(Debug, Clone)]
pub struct Nested {
    values: Map,
    /// The encoded `values` in Base64. A string is the one type that survives brokers which turn
    /// annotations into properties of their own.
    pub annotation: String,
}

impl Nested {
    fn new(values: Map) -> Option<Box<Self>> {
        (!values.is_empty()).then(|| {
            let mut encoded = Vec::new();
            values.encode(&mut encoded);
            Box::new(Self { values, annotation: BASE64_STANDARD.encode(encoded) })
        })
    }
}

impl PartialEq for Nested {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values
    }
}

/// Reads what [`Nested::annotation`] holds.
pub fn decode_nested(annotation: &str) -> Result<Map, DecodeError> {
    let encoded = BASE64_STANDARD
        .decode(annotation)
        .map_err(|_| DecodeError::Malformed("x-opt-ferrymq-properties is not Base64"))?;
    Map::decode(Encoded::whole(&encoded)?)
}

impl Properties {
    /// The properties of a received message, whose names and types may be beyond JMS.
    pub fn forwarded(received: Map) -> Self {
        let (mut properties, mut nested) = (Self::default(), Map::new());
        for (name, value) in received {
            let is_field = properties.set_field(&name, &value).is_some();
            if !is_field && !matches!(name.as_str(), USER_ID | DELIVERY_COUNT) {
                let map = if value.is_nested() { &mut nested } else { &mut properties.plain };
                map.insert(name, value);
            }
        }
        Self { nested: Nested::new(nested), ..properties }
    }

    pub fn value(&self, name: &str) -> Option<Value> {
        match name {
            GROUP_ID => self.group_id.as_ref().map(Value::from),
            GROUP_SEQUENCE => self.group_sequence.map(|sequence| sequence.get().into()),
            REPLY_TO_GROUP_ID => self.reply_to_group_id.as_ref().map(Value::from),
            AMQP_TTL => self.amqp_ttl.map(Value::from),
            _ => {
                self.plain.value(name).or_else(|| self.nested.as_ref()?.values.value(name)).cloned()
            }
        }
    }

    pub fn to_map(&self) -> Map {
        let nested = self.nested.iter().flat_map(|nested| nested.values.iter());
        let stored = self.plain.iter().chain(nested).map(|(name, value)| (name, value.clone()));
        stored
            .chain(FIELDS.into_iter().filter_map(|name| Some((name, self.value(name)?))))
            .collect()
    }

    pub fn set(&mut self, name: &str, value: Value) -> Result<()> {
        check_name(name)?;
        if let Some(result) = self.set_field(name, &value) {
            return result;
        }
        match value {
            Value::Char(_) | Value::Bytes(_) | Value::Other(_) => {
                let found = value.type_name();
                return Err(Error::format(format_args!("JMS has no {found} properties")));
            }
            Value::List(_) | Value::Map(_) => {
                value.check(1)?;
                self.plain.remove(name);
                let values = self.nested.take().map(|nested| nested.values).unwrap_or_default();
                self.nested = Nested::new(values.with(name, value));
            }
            _ => {
                self.remove_nested(name);
                self.plain.insert(name, value);
            }
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Option<Value> {
        if FIELDS.contains(&name) {
            let previous = self.value(name);
            self.set_field(name, &Value::Null);
            return previous;
        }
        self.plain.remove(name).or_else(|| self.remove_nested(name))
    }

    fn remove_nested(&mut self, name: &str) -> Option<Value> {
        let previous = self.nested.as_mut()?.values.remove(name)?;
        self.nested = Nested::new(self.nested.take()?.values);
        Some(previous)
    }

    /// `None` if `name` is not one of [`FIELDS`].
    fn set_field(&mut self, name: &str, value: &Value) -> Option<Result<()>> {
        Some(match name {
            GROUP_ID => value.to().map(|group| self.group_id = group),
            GROUP_SEQUENCE => value
                .to::<Option<i32>>()
                .map(|sequence| self.group_sequence = sequence.and_then(NonZeroI32::new)),
            REPLY_TO_GROUP_ID => value.to().map(|group| self.reply_to_group_id = group),
            AMQP_TTL => value.to::<Option<i64>>().and_then(|ttl| {
                let ttl = ttl.map(u32::try_from).transpose();
                self.amqp_ttl = ttl.map_err(|_| Error::format("expected 0 to 4294967295"))?;
                Ok(())
            }),
            _ => return None,
        })
    }
}

/// Whether `name` is made of Java's identifier characters, less the control characters.
fn is_identifier(name: &str) -> bool {
    use GeneralCategory as Is;
    name.char_indices().all(|(at, c)| {
        c.is_ascii_alphabetic()
            || match c.general_category() {
                Is::DecimalNumber | Is::NonspacingMark | Is::SpacingMark | Is::Format => at > 0,
                Is::LetterNumber | Is::CurrencySymbol | Is::ConnectorPunctuation => true,
                _ => c.general_category_group() == GeneralCategoryGroup::Letter,
            }
    })
}

fn check_name(name: &str) -> Result<()> {
    let reason = if name.is_empty() {
        "it is empty"
    } else if !is_identifier(name) {
        "it is not a Java identifier"
    } else if SELECTOR_WORDS.iter().any(|word| word.eq_ignore_ascii_case(name)) {
        "it is a word of the selector language"
    } else if matches!(name, USER_ID | DELIVERY_COUNT) {
        "the provider sets it"
    } else {
        return Ok(());
    };
    Err(Error::InvalidName { what: "property name", name: name.to_owned(), reason })
}
