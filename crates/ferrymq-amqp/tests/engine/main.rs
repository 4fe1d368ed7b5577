//! The engine against a second engine, against a scripted peer, and over real streams.

mod harness;

mod allocation;
mod bad_input;
mod closing;
mod credit;
mod deliveries;
mod limits;
mod links;
mod login;
mod random_use;
mod sessions;
mod settlement;
mod timers;
mod transport;
mod violations;
