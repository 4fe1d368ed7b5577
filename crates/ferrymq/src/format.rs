//! How a received message is written out.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use clap::Args;
use ferrymq_client::{Body, DeliveryMode, Map, Object, ReceivedMessage};
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;
use tokio::io::AsyncWriteExt;

use crate::terminal::Inert;

#[derive(Debug, Args)]
pub struct Format {
    /// Write each message as one line of JSON, with its headers and properties
    #[arg(long)]
    json: bool,
    /// Write each body exactly, with no escapes and no line end; not to a terminal
    #[arg(long, conflicts_with = "json")]
    raw: bool,
}

impl Format {
    pub fn validate(&self) -> Result<()> {
        ensure!(
            !(self.raw && io::stdout().is_terminal()),
            "--raw would let a message drive this terminal: redirect the output"
        );
        Ok(())
    }

    /// Appends a message to `out`, or on an error nothing.
    pub fn write(&self, message: &ReceivedMessage, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        self.append(message, out).inspect_err(|_| out.truncate(start))
    }

    fn append(&self, message: &ReceivedMessage, out: &mut Vec<u8>) -> Result<()> {
        let body = message.body()?;
        match &body {
            _ if self.json => write_json(&Record::new(message, &body), out)?,
            Body::Empty | Body::Text(None) => {}
            Body::Text(Some(text)) if self.raw => out.extend_from_slice(text.as_bytes()),
            Body::Text(Some(text)) if text.ends_with('\n') => {
                return Ok(write!(out, "{}", Inert(text))?);
            }
            Body::Text(Some(text)) => write!(out, "{}", Inert(text))?,
            Body::Bytes(bytes) | Body::Object(Object::JavaSerialized(bytes)) => match self.raw {
                true => out.extend_from_slice(bytes),
                false => write!(out, "{}", bytes.escape_ascii())?,
            },
            Body::Map(_) | Body::Stream(_) | Body::Object(_) => write_json(&Content(&body), out)?,
        }
        out.extend((!self.raw).then_some(b'\n'));
        Ok(())
    }
}

/// Moves `text` to standard output. It breaks if the reader has gone, as `head` does.
pub async fn write_out(text: &mut Vec<u8>) -> Result<ControlFlow<()>> {
    let mut out = tokio::io::stdout();
    let written = out.write_all(text).await.and(out.flush().await);
    text.clear();
    match written {
        Ok(()) => Ok(ControlFlow::Continue(())),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ControlFlow::Break(())),
        Err(error) => Err(error).context("cannot write to standard output"),
    }
}

/// A whole message. Times are milliseconds since the Unix epoch, as in JMS.
#[derive(Serialize)]
struct Record<'a> {
    destination: String,
    message_id: Option<Cow<'a, str>>,
    correlation_id: Option<Cow<'a, str>>,
    reply_to: Option<String>,
    jms_type: Option<&'a str>,
    persistent: bool,
    priority: u8,
    timestamp: Option<u128>,
    expiration: Option<u128>,
    delivery_time: Option<u128>,
    redelivered: bool,
    content_type: Option<&'a str>,
    content_encoding: Option<&'a str>,
    properties: Map,
    body_type: &'static str,
    body: Content<'a>,
}

impl<'a> Record<'a> {
    fn new(message: &'a ReceivedMessage, body: &'a Body) -> Self {
        let millis =
            |time: Option<SystemTime>| Some(time?.duration_since(UNIX_EPOCH).ok()?.as_millis());
        Self {
            destination: message.destination().to_string(),
            message_id: message.message_id(),
            correlation_id: message.correlation_id(),
            reply_to: message.reply_to().map(|destination| destination.to_string()),
            jms_type: message.jms_type(),
            persistent: message.delivery_mode() == DeliveryMode::Persistent,
            priority: message.priority().level(),
            timestamp: millis(message.timestamp()),
            expiration: millis(message.expiration()),
            delivery_time: millis(message.delivery_time()),
            redelivered: message.redelivered(),
            content_type: message.content_type(),
            content_encoding: message.content_encoding(),
            properties: message.properties(),
            body_type: body.kind().name(),
            body: Content(body),
        }
    }
}

/// A body without the name of its kind.
struct Content<'a>(&'a Body);

impl Serialize for Content<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Body::Empty => serializer.serialize_unit(),
            Body::Text(text) => text.serialize(serializer),
            Body::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Body::Map(map) => map.serialize(serializer),
            Body::Stream(items) => items.serialize(serializer),
            Body::Object(object) => object.serialize(serializer),
        }
    }
}

fn write_json(value: &impl Serialize, out: &mut Vec<u8>) -> serde_json::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(out, InertJson))
}

/// Writes bytes as Base64, and also escapes the control characters that JSON allows.
struct InertJson;

impl Formatter for InertJson {
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        write!(out, "{}", Inert(text))
    }

    fn write_byte_array<W: Write + ?Sized>(&mut self, out: &mut W, bytes: &[u8]) -> io::Result<()> {
        write!(out, "\"{}\"", Base64Display::new(bytes, &STANDARD))
    }
}
