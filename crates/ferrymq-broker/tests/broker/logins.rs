//! Logins and client ids.

use ferrymq_amqp::Credentials;
use ferrymq_amqp::types::primitives::{Symbol, Value};
use ferrymq_jms::link::{CONTAINER_ID, INVALID_FIELD};

use crate::harness::*;

fn guarded() -> Settings {
    Settings { user: Some("user".into()), password: Some("sésame".into()), ..settings() }
}

fn plain(user: &str, password: &str) -> Credentials {
    Credentials::Plain { user: user.to_owned(), password: password.into() }
}

async fn admits(broker: &TestBroker, credentials: Credentials) -> bool {
    let login = Login { credentials, is_sole: false, ..Login::new("c") };
    broker.try_connect(login).await.is_ok()
}

#[tokio::test(start_paused = true)]
async fn without_a_user_anyone_is_let_in() {
    let broker = TestBroker::start().await;
    for credentials in [Credentials::None, Credentials::Anonymous, plain("any", "thing")] {
        assert!(admits(&broker, credentials).await);
    }
}

#[tokio::test(start_paused = true)]
async fn with_a_user_only_that_login_works() {
    let broker = TestBroker::with(guarded()).await;
    for wrong in [
        Credentials::None,
        Credentials::Anonymous,
        plain("user", ""),
        plain("user", "sésam"),
        plain("user", "sésame\0"),
        plain("User", "sésame"),
        plain("", ""),
    ] {
        assert!(!admits(&broker, wrong.clone()).await, "{wrong:?}");
    }
    assert!(admits(&broker, plain("user", "sésame")).await);
}

#[tokio::test(start_paused = true)]
async fn allowing_anonymous_clients_does_not_allow_a_wrong_password() {
    let broker = TestBroker::with(Settings { allow_anonymous: true, ..guarded() }).await;
    assert!(admits(&broker, Credentials::Anonymous).await);
    assert!(admits(&broker, Credentials::None).await);
    assert!(!admits(&broker, plain("user", "wrong")).await);
}

#[test]
fn the_password_is_not_printed() {
    assert!(!format!("{:?}", guarded()).contains("sésame"));
}

#[tokio::test(start_paused = true)]
async fn a_client_id_clash_refuses_the_newcomer_as_qpid_jms_expects() {
    let broker = TestBroker::start().await;
    let first = broker.connect_as("me").await;
    for is_sole in [true, false, true] {
        let error = broker.try_connect(Login { is_sole, ..Login::new("me") }).await.err().unwrap();
        let field = error.info.as_ref().unwrap().get(&Symbol::from(INVALID_FIELD));
        assert_eq!(field, Some(&Value::Symbol(CONTAINER_ID.into())));
        assert_refused::<()>(Err(error), AmqpError::InvalidField, "\"me\"");
    }
    first.producer(&queue("q")).await.send(1).await;
}

#[tokio::test(start_paused = true)]
async fn a_client_id_is_free_as_soon_as_its_connection_has_gone() {
    let broker = TestBroker::in_folder(settings()).await;
    broker.connect_as("me").await.close().await;
    broker.connect_as("me").await.vanish().await;
    broker.connect_as("me").await;
}

#[tokio::test(start_paused = true)]
async fn other_clients_may_share_an_id_and_then_keep_a_jms_client_out() {
    let broker = TestBroker::start().await;
    let sharing = || broker.try_connect(Login { is_sole: false, ..Login::new("me") });
    for client in [sharing().await.unwrap(), sharing().await.unwrap()] {
        assert!(broker.try_connect(Login::new("me")).await.is_err());
        client.close().await;
    }
    broker.connect_as("me").await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_client_is_closed_and_gives_up_its_id_and_messages() {
    let settings = Settings { idle_timeout: seconds(10), ..settings() };
    let (mut broker, q) = (TestBroker::with(settings).await, queue("q"));
    broker.fill(&q, [1]).await;
    let silent = broker.connect_as("me").await;
    silent.consumer(&q).await.take(1).await;
    broker.pass(seconds(9)).await;
    assert!(broker.try_connect(Login::new("me")).await.is_err());
    broker.pass(seconds(7)).await;
    assert_eq!(counts(broker.connect_as("me").await.consumer(&q).await.take(1).await), [(1, 2)]);
    silent.closed().await.unwrap_err();
}
