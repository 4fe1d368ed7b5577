//! The client against a scripted peer and against the in-process broker.

mod broken_peers;
mod peer;
mod urls;
mod wire;

use ferrymq_client::ErrorKind;

/// The kind of the error that a call must have failed with.
#[track_caller]
fn kind<T: std::fmt::Debug>(outcome: ferrymq_client::Result<T>) -> ErrorKind {
    outcome.expect_err("the call should fail").kind()
}
