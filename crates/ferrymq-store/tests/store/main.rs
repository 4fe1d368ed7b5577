//! Tests of the public interface.

mod conformance;
mod disposable;
mod folder;
mod shorthand;
