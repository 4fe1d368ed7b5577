//! Dispositions, ranges and settle modes.

use bytes::Bytes;
use ferrymq_amqp::types::definitions::{ReceiverSettleMode, Role, SenderSettleMode};
use ferrymq_amqp::types::messaging::{Accepted, DeliveryState, Outcome, Received};
use ferrymq_amqp::types::performatives::{Attach, Disposition, Performative, Transfer};
use ferrymq_amqp::types::transaction::TransactionalState;
use ferrymq_amqp::{Event, LinkId, Outgoing};

use crate::harness::frames::{self, disposition, transfer};
use crate::harness::{ACCEPTED, Pair, RELEASED, Script, expect_events, expect_frames};

/// An engine that has sent `count` deliveries, whose tokens are their ids.
fn sent(count: u32) -> (Script, LinkId) {
    let mut script = Script::begun();
    let link = script.outbound(0, 1000);
    (0..count).for_each(|token| script.engine.send_body(link, b"x", Some(token)));
    script.frames();
    (script, link)
}

fn ranges(script: &mut Script) -> Vec<(u32, u32, bool)> {
    let range = |frame| match frame {
        Performative::Disposition(Disposition { first, last, settled, .. }) => {
            (first, last.unwrap_or(first), settled)
        }
        other => panic!("unexpected frame: {other:?}"),
    };
    script.performatives().into_iter().map(range).collect()
}

fn in_transaction(outcome: Option<Outcome>) -> DeliveryState {
    let txn_id = b"txn".to_vec().into();
    DeliveryState::TransactionalState(TransactionalState { txn_id, outcome })
}

#[test]
fn deliveries_of_several_frames_are_settled_one_by_one() {
    let mut script = Script::begun();
    script.inbound(0, 2);
    for id in 0..2 {
        script.send(frames::with_more(transfer(0, id))).send(frames::continuation(0));
    }
    for delivery in script.engine.deliveries() {
        script.engine.settle(delivery.receipt, &ACCEPTED);
    }
    assert_eq!(ranges(&mut script), [(0, 0, true), (1, 1, true)]);
}

#[test]
fn a_suspended_link_frees_its_handle_and_ends_with_its_last_outcome() {
    let (mut script, link) = sent(2);
    script.engine.allow_suspension(link);
    script.send(frames::detach(0, false));
    expect_frames!(script, [Performative::Detach(_)]);
    expect_events!(script.engine, [Event::Credit(_)]);
    script.inbound(0, 1);
    script.send(disposition(0, 1, ACCEPTED)).send(transfer(0, 0));
    expect_events!(
        script.engine,
        [Event::Settled { .. }, Event::Settled { .. }, Event::Detached(_), Event::Delivery(_)]
    );
}

#[test]
fn a_presettled_delivery_gets_no_disposition() {
    let mut pair = Pair::open();
    let (sender, _) = pair.link("a", 1);
    pair.client.send_body(sender, b"x", None);
    pair.run();
    let receipt = pair.server.deliveries()[0].receipt;
    pair.server.settle(receipt, &ACCEPTED);
    assert!(receipt.is_presettled() && pair.server.output().is_empty());
}

#[test]
fn a_settled_transfer_on_an_unsettled_link_is_tolerated() {
    let mut script = Script::begun();
    let snd_settle_mode = SenderSettleMode::Unsettled;
    script.inbound_as(Attach { snd_settle_mode, ..frames::attach("a", 0, Role::Sender) }, 1);
    script.send(Transfer { settled: Some(true), ..transfer(0, 0) });
    assert!(script.engine.deliveries()[0].receipt.is_presettled());
}

#[test]
fn neighbours_with_one_outcome_share_a_disposition_across_the_wrap() {
    let mut script = Script::begun();
    script.inbound(0, 6);
    for id in [u32::MAX - 1, u32::MAX, 0, 1, 2, 3] {
        script.send(transfer(0, id));
    }
    let deliveries = script.engine.deliveries();
    for (index, state) in
        [(0, ACCEPTED), (1, ACCEPTED), (2, ACCEPTED), (3, RELEASED), (5, RELEASED)]
    {
        script.engine.settle(deliveries[index].receipt, &state);
    }
    assert_eq!(ranges(&mut script), [(u32::MAX - 1, 0, true), (1, 1, true), (3, 3, true)]);
}

#[test]
fn a_range_settles_what_is_left_in_it() {
    let (mut script, _) = sent(8);
    script.send(disposition(2, 3, RELEASED)).send(disposition(6, 6, RELEASED));
    assert_eq!(script.engine.settled(), [2, 3, 6].map(|token| (token, Some(RELEASED))));
    script.send(disposition(u32::MAX - 5, 6, ACCEPTED));
    assert_eq!(script.engine.settled(), [0, 1, 4, 5].map(|token| (token, Some(ACCEPTED))));
    script.send(disposition(0, i32::MAX as u32, ACCEPTED));
    assert_eq!(script.engine.settled_tokens(), [7]);
}

#[test]
fn a_wide_range_does_not_settle_what_is_sent_after_it() {
    let (mut script, link) = sent(2);
    script.send(disposition(0, 100, ACCEPTED));
    assert!(matches!(script.engine.poll_event(), Some(Event::Settled { token: 0, .. })));
    script.engine.send_body(link, b"x", Some(2));
    assert_eq!(script.engine.settled_tokens(), [1]);
}

#[test]
fn dispositions_for_unknown_deliveries_are_tolerated() {
    let (mut script, _) = sent(1);
    script.send(disposition(5, 9, ACCEPTED)).send(disposition(u32::MAX, u32::MAX, ACCEPTED));
    script.send(Disposition { role: Role::Sender, ..disposition(0, 0, ACCEPTED) });
    script.send(frames::detach(0, true)).send(disposition(0, 0, RELEASED));
    expect_events!(script.engine, [Event::Detached(link)] => assert_eq!(link.unsettled, [0]));
    expect_frames!(script, [Performative::Detach(_)]);
}

#[test]
fn a_state_that_is_no_outcome_settles_nothing() {
    let (mut script, _) = sent(1);
    let received = DeliveryState::Received(Received { section_number: 0, section_offset: 0 });
    for state in [received, in_transaction(None)] {
        script.send(Disposition { settled: false, ..disposition(0, 0, state) });
    }
    expect_events!(script.engine, []);
    script.send(Disposition { state: None, ..disposition(0, 0, ACCEPTED) });
    assert_eq!(script.engine.settled(), [(0, None)]);
}

#[test]
fn the_sender_settles_an_unsettled_outcome() {
    let (mut script, _) = sent(3);
    script.send(Disposition { settled: false, ..disposition(0, 2, ACCEPTED) });
    assert_eq!(script.engine.settled_tokens(), [0, 1, 2]);
    expect_frames!(script, [Performative::Disposition(answer)] => {
        assert_eq!(*answer, Disposition { role: Role::Sender, ..disposition(0, 2, ACCEPTED) });
    });
}

#[test]
fn in_mode_second_the_receiver_leaves_settling_to_the_sender() {
    let mut script = Script::begun();
    let rcv_settle_mode = ReceiverSettleMode::Second;
    script.inbound_as(Attach { rcv_settle_mode, ..frames::attach("a", 0, Role::Sender) }, 2);
    script.send(transfer(0, 0));
    script.send(Transfer { rcv_settle_mode: Some(ReceiverSettleMode::First), ..transfer(0, 1) });
    for delivery in script.engine.deliveries() {
        script.engine.settle(delivery.receipt, &ACCEPTED);
    }
    assert_eq!(ranges(&mut script), [(0, 0, false), (1, 1, true)]);
}

#[test]
fn transactional_states_pass_both_ways() {
    let mut pair = Pair::open();
    let (sender, _) = pair.link("a", 1);
    let state = Some(in_transaction(None));
    pair.client.send(sender, Outgoing { head: b"x", tail: &Bytes::new(), state, token: Some(1) });
    pair.run();
    let delivery = pair.server.deliveries().remove(0);
    assert_eq!(delivery.state.as_deref(), Some(&in_transaction(None)));
    let accepted = in_transaction(Some(Outcome::Accepted(Accepted {})));
    pair.server.settle(delivery.receipt, &accepted);
    pair.run();
    assert_eq!(pair.client.settled(), [(1, Some(accepted))]);
}
