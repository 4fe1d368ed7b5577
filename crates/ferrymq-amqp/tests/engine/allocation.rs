//! Transfers, flows and dispositions allocate nothing once the buffers have grown.

use bytes::Bytes;
use ferrymq_amqp::{Config, Connection, Event, Outgoing};

use crate::harness::{ACCEPTED, Pair, config, payload};

const BATCH: u32 = 50;

fn carry(from: &mut Connection<u32>, to: &mut Connection<u32>) {
    let output = from.output();
    let size = output.len();
    to.receive(output);
    from.consume(size);
}

#[test]
fn the_steady_state_allocates_nothing() {
    for token in [None, Some(1)] {
        let mut pair = Pair::open_with(config(), Config { incoming_window: 2 * BATCH, ..config() });
        let (sender, receiver) = pair.link("a", BATCH);
        let Pair { client, server, .. } = &mut pair;
        let tail = &Bytes::from(payload(100));
        let mut exchange = |rounds: u32| {
            let (mut delivered, mut settled) = (0, 0);
            for _ in 0..rounds {
                while client.can_send(sender) {
                    client.send(sender, Outgoing { head: b"head", tail, state: None, token });
                }
                carry(client, server);
                while let Some(Event::Delivery(delivery)) = server.poll_event() {
                    server.settle(delivery.receipt, &ACCEPTED);
                    delivered += 1;
                }
                server.grant(receiver, BATCH);
                carry(server, client);
                while let Some(event) = client.poll_event() {
                    settled += u32::from(matches!(event, Event::Settled { .. }));
                }
            }
            assert_eq!((delivered, settled), (rounds * BATCH, token.map_or(0, |_| rounds * BATCH)));
        };
        exchange(20);
        assert_eq!(allocation_counter::measure(|| exchange(200)).count_total, 0);
    }
}
