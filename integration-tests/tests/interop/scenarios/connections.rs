//! Logins, heartbeats and the broker's limit on size.

use std::thread;

use ferrymq_integration_tests::brokers::Broker;

use crate::harness::prelude::*;

pub fn rows() -> Vec<Row> {
    vec![
        Row::new(only_the_configured_login_gets_in).on_own_ferrymq("config/login.toml"),
        Row::new(heartbeats_keep_an_idle_connection_open).on_own_ferrymq("config/strict.toml"),
        Row::new(an_oversized_message_fails_only_its_send).on_own_ferrymq("config/strict.toml"),
    ]
}

fn only_the_configured_login_gets_in(w: &World) -> Outcome {
    let open = |login: &str| {
        let broker = Broker::new(FERRYMQ, &format!("amqp://{login}{}", w.broker.address()))?;
        anyhow::Ok(w.open_at(&broker, Mode::Auto, &ConnectOptions::default()))
    };
    for wrong in ["", "tester:wrong@", "other:p%40ss%20w%C3%B6rd%26@"] {
        assert_eq!(refusal(open(wrong)?)?, ErrorKind::Security, "{wrong}");
    }
    Ok(open("tester:p%40ss%20w%C3%B6rd%26@")??.expect_alive()?)
}

fn heartbeats_keep_an_idle_connection_open(w: &World) -> Outcome {
    let app = w.open(Mode::Auto)?;
    thread::sleep(Duration::from_secs(5));
    Ok(app.expect_alive()?)
}

fn an_oversized_message_fails_only_its_send(w: &World) -> Outcome {
    let (queue, app) = (w.queue("q"), w.open(Mode::Auto)?);
    let oversized = Message::new(Body::Bytes(vec![0; 3 << 20]));
    refusal(app.send_one(&queue, &oversized, &SendOptions::DEFAULT))?;
    app.send(&queue, ["a"])?;
    app.consume(&queue)?.expect_only(["a"])?;
    Ok(())
}
