//! SIGTERM and SIGINT.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::support::error::{Context, Result};

/// Runs `work` to its end, with a token that either signal cancels. No task is left behind.
pub async fn with_stop_signal<T>(work: impl AsyncFnOnce(&CancellationToken) -> Result<T>) -> Result<T> {
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let mut work = Box::pin(work(&stop));
    tokio::select! {
        result = &mut work => return result,
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    stop.cancel();
    work.await
}
