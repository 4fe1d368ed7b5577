//! Administered objects: factories, destinations and listeners by name.

#[cfg(feature = "jndi")]
mod jndi;
mod listeners;
mod variables;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use self::listeners::ListenerEntry;
use self::variables::Variables;
use crate::{Connection, ConnectionFactory, Destination, Error, ListenerBuilder, Result};

const MAX_FILE_SIZE: u64 = 4 << 20;

/// Factories, destinations and listeners by name, so that a program need not contain them. This is
/// what JMS uses JNDI for.
///
/// ```
/// use ferrymq_client::{Destination, Directory};
///
/// let directory = Directory::from_toml(r#"
///     factories.main.url = "amqp://${BROKER_HOST:-localhost}"
///     destinations.orders = "queue://eu.orders"
/// "#)?;
/// let factory = directory.factory("main")?;
/// assert_eq!(directory.destination("orders")?, Destination::queue("eu.orders"));
/// # Ok::<(), ferrymq_client::Error>(())
/// ```
///
/// The environment variables `JMS_FACTORY_<NAME>` and `JMS_DESTINATION_<NAME>` add an entry, or
/// replace its URL or destination. `<NAME>` is in upper case, with `_` for whatever is not an ASCII
/// letter or digit. Values in a file may use `${VARIABLE}`, `${VARIABLE:-default}`, and `$$` for
/// `$`. An entry's values are checked when it is looked up.
#[derive(Clone)]
pub struct Directory {
    entries: Entries,
    variables: Variables,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Entries {
    factories: BTreeMap<String, FactoryEntry>,
    destinations: BTreeMap<String, String>,
    listeners: BTreeMap<String, ListenerEntry>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a url")]
struct FactoryEntry {
    url: String,
    user: Option<String>,
    password: Option<String>,
    /// URL options that are given apart from the URL, and not escaped.
    #[serde(skip)]
    options: BTreeMap<String, String>,
}

impl Directory {
    /// A directory with only the entries of the environment.
    pub fn from_env() -> Self {
        Self { entries: Entries::default(), variables: Variables::of_process() }
    }

    /// Reads the tables `factories`, `destinations` and `listeners`. An unknown key is an error.
    pub fn from_toml(text: &str) -> Result<Self> {
        let entries = toml::from_str(text).map_err(|error| invalid_toml(text, &error))?;
        Ok(Self { entries, ..Self::from_env() })
    }

    /// [`from_toml`](Self::from_toml) for a file in UTF-8, of up to 4 MiB.
    pub fn from_toml_file(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), |bytes| {
            let text = str::from_utf8(bytes).map_err(|_| Error::invalid_argument("not UTF-8"))?;
            Self::from_toml(text)
        })
    }

    /// The directory with these variables in place of the process's environment.
    #[must_use]
    pub fn with_env<K: Into<String>, V: Into<String>>(
        mut self,
        variables: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into()));
        self.variables.environment = variables.collect();
        self
    }

    /// The connection factory `name`.
    pub fn factory(&self, name: &str) -> Result<ConnectionFactory> {
        let variable = variable_for("FACTORY", name);
        let (entry, url) = (self.entries.factories.get(name), self.variables.get(&variable));
        if entry.is_none() && url.is_none() {
            return Err(missing("factory", name, Some(&variable), &self.entries.factories));
        }
        let factory = self.build_factory(entry.unwrap_or(&FactoryEntry::default()), url);
        factory.map_err(|error| within(format_args!("the factory {name:?}"), &error))
    }

    /// The destination `name`. As in Qpid JMS, `dynamicQueues/NAME` and `dynamicTopics/NAME` need
    /// no entry.
    pub fn destination(&self, name: &str) -> Result<Destination> {
        let variable = variable_for("DESTINATION", name);
        let text = match (self.variables.get(&variable), self.entries.destinations.get(name)) {
            (Some(text), _) => Ok(text.to_owned()),
            (None, Some(text)) => self.variables.expand(text),
            (None, None) => match name.split_once('/') {
                Some(("dynamicQueues", queue)) => Ok(format!("queue://{queue}")),
                Some(("dynamicTopics", topic)) => Ok(format!("topic://{topic}")),
                _ => {
                    let known = &self.entries.destinations;
                    return Err(missing("destination", name, Some(&variable), known));
                }
            },
        };
        text.and_then(|text| Ok(text.parse()?))
            .map_err(|error| within(format_args!("the destination {name:?}"), &error))
    }

    /// The listener `name`, which only lacks its handler.
    pub fn listener(&self, name: &str, connection: &Connection) -> Result<ListenerBuilder> {
        let known = &self.entries.listeners;
        let entry = known.get(name).ok_or_else(|| missing("listener", name, None, known))?;
        let listener = entry.describe(self, connection);
        listener.map_err(|error| within(format_args!("the listener {name:?}"), &error))
    }

    fn build_factory(&self, entry: &FactoryEntry, url: Option<&str>) -> Result<ConnectionFactory> {
        let expand = |text: &str| self.variables.expand(text);
        let mut url = url.map_or_else(|| expand(&entry.url), |url| Ok(url.to_owned()))?;
        for (name, value) in &entry.options {
            append_option(&mut url, name, &expand(value)?);
        }
        let factory = ConnectionFactory::new(url.trim())?;
        match (&entry.user, &entry.password) {
            (None, None) => Ok(factory),
            (Some(user), Some(password)) => {
                Ok(factory.with_login(expand(user)?, expand(password)?))
            }
            _ => Err(Error::invalid_argument("a login needs both a user and a password")),
        }
    }
}

/// Shows only names, since values may be secret.
impl fmt::Debug for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Directory")
            .field("factories", &self.entries.factories.keys())
            .field("destinations", &self.entries.destinations.keys())
            .field("listeners", &self.entries.listeners.keys())
            .finish()
    }
}

fn load(path: &Path, parse: impl FnOnce(&[u8]) -> Result<Directory>) -> Result<Directory> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut bytes));
    let directory = match read {
        Ok(size) if size as u64 <= MAX_FILE_SIZE => parse(&bytes),
        Ok(_) => Err(Error::invalid_argument(format_args!("over {} MiB", MAX_FILE_SIZE >> 20))),
        Err(cause) => Err(Error::invalid_argument(cause)),
    };
    directory.map_err(|error| within(format_args!("cannot read {path:?}"), &error))
}

fn append_option(url: &mut String, name: &str, value: &str) {
    url.truncate(url.trim_end().len());
    // The URIs within `failover:(...)` have queries of their own.
    let list = url.trim_start().strip_prefix("failover:").and_then(|list| list.split_once(')'));
    let has_query = list.map_or(url.as_str(), |(_, tail)| tail).contains('?');
    url.push(if has_query { '&' } else { '?' });
    let value = percent_encoding::utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC);
    url.push_str(&format!("{name}={value}"));
}

fn variable_for(kind: &str, name: &str) -> String {
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("JMS_{kind}_{}", name.to_ascii_uppercase())
}

fn within(place: impl Display, error: &Error) -> Error {
    error.leading_to(error.kind(), place)
}

fn missing<T>(
    kind: &str,
    name: &str,
    variable: Option<&str>,
    known: &BTreeMap<String, T>,
) -> Error {
    let unset = variable.map(|name| format!(", and {name} is not set")).unwrap_or_default();
    let known = known.keys();
    Error::invalid_argument(format_args!("no {kind} {name:?} is among {known:?}{unset}"))
}

/// Leaves out the line and any value that the parser quotes, since they may hold a password.
fn invalid_toml(text: &str, error: &toml::de::Error) -> Error {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let line = before.matches('\n').count() + 1;
    let message = error.message();
    let reason = match message.rsplit_once(", expected ") {
        Some((found, expected)) if found.starts_with("invalid") => &format!("expected {expected}"),
        _ => message,
    };
    Error::invalid_argument(format_args!("line {line}: {}", reason.escape_debug()))
}
