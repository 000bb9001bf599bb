//! OpenTelemetry's SDK on its defaults, and the spans that Rust leaves to the program to make.

use axum::extract::{MatchedPath, Request};
use axum::http::HeaderMap;
use axum::middleware::Next;
use axum::response::Response;
use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue, global};
use opentelemetry_http::{HeaderExtractor, HeaderInjector};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;

use crate::Error;

pub fn install() -> Result<SdkTracerProvider, Error> {
    let pid = KeyValue::new("process.pid", i64::from(std::process::id()));
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_attribute(pid).build())
        .with_batch_exporter(SpanExporter::builder().with_http().build()?)
        .build();
    global::set_tracer_provider(provider.clone());
    global::set_text_map_propagator(TraceContextPropagator::new());
    Ok(provider)
}

/// Middleware that wraps a request in a server span, which continues the caller's trace.
pub async fn server_span(route: MatchedPath, request: Request, next: Next) -> Response {
    let parent = global::get_text_map_propagator(|propagator| {
        propagator.extract(&HeaderExtractor(request.headers()))
    });
    let attributes = vec![
        KeyValue::new("http.request.method", request.method().to_string()),
        KeyValue::new("http.route", route.as_str().to_owned()),
    ];
    let name = format!("{} {}", request.method(), route.as_str());
    let context = start(&parent, name, SpanKind::Server, attributes);
    let response = next.run(request).with_context(context.clone()).await;
    let span = context.span();
    span.set_attribute(KeyValue::new(
        "http.response.status_code",
        i64::from(response.status().as_u16()),
    ));
    if response.status().is_server_error() {
        span.set_status(Status::error(""));
    }
    span.end();
    response
}

/// Awaits the call in a client span, a child of the current span.
pub async fn client_span<T, E: ToString>(
    name: &str,
    attributes: Vec<KeyValue>,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let context = start(
        &Context::current(),
        name.to_owned(),
        SpanKind::Client,
        attributes,
    );
    let result = call.with_context(context.clone()).await;
    if let Err(error) = &result {
        context.span().set_status(Status::error(error.to_string()));
    }
    context.span().end();
    result
}

/// The headers that pass the current span on.
pub fn headers() -> HeaderMap {
    let mut headers = HeaderMap::new();
    global::get_text_map_propagator(|propagator| {
        propagator.inject(&mut HeaderInjector(&mut headers))
    });
    headers
}

fn start(parent: &Context, name: String, kind: SpanKind, attributes: Vec<KeyValue>) -> Context {
    let tracer = global::tracer("stacks");
    let span = tracer
        .span_builder(name)
        .with_kind(kind)
        .with_attributes(attributes);
    parent.with_span(span.start_with_context(&tracer, parent))
}
