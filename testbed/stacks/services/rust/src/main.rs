//! The Rust service of the stacks testbed: axum on Tokio's multi-thread runtime.

mod routes;
mod telemetry;

use std::env;

use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

type Error = Box<dyn std::error::Error + Send + Sync>;

fn main() -> Result<(), Error> {
    // The exporter's client blocks, so it is made and shut down outside the runtime.
    let provider = telemetry::install()?;
    Runtime::new()?.block_on(serve())?;
    Ok(provider.shutdown()?)
}

async fn serve() -> Result<(), Error> {
    let mut terminate = signal(SignalKind::terminate())?;
    let listener = TcpListener::bind(format!("127.0.0.1:{}", env::var("PORT")?)).await?;
    axum::serve(listener, routes::router()?)
        .with_graceful_shutdown(async move {
            terminate.recv().await;
        })
        .await?;
    Ok(())
}
