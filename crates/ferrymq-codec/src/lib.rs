//! The part of the AMQP 1.0 encoding that must be fast or must face untrusted bytes.
//!
//! - [`Encoded`] reads a value in place, and [`Writer`] writes one; neither allocates.
//! - [`Sections`] finds the sections of a message without decoding them.
//! - [`frame`] reads and writes frames: transfer, flow and disposition directly, and all others
//!   through `serde_amqp` once [`Encoded::check`] has bounded them.
//!
//! Every other AMQP type is fe2o3-amqp's, re-exported as [`types`].
//!
//! ```
//! use ferrymq_codec::{Encoded, Writer};
//!
//! let mut bytes = Vec::new();
//! Writer::new(&mut bytes).list(|list| {
//!     list.put("sensor-7").put(21.5_f64);
//! });
//!
//! let mut items = Encoded::whole(&bytes)?.list()?;
//! assert_eq!(items.field::<&str>()?, Some("sensor-7"));
//! assert_eq!(items.field::<f64>()?, Some(21.5));
//! # Ok::<(), ferrymq_codec::DecodeError>(())
//! ```

mod check;
mod code;
mod encoded;
mod error;
pub mod frame;
mod message;
mod owned;
mod scalar;
mod writer;

pub use check::{MAX_DEPTH, MAX_EMPTY_ELEMENTS};
pub use encoded::{DescriptorRef, Encoded, Entries, Items};
pub use error::DecodeError;
pub use fe2o3_amqp::types;
pub use message::{Body, PropertiesRef, Section, SectionKind, Sections};
pub use scalar::{Decode, ValueRef};
pub use writer::{Encode, Joined, Writer};
