//! Letting a client in, and answering its open.

use std::sync::Arc;
use std::time::Duration;

use ferrymq_amqp::types::definitions::{AmqpError, Error, Fields};
use ferrymq_amqp::types::performatives::Open;
use ferrymq_amqp::types::primitives::{Array, Symbol, Value};
use ferrymq_amqp::{Config, Credentials, Mechanism};
use ferrymq_jms::link;
use secrecy::ExposeSecret;
use subtle::ConstantTimeEq;

use super::Peer;
use crate::Settings;
use crate::hub::Hub;

/// Short, since a shutdown waits this long for a client that does not answer.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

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
        let is_sole = link::has_capability(&open.desired_capabilities, link::SOLE_CONNECTION);
        let is_free = self.hub.client_ids.lock().claim(&client_id, is_sole);

        let mut properties = Fields::new();
        properties.insert(link::PRODUCT.into(), "ferrymq".into());
        properties.insert(link::VERSION.into(), env!("CARGO_PKG_VERSION").into());
        if !is_free {
            properties.insert(link::CONNECTION_ESTABLISHMENT_FAILED.into(), true.into());
        }
        self.amqp.open(|open| {
            open.offered_capabilities =
                Some(Array(link::CONNECTION_CAPABILITIES.map(Symbol::from).into()));
            open.properties = Some(properties);
        });

        if is_free {
            tracing::debug!(?client_id, "connection opened");
            self.client_id = Some(client_id);
        } else {
            let mut info = Fields::new();
            info.insert(link::INVALID_FIELD.into(), Value::Symbol(link::CONTAINER_ID.into()));
            let problem = format!("the client id {client_id:?} is in use");
            self.amqp.close(Some(Error::new(AmqpError::InvalidField, problem, info)));
        }
    }
}
