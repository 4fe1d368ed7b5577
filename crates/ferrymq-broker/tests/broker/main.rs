//! The broker, seen through its frames.

mod bad_input;
mod disk_space;
mod dispatch;
mod drains;
mod flow_control;
mod groups;
mod harness;
mod limits;
mod logins;
mod model;
mod paging;
mod policies;
mod protocol;
mod redelivery;
mod restarts;
mod settings;
mod shutdown;
mod temporaries;
mod threads;
mod timing;
mod topics;
mod transactions;
