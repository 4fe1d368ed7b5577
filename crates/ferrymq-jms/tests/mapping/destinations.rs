use ferrymq_jms::DestinationKind::{self, Queue, TemporaryQueue, TemporaryTopic, Topic};
use ferrymq_jms::{Destination, Error};

#[test]
fn a_destination_reads_back_from_its_text() {
    let cases = [
        (Queue, "größe", "queue://größe"),
        (Topic, "a/b.*", "topic://a/b.*"),
        (Queue, "topic://a", "queue://topic://a"),
        (TemporaryQueue, "temp-queue://1", "temp-queue://1"),
        (TemporaryTopic, "temp-topic://1", "temp-topic://1"),
        (TemporaryQueue, "1", "temp-queue:1"),
    ];
    for (kind, name, text) in cases {
        let destination = Destination::new(kind, name);
        assert_eq!(destination.to_string(), text);
        assert_eq!(text.parse(), Ok(destination));
    }
}

#[test]
fn text_without_a_kind_or_a_name_is_refused() {
    for text in ["", "orders", "queue://", "temp-topic://", "temp-queue:", "exchange://a"] {
        assert!(matches!(text.parse::<Destination>(), Err(Error::InvalidDestination { .. })));
    }
}

#[test]
fn an_address_takes_its_kind_from_the_peer_or_else_from_its_prefix() {
    let cases = [
        ("a", None, Queue, "a"),
        ("a", Some(Topic), Topic, "a"),
        ("topic://a", None, Topic, "a"),
        ("topic://a", Some(Queue), Queue, "topic://a"),
        ("temp-topic://1", Some(Queue), TemporaryTopic, "temp-topic://1"),
    ];
    for (address, stated, kind, name) in cases {
        assert_eq!(Destination::from_address(address, stated), Destination::new(kind, name));
    }
}

#[test]
fn each_kind_has_its_capability_and_its_number() {
    let names = ["queue", "topic", "temporary-queue", "temporary-topic"];
    for (number, (kind, name)) in (0..).zip(DestinationKind::ALL.into_iter().zip(names)) {
        assert_eq!((kind.annotation(), kind.capability()), (number, name));
        assert_eq!(DestinationKind::from_annotation(number), Some(kind));
        assert_eq!(DestinationKind::from_capability(name), Some(kind));
    }
    assert_eq!([-1, 4].map(DestinationKind::from_annotation), [None; 2]);
}
