//! The selector and no-local filters of a source.

use fe2o3_amqp::types::definitions::{self, AmqpError};
use fe2o3_amqp::types::messaging::FilterSet;
use fe2o3_amqp::types::primitives::{Symbol, Value};
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

use super::terminus::refusal;

/// A type of filter. The key is a convention; only the descriptor has meaning.
pub struct Filter {
    key: &'static str,
    code: u64,
    name: &'static str,
}

pub const SELECTOR: Filter = Filter {
    key: "jms-selector",
    code: 0x0000_468C_0000_0004,
    name: "apache.org:selector-filter:string",
};

pub const NO_LOCAL: Filter = Filter {
    key: "no-local",
    code: 0x0000_468C_0000_0003,
    name: "apache.org:no-local-filter:list",
};

impl Filter {
    fn entry(&self, text: &str) -> (Symbol, Value) {
        let described = Described { descriptor: Descriptor::Code(self.code), value: text.into() };
        (self.key.into(), Value::Described(Box::new(described)))
    }

    /// What `filter` describes, if it has this type.
    fn value_of<'a>(&self, filter: &'a Value) -> Option<&'a Value> {
        let Value::Described(described) = filter else { return None };
        let matches = match &described.descriptor {
            Descriptor::Code(code) => *code == self.code,
            Descriptor::Name(name) => name.as_str() == self.name,
        };
        matches.then_some(&described.value)
    }

    pub fn is_in(&self, filters: &Option<FilterSet>) -> bool {
        filters.iter().flat_map(FilterSet::values).any(|filter| self.value_of(filter).is_some())
    }
}

pub fn write(selector: Option<&str>, no_local: bool) -> Option<FilterSet> {
    let selector = selector.map(|text| SELECTOR.entry(text));
    // Despite the descriptor's name, this string is what brokers get from Qpid JMS.
    let no_local = no_local.then(|| NO_LOCAL.entry("NoLocalFilter{}"));
    Some(selector.into_iter().chain(no_local).collect()).filter(|set: &FilterSet| !set.is_empty())
}

/// The selector, unless it is blank, and whether no-local is set.
pub fn read(filters: &Option<FilterSet>) -> Result<(Option<String>, bool), definitions::Error> {
    let (mut selector, mut no_local) = (None, false);
    for (key, filter) in filters.iter().flatten() {
        match SELECTOR.value_of(filter) {
            Some(Value::String(text)) if text.trim().is_empty() => {}
            Some(Value::String(text)) if selector.is_none() => selector = Some(text.clone()),
            Some(Value::String(_)) => {
                return Err(refusal(
                    AmqpError::NotImplemented,
                    "a link can have only one selector",
                ));
            }
            Some(_) => return Err(refusal(AmqpError::InvalidField, "a selector must be a string")),
            None if NO_LOCAL.value_of(filter).is_some() => no_local = true,
            None if *filter == Value::Null => {}
            None => {
                let description = format!(
                    "the filter {:?} is neither {} nor {}",
                    key.as_str(),
                    SELECTOR.name,
                    NO_LOCAL.name
                );
                return Err(refusal(AmqpError::NotImplemented, description));
            }
        }
    }
    Ok((selector, no_local))
}
