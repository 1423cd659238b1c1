//! What a browser, a probe and Prometheus see.

mod content;
mod departures;
mod fleet;
mod page;
mod parts;
mod queue;
mod rollout;
mod server;
mod tenant;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;
use tracing::info;

use crate::settings::Settings;
use crate::support::error::{Error, Result};
use crate::support::telemetry::contact;
use crate::support::telemetry::metrics::Exporter;
use content::Content;

#[derive(Clone)]
struct Site {
    settings: Arc<Settings>,
    exporter: Exporter,
    content: Arc<Content>,
}

/// Takes the port at once, and returns the server to be run.
pub async fn bind(settings: Arc<Settings>, exporter: Exporter) -> Result<impl Future<Output = ()> + use<>> {
    let address = settings.http_listen;
    let listener = TcpListener::bind(address).await.map_err(|cause| {
        Error::failed(format!("cannot listen on {address}: {cause}"))
            .hint("set http.listen to a free port, or to port 0 for any")
    })?;
    info!(address = %listener.local_addr().unwrap_or(address), "listening");
    let routes = Router::new()
        // Alive whatever Postgres or git do: a restart would mend neither.
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .route("/", get(page::serve))
        .with_state(Site {
            content: Content::new(settings.database()?).into(),
            settings,
            exporter,
        });
    Ok(server::serve(listener, routes))
}

/// A standby is ready too, or a rolling update could never finish.
async fn ready(State(site): State<Site>) -> impl IntoResponse {
    if contact::last().is_some_and(|at| at.elapsed() < site.settings.lease_duration.max(Duration::from_secs(3))) {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n")
    }
}

async fn metrics(State(site): State<Site>) -> impl IntoResponse {
    (
        [(header::CONTENT_TYPE, "text/plain; version=0.0.4")],
        site.exporter.render(),
    )
}
