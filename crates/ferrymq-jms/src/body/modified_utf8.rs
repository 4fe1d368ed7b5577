//! Java's modified UTF-8: each UTF-16 unit on its own, and zero as two bytes.

pub fn encode(text: &str, out: &mut Vec<u8>) {
    let tail = |bits: u16| 0x80 | (bits & 0x3f) as u8;
    for unit in text.encode_utf16() {
        match unit {
            0x01..=0x7f => out.push(unit as u8),
            0 | 0x80..=0x7ff => out.extend([0xc0 | (unit >> 6) as u8, tail(unit)]),
            _ => out.extend([0xe0 | (unit >> 12) as u8, tail(unit >> 6), tail(unit)]),
        }
    }
}

/// `None` if the bytes are malformed, or hold half of a surrogate pair.
pub fn decode(mut bytes: &[u8]) -> Option<String> {
    let tail = |byte: u8| u16::from(byte & 0x3f);
    let mut units = Vec::with_capacity(bytes.len());
    loop {
        let (unit, size) = match *bytes {
            [] => return String::from_utf16(&units).ok(),
            [a @ ..=0x7f, ..] => (a.into(), 1),
            [a @ 0xc0..=0xdf, b @ 0x80..=0xbf, ..] => (u16::from(a & 0x1f) << 6 | tail(b), 2),
            [a @ 0xe0..=0xef, b @ 0x80..=0xbf, c @ 0x80..=0xbf, ..] => {
                (u16::from(a & 0x0f) << 12 | tail(b) << 6 | tail(c), 3)
            }
            _ => return None,
        };
        units.push(unit);
        bytes = &bytes[size..];
    }
}
