//! The spans of sending and processing, with the field names of OpenTelemetry's conventions.

use std::borrow::Cow;

use tracing::{Span, debug_span, info_span};

use crate::{Destination, Message, ReceivedMessage};

/// The span of a send. With the feature `traceparent`, the message is made to carry its context.
#[inline]
#[cfg_attr(not(feature = "traceparent"), expect(unused_variables))]
pub(crate) fn send(destination: Option<&Destination>, message: &mut Cow<'_, Message>) -> Span {
    // Below the usual level, since recording a span can cost more than a pipelined send.
    let span = debug_span!(
        "send",
        otel.kind = "producer",
        messaging.destination.name = destination.map(Destination::name),
    );
    #[cfg(feature = "traceparent")]
    context::inject(&span, message);
    span
}

/// The span of handling `message`. With the feature `traceparent`, its parent is the send.
pub(crate) fn process(message: &ReceivedMessage) -> Span {
    let span = info_span!(
        "process",
        otel.kind = "consumer",
        messaging.destination.name = message.destination().name(),
        messaging.message.id = message.message_id().as_deref(),
        delivery_count = message.delivery_count(),
    );
    #[cfg(feature = "traceparent")]
    context::adopt(&span, message);
    span
}

#[cfg(feature = "traceparent")]
mod context {
    use std::borrow::Cow;
    use std::collections::HashMap;

    use opentelemetry::Context;
    use opentelemetry::propagation::TextMapPropagator;
    use opentelemetry::trace::TraceContextExt;
    use opentelemetry_sdk::propagation::TraceContextPropagator;
    use tracing::Span;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use crate::{Message, ReceivedMessage};

    const PROPERTIES: [&str; 2] = ["traceparent", "tracestate"];

    #[inline]
    pub fn inject(span: &Span, message: &mut Cow<'_, Message>) {
        // Where a filter leaves this span out, the application's stands in.
        let context = if span.is_disabled() { Span::current().context() } else { span.context() };
        if !context.span().span_context().is_valid() {
            return;
        }
        let mut values = HashMap::new();
        TraceContextPropagator::new().inject_context(&context, &mut values);
        let message = message.to_mut();
        for name in PROPERTIES {
            // A forwarded message has those of its earlier send.
            message.remove_property(name);
            if let Some(value) = values.remove(name).filter(|value| !value.is_empty()) {
                message.set_property(name, value).expect("these names are valid");
            }
        }
    }

    pub fn adopt(span: &Span, message: &ReceivedMessage) {
        if span.is_disabled() {
            return;
        }
        let value =
            |name: &str| Some((name.to_owned(), message.property::<Option<String>>(name).ok()??));
        let values: HashMap<_, _> = PROPERTIES.into_iter().filter_map(value).collect();
        let sender = TraceContextPropagator::new().extract_with_context(&Context::new(), &values);
        if sender.span().span_context().is_valid() {
            // It fails only without an OpenTelemetry layer, when there is no trace to join.
            let _ = span.set_parent(sender);
        }
    }
}
