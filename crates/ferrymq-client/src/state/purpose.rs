//! What a link is for, and whether it may be asked of the broker.

use std::fmt;

use ferrymq_amqp::types::performatives::Attach;
use ferrymq_jms::link::{ANONYMOUS_RELAY, Consume, ConsumerLink, ProducerLink, Subscription};

use super::{Phase, State};
use crate::{Destination, Error, ErrorKind, Result};

#[derive(Debug, Clone)]
pub(crate) enum Purpose {
    Send(ProducerLink),
    Receive { link: ConsumerLink, prefetch: Option<u32> },
}

impl Purpose {
    #[inline]
    pub(super) fn consume(&self) -> Option<&Consume> {
        match self {
            Self::Receive { link: ConsumerLink::Consume(consume), .. } => Some(consume),
            _ => None,
        }
    }

    pub(super) fn is_coordinator(&self) -> bool {
        matches!(self, Self::Send(ProducerLink::Coordinator))
    }

    pub(super) fn is_producer(&self) -> bool {
        matches!(self, Self::Send(ProducerLink::To(_) | ProducerLink::Anonymous))
    }

    pub(super) fn destination(&self) -> Option<&Destination> {
        match self {
            Self::Send(ProducerLink::To(destination)) => Some(destination),
            _ => Some(&self.consume()?.destination),
        }
    }

    /// Whether a new link can go on where a lost one left off.
    pub(super) fn can_resume(&self) -> bool {
        self.is_producer() || self.consume().is_some_and(|consume| !consume.browse)
    }

    /// What `cause` means for a link that cannot resume.
    pub(super) fn loss(&self, cause: &Error) -> Error {
        match self {
            Self::Send(ProducerLink::Temporary(_)) => cause.leading_to(
                ErrorKind::InvalidDestination,
                "the temporary destination is lost with its messages",
            ),
            _ => cause.clone(),
        }
    }

    pub(super) fn subscription(&self) -> Option<&Subscription> {
        self.consume()?.subscription.as_ref()
    }

    #[inline]
    pub(super) fn noun(&self) -> &'static str {
        match self {
            Self::Send(_) => "producer",
            Self::Receive { .. } => "consumer",
        }
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Send(ProducerLink::To(to)) => write!(f, "the producer for {:?}", to.to_string()),
            Self::Send(ProducerLink::Anonymous) => f.write_str("the anonymous producer"),
            Self::Send(ProducerLink::Coordinator) => f.write_str("the transaction coordinator"),
            Self::Send(ProducerLink::Temporary(_))
            | Self::Receive { link: ConsumerLink::Temporary(_), .. } => {
                f.write_str("the temporary destination")
            }
            Self::Receive { link: ConsumerLink::Consume(consume), .. } => {
                write!(f, "the consumer of {:?}", consume.destination.to_string())
            }
            Self::Receive { link: ConsumerLink::Unsubscribe(subscription), .. } => {
                write!(f, "the removal of the subscription {:?}", subscription.name)
            }
        }
    }
}

impl State {
    pub(super) fn check_purpose(&self, purpose: &Purpose) -> Result<()> {
        match purpose {
            Purpose::Send(ProducerLink::Anonymous) if !self.broker.offers(ANONYMOUS_RELAY) => {
                Err(ferrymq_jms::Error::Unsupported("anonymous producers").into())
            }
            Purpose::Send(ProducerLink::To(destination)) => {
                check_name(destination)?;
                self.loss_of(destination).map_or(Ok(()), Err)
            }
            Purpose::Receive { link: ConsumerLink::Consume(consume), .. } => {
                check_name(&consume.destination)?;
                self.check_consumable(&consume.destination)
            }
            Purpose::Receive { link: ConsumerLink::Unsubscribe(name), .. } => {
                let is_in_use = self.links.iter().any(|(_, link)| {
                    let subscription = link.purpose.subscription();
                    link.life.phase != Phase::Closed
                        && subscription.is_some_and(|used| used.durable && used.name == *name)
                });
                if is_in_use { Err(ferrymq_amqp::Refusal::NameInUse.into()) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    /// The attach for `purpose`, with the broker's name for its destination.
    pub(super) fn describe(&mut self, purpose: &Purpose) -> Result<Attach> {
        let (dialect, names) = (&self.broker.dialect, &mut self.link_names);
        Ok(match purpose {
            Purpose::Send(ProducerLink::To(to)) => {
                ProducerLink::To(dialect.prefixed(to)).attach(names)
            }
            Purpose::Send(link) => link.attach(names),
            Purpose::Receive { link: ConsumerLink::Consume(consume), .. } => {
                ConsumerLink::from(self.broker.translate(consume)).attach(names)?
            }
            Purpose::Receive { link, .. } => link.attach(names)?,
        })
    }
}

/// An empty address would make a producer anonymous.
#[inline]
pub(super) fn check_name(destination: &Destination) -> Result<()> {
    match destination.name() {
        "" => Err(Error::new(ErrorKind::InvalidDestination, "the destination's name is empty")),
        _ => Ok(()),
    }
}
