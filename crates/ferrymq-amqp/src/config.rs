//! The limits and time-outs of one connection.

use std::time::Duration;

use crate::Mechanism;

/// What a [`Connection`](crate::Connection) announces and enforces.
#[derive(Debug, Clone)]
pub struct Config {
    /// The name of this end.
    pub container_id: String,
    /// The SASL mechanisms that a server offers.
    pub mechanisms: Vec<Mechanism>,
    /// The largest frame that the peer may send; never less than 512.
    pub max_frame_size: u32,
    /// The largest message that the peer may send. Half-received ones may total twice this.
    pub max_message_size: usize,
    /// The highest channel number, and so one less than the most sessions.
    pub channel_max: u16,
    /// The most links, over all sessions.
    pub max_links: u32,
    /// The transfer frames that the peer may send before the window is renewed.
    pub incoming_window: u32,
    /// How long the peer may be silent. Half of it is announced (AMQP 1.0, 2.4.5). Zero is none.
    pub idle_timeout: Option<Duration>,
    /// How long the protocol headers and SASL may take.
    pub handshake_timeout: Duration,
    /// How long after them the peer's open may come. Qpid JMS holds it back until first use.
    pub open_timeout: Duration,
    /// How long the peer may take to answer a close.
    pub close_timeout: Duration,
}

impl Config {
    /// The defaults: 1 MiB frames, 128 MiB messages, 4,096 sessions, 65,536 links, 60 s of silence.
    pub fn new(container_id: impl Into<String>) -> Self {
        Self {
            container_id: container_id.into(),
            mechanisms: vec![Mechanism::Plain, Mechanism::Anonymous],
            max_frame_size: 1 << 20,
            max_message_size: 128 << 20,
            channel_max: 4095,
            max_links: 1 << 16,
            // Frames are handled as they come, so link credit alone sets the pace.
            incoming_window: i32::MAX as u32,
            idle_timeout: Some(Duration::from_secs(60)),
            handshake_timeout: Duration::from_secs(30),
            open_timeout: Duration::from_secs(3600),
            close_timeout: Duration::from_secs(10),
        }
    }
}
