//! Makes a message from flags and the bytes of its body.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use ferrymq_client::{Body, Destination, Map, Message, Object, Value};
use serde_json::Value as Json;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum BodyType {
    /// A text message, from UTF-8
    Text,
    /// A text message with the content type application/json
    Json,
    /// A text message with the content type application/xml
    Xml,
    /// A bytes message
    Bytes,
    /// A map message, from a JSON object
    Map,
    /// A stream message, from a JSON array
    Stream,
    /// An object message of maps and lists, from any JSON
    Object,
    /// A message without a body
    Empty,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Message")]
pub struct Composer {
    /// The type of body
    #[arg(long, value_name = "TYPE", default_value = "text", ignore_case = true)]
    pub body: BodyType,
    /// A property: a string, or a boolean, byte, short, int, long, float or double
    #[arg(long, short, value_name = "NAME[:TYPE]=VALUE", value_parser = property)]
    property: Vec<(String, Value)>,
    /// JMSType
    #[arg(long, value_name = "TEXT")]
    jms_type: Option<String>,
    /// JMSCorrelationID
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// JMSXGroupID
    #[arg(long, value_name = "ID")]
    group: Option<String>,
    /// The MIME type of the body
    #[arg(long, value_name = "MIME")]
    content_type: Option<String>,
}

impl Composer {
    /// A message with every header and property, and no body yet.
    pub fn template(&self, reply_to: Option<Destination>) -> Result<Message> {
        let mut message = match self.body {
            BodyType::Json => Message::json(""),
            BodyType::Xml => Message::xml(""),
            _ => Message::empty(),
        };
        if let Some(content_type) = &self.content_type {
            message = message.with_content_type(content_type);
        }
        if let Some(group) = &self.group {
            message = message.with_group_id(group);
        }
        message.set_jms_type(self.jms_type.clone());
        message.set_correlation_id(self.correlation_id.as_deref())?;
        message.set_reply_to(reply_to);
        for (name, value) in &self.property {
            message.set_property(name, value.clone())?;
        }
        Ok(message)
    }
}

impl BodyType {
    pub fn read(self, bytes: Vec<u8>) -> Result<Body> {
        let json = || serde_json::from_str::<Json>(text(&bytes)?).context("it is not JSON");
        Ok(match self {
            Self::Empty => Body::Empty,
            Self::Bytes => bytes.into(),
            Self::Text | Self::Xml => text(&bytes)?.into(),
            Self::Json => json().and(text(&bytes))?.into(),
            Self::Object => Object::new(&json()?)?.into(),
            Self::Map => match value(json()?)? {
                Value::Map(map) => map.into(),
                _ => bail!("a map body needs a JSON object"),
            },
            Self::Stream => match value(json()?)? {
                Value::List(items) => items.into(),
                _ => bail!("a stream body needs a JSON array"),
            },
        })
    }
}

fn text(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).context("it is not UTF-8; convert it, or use --body bytes")?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

/// A whole number becomes an `int` where it fits, because Java can read that as a `long` too.
fn value(json: Json) -> Result<Value> {
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => flag.into(),
        Json::String(text) => text.into(),
        Json::Number(number) if number.is_f64() => number.as_f64().into(),
        Json::Number(number) => {
            let long = number.as_i64().with_context(|| format!("{number} does not fit a long"))?;
            i32::try_from(long).map_or(Value::Long(long), Value::Int)
        }
        Json::Array(items) => items.into_iter().map(value).collect::<Result<_>>()?,
        Json::Object(entries) => {
            let entries = entries.into_iter().map(|(name, json)| Ok((name, value(json)?)));
            entries.collect::<Result<Map>>()?.into()
        }
    })
}

fn property(argument: &str) -> Result<(String, Value)> {
    fn parse<T: FromStr + Into<Value>>(text: &str) -> Option<Value> {
        text.parse::<T>().ok().map(Into::into)
    }
    let (name, text) =
        argument.split_once('=').context("expected NAME=VALUE or NAME:TYPE=VALUE")?;
    let (name, type_name) = name.split_once(':').unwrap_or((name, "string"));
    ensure!(!name.is_empty(), "the name is missing");
    let value = match type_name.to_ascii_lowercase().as_str() {
        "string" => Some(text.into()),
        "boolean" | "bool" => parse::<bool>(&text.to_ascii_lowercase()),
        "byte" => parse::<i8>(text),
        "short" => parse::<i16>(text),
        "int" => parse::<i32>(text),
        "long" => parse::<i64>(text),
        "float" => parse::<f32>(text),
        "double" => parse::<f64>(text),
        _ => bail!("the type must be string, boolean, byte, short, int, long, float or double"),
    };
    Ok((name.to_owned(), value.with_context(|| format!("{text:?} is no {type_name}"))?))
}
