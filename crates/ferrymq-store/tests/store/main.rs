//! Tests of the public interface.

mod conformance;
mod folder;
mod shorthand;
