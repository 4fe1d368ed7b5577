//! Sending unconfirmed messages again, so that the broker can tell that they are the same.

use std::borrow::Cow;

use ferrymq_amqp::Outgoing;
use ferrymq_jms::DUPLICATE_ID;
use uuid::Uuid;

use super::{LinkKey, State, Token};
use crate::{Error, Message, Result, SessionMode};

/// Begins the duplicate ids that this client makes up.
const OUR_PREFIX: &str = "ferrymq:";

/// `message` with a duplicate id. One that the application chose stays. One of ours is replaced,
/// since it came with a received message that is now sent anew.
pub(super) fn with_duplicate_id(
    message: &Message,
    producer: Uuid,
    number: u64,
) -> Result<Cow<'_, Message>> {
    let is_ours =
        || message.property::<String>(DUPLICATE_ID).is_ok_and(|id| id.starts_with(OUR_PREFIX));
    if message.has_property(DUPLICATE_ID) && !is_ours() {
        return Ok(Cow::Borrowed(message));
    }
    let id = format!("{OUR_PREFIX}{}-{number}", producer.simple());
    Ok(Cow::Owned(message.clone().with_property(DUPLICATE_ID, id)?))
}

impl State {
    /// The link is gone for now. The sends of a transaction go with it, and others wait.
    pub(super) fn interrupt_sends(&mut self, key: LinkKey, error: &Error) {
        let link = &mut self.links[key];
        if self.sessions[link.session].mode == SessionMode::Transacted {
            self.fail_sends(key, &error.rolled_back());
        } else {
            link.outbox.to_resend = link.outbox.completed..link.outbox.begun();
        }
    }

    /// Sends again, in order, as many as there is room for.
    pub(super) fn resend(&mut self, key: LinkKey) {
        while !self.links[key].outbox.to_resend.is_empty() && self.can_send_or_block(key) {
            let link = &mut self.links[key];
            // A send that has timed out meanwhile stays unsent.
            if let Some(number) = link.outbox.to_resend.next()
                && let Some(tail) = link.outbox.unconfirmed_payload(number)
            {
                let token = Some(Token::Send(number));
                let message = Outgoing { head: &[], tail, state: None, token };
                self.engine.send_numbered(link.id, number, message);
            }
        }
    }
}
