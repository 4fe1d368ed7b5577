//! The broker, seen through its frames.

mod bad_input;
mod dispatch;
mod drains;
mod flow_control;
mod groups;
mod harness;
mod limits;
mod logins;
mod model;
mod policies;
mod redelivery;
mod restarts;
mod settings;
mod shutdown;
mod temporaries;
mod timing;
mod topics;
mod transactions;
