//! What a client tells a ferrymq broker so that it can pick up after a lost connection.

/// Open property: a random uuid that a client keeps when it reconnects. A connection with the
/// same container id and the same value gives way to the new one.
pub const CONNECTION_ID: &str = "ferrymq:connection-id";

/// Attach property of a sending link: a random uuid that it keeps when it attaches again. Each
/// delivery tag is then a sequence number of eight bytes, big-endian, which a resend repeats.
pub const PRODUCER_ID: &str = "ferrymq:producer-id";
