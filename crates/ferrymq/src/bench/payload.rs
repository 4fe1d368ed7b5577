//! The messages of a run: each body is a stamp, and then filler that follows from the stamp.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use ferrymq_codec::types::messaging::Header;
use ferrymq_codec::types::primitives::SymbolRef;
use ferrymq_codec::{Encode, SectionKind, Sections, Writer};

use super::Options;

pub const STAMP_SIZE: usize = 16;
/// The subject of every message, which tells the remains of an earlier run from a user's message.
const SUBJECT: &str = "ferrymq-bench";
const DELAY_ANNOTATION: SymbolRef<'_> = SymbolRef("x-opt-delivery-delay");
const SHARD_PROPERTY: &str = "shard";
/// Neighbouring messages have different filler, so that a broker cannot mix up bodies unnoticed.
const FILLERS: usize = 64;
const SEQUENCE_BITS: u32 = 48;

/// Identifies a message, and says when it was sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub producer: u16,
    pub sequence: u64,
    /// Nanoseconds since the Unix epoch.
    pub sent_at: u64,
}

impl Stamp {
    /// A hash of the identity. Two sets of messages are equal if the sums of these are.
    pub fn fingerprint(self) -> u64 {
        let mixed = scramble(self.identity());
        scramble(mixed ^ (mixed >> 32))
    }

    fn identity(self) -> u64 {
        u64::from(self.producer) << SEQUENCE_BITS | self.sequence
    }

    fn to_bytes(self) -> [u8; STAMP_SIZE] {
        (u128::from(self.identity()) << 64 | u128::from(self.sent_at)).to_be_bytes()
    }

    fn from_bytes(bytes: [u8; STAMP_SIZE]) -> Self {
        let whole = u128::from_be_bytes(bytes);
        let identity = (whole >> 64) as u64;
        Self {
            producer: (identity >> SEQUENCE_BITS) as u16,
            sequence: identity & ((1 << SEQUENCE_BITS) - 1),
            sent_at: whole as u64,
        }
    }
}

/// Multiplies by 2^64 over the golden ratio, which spreads neighbouring numbers far apart.
fn scramble(number: u64) -> u64 {
    number.wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// The selector that picks the messages whose sequence number leaves this remainder.
pub fn selector(shard: u16) -> String {
    format!("{SHARD_PROPERTY} = {shard}")
}

/// Writes and checks the messages of one run.
#[derive(Debug)]
pub struct Payloads {
    /// The sections before the bare message.
    header: Vec<u8>,
    /// For each shard, the bare message up to the stamp.
    heads: Vec<Vec<u8>>,
    fillers: [Bytes; FILLERS],
}

impl Payloads {
    pub fn new(options: &Options) -> Self {
        let length = options.size - STAMP_SIZE;
        let noise: Bytes = (0..(length + FILLERS) as u64)
            .map(|index| (scramble(scramble(index) >> 32) >> 56) as u8)
            .collect();
        let fillers = std::array::from_fn(|offset| noise.slice(offset..offset + length));

        let mut data = Vec::new();
        Writer::new(&mut data).described(SectionKind::Data.descriptor(), |body| {
            body.put(vec![0_u8; options.size].as_slice());
        });
        let data_head = &data[..data.len() - options.size];
        let heads = (0..options.shards())
            .map(|shard| [&properties(options, shard as i32), data_head].concat())
            .collect();
        let mut header = Vec::new();
        Header { durable: options.persistent, ..Header::default() }.encode(&mut header);
        if let Some(delay) = options.delay {
            let millis = i64::try_from(delay.as_millis()).unwrap_or(i64::MAX);
            let descriptor = SectionKind::MessageAnnotations.descriptor();
            Writer::new(&mut header).described(descriptor, |annotations| {
                annotations.map(|entries| {
                    entries.put(DELAY_ANNOTATION).put(millis);
                });
            });
        }
        Self { header, heads, fillers }
    }

    /// Puts the start of a message in `head`, and returns the rest.
    pub fn write(&self, stamp: Stamp, head: &mut Vec<u8>) -> &Bytes {
        head.clone_from(&self.header);
        head.extend_from_slice(self.head(stamp));
        head.extend_from_slice(&stamp.to_bytes());
        self.filler(stamp)
    }

    /// The stamp of an intact message, or `None` for one that was sent before `start`.
    pub fn read(&self, message: &[u8], start: u64) -> Result<Option<Stamp>> {
        match self.read_unchanged(message) {
            Some(stamp) if stamp.sent_at >= start => Ok(Some(stamp)),
            _ => self.read_sections(message, start),
        }
    }

    /// Most brokers pass the bare message on as it is, and then comparing its bytes is enough.
    fn read_unchanged(&self, message: &[u8]) -> Option<Stamp> {
        let (rest, filler) = message.split_at(message.len().checked_sub(self.fillers[0].len())?);
        let (rest, stamp) = rest.split_last_chunk()?;
        let stamp = Stamp::from_bytes(*stamp);
        (filler == self.filler(stamp) && rest.ends_with(self.head(stamp))).then_some(stamp)
    }

    fn read_sections(&self, message: &[u8], start: u64) -> Result<Option<Stamp>> {
        let sections = Sections::parse(message).context("a message arrived malformed")?;
        let body = sections.body().next().and_then(|body| body.value.get::<&[u8]>().ok()?);
        let parts = body.and_then(<[u8]>::split_first_chunk);
        let parts = parts.map(|(stamp, filler)| (Stamp::from_bytes(*stamp), filler));
        ensure!(
            sections.properties()?.subject()? == Some(SUBJECT),
            "the destination holds a message that `ferrymq bench` did not send; it was left there"
        );
        let (stamp, filler) = parts.context("a message arrived without its body")?;
        if stamp.sent_at < start {
            return Ok(None);
        }
        let Stamp { sequence, producer, .. } = stamp;
        ensure!(
            filler == self.filler(stamp),
            "message {sequence} of producer {producer} arrived with a changed body"
        );
        Ok(Some(stamp))
    }

    fn head(&self, stamp: Stamp) -> &[u8] {
        &self.heads[(stamp.sequence % self.heads.len() as u64) as usize]
    }

    fn filler(&self, stamp: Stamp) -> &Bytes {
        &self.fillers[(stamp.sequence as usize + usize::from(stamp.producer)) % FILLERS]
    }
}

fn properties(options: &Options, shard: i32) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut sections = Writer::new(&mut bytes);
    sections.composite(SectionKind::Properties.descriptor(), |fields| {
        fields.put(()).put(()).put(()).put(SUBJECT);
    });
    if options.selectors {
        sections.described(SectionKind::ApplicationProperties.descriptor(), |properties| {
            properties.map(|entries| {
                entries.put(SHARD_PROPERTY).put(shard);
            });
        });
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    const STAMP: Stamp = Stamp { producer: 3, sequence: 1 << 40, sent_at: 1000 };

    fn payloads_and_message(arguments: &str) -> (Payloads, Vec<u8>) {
        let payloads = Payloads::new(&Options::parse(arguments));
        let mut message = Vec::new();
        let tail = payloads.write(STAMP, &mut message);
        message.extend_from_slice(tail);
        (payloads, message)
    }

    #[test]
    fn a_message_reads_back_at_any_size() {
        for size in ["16", "255", "256", "1MiB"] {
            let (payloads, message) = payloads_and_message(&format!("--size {size} --selectors"));
            assert_eq!(payloads.read_unchanged(&message), Some(STAMP));
            assert_eq!(payloads.read_sections(&message, 1000).unwrap(), Some(STAMP));
        }
    }

    #[test]
    fn a_message_of_an_earlier_run_is_told_apart() {
        let (_, message) = payloads_and_message("--size 500");
        assert_eq!(payloads_and_message("").0.read(&message, 1001).unwrap(), None);
    }

    #[test]
    fn a_changed_byte_is_noticed() {
        let (payloads, mut message) = payloads_and_message("");
        *message.last_mut().unwrap() ^= 1;
        assert!(payloads.read(&message, 0).unwrap_err().to_string().contains("changed body"));
    }
}
