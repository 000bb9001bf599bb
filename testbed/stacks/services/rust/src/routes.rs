//! The routes, each of which reports what it measured in Server-Timing.

use std::env;
use std::hint::black_box;
use std::time::{Duration, Instant};

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Router, middleware};
use deadpool_postgres::tokio_postgres::NoTls;
use deadpool_postgres::{Config, Pool, PoolConfig};
use opentelemetry::KeyValue;
use reqwest::{Client, Url};
use serde::Deserialize;

use crate::{Error, telemetry};

const POOL_SIZE: usize = 10;

#[derive(Deserialize)]
struct Lasting {
    ms: u32,
}

impl Lasting {
    fn duration(&self) -> Duration {
        Duration::from_millis(self.ms.into())
    }
}

#[derive(Deserialize)]
struct Call {
    url: String,
    timeout: Option<u64>,
}

#[derive(Default)]
struct Timings(Vec<String>);

impl Timings {
    async fn measure<T>(&mut self, metric: &str, step: impl Future<Output = T>) -> T {
        let start = Instant::now();
        let result = step.await;
        self.0.push(format!(
            "{metric};dur={:.3}",
            start.elapsed().as_secs_f64() * 1e3
        ));
        result
    }

    fn answer(self, result: Result<(), Error>) -> Response {
        let (status, body) = match result {
            Ok(()) => (StatusCode::OK, "ok".to_owned()),
            Err(error) if error.downcast_ref().is_some_and(reqwest::Error::is_timeout) => {
                (StatusCode::GATEWAY_TIMEOUT, error.to_string())
            }
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()),
        };
        (status, [("server-timing", self.0.join(", "))], body).into_response()
    }
}

pub fn router() -> Result<Router, Error> {
    let database = Config {
        host: Some(env::var("PGHOST")?),
        port: Some(env::var("PGPORT")?.parse()?),
        user: Some(env::var("PGUSER")?),
        dbname: Some(env::var("PGDATABASE")?),
        pool: Some(PoolConfig::new(POOL_SIZE)),
        ..Config::default()
    };
    Ok(Router::new()
        .route("/ready", get("ok"))
        .route("/healthy", get("ok"))
        .route(
            "/sql",
            get(sql).with_state(database.create_pool(None, NoTls)?),
        )
        .route("/call", get(call).with_state(Client::new()))
        .route("/compute", get(compute))
        .route("/pause", get(pause))
        .route_layer(middleware::from_fn(telemetry::server_span)))
}

async fn sql(State(pool): State<Pool>, Query(lasting): Query<Lasting>) -> Response {
    const STATEMENT: &str = "SELECT pg_sleep($1)";
    let mut timings = Timings::default();
    let result = async {
        let connection = timings.measure("pool", pool.get()).await?;
        let attributes = vec![
            KeyValue::new("db.system.name", "postgresql"),
            KeyValue::new("db.query.text", STATEMENT),
        ];
        let seconds = lasting.duration().as_secs_f64();
        timings
            .measure(
                "sql",
                telemetry::client_span(
                    "SELECT",
                    attributes,
                    connection.execute(STATEMENT, &[&seconds]),
                ),
            )
            .await?;
        Ok(())
    }
    .await;
    timings.answer(result)
}

async fn call(State(client): State<Client>, Query(call): Query<Call>) -> Response {
    let mut timings = Timings::default();
    let result = timings.measure("call", fetch(client, call)).await;
    timings.answer(result)
}

async fn fetch(client: Client, call: Call) -> Result<(), Error> {
    let url = Url::parse(&call.url)?;
    let attributes = vec![
        KeyValue::new("http.request.method", "GET"),
        KeyValue::new("url.full", call.url),
        KeyValue::new(
            "server.address",
            url.host_str().unwrap_or_default().to_owned(),
        ),
        KeyValue::new("server.port", i64::from(url.port().unwrap_or(80))),
    ];
    telemetry::client_span("GET", attributes, async {
        let mut request = client.get(url).headers(telemetry::headers());
        if let Some(ms) = call.timeout {
            request = request.timeout(Duration::from_millis(ms));
        }
        request.send().await?.error_for_status()?.bytes().await
    })
    .await?;
    Ok(())
}

async fn compute(Query(lasting): Query<Lasting>) -> Response {
    let mut timings = Timings::default();
    timings
        .measure("work", async { spin(lasting.duration()) })
        .await;
    timings.answer(Ok(()))
}

async fn pause(Query(lasting): Query<Lasting>) -> Response {
    let mut timings = Timings::default();
    timings
        .measure("work", tokio::time::sleep(lasting.duration()))
        .await;
    timings.answer(Ok(()))
}

fn spin(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {
        black_box((0..10_000_u64).map(black_box).sum::<u64>());
    }
}
