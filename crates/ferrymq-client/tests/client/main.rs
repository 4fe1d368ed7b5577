//! The client against the in-process broker, and against a scripted peer.

mod acknowledgement;
mod blocking;
mod broken_peers;
mod closing;
mod directory;
mod failover;
mod fault_storm;
mod fixture;
mod host_lists;
mod listeners;
mod model;
mod peer;
mod prefetch_bytes;
mod proxy;
mod qpid_uris;
mod reattaching;
mod receiving;
mod requests;
mod sending;
mod stated_kinds;
mod subscriptions;
mod traces;
mod transactions;
mod urls;
mod wire;
