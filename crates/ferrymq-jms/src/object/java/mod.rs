//! Java's object serialization as plain data. No class is loaded and no code is run.
//!
//! The grammar is that of the Java Object Serialization Specification, chapter 6.

mod classes;
mod graph;
mod read;
mod write;

use std::fmt::Display;

pub use write::write;

use crate::{AmqpValue, Error, Result};

/// The magic number and the version.
const HEADER: [u8; 4] = [0xac, 0xed, 0x00, 0x05];
const FIRST_HANDLE: u32 = 0x7e_0000;

/// The most values in an object. A shared one counts each time that it is referred to.
const MAX_VALUES: usize = 1_000_000;

mod tag {
    pub const NULL: u8 = 0x70;
    pub const REFERENCE: u8 = 0x71;
    pub const CLASS_DESCRIPTION: u8 = 0x72;
    pub const OBJECT: u8 = 0x73;
    pub const STRING: u8 = 0x74;
    pub const ARRAY: u8 = 0x75;
    pub const CLASS: u8 = 0x76;
    pub const BLOCK: u8 = 0x77;
    pub const END: u8 = 0x78;
    pub const LONG_BLOCK: u8 = 0x7a;
    pub const LONG_STRING: u8 = 0x7c;
    pub const PROXY_DESCRIPTION: u8 = 0x7d;
    pub const ENUM: u8 = 0x7e;
}

mod flag {
    pub const WRITE_METHOD: u8 = 0x01;
    pub const SERIALIZABLE: u8 = 0x02;
    pub const EXTERNALIZABLE: u8 = 0x04;
}

/// The data of the one object in an untrusted `stream`.
pub fn read(stream: &[u8]) -> Result<AmqpValue> {
    let (nodes, root) = read::parse(stream)?;
    graph::unfold(&nodes, &root, stream.len())
}

#[cold]
fn unreadable(reason: impl Display) -> Error {
    Error::format(format_args!("cannot read the Java-serialized object: {reason}"))
}

fn too_many() -> Error {
    unreadable(format_args!("it has more than {MAX_VALUES} values"))
}
