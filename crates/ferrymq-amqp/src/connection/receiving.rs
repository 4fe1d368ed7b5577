//! Credit, incoming deliveries, and settling them.

use bytes::Bytes;
use ferrymq_codec::frame::Transfer;

use super::{Connection, Handled, Violation, find_link, find_session};
use crate::link::{Arriving, Link};
use crate::types::definitions::{
    AmqpError, ErrorCondition, LinkError, ReceiverSettleMode, Role, SessionError,
};
use crate::types::messaging::{DeliveryState, Rejected};
use crate::{Delivery, Event, LinkId, Receipt, SessionId, error};

impl<T> Connection<T> {
    /// Sets the credit of a receiving link. Messages already on their way still arrive if it falls.
    pub fn grant(&mut self, id: LinkId, credit: u32) {
        self.set_credit(id, credit, false);
    }

    /// Sets the credit, and asks the sender to use it at once or give it up.
    /// [`Event::Drained`] follows, unless a [`grant`](Self::grant) comes first.
    ///
    /// To wait for all that is on its way, pass at least the [`credit`](Self::credit) that is left:
    /// with less, messages sent under the earlier grant can come after the event.
    pub fn drain(&mut self, id: LinkId, credit: u32) {
        self.set_credit(id, credit, true);
        self.report_if_drained(id);
    }

    /// Gives the outcome of a received delivery. Neighbours with the same one share a frame.
    #[inline]
    pub fn settle(&mut self, receipt: Receipt, state: &DeliveryState) {
        let Receipt { session, id, presettled, sender_settles, is_split } = receipt;
        let fitted;
        let state = match state {
            DeliveryState::Rejected(Rejected { error: Some(error) }) => {
                fitted = DeliveryState::Rejected(Rejected { error: Some(self.fit_error(error)) });
                &fitted
            }
            other => other,
        };
        if !presettled
            && find_session(&mut self.sessions, session).is_some_and(|found| !found.end_sent)
        {
            self.output.put_disposition(
                session.channel,
                Role::Receiver,
                id,
                !sender_settles,
                state,
            );
            // Beside a large message a frame costs nothing, and some peers expect one for each.
            if is_split {
                self.output.finish_range();
            }
        }
    }

    /// The tag of the delivery that has just been reported for a link.
    pub fn delivery_tag(&self, id: LinkId) -> &[u8] {
        self.link(id).map_or(&[], |link| link.tag.as_bytes())
    }

    /// The bytes of all half-received deliveries.
    pub fn arriving_bytes(&self) -> usize {
        self.arriving_bytes
    }

    fn set_credit(&mut self, id: LinkId, credit: u32, drain: bool) {
        let Some(link) = find_link(&mut self.links, id) else { return };
        if !link.sends && link.is_attached() {
            link.credit.grant(credit, drain);
            link.arriving.iter_mut().for_each(|arriving| arriving.refundable = false);
            let session = link.session;
            self.write_flow(session, Some(id));
        }
    }

    #[inline]
    pub(super) fn report_if_drained(&mut self, id: LinkId) {
        if let Some(link) = find_link(&mut self.links, id)
            && link.credit.drain
            && link.credit.left == 0
            && link.arriving.is_none()
            && !link.sends
            && link.is_attached()
        {
            link.credit.drain = false;
            self.report(Event::Drained(id));
        }
    }

    #[inline]
    pub(super) fn handle_transfer(
        &mut self,
        session: SessionId,
        transfer: Transfer,
        payload: Bytes,
    ) -> Handled<T> {
        self.count_frame(session)?;
        let id = self.link_on(session, transfer.handle)?;
        let link = &mut self.links[id.index as usize];
        if link.sends {
            return Err(broken(
                id,
                AmqpError::NotAllowed,
                "the receiver of a link sent a transfer",
            ));
        }
        if link.is_ending() {
            return Ok(None);
        }
        let mut arriving = match link.arriving.take() {
            Some(arriving) => arriving,
            None => start_delivery(link, &transfer)?,
        };
        self.arriving_bytes -= arriving.payload.len();
        if transfer.delivery_id.is_some_and(|id| id != arriving.receipt.id) {
            return Err(broken(
                id,
                AmqpError::InvalidField,
                "a delivery began before the last one ended",
            ));
        }
        if transfer.message_format.is_some_and(|format| format != arriving.format) {
            let problem = "the message-format changed within a delivery";
            return Err(broken(id, AmqpError::InvalidField, problem));
        }
        arriving.receipt.presettled |= transfer.settled == Some(true);
        if let Some(state) = transfer.state {
            arriving.state = Some(Box::new(state));
        }
        // We offer no unsettled deliveries to resume, so such a transfer is ignored (2.7.5).
        if transfer.aborted || (arriving.resumed && !transfer.more) {
            // The owner hears of no message, so it would never replace this credit.
            if arriving.refundable && !link.credit.drain {
                let credit = link.credit.left.saturating_add(1);
                self.grant(id, credit);
            }
            self.report_if_drained(id);
            return Ok(None);
        }

        let (size, limit) = (arriving.payload.len() + payload.len(), self.config.max_message_size);
        if size > limit {
            let problem = format!("a message is over the limit of {limit} bytes");
            return Err(broken(id, LinkError::MessageSizeExceeded, problem));
        }
        if transfer.more {
            if self.arriving_bytes + size > limit.saturating_mul(2) {
                let problem = format!("half-received messages total over twice {limit} bytes");
                return Err(broken(id, AmqpError::ResourceLimitExceeded, problem));
            }
            arriving.receipt.is_split = true;
            arriving.payload.extend_from_slice(&payload);
            self.arriving_bytes += size;
            link.arriving = Some(arriving);
            return Ok(None);
        }

        self.report_if_drained(id);
        let Arriving { receipt, format, state, payload: mut earlier, .. } = arriving;
        let payload = if earlier.is_empty() {
            payload
        } else {
            earlier.extend_from_slice(&payload);
            earlier.shrink_to_fit();
            earlier.into()
        };
        Ok(Some(Event::Delivery(Delivery { link: id, receipt, format, state, payload })))
    }

    #[inline]
    fn count_frame(&mut self, session: SessionId) -> Result<(), Box<Violation>> {
        let window = &mut self.sessions[session.channel.into()].incoming;
        if !window.advance() {
            let error =
                error(SessionError::WindowViolation, "a transfer exceeds the incoming window");
            return Err(Violation::Session(session, error).into());
        }
        if window.remaining <= self.config.incoming_window / 2 {
            self.write_flow(session, None);
        }
        Ok(())
    }
}

#[inline]
fn start_delivery(link: &mut Link, transfer: &Transfer) -> Result<Arriving, Box<Violation>> {
    let (Some(id), Some(tag)) = (transfer.delivery_id, transfer.tag) else {
        let problem = "the first transfer of a delivery needs a delivery-id and a delivery-tag";
        return Err(broken(link.id, AmqpError::InvalidField, problem));
    };
    let sender_settles = match transfer.rcv_settle_mode {
        Some(ReceiverSettleMode::Second) if !link.settles_second => {
            let problem = "a transfer asks for settle mode second on a link with mode first";
            return Err(broken(link.id, AmqpError::InvalidField, problem));
        }
        Some(ReceiverSettleMode::First) => false,
        _ => link.settles_second,
    };
    let refundable = link.credit.left > 0;
    if !link.credit.spend() {
        return Err(broken(link.id, LinkError::TransferLimitExceeded, "a transfer had no credit"));
    }
    link.tag = tag;
    Ok(Arriving {
        receipt: Receipt {
            session: link.session,
            id,
            presettled: false,
            sender_settles,
            is_split: false,
        },
        format: transfer.message_format.unwrap_or(0),
        state: None,
        resumed: transfer.resume,
        refundable,
        payload: Vec::new(),
    })
}

#[cold]
fn broken(
    link: LinkId,
    condition: impl Into<ErrorCondition>,
    description: impl Into<String>,
) -> Box<Violation> {
    Violation::Link(link, error(condition, description)).into()
}
