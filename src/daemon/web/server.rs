//! Connections to the status port. However many there are, they take few descriptors, and a probe still gets in.

use std::collections::VecDeque;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};
use tracing::{debug, warn};

/// One more closes the oldest.
const MAX_CONNECTIONS: usize = 64;
/// How long a connection may be silent before a request.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs until it is dropped.
pub async fn serve(listener: TcpListener, routes: Router) {
    let mut connections = JoinSet::new();
    let mut oldest_first: VecDeque<AbortHandle> = VecDeque::new();
    loop {
        let (stream, client) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                warn!(%error, "cannot accept an HTTP connection");
                tokio::time::sleep(Duration::from_secs(1)).await;
                continue;
            }
        };
        while connections.try_join_next().is_some() {}
        oldest_first.retain(|connection| !connection.is_finished());
        if oldest_first.len() >= MAX_CONNECTIONS
            && let Some(oldest) = oldest_first.pop_front()
        {
            oldest.abort();
            // Its descriptor is free only once it has ended.
            connections.join_next().await;
        }

        let service = TowerToHyperService::new(routes.clone().layer(Extension(ConnectInfo(client))));
        oldest_first.push_back(connections.spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT);
            if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
                debug!(%error, "an HTTP connection has ended");
            }
        }));
    }
}
