//! Protocol headers and SASL (AMQP 1.0, 2.2 and 5.3).

use std::time::Instant;

use ferrymq_codec::frame::{HEADER_SIZE, Layer, Sasl};

use super::{Connection, Phase, Step};
use crate::output::Output;
use crate::types::definitions::{AmqpError, ConnectionError, Error};
use crate::types::primitives::Array;
use crate::types::sasl::{SaslChallenge, SaslCode, SaslMechanisms, SaslOutcome};
use crate::{Cause, Config, Credentials, Event, Mechanism, error};

/// The specification allows 512 bytes, but tokens used as passwords are longer.
pub(super) const MAX_SASL_FRAME_SIZE: u32 = 16 << 10;

#[derive(Debug)]
pub(super) struct Handshake {
    awaiting: Awaiting,
    /// Goes out first. AMQP frames wait in the connection's own output until the login is over.
    pub output: Output,
}

#[derive(Debug)]
enum Awaiting {
    ClientHeader,
    Init,
    PlainResponse,
    Verdict(Layer),
    ClientAmqpHeader,
    ServerSaslHeader(Credentials),
    Mechanisms(Credentials),
    Outcome,
    ServerAmqpHeader,
}

impl<T> Connection<T> {
    /// The end that connected. Calls to `open`, `begin` and `attach` may follow at once.
    pub fn client(config: Config, credentials: Credentials, now: Instant) -> Self {
        let (layer, awaiting) = match credentials {
            Credentials::None => (Layer::Amqp, Awaiting::ServerAmqpHeader),
            _ => (Layer::Sasl, Awaiting::ServerSaslHeader(credentials)),
        };
        let mut output = Output::default();
        output.put_bytes(&layer.protocol_header());
        Self::new(config, Handshake { awaiting, output }, now)
    }

    /// The end that accepted.
    pub fn server(config: Config, now: Instant) -> Self {
        let handshake = Handshake { awaiting: Awaiting::ClientHeader, output: Output::default() };
        Self::new(config, handshake, now)
    }

    /// Answers [`Event::Authenticate`].
    pub fn authenticate(&mut self, granted: bool) {
        let Phase::Handshake(handshake) = &mut self.phase else { return };
        let Awaiting::Verdict(layer) = handshake.awaiting else { return };
        self.steps.push_back(Step::Resume);
        match (layer, granted) {
            (Layer::Sasl, true) => {
                handshake.put_outcome(SaslCode::Ok);
                handshake.awaiting = Awaiting::ClientAmqpHeader;
                self.timers.start_phase(self.config.open_timeout);
            }
            (Layer::Amqp, true) => {
                handshake.output.put_bytes(&Layer::Amqp.protocol_header());
                self.finish_handshake();
            }
            (Layer::Sasl, false) => {
                let cause = handshake.deny("the login was refused");
                self.fail_handshake(cause);
            }
            (Layer::Amqp, false) => {
                handshake.output.put_bytes(&Layer::Sasl.protocol_header());
                let error = error(AmqpError::UnauthorizedAccess, "the client did not log in");
                self.fail_handshake(Cause::Local(Some(error)));
            }
        }
    }

    pub(super) fn awaits_verdict(&self) -> bool {
        matches!(&self.phase, Phase::Handshake(found) if matches!(found.awaiting, Awaiting::Verdict(_)))
    }

    /// Handles one header or SASL frame. False if it has not arrived.
    pub(super) fn continue_handshake(&mut self) -> bool {
        let Phase::Handshake(handshake) = &mut self.phase else { return false };
        let progress = match handshake.awaiting {
            Awaiting::Verdict(_) => return false,
            Awaiting::ClientHeader
            | Awaiting::ClientAmqpHeader
            | Awaiting::ServerSaslHeader(_)
            | Awaiting::ServerAmqpHeader => match self.input.take_protocol_header() {
                Some(header) => handshake.handle_header(header, &self.config),
                None => return false,
            },
            _ => match self.input.peek_frame(MAX_SASL_FRAME_SIZE) {
                Ok(None) => return false,
                Err(error) => Err(Cause::Local(Some(*error)).into()),
                Ok(Some(header)) => {
                    let frame = self.input.take(header.size);
                    match (header.layer, Sasl::read(&frame[header.body_offset..])) {
                        (Layer::Sasl, Ok(sasl)) => handshake.handle_sasl(sasl, &self.config),
                        // The cause is left out, since it might quote a password.
                        _ => Err(out_of_turn("expected a SASL frame")),
                    }
                }
            },
        };
        match progress {
            Ok(Progress::Continue) => {}
            Ok(Progress::Login(credentials)) => self.report(Event::Authenticate(credentials)),
            Ok(Progress::Done) => self.finish_handshake(),
            Err(cause) => self.fail_handshake(*cause),
        }
        true
    }

    /// Lets a client's frames follow its AMQP header without waiting for the server's.
    pub(super) fn release_pipelined(&mut self) {
        if let Phase::Handshake(handshake) = &mut self.phase
            && matches!(handshake.awaiting, Awaiting::ServerAmqpHeader)
        {
            handshake.output.put_bytes(std::mem::take(&mut self.output).unwritten());
        }
    }

    fn finish_handshake(&mut self) {
        if let Phase::Handshake(mut handshake) =
            std::mem::replace(&mut self.phase, Phase::AwaitingOpen)
        {
            handshake.output.put_bytes(self.output.unwritten());
            self.output = handshake.output;
            self.timers.start_phase(self.config.open_timeout);
        }
    }

    pub(super) fn fail_handshake(&mut self, cause: Cause) {
        if let Phase::Handshake(handshake) = std::mem::replace(&mut self.phase, Phase::Lingering) {
            self.output = handshake.output;
            self.close_sent = Some(cause.clone());
            self.timers.start_phase(self.config.close_timeout);
            self.report_closed(cause);
        }
    }
}

enum Progress {
    Continue,
    Login(Credentials),
    Done,
}

impl Handshake {
    fn handle_header(
        &mut self,
        header: [u8; HEADER_SIZE],
        config: &Config,
    ) -> Result<Progress, Box<Cause>> {
        let layer = [Layer::Amqp, Layer::Sasl].into_iter().find(|l| l.protocol_header() == header);
        match (&self.awaiting, layer) {
            (Awaiting::ClientHeader, Some(Layer::Sasl)) => {
                let names = config.mechanisms.iter().map(|mechanism| mechanism.name().into());
                self.output.put_bytes(&header);
                self.output
                    .put_sasl(&SaslMechanisms { sasl_server_mechanisms: Array(names.collect()) });
                self.awaiting = Awaiting::Init;
                Ok(Progress::Continue)
            }
            (Awaiting::ClientHeader, Some(Layer::Amqp)) => {
                Ok(self.ask(Layer::Amqp, Credentials::None))
            }
            (Awaiting::ClientAmqpHeader, Some(Layer::Amqp)) => {
                self.output.put_bytes(&header);
                Ok(Progress::Done)
            }
            (Awaiting::ServerSaslHeader(credentials), Some(Layer::Sasl)) => {
                self.awaiting = Awaiting::Mechanisms(credentials.clone());
                Ok(Progress::Continue)
            }
            (Awaiting::ServerAmqpHeader, Some(Layer::Amqp)) => Ok(Progress::Done),
            (Awaiting::ServerAmqpHeader, Some(Layer::Sasl)) => {
                Err(denied("the peer requires a login"))
            }
            (Awaiting::ServerSaslHeader(_), Some(Layer::Amqp)) => {
                Err(denied("the peer takes no SASL login"))
            }
            (awaiting, _) => {
                // A server answers with a header that it would accept (2.2).
                let is_open = config.mechanisms.contains(&Mechanism::Anonymous);
                match awaiting {
                    Awaiting::ClientHeader if header.starts_with(b"AMQP\x03") || !is_open => {
                        self.output.put_bytes(&Layer::Sasl.protocol_header());
                    }
                    Awaiting::ClientHeader | Awaiting::ClientAmqpHeader => {
                        self.output.put_bytes(&Layer::Amqp.protocol_header());
                    }
                    _ => {}
                }
                let found = header.escape_ascii();
                Err(out_of_turn(format!("the peer starts with \"{found}\", not as AMQP 1.0 does")))
            }
        }
    }

    fn handle_sasl(&mut self, sasl: Sasl, config: &Config) -> Result<Progress, Box<Cause>> {
        match (&self.awaiting, sasl) {
            (Awaiting::Init, Sasl::Init(init)) => {
                let mut offered = config.mechanisms.iter();
                match (
                    offered.find(|known| known.name() == init.mechanism.as_str()),
                    init.initial_response,
                ) {
                    (None, _) => Err(self.deny("the SASL mechanism was not offered").into()),
                    (Some(Mechanism::Anonymous), _) => {
                        Ok(self.ask(Layer::Sasl, Credentials::Anonymous))
                    }
                    (Some(Mechanism::Plain), Some(response)) => self.handle_plain(&response),
                    (Some(Mechanism::Plain), None) => {
                        self.output.put_sasl(&SaslChallenge { challenge: Vec::new().into() });
                        self.awaiting = Awaiting::PlainResponse;
                        Ok(Progress::Continue)
                    }
                }
            }
            (Awaiting::PlainResponse, Sasl::Response(reply)) => self.handle_plain(&reply.response),
            (Awaiting::Mechanisms(credentials), Sasl::Mechanisms(offer)) => {
                self.output
                    .put_sasl(&credentials.init(&offer.sasl_server_mechanisms).map_err(denied)?);
                self.awaiting = Awaiting::Outcome;
                Ok(Progress::Continue)
            }
            (Awaiting::Outcome, Sasl::Outcome(outcome)) => match outcome.code {
                SaslCode::Ok => {
                    self.output.put_bytes(&Layer::Amqp.protocol_header());
                    self.awaiting = Awaiting::ServerAmqpHeader;
                    Ok(Progress::Continue)
                }
                SaslCode::Auth => Err(denied("the peer refused the login")),
                code => Err(denied(format!("the peer could not check the login ({code:?})"))),
            },
            _ => Err(out_of_turn("a SASL frame came out of turn")),
        }
    }

    fn handle_plain(&mut self, response: &[u8]) -> Result<Progress, Box<Cause>> {
        match Credentials::from_plain(response) {
            Some(credentials) => Ok(self.ask(Layer::Sasl, credentials)),
            None => Err(self.deny("the PLAIN login is malformed").into()),
        }
    }

    fn ask(&mut self, layer: Layer, credentials: Credentials) -> Progress {
        self.awaiting = Awaiting::Verdict(layer);
        Progress::Login(credentials)
    }

    fn deny(&mut self, reason: &str) -> Cause {
        self.put_outcome(SaslCode::Auth);
        Cause::Local(Some(unauthorized(reason)))
    }

    fn put_outcome(&mut self, code: SaslCode) {
        self.output.put_sasl(&SaslOutcome { code, additional_data: None });
    }
}

fn unauthorized(reason: impl Into<String>) -> Error {
    error(AmqpError::UnauthorizedAccess, reason)
}

fn denied(reason: impl Into<String>) -> Box<Cause> {
    Cause::Peer(Some(unauthorized(reason))).into()
}

fn out_of_turn(problem: impl Into<String>) -> Box<Cause> {
    Cause::Local(Some(error(ConnectionError::FramingError, problem))).into()
}
