//! The client against the in-process broker, and against a scripted peer.

mod acknowledgement;
mod broken_peers;
mod closing;
mod fixture;
mod model;
mod peer;
mod receiving;
mod requests;
mod sending;
mod subscriptions;
mod transactions;
mod urls;
mod wire;
