//! A TCP relay for one connection, which a test can watch, and cut as a broken network would.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use anyhow::Result;
use parking_lot::Mutex;

use crate::brokers::Broker;

/// The bytes with which a client begins an AMQP disposition.
pub const DISPOSITION: &[u8] = b"\x00\x53\x15";
/// The bytes with which a client begins a commit or a rollback.
pub const DISCHARGE: &[u8] = b"\x00\x53\x32";

/// Relays the first connection made to it, and refuses all others. Dropping it cuts that one.
#[derive(Debug)]
pub struct Proxy {
    broker: Broker,
    upstream: TcpStream,
    tap: Arc<Mutex<Tap>>,
}

#[derive(Debug, Default)]
struct Tap {
    sent: Vec<u8>,
    cut_after: Option<&'static [u8]>,
}

impl Tap {
    fn count(&self, pattern: &[u8]) -> usize {
        self.sent.windows(pattern.len()).filter(|window| *window == pattern).count()
    }
}

impl Proxy {
    /// Starts a relay to `broker` on a free loopback port.
    pub fn to(broker: &Broker) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let upstream = TcpStream::connect(broker.address())?;
        let broker = broker.via(listener.local_addr()?)?;
        let tap = Arc::new(Mutex::new(Tap::default()));
        let (server, shared_tap) = (upstream.try_clone()?, tap.clone());
        thread::spawn(move || {
            let (client, _) = listener.accept()?;
            drop(listener);
            relay(&client, &server, &shared_tap)
        });
        Ok(Self { broker, upstream, tap })
    }

    /// The broker as seen through the relay.
    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    /// How often the client has sent `pattern`.
    pub fn count(&self, pattern: &[u8]) -> usize {
        self.tap.lock().count(pattern)
    }

    /// Lets the broker have the client's first `pattern`, and cuts the client off from the answer.
    pub fn cut_after(&self, pattern: &'static [u8]) {
        self.tap.lock().cut_after = Some(pattern);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // An error means that the connection has already ended.
        let _ = self.upstream.shutdown(Shutdown::Both);
    }
}

fn relay(mut client: &TcpStream, mut server: &TcpStream, tap: &Mutex<Tap>) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    thread::scope(|scope| {
        scope
            .spawn(move || io::copy(&mut server, &mut client).and(client.shutdown(Shutdown::Both)));
        let mut buffer = [0; 16 * 1024];
        while let Ok(length @ 1..) = client.read(&mut buffer) {
            let mut tap = tap.lock();
            tap.sent.extend(&buffer[..length]);
            if tap.cut_after.is_some_and(|pattern| tap.count(pattern) > 0) {
                client.shutdown(Shutdown::Both)?;
                return server.write_all(&buffer[..length]);
            }
            server.write_all(&buffer[..length])?;
        }
        server.shutdown(Shutdown::Both)
    })
}
