//! The codec against the specification, against `serde_amqp`, and against hostile bytes.

mod frames;
mod generate;
mod limits;
mod sections;
mod values;

use ferrymq_codec::Encode;

fn encoded(value: impl Encode) -> Vec<u8> {
    let mut out = Vec::new();
    value.encode(&mut out);
    out
}
