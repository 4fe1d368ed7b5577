use anyhow::Result;
use fe2o3_amqp::types::definitions::{AmqpError, ErrorCondition, SenderSettleMode};
use fe2o3_amqp::types::messaging::{
    DistributionMode, Source, Target, TerminusDurability, TerminusExpiryPolicy,
};
use fe2o3_amqp::types::performatives::Attach;
use ferrymq_codec::Encode;
use ferrymq_codec::frame::{Control, Performative};
use ferrymq_jms::link::{
    Consume, ConsumerLink, LinkNames, ProducerLink, Subscription, SubscriptionName, has_capability,
};
use ferrymq_jms::{AmqpValue, Destination, DestinationKind, Error};
use serde_amqp::described::Described;
use serde_amqp::descriptor::Descriptor;

use crate::wire::ORDERS;

/// `attach` as the broker reads it.
fn transmitted(attach: &Attach) -> Attach {
    let mut bytes = Vec::new();
    Control(attach).encode(&mut bytes);
    match Performative::take(&mut &*bytes).unwrap() {
        Performative::Attach(attach) => *attach,
        other => panic!("{other:?}"),
    }
}

fn attach(consume: Consume) -> ferrymq_jms::Result<Attach> {
    ConsumerLink::from(consume).attach(&mut LinkNames::default())
}

fn orders() -> Consume {
    Consume::new(ORDERS.clone())
}

fn news() -> Consume {
    Consume::new(Destination::topic("news"))
}

fn subscriber(name: &str, durable: bool, shared: bool, global: bool) -> Consume {
    let name = SubscriptionName { name: name.into(), global };
    Consume { subscription: Some(Subscription { name, durable, shared }), ..news() }
}

fn with_source(change: impl FnOnce(&mut Source)) -> Attach {
    let mut attach = attach(news()).unwrap();
    change(attach.source.as_mut().unwrap());
    attach
}

fn with_filters(filters: &[(&str, AmqpValue)]) -> Attach {
    let entry = |(at, (name, value)): (usize, &(&str, AmqpValue))| {
        let filter =
            Described { descriptor: Descriptor::Name((*name).into()), value: value.clone() };
        (format!("key{at}").into(), AmqpValue::Described(Box::new(filter)))
    };
    with_source(|source| source.filter = Some(filters.iter().enumerate().map(entry).collect()))
}

const SELECTOR: &str = "apache.org:selector-filter:string";

#[test]
fn a_broker_reads_each_producer_link_as_it_was_meant() {
    let mut names = LinkNames::default();
    let named = DestinationKind::ALL.map(|kind| ProducerLink::To(Destination::new(kind, "größe")));
    let others = [
        ProducerLink::Anonymous,
        ProducerLink::Temporary(DestinationKind::TemporaryQueue),
        ProducerLink::Temporary(DestinationKind::TemporaryTopic),
        ProducerLink::Coordinator,
    ];
    for link in named.into_iter().chain(others) {
        let attach = transmitted(&link.attach(&mut names));
        assert_ne!(attach.name, link.attach(&mut names).name);
        assert_eq!(ProducerLink::from_attach(&attach), Ok(link));
    }
}

#[test]
fn a_broker_reads_each_consumer_link_as_it_was_meant() -> Result<()> {
    let selector = Some("größe > 1".to_owned());
    let unsubscribe =
        |global| ConsumerLink::Unsubscribe(SubscriptionName { name: "audit".into(), global });
    let links = [
        orders().into(),
        Consume { browse: true, selector: selector.clone(), ..orders() }.into(),
        Consume { no_local: true, selector, ..news() }.into(),
        subscriber("audit", true, false, false).into(),
        subscriber("audit", true, true, false).into(),
        subscriber("audit", true, true, true).into(),
        subscriber("audit", false, true, false).into(),
        subscriber("audit", false, true, true).into(),
        ConsumerLink::Temporary(DestinationKind::TemporaryQueue),
        unsubscribe(false),
        unsubscribe(true),
    ];
    let mut names = LinkNames::default();
    for link in links.iter().chain(&links) {
        let attach = transmitted(&link.attach(&mut names)?);
        assert_eq!(ConsumerLink::from_attach(&attach).as_ref(), Ok(link));
    }
    Ok(())
}

#[test]
fn shared_subscribers_have_the_link_names_of_qpid_jms() -> Result<()> {
    let cases = [
        (true, false, ["S", "S|2"]),
        (true, true, ["S|global", "S|global2"]),
        (false, false, ["S|volatile1", "S|volatile2"]),
        (false, true, ["S|global-volatile1", "S|global-volatile2"]),
    ];
    let mut names = LinkNames::default();
    for (durable, global, expected) in cases {
        let consume = subscriber("S", durable, true, global);
        let subscription = consume.subscription.clone().unwrap();
        let link = ConsumerLink::from(consume);
        assert_eq!([link.attach(&mut names)?.name, link.attach(&mut names)?.name], expected);
        names.release(&subscription);
        names.release(&subscription);
        assert_eq!(link.attach(&mut names)?.name, expected[0]);
    }
    Ok(())
}

#[test]
fn a_durable_subscription_outlives_its_link() {
    let durable = subscriber("S", true, true, true);
    let source = durable.source();
    assert_eq!(source.durable, TerminusDurability::UnsettledState);
    assert_eq!(source.expiry_policy, TerminusExpiryPolicy::Never);
    assert!(["topic", "shared", "global"].iter().all(|c| has_capability(&source.capabilities, c)));
    assert!(!ConsumerLink::from(durable).closes_on_detach());

    let volatile = subscriber("S", false, true, false);
    assert_eq!(volatile.source().expiry_policy, TerminusExpiryPolicy::LinkDetach);
    assert!(ConsumerLink::from(volatile).closes_on_detach());
}

#[test]
fn a_browser_copies_and_is_presettled() -> Result<()> {
    let attach = attach(Consume { browse: true, ..orders() })?;
    assert_eq!(attach.snd_settle_mode, SenderSettleMode::Settled);
    assert!(matches!(attach.source.unwrap().distribution_mode, Some(DistributionMode::Copy)));
    Ok(())
}

#[test]
fn a_consumer_that_jms_does_not_allow_is_refused() {
    let cases = [
        (Consume { browse: true, ..news() }, "only a queue can be browsed"),
        (
            Consume { destination: ORDERS.clone(), ..subscriber("S", true, false, false) },
            "only a topic has subscriptions",
        ),
        (subscriber("S", false, false, false), "durable, shared or both"),
        (subscriber("S", true, false, true), "needs a client id"),
        (subscriber("", true, false, false), "it is empty"),
        (subscriber("a|b", true, false, false), "it contains '|'"),
    ];
    for (consume, reason) in cases {
        let error = attach(consume).unwrap_err().to_string();
        assert!(error.ends_with(reason), "{error}");
    }
}

#[test]
fn a_feature_that_the_broker_leaves_out_is_named() -> Result<()> {
    let cases = [
        (Consume { browse: true, ..orders() }, "queue browsers"),
        (Consume { selector: Some("a".into()), ..orders() }, "message selectors"),
        (Consume { no_local: true, ..news() }, "no-local subscribers"),
    ];
    for (consume, feature) in cases {
        assert_eq!(consume.check_reply(&attach(consume.clone())?), Ok(()));
        assert_eq!(consume.check_reply(&attach(orders())?), Err(Error::Unsupported(feature)));
    }
    Ok(())
}

#[test]
fn filters_are_known_by_descriptor_under_any_key() {
    let no_local = ("apache.org:no-local-filter:list", AmqpValue::List(vec![]));
    let attach = with_filters(&[(SELECTOR, "a = 1".into()), no_local]);
    let expected = Consume { selector: Some("a = 1".into()), no_local: true, ..news() };
    assert_eq!(ConsumerLink::from_attach(&attach), Ok(expected.into()));
}

#[test]
fn a_blank_selector_is_none() {
    assert!(Consume { selector: Some(" ".into()), ..news() }.source().filter.is_none());
    let attach = with_filters(&[(SELECTOR, " ".into())]);
    assert_eq!(ConsumerLink::from_attach(&attach), Ok(news().into()));
}

#[test]
fn a_source_that_cannot_be_honoured_is_refused() {
    let selector = || (SELECTOR, AmqpValue::from("a"));
    let cases = [
        (with_filters(&[("other:filter", "a".into())]), AmqpError::NotImplemented),
        (with_filters(&[selector(), selector()]), AmqpError::NotImplemented),
        (with_filters(&[(SELECTOR, 1.into())]), AmqpError::InvalidField),
        (with_source(|source| source.address = None), AmqpError::InvalidField),
    ];
    for (attach, condition) in cases {
        let refusal = ConsumerLink::from_attach(&attach).unwrap_err();
        assert_eq!(refusal.condition, ErrorCondition::AmqpError(condition));
    }
}

#[test]
fn a_plain_amqp_client_needs_only_an_address() {
    let receiver = with_source(|source| *source = Source::from("topic://news"));
    assert_eq!(ConsumerLink::from_attach(&receiver), Ok(news().into()));

    let mut sender = ProducerLink::Anonymous.attach(&mut LinkNames::default());
    sender.target = Some(Box::new(Target::from("orders").into()));
    assert_eq!(ProducerLink::from_attach(&sender), Ok(ProducerLink::To(ORDERS.clone())));
    sender.target = None;
    assert!(ProducerLink::from_attach(&sender).is_err());
}

#[test]
fn the_reply_names_a_temporary_destination() {
    let link = ProducerLink::Temporary(DestinationKind::Topic);
    let mut reply = link.attach(&mut LinkNames::default());
    assert_eq!(link.created(&reply), None);
    reply.target = Some(Box::new(Target::from("1").into()));
    assert_eq!(link.created(&reply), Some(Destination::new(DestinationKind::TemporaryTopic, "1")));
}
