//! `${NAME}` in values, as Qpid JMS has it.

use std::collections::HashMap;

use crate::{Error, Result};

/// These end any definition that refers to itself, or multiplies.
const MAX_SUBSTITUTIONS: usize = 100;
const MAX_SIZE: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Variables {
    /// Taken as they are, since a password may contain `$`.
    pub environment: HashMap<String, String>,
    /// The keys of a properties file, whose values may use variables in turn.
    pub properties: HashMap<String, String>,
}

impl Variables {
    pub fn of_process() -> Self {
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self { environment: environment.collect(), properties: HashMap::new() }
    }

    /// A variable of the environment.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(String::as_str)
    }

    pub fn expand(&self, text: &str) -> Result<String> {
        let mut expanded = String::new();
        self.append(text, &mut expanded, &mut 0)?;
        Ok(expanded)
    }

    fn append(&self, mut text: &str, out: &mut String, substitutions: &mut usize) -> Result<()> {
        while let Some((before, after)) = text.split_once('$') {
            out.push_str(before);
            let Some(opened) = after.strip_prefix('{') else {
                out.push('$');
                text = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let Some((reference, rest)) = opened.split_once('}') else {
                return Err(Error::invalid_argument("a ${ is not closed; write $$ for a plain $"));
            };
            let (name, default) = reference
                .split_once(":-")
                .map_or((reference, None), |(name, default)| (name, Some(default)));
            *substitutions += 1;
            if *substitutions > MAX_SUBSTITUTIONS || out.len() > MAX_SIZE {
                let message =
                    format_args!("the variable {name:?} refers to itself, or to too much");
                return Err(Error::invalid_argument(message));
            }
            match (self.get(name), self.properties.get(name), default) {
                (Some(value), ..) | (None, None, Some(value)) => out.push_str(value),
                (None, Some(value), _) => self.append(value, out, substitutions)?,
                (None, None, None) => {
                    let message = format_args!("the variable {name:?} is not set");
                    return Err(Error::invalid_argument(message));
                }
            }
            text = rest;
        }
        out.push_str(text);
        Ok(())
    }
}
