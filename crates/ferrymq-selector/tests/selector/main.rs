//! The selector language, tested through the public API.

mod errors;
mod indexing;
mod like;
mod limits;
mod logic;
mod message;
mod numbers;
mod properties;
mod syntax;
