//! Messages from a sender that knows nothing of JMS. Qpid JMS is the reference for what they are.

use ferrymq_integration_tests::peers::{output_of, python};

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![Row::new(bodies_and_ids_from_proton_are_classified_alike)]
}

fn bodies_and_ids_from_proton_are_classified_alike(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let mut script = python::command("send_foreign.py")?;
    output_of(script.args([w.broker.url(), queue.name()]), PATIENCE)?;

    let (text, bytes) = (Body::Text("é".into()), Body::Bytes(vec![1]));
    let list = Body::Object(Value::List(vec![Value::Long(1)]));
    let map = Body::Object(Value::Map([("n".into(), Value::Long(1))].into()));
    let expected = [
        (&text, Some("ID:AMQP_ULONG:7")),
        (&bytes, Some("ID:AMQP_UUID:00000000-0000-0000-0000-000000000001")),
        (&map, Some("ID:AMQP_NO_PREFIX:plain")),
        (&list, Some("ID:AMQP_BINARY:AB")),
        (&list, None),
        (&bytes, None),
        (&bytes, None),
        (&text, None),
        (&text, None),
        (&Body::Bytes(vec![]), None),
    ];
    let consumer = app.consume(&queue)?;
    for (body, id) in expected {
        let Received { message, headers, .. } = consumer.next()?;
        assert_eq!((&message.body, headers.message_id.as_deref()), (body, id));
        assert_eq!(
            (&headers.destination, headers.persistent, headers.priority),
            (&queue, false, 4)
        );
    }
    Ok(())
}
