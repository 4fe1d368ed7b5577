//! The content types that decide the kind of a body.

use std::borrow::Cow;

use encoding_rs::Encoding;

pub const OCTET_STREAM: &str = "application/octet-stream";
pub const JAVA_SERIALIZED: &str = "application/x-java-serialized-object";
pub const JSON: &str = "application/json";
pub const XML: &str = "application/xml";

/// The character set of a textual content type.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Charset {
    Utf8,
    /// ISO 8859-1, which the web's encodings replace with windows-1252 and Java does not.
    Latin1,
    Other(&'static Encoding),
}

impl Charset {
    /// `None` if `content_type` is not textual, or names an unknown character set.
    pub fn of(content_type: &str) -> Option<Self> {
        let mut parts = content_type.split(';');
        let (family, format) = parts.next()?.trim().split_once('/')?;
        let suffix = format.rsplit_once('+').map_or("", |(_, suffix)| suffix);
        let textual = is_any(family, &["text"])
            || is_any(family, &["application"])
                && (is_any(format, &["xml", "xml-dtd", "json", "javascript", "ecmascript"])
                    || is_any(suffix, &["xml", "json"]));
        if !textual || format.is_empty() {
            return None;
        }
        parts
            .filter_map(|parameter| parameter.split_once('='))
            .find(|(name, _)| is_any(name.trim(), &["charset"]))
            .map_or(Some(Self::Utf8), |(_, label)| Self::named(label.trim().trim_matches('"')))
    }

    fn named(label: &str) -> Option<Self> {
        if is_any(label, &["iso-8859-1", "iso_8859-1", "iso8859-1", "latin1", "l1"]) {
            return Some(Self::Latin1);
        }
        // Without a byte order mark this is big-endian (RFC 2781, 4.3), except on the web.
        let label = if is_any(label, &["utf-16"]) { "utf-16be" } else { label };
        let encoding = Encoding::for_label_no_replacement(label.as_bytes())?;
        Some(if encoding == encoding_rs::UTF_8 { Self::Utf8 } else { Self::Other(encoding) })
    }

    /// `None` if `bytes` are not valid in this character set.
    pub fn decode(self, bytes: &[u8]) -> Option<Cow<'_, str>> {
        match self {
            Self::Utf8 => str::from_utf8(bytes).ok().map(Cow::Borrowed),
            Self::Latin1 => Some(encoding_rs::mem::decode_latin1(bytes)),
            Self::Other(encoding) => {
                let (text, _, malformed) = encoding.decode(bytes);
                (!malformed).then_some(text)
            }
        }
    }
}

fn is_any(text: &str, candidates: &[&str]) -> bool {
    candidates.iter().any(|candidate| text.eq_ignore_ascii_case(candidate))
}
