//! The `jndi.properties` of Qpid JMS.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{Directory, Entries, FactoryEntry, load};
use crate::{Error, Result};

const CONTEXT_FACTORY: &str = "org.apache.qpid.jms.jndi.JmsInitialContextFactory";
/// The factories of a file that names none.
const DEFAULT_NAMES: [&str; 3] =
    ["ConnectionFactory", "QueueConnectionFactory", "TopicConnectionFactory"];
const DEFAULT_URI: &str = "amqp://localhost:5672";
const REMOTE_URI: &str = "remoteURI";

impl Directory {
    /// Reads a Qpid JMS `jndi.properties` of up to 4 MiB. It needs the feature `jndi`.
    ///
    /// | Key | Value |
    /// |---|---|
    /// | `connectionfactory.NAME` | The URI of a factory |
    /// | `property.connectionfactory.NAME.X` | Its option `jms.X` |
    /// | `default.connectionfactory.X` | The option `jms.X` of every factory |
    /// | `java.naming.provider.url` | The URI of factories that have none |
    /// | `queue.NAME`, `topic.NAME` | The name of a destination |
    ///
    /// Other keys serve as variables, unless the environment has the same name.
    pub fn from_jndi_file(path: impl AsRef<Path>) -> Result<Self> {
        load(path.as_ref(), |bytes| {
            let properties = java_properties::read(bytes).map_err(Error::invalid_argument)?;
            let mut directory = Self { entries: entries(&properties)?, ..Self::from_env() };
            directory.variables.properties = properties;
            Ok(directory)
        })
    }
}

fn entries(properties: &HashMap<String, String>) -> Result<Entries> {
    let mut entries = Entries::default();
    let mut uris = BTreeMap::new();
    let mut defaults = BTreeMap::from([(REMOTE_URI, DEFAULT_URI)]);
    let mut options = BTreeMap::new();
    // Sorted, so that the result does not vary where two keys say the same thing.
    for (key, value) in BTreeMap::from_iter(properties) {
        let value = value.as_str();
        if let Some(name) = after(key, "connectionfactory.") {
            uris.insert(name, value);
        } else if let Some(option) = after(key, "default.connectionfactory.") {
            defaults.insert(option, value);
        } else if let Some(name_and_option) = after(key, "property.connectionfactory.") {
            options.insert(name_and_option, value);
        } else if let Some(name) = after(key, "queue.") {
            entries.destinations.insert(name.into(), format!("queue://{value}"));
        } else if let Some(name) = after(key, "topic.") {
            entries.destinations.insert(name.into(), format!("topic://{value}"));
        } else if key == "java.naming.provider.url" {
            defaults.insert(REMOTE_URI, value);
        } else if key == "java.naming.factory.initial" && value.trim() != CONTEXT_FACTORY {
            return Err(Error::invalid_argument(format_args!("it is for {value:?}, not Qpid JMS")));
        }
    }
    if uris.is_empty() {
        uris.extend(DEFAULT_NAMES.map(|name| (name, "")));
    }
    for (name, uri) in uris {
        let mut settings = defaults.clone();
        if !uri.trim().is_empty() {
            settings.insert(REMOTE_URI, uri);
        }
        let prefix = format!("{name}.");
        let own = options.range(prefix.as_str()..);
        settings.extend(own.map_while(|(key, value)| Some((key.strip_prefix(&prefix)?, *value))));
        entries.factories.insert(name.into(), factory(settings));
    }
    Ok(entries)
}

fn factory(mut settings: BTreeMap<&str, &str>) -> FactoryEntry {
    let url = settings.remove(REMOTE_URI).unwrap_or_default().into();
    let options = settings.into_iter().map(|(name, value)| (format!("jms.{name}"), value.into()));
    FactoryEntry { url, options: options.collect(), ..FactoryEntry::default() }
}

/// The rest of `key`, if it starts with `prefix` in any letter case.
fn after<'a>(key: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = key.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}
