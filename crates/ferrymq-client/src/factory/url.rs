//! Reading a broker's URL, or a Qpid JMS `failover:` list of them.

use std::fmt::Display;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::{Url, form_urlencoded};

use super::{ConnectionFactory, qpid};
use crate::hosts::Host;
use crate::{Error, ErrorKind, Result};

const DEFAULT_PORT: u16 = 5672;
const OPTIONS: &str = "client_id, prefetch, prefetch_bytes, send_user_id, virtual_host, \
    connect_timeout, request_timeout, send_timeout, idle_timeout, failover, reconnect_attempts, \
    reconnect_delay, max_reconnect_delay";

/// An option of a URL.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

impl Setting<'_> {
    pub fn expected(self, form: &str) -> Error {
        let Self { name, value } = self;
        Error::invalid_argument(format_args!("the URL option {name} is {value:?}, not {form}"))
    }

    pub fn number<T: FromStr>(self) -> Result<T> {
        self.value.parse().map_err(|_| self.expected("a count"))
    }

    pub fn flag(self) -> Result<bool> {
        self.value.to_ascii_lowercase().parse().map_err(|_| self.expected("true or false"))
    }

    fn duration(self) -> Result<Duration> {
        humantime::parse_duration(self.value).map_err(|_| self.expected("a time like 5s"))
    }

    fn limit(self) -> Result<Duration> {
        match self.duration()? {
            Duration::ZERO => Err(self.expected("a time above zero")),
            limit => Ok(limit),
        }
    }
}

pub(super) fn read(text: &str) -> Result<ConnectionFactory> {
    let Some(list) = text.trim().strip_prefix("failover:") else {
        let (host, url) = read_host(text)?;
        return with_login_and_options(ConnectionFactory::at(vec![host]), &url);
    };
    let list = list.strip_prefix("//").unwrap_or(list);
    let (list, query) = match list.strip_prefix('(') {
        Some(rest) => rest.split_once(')').ok_or_else(|| malformed("its '(' is not closed"))?,
        None => list.split_at(list.find('?').unwrap_or(list.len())),
    };
    if !query.is_empty() && !query.starts_with('?') {
        return Err(malformed("only ?OPTION=VALUE may follow the list of brokers"));
    }
    let brokers = list.split(',').map(read_host).collect::<Result<Vec<_>>>()?;
    let first = brokers[0].1.clone();
    let mut hosts = Vec::new();
    for (mut host, url) in brokers {
        if shared_part(&url) != shared_part(&first) {
            return Err(malformed(format_args!(
                "the brokers of a list may differ in no login or option but {}",
                qpid::VIRTUAL_HOST
            )));
        }
        let own = url.query_pairs().find(|(name, _)| name == qpid::VIRTUAL_HOST);
        host.virtual_host = own.map(|(_, name)| name.into_owned());
        hosts.push(host);
    }
    let mut factory = with_login_and_options(ConnectionFactory::at(hosts), &first)?;
    factory.virtual_host.take_if(|_| factory.hosts[0].virtual_host.is_some());
    factory.failover.max_first_rounds = None;
    with_options(factory, query.trim_start_matches('?'))
}

/// What the brokers of a list must have in common.
fn shared_part(url: &Url) -> impl PartialEq {
    let mut options: Vec<_> =
        url.query_pairs().filter(|(name, _)| name != qpid::VIRTUAL_HOST).collect();
    options.sort_unstable();
    (url.username(), url.password(), options)
}

fn read_host(text: &str) -> Result<(Host, Url)> {
    let url = Url::parse(text).map_err(malformed)?;
    let unsupported = |what| Err(Error::new(ErrorKind::Unsupported, what));
    let name = match (url.scheme(), url.host()) {
        ("amqp", Some(url::Host::Ipv6(address))) => address.to_string(),
        ("amqp", Some(host)) => host.to_string(),
        ("amqps", _) => return unsupported("TLS (amqps://) is not supported"),
        ("amqpws" | "amqpwss", _) => return unsupported("WebSocket (amqpws://) is not supported"),
        _ => return Err(malformed("it does not start with amqp://HOST")),
    };
    let has_stray_login = url.query_pairs().any(|(name, _)| name.contains('@'));
    if !matches!(url.path(), "" | "/") || url.fragment().is_some() || has_stray_login {
        return Err(malformed("it has a path, or an unescaped '/', '?' or '#' in the login"));
    }
    Ok((Host { name, port: url.port().unwrap_or(DEFAULT_PORT), virtual_host: None }, url))
}

fn with_login_and_options(mut factory: ConnectionFactory, url: &Url) -> Result<ConnectionFactory> {
    if !url.username().is_empty() || url.password().is_some() {
        let decode = |text| percent_decode_str(text).decode_utf8().map_err(malformed);
        let password = decode(url.password().unwrap_or_default())?;
        factory = factory.with_login(decode(url.username())?, password);
    }
    with_options(factory, url.query().unwrap_or_default())
}

fn with_options(factory: ConnectionFactory, query: &str) -> Result<ConnectionFactory> {
    let mut options: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
    options.sort_by_key(|(name, _)| qpid::rank(name));
    options
        .iter()
        .try_fold(factory, |factory, (name, value)| with_option(factory, Setting { name, value }))
}

fn with_option(factory: ConnectionFactory, option: Setting<'_>) -> Result<ConnectionFactory> {
    Ok(match option.name {
        "client_id" => factory.with_client_id(option.value),
        "prefetch" => factory.with_prefetch(option.number()?),
        "prefetch_bytes" => factory.with_prefetch_bytes(option.number()?),
        "send_user_id" => factory.with_send_user_id(option.flag()?),
        "virtual_host" => factory.with_virtual_host(option.value),
        "connect_timeout" => factory.with_connect_timeout(option.limit()?),
        "request_timeout" => factory.with_request_timeout(option.limit()?),
        "send_timeout" => factory.with_send_timeout(option.limit()?),
        "idle_timeout" => factory.with_idle_timeout(option.duration()?),
        "failover" => factory.with_failover(option.flag()?),
        "reconnect_attempts" => factory.with_reconnect_attempts(option.number()?),
        "reconnect_delay" => factory.with_reconnect_delay(option.limit()?),
        "max_reconnect_delay" => factory.with_max_reconnect_delay(option.limit()?),
        name if qpid::is_option(name) => qpid::with_option(factory, option)?,
        name => {
            let message = format_args!("unknown URL option {name:?}; the options are {OPTIONS}");
            return Err(Error::invalid_argument(message));
        }
    })
}

fn malformed(reason: impl Display) -> Error {
    Error::invalid_argument(format_args!("invalid broker URL: {reason}"))
}
