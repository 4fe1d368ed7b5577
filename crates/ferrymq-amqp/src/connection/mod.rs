//! The connection: bytes in, events and bytes out. Each submodule owns one part of the protocol.

mod handshake;
mod lifecycle;
mod links;
mod receiving;
mod sending;
mod sessions;
#[cfg(test)]
mod wrap_tests;

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use bytes::BytesMut;
use ferrymq_codec::Encode;
use ferrymq_codec::frame::{Control, FrameHeader, Layer, Performative};
use rustc_hash::FxHashMap;
use slab::Slab;

use self::handshake::{Handshake, MAX_SASL_FRAME_SIZE};
pub use self::sending::Outgoing;
use self::sending::Settling;
use crate::input::Input;
use crate::link::Link;
use crate::output::Output;
use crate::session::Session;
use crate::timers::Timers;
use crate::types::definitions::{AmqpError, ConnectionError, Error, ErrorCondition};
use crate::{Cause, Config, Event, LinkId, SessionId, error};

/// Every peer accepts frames of this size (AMQP 1.0, 2.7.1).
const MIN_MAX_FRAME_SIZE: u32 = 512;
/// Text of this length, and what surrounds it in a frame, fit every peer.
const SHORT_TEXT: usize = 256;

/// One end of an AMQP 1.0 connection.
///
/// `T` is a token that the owner attaches to each unsettled delivery that it sends. Each comes
/// back exactly once: in [`Event::Settled`] or in [`Event::Detached`].
#[derive(Debug)]
pub struct Connection<T> {
    config: Config,
    input: Input,
    output: Output,
    timers: Timers,
    phase: Phase,
    open_sent: bool,
    /// Why we sent our close, once we have.
    close_sent: Option<Cause>,
    /// The peer's limits, or the least that it may have until its open comes.
    peer_frame_size: u32,
    peer_channel_max: u16,
    /// Keyed by our channel.
    sessions: Slab<Session<T>>,
    remote_channels: FxHashMap<u16, SessionId>,
    links: Slab<Link>,
    /// Keyed by name and by whether we send.
    link_names: HashMap<(String, bool), LinkId>,
    generation: u32,
    /// Sessions with an unfinished delivery, in the order of their turns.
    unfinished: VecDeque<SessionId>,
    /// The bytes of all half-received deliveries.
    arriving_bytes: usize,
    steps: VecDeque<Step<T>>,
    settling: Option<Settling>,
    /// The last poll found nothing, and no input has come since.
    caught_up: bool,
    /// The transport has passed on all that was written to it.
    flushed: bool,
}

#[derive(Debug)]
enum Phase {
    Handshake(Box<Handshake>),
    AwaitingOpen,
    Open,
    /// The peer has closed, and our answer is due.
    Answering,
    /// Nothing more is read or said. The peer should hang up when it has our last bytes: hanging
    /// up first, with input unread, would reset the socket and might destroy them.
    Lingering,
    /// Both ends have closed; only unwritten output remains.
    Closed,
    /// The transport is of no more use.
    Gone,
}

/// Work that is due before the next frame is read.
#[derive(Debug)]
enum Step<T> {
    Report(Event<T>),
    AnswerDetach(LinkId, bool),
    AnswerEnd(SessionId),
    AnswerClose,
    /// Input that waited for the owner can be read.
    Resume,
}

/// A break of the protocol, and what it ends.
#[derive(Debug)]
enum Violation {
    Link(LinkId, Error),
    Session(SessionId, Error),
    Connection(Error),
}

type Handled<T> = Result<Option<Event<T>>, Box<Violation>>;

impl<T> Connection<T> {
    fn new(mut config: Config, handshake: Handshake, now: Instant) -> Self {
        config.max_frame_size = config.max_frame_size.max(MIN_MAX_FRAME_SIZE);
        config.idle_timeout.take_if(|limit| limit.is_zero());
        Self {
            timers: Timers::new(now, config.handshake_timeout),
            config,
            input: Input::default(),
            output: Output::default(),
            phase: Phase::Handshake(Box::new(handshake)),
            open_sent: false,
            close_sent: None,
            peer_frame_size: MIN_MAX_FRAME_SIZE,
            peer_channel_max: 0,
            sessions: Slab::new(),
            remote_channels: FxHashMap::default(),
            links: Slab::new(),
            link_names: HashMap::new(),
            generation: 0,
            unfinished: VecDeque::new(),
            arriving_bytes: 0,
            steps: VecDeque::new(),
            settling: None,
            caught_up: true,
            flushed: true,
        }
    }

    /// Takes bytes from the peer.
    pub fn receive(&mut self, bytes: &[u8]) {
        self.read_buffer().extend_from_slice(bytes);
        self.note_read(bytes.len());
    }

    /// The next event. Frames are handled only as far as needed to find it.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event<T>> {
        loop {
            if self.settling.is_some()
                && let Some(event) = self.next_settled()
            {
                return Some(event);
            }
            match self.steps.pop_front() {
                Some(Step::Report(event)) => return Some(event),
                Some(Step::AnswerDetach(link, closed)) => self.answer_detach(link, closed),
                Some(Step::AnswerEnd(session)) => self.answer_end(session),
                Some(Step::AnswerClose) => self.answer_close(),
                Some(Step::Resume) => {}
                None => match self.read_next() {
                    Some(Ok(None)) => {}
                    Some(Ok(event)) => return event,
                    Some(Err(violation)) => self.punish(*violation),
                    None => {
                        self.caught_up = !self.awaits_verdict();
                        return None;
                    }
                },
            }
        }
    }

    /// The bytes to write next. Report what was written with [`consume`](Self::consume).
    pub fn output(&mut self) -> &[u8] {
        self.continue_unfinished();
        self.release_pipelined();
        match &mut self.phase {
            Phase::Handshake(handshake) => handshake.output.unwritten(),
            Phase::Gone => &[],
            _ => self.output.unwritten(),
        }
    }

    /// Drops the first `count` bytes of the [`output`](Self::output).
    pub fn consume(&mut self, count: usize) {
        self.timers.spoke |= count > 0;
        match &mut self.phase {
            Phase::Handshake(handshake) => handshake.output.consume(count),
            _ => self.output.consume(count),
        }
    }

    /// How many things that writing can clear keep a delivery from starting.
    pub(crate) fn obstacles(&self) -> usize {
        usize::from(self.output.is_congested()) + self.unfinished.len()
    }

    /// Whether every event has been polled and the transport can be dropped.
    pub fn is_finished(&self) -> bool {
        self.steps.is_empty()
            && match self.phase {
                Phase::Gone => true,
                Phase::Closed => self.output.is_empty() && self.flushed,
                _ => false,
            }
    }

    pub(crate) fn read_buffer(&mut self) -> &mut BytesMut {
        self.input.buffer()
    }

    pub(crate) fn note_read(&mut self, count: usize) {
        self.timers.heard = true;
        self.caught_up = false;
        self.input.note_read(count);
    }

    pub(crate) fn note_flush(&mut self, is_complete: bool) {
        self.flushed = is_complete;
    }

    pub(crate) fn is_caught_up(&self) -> bool {
        self.caught_up
    }

    /// Whether a call, rather than input, has left an event to poll.
    pub fn has_events(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Whether there is room for more input. An owner that has stopped polling holds the peer back.
    pub(crate) fn wants_input(&mut self) -> bool {
        let largest_frame = self.config.max_frame_size.max(MAX_SASL_FRAME_SIZE);
        let backlogged = self.input.unread().len() > largest_frame as usize;
        // The peer is not silent if we are the ones who do not listen.
        self.timers.heard |= backlogged;
        !backlogged && !self.output.is_overflowing() && !matches!(self.phase, Phase::Gone)
    }

    /// Whether we have said all that we ever will.
    pub(crate) fn is_done_writing(&self) -> bool {
        matches!(self.phase, Phase::Lingering) && self.output.is_empty()
    }

    /// Handles one header or frame. `None` if more input is needed.
    #[inline]
    fn read_next(&mut self) -> Option<Handled<T>> {
        match self.phase {
            Phase::Open | Phase::AwaitingOpen => {}
            Phase::Handshake(_) => return self.continue_handshake().then_some(Ok(None)),
            _ => {
                self.input.clear();
                return None;
            }
        }
        match self.input.peek_frame(self.config.max_frame_size) {
            Ok(header) => Some(self.read_frame(header?)),
            Err(error) => Some(Err(Violation::Connection(*error).into())),
        }
    }

    #[inline]
    fn read_frame(&mut self, header: FrameHeader) -> Handled<T> {
        if header.layer != Layer::Amqp {
            return Err(fatal(ConnectionError::FramingError, "a SASL frame came after the login"));
        }
        let mut body = &self.input.unread()[header.body_offset..header.size];
        if body.is_empty() {
            self.input.skip(header.size);
            return Ok(None);
        }
        let performative = Performative::take(&mut body)
            .map_err(|cause| fatal(AmqpError::DecodeError, cause.to_string()))?;
        let payload_size = body.len();
        self.input.skip(header.size - payload_size);
        if let Performative::Transfer(transfer) = performative {
            let payload = self.input.take(payload_size);
            let Some(session) = self.receiving_session(header.channel)? else { return Ok(None) };
            return self.handle_transfer(session, transfer, payload);
        }
        self.input.skip(payload_size);
        self.handle_performative(header.channel, performative)
    }

    fn handle_performative(&mut self, channel: u16, performative: Performative) -> Handled<T> {
        match performative {
            Performative::Close(close) => return self.handle_close(close),
            _ if self.close_sent.is_some() => return Ok(None),
            Performative::Open(open) => return self.handle_open(channel, open),
            Performative::Begin(begin) => return self.handle_begin(channel, &begin),
            Performative::End(end) => return self.handle_end(channel, end),
            _ => {}
        }
        let Some(session) = self.receiving_session(channel)? else { return Ok(None) };
        match performative {
            Performative::Disposition(disposition) => self.handle_disposition(session, disposition),
            Performative::Flow(flow) => self.handle_flow(session, &flow),
            Performative::Attach(attach) => self.handle_attach(session, attach),
            Performative::Detach(detach) => self.handle_detach(session, detach),
            _ => Ok(None),
        }
    }

    #[cold]
    fn punish(&mut self, violation: Violation) {
        match violation {
            Violation::Link(link, error) => self.break_link(link, error),
            Violation::Session(session, error) => self.end(session, Some(error)),
            Violation::Connection(error) => self.abort(error),
        }
    }

    /// Writes a frame other than a transfer or disposition.
    fn write(&mut self, channel: u16, performative: &Performative) {
        if self.close_sent.is_some() {
            return;
        }
        let size = self.output.put_frame(channel, |out| performative.encode(out));
        let limit = self.peer_frame_size;
        if size > limit as usize && matches!(self.phase, Phase::Open) {
            self.output.retract(size);
            self.open_sent &= !matches!(performative, Performative::Open(_));
            let problem = format!("a frame needs {size} bytes, and the peer allows {limit}");
            self.abort(error(AmqpError::FrameSizeTooSmall, problem));
        }
    }

    /// `error`, cut short if its frame would be too large for the peer.
    #[cold]
    fn fit_error(&self, error: &Error) -> Error {
        const REST_OF_FRAME: usize = 64;
        let (mut error, mut encoded) = (error.clone(), Vec::new());
        Control(&error).encode(&mut encoded);
        if encoded.len() + REST_OF_FRAME > self.peer_frame_size as usize {
            error.info = None;
            error.description.iter_mut().for_each(shorten);
        }
        error
    }

    fn report(&mut self, event: Event<T>) {
        self.steps.push_back(Step::Report(event));
    }

    fn next_generation(&mut self) -> u32 {
        self.generation = self.generation.wrapping_add(1);
        self.generation
    }
}

fn shorten(text: &mut String) {
    text.truncate(text.floor_char_boundary(SHORT_TEXT));
}

#[cold]
fn fatal(condition: impl Into<ErrorCondition>, description: impl Into<String>) -> Box<Violation> {
    Violation::Connection(error(condition, description)).into()
}

#[inline]
fn find_session<T>(sessions: &mut Slab<Session<T>>, id: SessionId) -> Option<&mut Session<T>> {
    sessions.get_mut(id.channel.into()).filter(|session| session.id == id)
}

#[inline]
fn find_link(links: &mut Slab<Link>, id: LinkId) -> Option<&mut Link> {
    links.get_mut(id.index as usize).filter(|link| link.id == id)
}
