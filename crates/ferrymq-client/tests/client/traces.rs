//! Spans, and the trace context in messages.

use std::sync::Arc;

use anyhow::Result;
use ferrymq_client::Message;
use opentelemetry::trace::{TraceContextExt, TraceId, TracerProvider};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use parking_lot::Mutex;
use tracing::subscriber::set_default;
use tracing::{Instrument, Span, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;

use crate::fixture::start;

#[derive(Debug, Clone, Default)]
struct Finished(Arc<Mutex<Vec<SpanData>>>);

impl SpanExporter for Finished {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.0.lock().extend(batch);
        Ok(())
    }
}

impl Finished {
    fn named(&self, name: &str) -> SpanData {
        self.0.lock().iter().find(|span| span.name == name).expect(name).clone()
    }
}

/// Records the spans of this thread.
fn record(level: LevelFilter) -> (Finished, impl Sized) {
    let finished = Finished::default();
    let provider = SdkTracerProvider::builder().with_simple_exporter(finished.clone()).build();
    let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("test"));
    // With only one subscriber, `tracing` lets another test's thread switch a span off for all.
    let second = tracing::Dispatch::new(tracing_subscriber::registry());
    let guard = set_default(tracing_subscriber::registry().with(layer).with(level));
    (finished, (guard, second))
}

fn trace_of(span: &Span) -> TraceId {
    span.context().span().span_context().trace_id()
}

#[tokio::test]
async fn a_trace_runs_from_the_sender_to_the_handler() -> Result<()> {
    let (finished, _recording) = record(LevelFilter::DEBUG);
    let (_broker, connection, queue) = start().await?;
    let producer = connection.producer(&queue).await?;
    async { producer.send("tea").await }.instrument(info_span!("checkout")).await?;

    let (report, mut seen) = tokio::sync::mpsc::unbounded_channel();
    let listener = connection.listener(&queue).start(move |message| {
        report.send(message.property::<String>("traceparent")).unwrap();
        async { Ok(()) }
    });
    let listener = listener.await?;
    let traceparent = seen.recv().await.unwrap()?;
    listener.stop().await?;

    let [checkout, send, process] =
        ["checkout", "send", "process"].map(|name| finished.named(name));
    let (trace, sent) = (checkout.span_context.trace_id(), send.span_context.span_id());
    assert_eq!(traceparent, format!("00-{trace}-{sent}-01"));
    assert_eq!(send.parent_span_id, checkout.span_context.span_id());
    assert_eq!((process.span_context.trace_id(), process.parent_span_id), (trace, sent));
    for span in [send, process] {
        let name = opentelemetry::KeyValue::new("messaging.destination.name", "work");
        assert!(span.attributes.contains(&name));
    }
    Ok(())
}

#[tokio::test]
async fn a_foreign_context_is_continued_and_a_malformed_one_is_not() -> Result<()> {
    const TRACE: &str = "0123456789abcdef0123456789abcdef";
    let (_broker, connection, queue) = start().await?;
    let producer = connection.producer(&queue).await?;
    let mut consumer = connection.consumer(&queue).await?;
    for (parent, is_valid) in
        [("00000000000000aa", true), ("0000000000000000", false), ("é", false)]
    {
        // No trace is recorded here, so the properties go as they are.
        let message = Message::empty()
            .with_property("traceparent", format!("00-{TRACE}-{parent}-01"))?
            .with_property("tracestate", "shop=1")?;
        producer.send(message).await?;
        let received = consumer.receive().await?;

        // At this level the context is that of `process`, as there is no span for the send.
        let _recording = record(LevelFilter::INFO);
        let span = received.span();
        let trace = trace_of(&span).to_string();
        assert_eq!(trace == TRACE, is_valid);

        producer.send(received.to_message()?).pipelined().instrument(span).await?;
        let forwarded = consumer.receive().await?;
        let traceparent: String = forwarded.property("traceparent")?;
        assert!(traceparent.starts_with(&format!("00-{trace}-")));
        assert_ne!(traceparent, received.property::<String>("traceparent")?);
        let state: Option<String> = forwarded.property("tracestate")?;
        assert_eq!(state.as_deref(), is_valid.then_some("shop=1"));
    }
    Ok(())
}

#[tokio::test]
async fn without_a_trace_no_property_is_added() -> Result<()> {
    let (_broker, connection, queue) = start().await?;
    connection.producer(&queue).await?.send("tea").await?;
    assert!(!connection.consumer(&queue).await?.receive().await?.has_property("traceparent"));
    Ok(())
}
