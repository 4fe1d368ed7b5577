//! The temporary destinations that the connection owns.

use super::{LinkKey, State};
use crate::{Destination, Error, ErrorKind, Result};

pub(super) struct Temporary {
    /// The link that created it, and whose close deletes it.
    link: LinkKey,
    /// Whether the connection holds that link, rather than a requester.
    is_kept: bool,
}

impl State {
    /// Records the destination that the link has created.
    pub fn created_by(&mut self, link: LinkKey) -> Result<Destination> {
        let missing = ferrymq_jms::Error::Unsupported("temporary destinations");
        let destination = self.links[link].created.clone().ok_or(missing)?;
        self.temporaries.insert(destination.clone(), Temporary { link, is_kept: false });
        Ok(destination)
    }

    /// Makes the link's destination last until it is deleted.
    pub fn keep_temporary(&mut self, link: LinkKey) {
        let link = &mut self.links[link];
        if let Some(temporary) =
            link.created.as_ref().and_then(|name| self.temporaries.get_mut(name))
        {
            temporary.is_kept = true;
            link.life.holders += 1;
        }
    }

    /// Passes the connection's hold on the destination's link to the caller.
    pub fn take_temporary(&mut self, destination: &Destination) -> Result<LinkKey> {
        let Some(temporary) = self.temporaries.get_mut(destination).filter(|found| found.is_kept)
        else {
            return Err(not_ours(destination));
        };
        let has_consumer = self.links.iter().any(|(_, link)| {
            link.life.is_live()
                && link.purpose.consume().is_some_and(|consume| consume.destination == *destination)
        });
        if has_consumer {
            return Err(Error::illegal_state("the temporary destination still has a consumer"));
        }
        temporary.is_kept = false;
        Ok(temporary.link)
    }

    /// Why the temporary destination that the link uses is gone, if it is ours and is.
    pub(super) fn lost_temporary_of(&self, key: LinkKey) -> Option<Error> {
        self.loss_of(self.links.get(key)?.purpose.destination()?)
    }

    pub(super) fn loss_of(&self, destination: &Destination) -> Option<Error> {
        self.links[self.temporaries.get(destination)?.link].life.failure.clone()
    }

    /// JMS lets only the creating connection consume from a temporary destination.
    pub(super) fn check_consumable(&self, destination: &Destination) -> Result<()> {
        let is_ours = || {
            let temporary = self.temporaries.get(destination);
            temporary.is_some_and(|temporary| self.links[temporary.link].life.is_live())
        };
        if !destination.kind().is_temporary() || is_ours() {
            Ok(())
        } else {
            Err(self.loss_of(destination).unwrap_or_else(|| not_ours(destination)))
        }
    }
}

fn not_ours(destination: &Destination) -> Error {
    let name = destination.to_string();
    let message = format_args!("{name:?} is not a temporary destination of this connection");
    Error::new(ErrorKind::InvalidDestination, message)
}
