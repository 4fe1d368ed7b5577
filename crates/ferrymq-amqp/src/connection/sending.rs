//! Outgoing deliveries, and the dispositions that settle them.

use bytes::{Buf, Bytes};
use ferrymq_codec::Encode;
use ferrymq_codec::frame::{HEADER_SIZE, Tag, Transfer};

use super::{Connection, Handled, Violation, find_link, find_session};
use crate::id::{is_within, precedes};
use crate::link::Link;
use crate::output::Output;
use crate::session::{Unfinished, Window};
use crate::types::definitions::{AmqpError, Role};
use crate::types::messaging::DeliveryState;
use crate::types::performatives::Disposition;
use crate::{Event, LinkId, SessionId, error};

/// Larger frames would gain nothing, and would hold up other sessions and heartbeats.
const MAX_TRANSFER_FRAME_SIZE: u32 = 256 << 10;

/// A message to send: the bytes of `head`, and then those of `tail`.
#[derive(Debug)]
pub struct Outgoing<'a, T> {
    /// Copied if it cannot be written at once.
    pub head: &'a [u8],
    /// Shared if it cannot be written at once.
    pub tail: &'a Bytes,
    /// The delivery's state, which names its transaction.
    pub state: Option<DeliveryState>,
    /// Comes back when the delivery is settled. Without one it is sent settled.
    pub token: Option<T>,
}

/// The part of a disposition that has not been reported yet.
#[derive(Debug)]
pub(super) struct Settling {
    session: SessionId,
    first: u32,
    last: u32,
    state: Option<DeliveryState>,
    /// The peer gave an outcome and waits for us to settle.
    answer: bool,
}

impl<T> Connection<T> {
    /// The credit that a link has left.
    #[inline]
    pub fn credit(&self, id: LinkId) -> u32 {
        self.link(id).filter(|link| link.is_attached()).map_or(0, |link| link.credit.left)
    }

    /// Whether a link's receiver has asked for a drain that is not complete.
    #[inline]
    pub fn is_draining(&self, id: LinkId) -> bool {
        self.link(id).is_some_and(|link| link.is_attached() && link.credit.drain)
    }

    /// Whether there is credit, room in the peer's window and room in the output.
    /// If not, try again after the next input or write.
    #[inline]
    pub fn can_send(&self, id: LinkId) -> bool {
        self.link(id).is_some_and(|link| {
            let session = &self.sessions[link.session.channel.into()];
            link.sends
                && link.is_attached()
                && link.credit.left > 0
                && session.outgoing.remaining > 0
                && session.unfinished.is_none()
                && !self.output.is_congested()
        })
    }

    /// Whether a message of the link is partly written. A detach, end or close would drop it.
    pub fn is_sending(&self, id: LinkId) -> bool {
        let unfinished =
            |link: &Link| self.sessions[link.session.channel.into()].unfinished.as_ref();
        self.link(id).and_then(unfinished).is_some_and(|found| found.link == id)
    }

    /// Starts a delivery.
    ///
    /// # Panics
    /// Unless [`can_send`](Self::can_send).
    #[inline]
    pub fn send(&mut self, id: LinkId, message: Outgoing<'_, T>) {
        self.send_tagged(id, None, message);
    }

    /// [`send`](Self::send) with `number`, in eight big-endian bytes, as the delivery tag.
    #[inline]
    pub fn send_numbered(&mut self, id: LinkId, number: u64, message: Outgoing<'_, T>) {
        self.send_tagged(id, Tag::new(&number.to_be_bytes()).ok(), message);
    }

    #[inline]
    fn send_tagged(&mut self, id: LinkId, tag: Option<Tag>, message: Outgoing<'_, T>) {
        assert!(self.can_send(id), "the link cannot send");
        let frame_size = self.transfer_frame_size();
        let link = &mut self.links[id.index as usize];
        let session = &mut self.sessions[link.session.channel.into()];
        let delivery_id = session.next_delivery_id;
        session.next_delivery_id = delivery_id.wrapping_add(1);
        link.credit.advance(1);
        let mut transfer = Transfer {
            handle: link.handle,
            delivery_id: Some(delivery_id),
            tag: tag.or_else(|| Some(delivery_id.into())),
            message_format: Some(0),
            settled: Some(message.token.is_none()),
            state: message.state,
            ..Transfer::default()
        };
        if let Some(token) = message.token {
            session.unsettled.push(delivery_id, id, token);
            link.unsettled += 1;
        }

        let mut payload = message.head.chain(message.tail.as_ref());
        let mut frames =
            Frames { output: &mut self.output, window: &mut session.outgoing, frame_size };
        if !frames.write(session.id.channel, &mut transfer, &mut payload) {
            let (head, tail) = payload.into_inner();
            let (head, tail) = (Bytes::copy_from_slice(head), message.tail.slice_ref(tail));
            session.unfinished = Some(Unfinished {
                link: id,
                transfer,
                head,
                tail,
                flow_due: false,
                drained: false,
            });
            self.unfinished.push_back(session.id);
        }
    }

    /// Completes a drain: gives up the credit that is left, and tells the receiver.
    pub fn finish_drain(&mut self, id: LinkId) {
        let Some(link) = find_link(&mut self.links, id) else { return };
        if link.sends && link.is_attached() && link.credit.drain {
            link.credit.advance(link.credit.left);
            link.credit.drain = false;
            let session = link.session;
            self.write_flow_after(session, Some(id), true);
        }
    }

    /// Writes more of the deliveries that did not fit the window or the output.
    pub(super) fn continue_unfinished(&mut self) {
        let frame_size = self.transfer_frame_size();
        for _ in 0..self.unfinished.len() {
            // A session that gets no turn keeps its place at the front.
            let has_room = !self.output.is_congested();
            let Some(id) = self.unfinished.pop_front_if(|_| has_room) else { return };
            let Some(session) = find_session(&mut self.sessions, id) else { continue };
            let Some(unfinished) = &mut session.unfinished else { continue };
            let mut payload = (&mut unfinished.head).chain(&mut unfinished.tail);
            let mut frames =
                Frames { output: &mut self.output, window: &mut session.outgoing, frame_size };
            if !frames.write(id.channel, &mut unfinished.transfer, &mut payload) {
                self.unfinished.push_back(id);
            } else if let Some(finished) = session.unfinished.take().filter(|found| found.flow_due)
            {
                self.write_flow_after(id, Some(finished.link), finished.drained);
            }
        }
    }

    #[inline]
    pub(super) fn handle_disposition(
        &mut self,
        session: SessionId,
        frame: Disposition,
    ) -> Handled<T> {
        let (first, last) = (frame.first, frame.last.unwrap_or(frame.first));
        if precedes(last, first) {
            let error = error(AmqpError::InvalidField, "a disposition ends before it starts");
            return Err(Violation::Session(session, error).into());
        }
        // The range must not reach what the owner sends while it is being reported.
        let newest = self.sessions[session.channel.into()].next_delivery_id.wrapping_sub(1);
        let last = if is_within(newest, first, last) { newest } else { last };
        // We keep nothing about received deliveries, so the sender's settling needs no action.
        if frame.role == Role::Receiver
            && (frame.settled || frame.state.as_ref().is_some_and(has_outcome))
        {
            let (state, answer) = (frame.state, !frame.settled);
            self.settling = Some(Settling { session, first, last, state, answer });
        }
        Ok(None)
    }

    #[inline]
    pub(super) fn next_settled(&mut self) -> Option<Event<T>> {
        let settling = self.settling.as_mut()?;
        let found = find_session(&mut self.sessions, settling.session)
            .and_then(|session| session.unsettled.take_first_in(settling.first, settling.last));
        let Some((id, link, token)) = found else {
            self.settling = None;
            return None;
        };
        let sender = &mut self.links[link.index as usize];
        sender.unsettled -= 1;
        let is_over = sender.is_suspended && sender.unsettled == 0;
        // The peer of a detached link learns what is settled when it attaches again (2.6.13).
        let must_answer = settling.answer && !sender.is_suspended;
        if let Some(state) = settling.state.as_ref().filter(|_| must_answer) {
            self.output.put_disposition(settling.session.channel, Role::Sender, id, true, state);
        }
        settling.first = id.wrapping_add(1);
        let state =
            if id == settling.last { self.settling.take()?.state } else { settling.state.clone() };
        if is_over {
            self.end_suspension(link);
        }
        Some(Event::Settled { link, token, state })
    }

    #[inline]
    fn transfer_frame_size(&self) -> usize {
        self.peer_frame_size.min(MAX_TRANSFER_FRAME_SIZE) as usize
    }
}

fn has_outcome(state: &DeliveryState) -> bool {
    match state {
        DeliveryState::Received(_) => false,
        DeliveryState::TransactionalState(state) => state.outcome.is_some(),
        _ => true,
    }
}

/// Cuts a payload into transfer frames.
struct Frames<'a> {
    output: &'a mut Output,
    window: &'a mut Window,
    frame_size: usize,
}

impl Frames<'_> {
    /// Writes frames while there is room, and returns whether the delivery is complete.
    #[inline]
    fn write(&mut self, channel: u16, transfer: &mut Transfer, payload: &mut impl Buf) -> bool {
        loop {
            if self.output.is_congested() || !self.window.advance() {
                return false;
            }
            self.output.put_frame(channel, |out| {
                let start = out.len();
                let room =
                    |out: &Vec<u8>| self.frame_size.saturating_sub(HEADER_SIZE + out.len() - start);
                transfer.more = false;
                transfer.encode(out);
                if payload.remaining() > room(out) {
                    out.truncate(start);
                    transfer.more = true;
                    transfer.encode(out);
                }
                let mut part = (&mut *payload).take(room(out).max(1));
                while part.has_remaining() {
                    out.extend_from_slice(part.chunk());
                    part.advance(part.chunk().len());
                }
            });
            if !transfer.more {
                return true;
            }
        }
    }
}
