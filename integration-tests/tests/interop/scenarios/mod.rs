//! The scenario table: the behaviour of JMS and of ferrymq's policies, one file for each feature.

mod acknowledgement;
mod browsing;
mod command_line;
mod connections;
mod delivery;
mod failure;
mod policies;
mod queues;
mod replies;
mod restart;
mod selectors;
mod shared_subscriptions;
mod subscriptions;
mod topics;
mod transactions;

use crate::harness::prelude::Row;

pub fn rows() -> Vec<Row> {
    [
        // First, since it is the slowest and the others can then run beside it.
        restart::rows(),
        connections::rows(),
        queues::rows(),
        topics::rows(),
        subscriptions::rows(),
        shared_subscriptions::rows(),
        selectors::rows(),
        acknowledgement::rows(),
        transactions::rows(),
        delivery::rows(),
        failure::rows(),
        replies::rows(),
        browsing::rows(),
        policies::rows(),
        command_line::rows(),
    ]
    .concat()
}
