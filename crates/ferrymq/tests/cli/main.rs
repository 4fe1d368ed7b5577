//! Runs the binary as a user would.

mod bench;
mod broker;
mod fixture;
mod receive;
mod request;
mod send;
mod store;

#[test]
fn the_demo_shows_every_body_type() {
    let tour = fixture::succeeds(&mut fixture::ferrymq("demo"));
    for line in [
        r#"TextMessage    "The ferry leaves at noon""#,
        r#"BytesMessage   int 240, then UTF "passengers""#,
        r#"MapMessage     port = "Tórshavn", berth = 3"#,
        "StreamMessage  double 18.5, then boolean true",
        r#"ObjectMessage  Booking { passenger: "Ada", seats: [12, 13] }"#,
        r#"wind < 8       "Calm seas""#,
    ] {
        assert!(tour.contains(line), "{tour}");
    }
}
