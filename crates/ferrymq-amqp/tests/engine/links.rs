//! Attaching, refusing and detaching links.

use ferrymq_amqp::types::definitions::{AmqpError, Fields, LinkError, Role};
use ferrymq_amqp::types::messaging::{
    FilterSet, Modified, Outcome, Source, Target, TargetArchetype,
};
use ferrymq_amqp::types::performatives::{Attach, Performative};
use ferrymq_amqp::types::primitives::{Array, Value};
use ferrymq_amqp::types::transaction::{Coordinator, TxnCapability};
use ferrymq_amqp::{Cause, Event, LinkId, LinkMap, Refusal, error};
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

use crate::harness::frames::{self, attach};
use crate::harness::{ACCEPTED, Pair, Script, condition_of, expect_events, expect_frames};

/// A link that the peer has asked for, and that has no answer yet.
fn request(script: &mut Script, role: Role) -> (LinkId, Attach) {
    match script.send(attach("a", 0, role)).engine.poll_event() {
        Some(Event::AttachRequested(link, attach)) => (link, *attach),
        other => panic!("unexpected event: {other:?}"),
    }
}

#[test]
fn the_engine_completes_the_answer_to_an_attach() {
    let mut script = Script::begun();
    script.send(attach("a", 5, Role::Sender)).send(attach("a", 6, Role::Receiver));
    expect_frames!(script, [Performative::Attach(receiver), Performative::Attach(sender)] => {
        assert_eq!((&receiver.role, receiver.max_message_size), (&Role::Receiver, Some(128 << 20)));
        assert_eq!((&sender.role, sender.initial_delivery_count), (&Role::Sender, Some(0)));
        assert_eq!((receiver.handle.0, sender.handle.0), (0, 1));
    });
}

#[test]
fn the_termini_of_jms_clients_come_back_unchanged() {
    let described = |code, value| Described { descriptor: Descriptor::Code(code), value };
    let failed = Modified {
        delivery_failed: Some(true),
        undeliverable_here: None,
        message_annotations: None,
    };
    let mut filters = FilterSet::new();
    filters.insert("jms-selector".into(), described(0x468C_0000_0004, "é = 1".into()).into());
    let subscription = Source {
        filter: Some(filters),
        default_outcome: Some(Outcome::Modified(failed)),
        capabilities: Some(Array(vec!["topic".into(), "shared".into()])),
        ..Source::default()
    };
    let mut node = Fields::new();
    node.insert("lifetime-policy".into(), described(0x2b, Value::List(Vec::new())).into());
    let temporary =
        Target { dynamic: true, dynamic_node_properties: Some(node), ..Target::default() };
    let coordinator =
        Coordinator { capabilities: Some(Array(vec![TxnCapability::LocalTransactions])) };

    for target in [TargetArchetype::Target(temporary), TargetArchetype::Coordinator(coordinator)] {
        let (source, target) = (Some(Box::new(subscription.clone())), Some(Box::new(target)));
        let request = Attach { source, target, ..attach("a", 0, Role::Sender) };
        expect_frames!(Script::begun().send(&request), [Performative::Attach(answer)] => {
            assert_eq!((&answer.source, &answer.target), (&request.source, &request.target));
        });
    }
}

#[test]
fn a_refusal_leaves_out_the_termini() {
    for role in [Role::Sender, Role::Receiver] {
        let mut script = Script::begun();
        let (link, attach) = request(&mut script, role);
        script.engine.refuse(link, attach, error(AmqpError::NotFound, "no such queue"));
        expect_frames!(script, [Performative::Attach(answer), Performative::Detach(detach)] => {
            assert_eq!((&answer.source, &answer.target), (&None, &None));
            assert_eq!(detach.error.as_ref().unwrap().condition, AmqpError::NotFound.into());
        });
        script.send(frames::flow(0, 0, 10)).send(frames::detach(0, true));
        expect_events!(script.engine, [Event::Detached(_)]);
        expect_frames!(script, []);
    }
}

#[test]
fn credit_that_comes_before_our_answer_is_kept() {
    let mut script = Script::begun();
    let (link, attach) = request(&mut script, Role::Receiver);
    script.send(frames::flow(0, 0, 10));
    expect_events!(script.engine, []);
    assert!(!script.engine.can_send(link));
    script.engine.accept(link, attach);
    expect_events!(script.engine, [Event::Credit(_)]);
    assert_eq!(script.engine.credit(link), 10);
}

#[test]
fn an_unanswered_link_is_attached_before_it_is_detached() {
    let mut script = Script::begun();
    request(&mut script, Role::Sender);
    script.send(frames::detach(0, true));
    expect_frames!(script, [Performative::Attach(_), Performative::Detach(_)]);
}

#[test]
fn a_detach_is_answered_in_kind_on_the_poll_after_its_event() {
    for closed in [false, true] {
        let mut script = Script::begun();
        script.inbound(0, 1);
        let event = script.send(frames::detach(0, closed)).engine.poll_event();
        assert!(matches!(event, Some(Event::Detached(detached)) if detached.closed == closed));
        assert!(script.engine.output().is_empty());
        expect_frames!(script, [Performative::Detach(detach)] => assert_eq!(detach.closed, closed));
    }
}

#[test]
fn a_detach_can_be_answered_with_an_error() {
    let mut script = Script::begun();
    let link = script.outbound(0, 1);
    script.send(frames::detach(0, true)).engine.poll_event().unwrap();
    script.engine.detach(link, true, Some(error(AmqpError::ResourceLocked, "in use")));
    expect_events!(script.engine, []);
    expect_frames!(script, [Performative::Detach(detach)] => assert!(detach.error.is_some()));
}

#[test]
fn outcomes_are_reported_until_our_detach_is_answered() {
    let mut script = Script::begun();
    let link = script.outbound(0, 3);
    (0..3).for_each(|token| script.engine.send_body(link, b"x", Some(token)));
    script.engine.detach(link, true, None);
    script.send(frames::disposition(1, 1, ACCEPTED)).send(frames::detach(0, true));
    expect_events!(script.engine, [Event::Settled { token: 1, .. }, Event::Detached(detached)] => {
        assert_eq!(detached.unsettled, [0, 2]);
        assert!(matches!(detached.cause, Cause::Local(None)));
    });
}

#[test]
fn a_second_attach_of_a_name_steals_the_link() {
    let mut script = Script::begun();
    let first = script.attach(attach("a", 0, Role::Sender));
    script.send(attach("a", 1, Role::Sender));
    expect_events!(script.engine, [Event::Detached(old), Event::AttachRequested(..)] => {
        assert_eq!((old.link, condition_of(&old.cause)), (first, LinkError::Stolen.into()));
    });
    expect_frames!(script, [Performative::Detach(_), Performative::Attach(_)]);
}

#[test]
fn a_name_is_free_as_soon_as_its_link_is_reported_gone() {
    for by_peer in [false, true] {
        let mut script = Script::begun();
        let link = script.attach(attach("a", 0, Role::Receiver));
        let session = script.engine.session_of(link).unwrap();
        let again = attach("a", 0, Role::Sender);
        assert_eq!(script.engine.attach(session, again.clone()), Err(Refusal::NameInUse));
        if by_peer {
            script.send(frames::detach(0, true));
        } else {
            script.engine.detach(link, true, Some(error(AmqpError::InternalError, "oops")));
        }
        assert!(matches!(script.engine.poll_event(), Some(Event::Detached(_))));
        let successor = script.engine.attach(session, again).unwrap();
        expect_frames!(script, [Performative::Detach(_), Performative::Attach(_)]);
        script.send(attach("a", 1, Role::Receiver));
        expect_events!(script.engine, [Event::Attached(id, _)] => assert_eq!(*id, successor));
    }
}

#[test]
fn attaches_of_one_name_that_cross_on_two_sessions_are_each_answered_once() {
    let mut pair = Pair::open();
    let ours = pair.session();
    let theirs = pair.server.begin().unwrap();
    pair.client.attach(ours, attach("a", 0, Role::Sender)).unwrap();
    pair.server.attach(theirs, attach("a", 0, Role::Receiver)).unwrap();
    pair.run();
    expect_events!(pair.client, [Event::Begun(_), Event::AttachRequested(..), Event::Attached(..)]);
}

#[test]
fn the_id_of_a_detached_link_does_not_name_its_successor() {
    let mut script = Script::begun();
    let old = script.outbound(0, 1);
    script.send(frames::detach(0, true)).frames();
    script.engine.events();
    let new = script.outbound(0, 1);
    script.engine.detach(old, true, None);
    assert!(script.engine.can_send(new) && !script.engine.can_send(old));

    let mut names = LinkMap::default();
    names.insert(new, "new");
    assert_eq!((names.remove(old), names.get(old), names.get(new)), (None, None, Some(&"new")));
}
