//! Letting a client in, and answering its open.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use ferrymq_amqp::types::definitions::{AmqpError, Error, Fields};
use ferrymq_amqp::types::performatives::Open;
use ferrymq_amqp::types::primitives::{Array, Symbol, Value};
use ferrymq_amqp::{Config, Credentials, Mechanism, resumption};
use ferrymq_jms::link;
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;

use super::Peer;
use crate::Settings;
use crate::hub::Hub;
use crate::registry::OnClash;

/// Short, since a shutdown waits this long for a client that does not answer.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// The value of [`link::SOLE_CONNECTION_POLICY`] that makes the old connection give way.
const CLOSE_EXISTING: Value = Value::Uint(1);
/// The [`link::PRODUCT`] of Qpid JMS.
const QPID_JMS: &str = "QpidJMS";

pub(super) fn engine_config(hub: &Hub) -> Config {
    let settings = &hub.settings;
    let mut config = Config::new(&hub.container_id);
    config
        .mechanisms
        .retain(|mechanism| *mechanism != Mechanism::Anonymous || admits_anyone(settings));
    config.max_message_size = settings.max_message_size.0 as usize;
    config.idle_timeout = Some(settings.idle_timeout);
    config.close_timeout = CLOSE_TIMEOUT;
    config
}

fn admits_anyone(settings: &Settings) -> bool {
    settings.user.is_none() || settings.allow_anonymous
}

fn property<'a>(open: &'a Open, name: &str) -> Option<&'a Value> {
    open.properties.as_ref()?.get(&Symbol::from(name))
}

pub(super) fn uuid_in(properties: Option<&Fields>, name: &str) -> Option<[u8; 16]> {
    match properties?.get(name)? {
        Value::Uuid(id) => Some(*id.as_inner()),
        _ => None,
    }
}

fn on_clash(open: &Open) -> OnClash {
    if !link::has_capability(&open.desired_capabilities, link::SOLE_CONNECTION) {
        OnClash::Share
    } else if property(open, link::SOLE_CONNECTION_POLICY) == Some(&CLOSE_EXISTING) {
        OnClash::CloseOld
    } else {
        OnClash::RefuseNew
    }
}

impl Peer {
    pub(super) fn handle_login(&mut self, credentials: &Credentials) {
        let settings = &self.hub.settings;
        let granted = match (credentials, &settings.user, &settings.password) {
            (Credentials::Plain { user, password }, Some(known), Some(secret)) => {
                let (given, secret) = (password.expose_secret(), secret.expose_secret());
                (user.as_bytes().ct_eq(known.as_bytes())
                    & given.as_bytes().ct_eq(secret.as_bytes()))
                .into()
            }
            _ => admits_anyone(settings),
        };
        self.amqp.authenticate(granted);
    }

    pub(super) fn handle_open(&mut self, open: &Open) {
        let client_id = Arc::from(open.container_id.as_str());
        let on_clash = on_clash(open);
        let lineage = uuid_in(open.properties.as_ref(), resumption::CONNECTION_ID);
        let claim = self.hub.client_ids.lock().claim(&client_id, self.id, on_clash, lineage);
        self.is_qpid_jms = property(open, link::PRODUCT) == Some(&QPID_JMS.into());

        let mut properties = Fields::new();
        properties.insert(link::PRODUCT.into(), "ferrymq".into());
        properties.insert(link::VERSION.into(), env!("CARGO_PKG_VERSION").into());
        if on_clash == OnClash::CloseOld {
            properties.insert(link::SOLE_CONNECTION_POLICY.into(), CLOSE_EXISTING);
        }
        if claim.is_none() {
            properties.insert(link::CONNECTION_ESTABLISHMENT_FAILED.into(), true.into());
        }
        self.amqp.open(|open| {
            open.offered_capabilities =
                Some(Array(link::CONNECTION_CAPABILITIES.map(Symbol::from).into()));
            open.properties = Some(properties);
        });

        if let Some(claim) = claim {
            tracing::debug!(?client_id, "connection opened");
            self.client_id = Some(client_id);
            self.is_paused = claim.predecessors.is_some();
            self.claim = claim;
        } else {
            let mut info = Fields::new();
            info.insert(link::INVALID_FIELD.into(), Value::Symbol(link::CONTAINER_ID.into()));
            let problem = format!("the client id {client_id:?} is in use");
            self.amqp.close(Some(Error::new(AmqpError::InvalidField, problem, info)));
        }
    }

    /// Closes the connection if a newer one has taken its client id.
    #[inline]
    pub(super) fn poll_eviction(&mut self, context: &mut Context<'_>) {
        let Some(notice) = &mut self.claim.eviction else { return };
        let Poll::Ready(eviction) = Pin::new(notice).poll(context) else { return };
        (self.claim.eviction, self.eviction) = (None, eviction.ok());
        if self.eviction.is_some() {
            let mut info = Fields::new();
            info.insert(link::SOLE_CONNECTION_ENFORCED.into(), true.into());
            let problem = "a new connection has taken over the client id".to_owned();
            self.amqp.close(Some(Error::new(AmqpError::ResourceLocked, problem, info)));
        }
    }

    /// Whether a connection that gave way to this one may still hold a subscription or a message.
    #[inline]
    pub(super) fn awaits_predecessors(&mut self, context: &mut Context<'_>) -> bool {
        self.claim.predecessors.take_if(|others| others.poll_recv(context).is_ready());
        self.claim.predecessors.is_some()
    }
}
