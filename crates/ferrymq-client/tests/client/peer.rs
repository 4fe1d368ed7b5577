//! A peer that agrees to everything, except where a test's script says otherwise.

use std::time::Instant;

use anyhow::Result;
use bytes::Bytes;
use ferrymq_amqp::types::definitions::Role;
use ferrymq_amqp::types::messaging::{Accepted, DeliveryState, Rejected};
use ferrymq_amqp::types::primitives::{Array, Symbol};
use ferrymq_amqp::types::transaction::Declared;
use ferrymq_amqp::{Config, Delivery, LinkId, Outgoing, Transport, types::definitions};
use ferrymq_client::jms::{SendHeaders, link};
use ferrymq_client::{Connection, Destination, Message};
use tokio::net::TcpListener;

/// Each message that the peer sends has its number as its token.
pub type Engine = ferrymq_amqp::Connection<u32>;
pub type Event = ferrymq_amqp::Event<u32>;

pub const ACCEPTED: DeliveryState = DeliveryState::Accepted(Accepted {});

/// What happens to an event after the script has seen it.
pub enum Then {
    Agree,
    Nothing,
    /// The socket is closed.
    Vanish,
    /// The socket stays open, and nothing more is read or written.
    Freeze,
}

pub trait Script: FnMut(&mut Engine, &Event) -> Then + Send + 'static {}
impl<F: FnMut(&mut Engine, &Event) -> Then + Send + 'static> Script for F {}

/// Serves one connection after another, and returns the URL for them.
pub async fn listen(mut script: impl Script) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("amqp://{}", listener.local_addr()?);
    tokio::spawn(async move {
        let mut frozen = Vec::new();
        while let Ok((stream, _)) = listener.accept().await {
            frozen.extend(serve(Transport::tcp(stream)?, &mut script).await);
        }
        anyhow::Ok(())
    });
    Ok(url)
}

/// Returns the transport if it is to stay open.
async fn serve(mut transport: Transport, script: &mut impl Script) -> Option<Transport> {
    let config = Config { max_frame_size: 64 << 10, ..Config::new("peer") };
    let mut engine = Engine::server(config, Instant::now());
    while !engine.is_finished() {
        while let Some(event) = engine.poll_event() {
            match script(&mut engine, &event) {
                Then::Agree => agree(&mut engine, event),
                Then::Nothing => {}
                Then::Vanish => return None,
                Then::Freeze => return Some(transport),
            }
        }
        transport.exchange(&mut engine).await;
    }
    None
}

pub async fn connect(script: impl Script) -> Result<Connection> {
    connect_with("", script).await
}

/// Connects without failover, so that what the script ends stays ended.
pub async fn connect_with(options: &str, script: impl Script) -> Result<Connection> {
    Ok(ferrymq_client::connect(format!("{}?failover=false&{options}", listen(script).await?))
        .await?)
}

fn agree(engine: &mut Engine, event: Event) {
    match event {
        Event::Authenticate(_) => engine.authenticate(true),
        Event::Opened(_) => engine.open(|open| {
            let offered = link::CONNECTION_CAPABILITIES.map(Symbol::from);
            open.offered_capabilities = Some(Array(offered.into()));
        }),
        Event::AttachRequested(link, request) => {
            let is_producer = request.role == Role::Sender;
            engine.accept(link, *request);
            if is_producer {
                engine.grant(link, 10_000);
            }
        }
        Event::Credit(link) => engine.finish_drain(link),
        Event::Delivery(delivery) if is_declare(&delivery) => {
            let declared = Declared { txn_id: b"transaction".to_vec().into() };
            engine.settle(delivery.receipt, &DeliveryState::Declared(declared));
        }
        Event::Delivery(delivery) => engine.settle(delivery.receipt, &ACCEPTED),
        _ => {}
    }
}

fn is_declare(delivery: &Delivery) -> bool {
    delivery.payload.starts_with(b"\x00\x53\x77\x00\x53\x31")
}

pub fn is_discharge(delivery: &Delivery) -> bool {
    delivery.payload.starts_with(b"\x00\x53\x77\x00\x53\x32")
}

pub fn is_message(delivery: &Delivery) -> bool {
    !is_declare(delivery) && !is_discharge(delivery)
}

pub fn rejected(condition: impl Into<definitions::ErrorCondition>) -> DeliveryState {
    DeliveryState::Rejected(Rejected { error: Some(ferrymq_amqp::error(condition, "scripted")) })
}

/// Answers an open as a broker does that will not have the client.
pub fn refuse_connection(engine: &mut Engine, error: definitions::Error) -> Then {
    engine.open(|open| {
        let properties = open.properties.get_or_insert_default();
        properties.insert(link::CONNECTION_ESTABLISHMENT_FAILED.into(), true.into());
    });
    engine.close(Some(error));
    Then::Nothing
}

pub fn queue() -> Destination {
    Destination::queue("scripted")
}

pub fn encode(text: &str, headers: &SendHeaders<'_>) -> Bytes {
    let mut payload = Vec::new();
    Message::text(text).encode(headers, &mut payload).expect("text can be encoded");
    payload.into()
}

pub fn deliver(engine: &mut Engine, link: LinkId, number: u32, payload: &Bytes) {
    engine.send(link, Outgoing { head: &[], tail: payload, state: None, token: Some(number) });
}

/// A script for a queue that holds `payloads`. `observe` sees each event first.
pub fn serving(
    payloads: Vec<Bytes>,
    mut observe: impl FnMut(&Event) + Send + 'static,
) -> impl Script {
    let mut waiting = (0..).zip(payloads);
    move |engine: &mut Engine, event: &Event| {
        observe(event);
        if let Event::Credit(link) = event {
            while engine.can_send(*link)
                && let Some((number, payload)) = waiting.next()
            {
                deliver(engine, *link, number, &payload);
            }
        }
        Then::Agree
    }
}

/// Text messages that hold their numbers.
pub fn numbered(count: u32) -> Vec<Bytes> {
    (0..count).map(|number| encode(&number.to_string(), &SendHeaders::new(&queue()))).collect()
}
