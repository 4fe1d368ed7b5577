//! The list of brokers on which the tests run.

use std::{collections::BTreeMap, env, fmt, net::SocketAddr};

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

/// The environment variable that holds the list, separated by commas. An item is either
/// `NAME=amqp://[USER:PASSWORD@]HOST:PORT`, or a bare name, which has the tests start that broker.
pub const VARIABLE: &str = "JMS_TEST_BROKERS";
/// The name of ferrymq in the list.
pub const FERRYMQ: &str = "ferrymq";
/// The name of Artemis in the list.
pub const ARTEMIS: &str = "artemis";

/// Where a broker is, and how to log in to it.
#[derive(Clone)]
pub struct Broker {
    name: String,
    url: Url,
}

impl Broker {
    /// Checks that `url` is `amqp://[USER:PASSWORD@]HOST:PORT`.
    pub fn new(name: &str, url: &str) -> Result<Self> {
        let url = Url::parse(url).with_context(|| format!("the URL of {name:?} is malformed"))?;
        ensure!(
            url.scheme() == "amqp" && url.port().is_some(),
            "the URL of {name:?} must be amqp://[USER:PASSWORD@]HOST:PORT"
        );
        let name = name.to_owned();
        Ok(Self { name, url })
    }

    /// The product's name, such as [`ARTEMIS`].
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The URL, with the credentials if there are any.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.url[url::Position::BeforeHost..url::Position::AfterPort]
    }

    /// The user and the password, if the broker needs a login.
    pub fn credentials(&self) -> Option<(String, String)> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some((decode(self.url.username()), decode(self.url.password()?)))
    }

    /// The same broker and login, reached at another address.
    pub(crate) fn via(&self, address: SocketAddr) -> Result<Self> {
        let login = &self.url[..url::Position::BeforeHost];
        Self::new(&self.name, &format!("{login}{address}"))
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}", self.name, self.address())
    }
}

/// Brokers by name, with the address of each that already runs.
pub type List = BTreeMap<String, Option<Broker>>;

/// Reads [`VARIABLE`]; the list is empty if it is not set.
pub fn from_environment() -> Result<List> {
    parse_list(&env::var(VARIABLE).unwrap_or_default()).context(VARIABLE)
}

fn parse_list(list: &str) -> Result<List> {
    let items = list.split(',').map(str::trim).filter(|item| !item.is_empty());
    items
        .map(|item| {
            let (name, url) = item.split_once('=').map_or((item, None), |(n, url)| (n, Some(url)));
            ensure!([FERRYMQ, ARTEMIS].contains(&name), "each name must be {FERRYMQ} or {ARTEMIS}");
            Ok((name.to_owned(), url.map(|url| Broker::new(name, url)).transpose()?))
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_gives_names_addresses_and_logins() {
        let list = parse_list("ferrymq, artemis=amqp://me:p%40ss@localhost:2").unwrap();
        assert!(list[FERRYMQ].is_none());
        let artemis = list[ARTEMIS].as_ref().unwrap();
        assert_eq!(format!("{artemis:?}"), "artemis at localhost:2");
        assert_eq!(artemis.credentials(), Some(("me".into(), "p@ss".into())));
    }

    #[test]
    fn a_malformed_item_is_refused() {
        for list in ["amqp://localhost:1", "artemis=http://localhost:1", "artemis=amqp://localhost"]
        {
            assert!(parse_list(list).is_err(), "{list}");
        }
    }
}
