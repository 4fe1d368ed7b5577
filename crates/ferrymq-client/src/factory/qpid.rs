//! The URI options of Qpid JMS.

use std::time::Duration;

use ferrymq_amqp::Credentials;

use super::url::Setting;
use super::{ConnectionFactory, LONGEST_TIMEOUT};
use crate::{Error, ErrorKind, Result};

pub(super) const VIRTUAL_HOST: &str = "amqp.vhost";
const FAMILIES: [&str; 6] = ["jms.", "amqp.", "transport.", "failover.", "provider.", "sasl."];
/// Applies an option to every broker of a list, as all options do here.
const NESTED: &str = "failover.nested.";

/// Options that are honoured with one value, since that is what this client does anyway.
const FIXED: [(&str, &str); 16] = [
    ("jms.forceAsyncSend", "false"),
    ("jms.localMessageExpiry", "true"),
    ("jms.localMessagePriority", "false"),
    ("jms.presettlePolicy.presettleAll", "false"),
    ("jms.presettlePolicy.presettleConsumers", "false"),
    ("jms.presettlePolicy.presettleProducers", "false"),
    ("jms.receiveNoWaitLocalOnly", "false"),
    ("jms.redeliveryPolicy.maxRedeliveries", "-1"),
    ("jms.messageIDPolicy.messageIDType", "BUILTIN"),
    ("jms.tracing", "noop"),
    ("jms.validatePropertyNames", "true"),
    ("jms.validateSelector", "true"),
    ("amqp.traceFrames", "false"),
    ("transport.tcpKeepAlive", "false"),
    ("transport.tcpNoDelay", "true"),
    ("transport.traceBytes", "false"),
];

pub(super) fn is_option(name: &str) -> bool {
    FAMILIES.iter().any(|family| name.starts_with(family))
}

/// Options apply by rising rank, so that a particular one wins over a general one.
pub(super) fn rank(name: &str) -> i8 {
    match name.strip_prefix(NESTED).unwrap_or(name) {
        "jms.prefetchPolicy.all"
        | "failover.maxReconnectAttempts"
        | "failover.reconnectDelay"
        | "transport.connectTimeout" => -1,
        "failover.useReconnectBackOff" | "amqp.saslLayer" => 1,
        _ => 0,
    }
}

pub(super) fn with_option(
    mut factory: ConnectionFactory,
    option: Setting<'_>,
) -> Result<ConnectionFactory> {
    let Setting { name, value } = option;
    let (failover, prefetch) = (&mut factory.failover, &mut factory.prefetch);
    match name.strip_prefix(NESTED).unwrap_or(name) {
        "jms.username" => match &mut factory.credentials {
            Credentials::Plain { user, .. } => value.clone_into(user),
            _ => return Ok(factory.with_login(value, "")),
        },
        "jms.password" => match &mut factory.credentials {
            Credentials::Plain { password, .. } => *password = value.into(),
            _ => return Ok(factory.with_login("", value)),
        },
        "jms.clientID" => return Ok(factory.with_client_id(value)),
        "jms.populateJMSXUserID" => return Ok(factory.with_send_user_id(option.flag()?)),
        "jms.prefetchPolicy.all" => return Ok(factory.with_prefetch(option.number()?)),
        "jms.prefetchPolicy.queuePrefetch" => prefetch.queue = option.number()?,
        "jms.prefetchPolicy.topicPrefetch" => prefetch.topic = option.number()?,
        "jms.prefetchPolicy.durableTopicPrefetch" => prefetch.durable = option.number()?,
        "jms.prefetchPolicy.queueBrowserPrefetch" => prefetch.browser = option.number()?,
        "jms.connectTimeout" | "transport.connectTimeout" => {
            factory.connect_timeout = timeout(option)?;
        }
        "jms.requestTimeout" => factory.request_timeout = timeout(option)?,
        "jms.sendTimeout" => factory.send_timeout = timeout(option)?,
        "jms.closeTimeout" => factory.close_timeout = Some(timeout(option)?),
        // Each call decides here whether it waits, and the open is never held back.
        "jms.forceSyncSend" | "jms.forceAsyncAcks" | "jms.awaitClientID" => _ = option.flag()?,
        VIRTUAL_HOST => return Ok(factory.with_virtual_host(value)),
        "amqp.idleTimeout" => factory.idle_timeout = millis(option)?.unwrap_or_default(),
        "amqp.maxFrameSize" => factory.max_frame_size = Some(option.number()?),
        "amqp.saslLayer" if option.flag()? => {}
        "amqp.saslLayer" => factory.credentials = Credentials::None,
        "failover.initialReconnectDelay" => failover.pauses.initial = pause(option)?,
        "failover.reconnectDelay" => {
            failover.pauses.shortest = pause(option)?;
            failover.pauses.longest = failover.pauses.longest.max(failover.pauses.shortest);
        }
        "failover.maxReconnectDelay" => failover.pauses.longest = pause(option)?,
        "failover.useReconnectBackOff" if option.flag()? => {}
        "failover.useReconnectBackOff" => failover.pauses.factor = 1.0,
        "failover.reconnectBackOffMultiplier" => {
            let factor = value.parse().ok().filter(|factor| (1.0..f64::INFINITY).contains(factor));
            failover.pauses.factor =
                factor.ok_or_else(|| option.expected("a factor of 1 or more"))?;
        }
        "failover.maxReconnectAttempts" => {
            failover.max_rounds = count(option)?;
            failover.max_first_rounds = failover.max_rounds;
        }
        "failover.startupMaxReconnectAttempts" => {
            failover.max_first_rounds = count(option)?.or(failover.max_rounds);
        }
        "failover.randomize" => failover.is_shuffled = option.flag()?,
        "failover.amqpOpenServerListAction" => match value.to_ascii_uppercase().as_str() {
            "ADD" => failover.takes_server_lists = true,
            "IGNORE" => failover.takes_server_lists = false,
            _ => return Err(unsupported(name, ", except as ADD or IGNORE")),
        },
        other => match FIXED.iter().find(|(known, _)| *known == other) {
            Some((_, only)) if only.eq_ignore_ascii_case(value) => {}
            Some((_, only)) => return Err(unsupported(name, &format!(", except as {only}"))),
            None => return Err(unsupported(name, "")),
        },
    }
    Ok(factory)
}

/// The value is left out, since it may be a secret.
fn unsupported(name: &str, exception: &str) -> Error {
    let message = format_args!("the Qpid JMS option {name:?} is not supported{exception}");
    Error::new(ErrorKind::Unsupported, message)
}

/// `None` for -1, which means no limit.
fn count(option: Setting<'_>) -> Result<Option<u32>> {
    if option.value == "-1" { Ok(None) } else { option.number().map(Some) }
}

/// `None` for zero or less.
fn millis(option: Setting<'_>) -> Result<Option<Duration>> {
    let millis: i64 = option.value.parse().map_err(|_| option.expected("milliseconds"))?;
    let time = u64::try_from(millis).ok().filter(|millis| *millis > 0).map(Duration::from_millis);
    Ok(time.map(|time| time.min(LONGEST_TIMEOUT)))
}

fn timeout(option: Setting<'_>) -> Result<Duration> {
    Ok(millis(option)?.unwrap_or(LONGEST_TIMEOUT))
}

fn pause(option: Setting<'_>) -> Result<Duration> {
    Ok(millis(option)?.unwrap_or_default())
}
