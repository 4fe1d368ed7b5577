//! Tests of the public interface.

mod backup;
mod conformance;
mod disposable;
mod folder;
mod shorthand;
